"""The kernel of the Jacobian, part by part."""

import html
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from exactfd.core.algebra.sparse import Vector
from exactfd.errors import InputError
from exactfd.network import Network
from exactfd.rank.result import Dimension

BY_BATCH = "hidden by the batch"
MECHANISMS = (
    "softmax",
    "normalisation",
    "shift",
    "added parameters",
    "disconnected",
    "never on",
    "never on together",
    "hidden by a later layer",
    "no activation",
    "always on",
    "repeated walls",
    "affine subspace",
    "dependent paths",
    "close walls",
    "shared weights",
)
_SHOWN = 12  # findings of each mechanism in the text; the largest come first


@dataclass(frozen=True)
class Symmetry:
    """A fact about `neurons`, each (layer, place) from 1, and the kernel vectors that it adds to the span.

    A vector maps the numbers of parameters, from 0, to integers.
    """

    mechanism: str
    neurons: tuple[tuple[int, int], ...]
    fact: str
    vectors: tuple[Vector, ...] = field(repr=False)

    @classmethod
    def of(
        cls, mechanism: str, neurons: Iterable[tuple[int, int]], fact: str, vectors: Iterable[Vector]
    ) -> "Symmetry":
        """From neurons that count from 0."""
        return cls(
            mechanism, tuple((depth + 1, int(place) + 1) for depth, place in neurons), fact, tuple(vectors)
        )

    @property
    def dimension(self) -> int:
        return len(self.vectors)

    def __str__(self) -> str:
        return f"{self.fact}: {_dimensions(self.dimension)}"


@dataclass(frozen=True, repr=False)
class Symmetries:
    """scaling + mechanisms + unexplained = parameters - dimension, or - upper if only bounds are known.

    For a batch, `result` is its dimension and `whole` that over all inputs.
    """

    net: Network
    result: Dimension
    scaling: int
    findings: tuple[Symmetry, ...]
    notes: tuple[str, ...]
    others: Callable[[], dict[str, list[Vector]]] | None = field(compare=False)
    whole: Dimension | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"others": None}  # it holds live work, and stays in its process

    @property
    def parameters(self) -> int:
        return self.net.parameters

    @property
    def dimension(self) -> int | None:
        return self.result.value if self.result.status == "proved" else None

    @property
    def mechanisms(self) -> dict[str, int]:
        counts = {name: sum(found.dimension for found in self._of(name)) for name in MECHANISMS}
        if self.whole is not None:
            counts[BY_BATCH] = max(0, self.whole.lower - self.result.upper)
        return counts

    @property
    def missing(self) -> int:
        """How many independent directions are proved to change nothing."""
        return self.parameters - min(self.result.upper, (self.whole or self.result).upper)

    @property
    def unexplained(self) -> int:
        return self.missing - self.scaling - sum(self.mechanisms.values())

    def basis(self) -> dict[str, list[Vector]]:
        """An exact basis of the kernel, under "scaling", each mechanism's name, and "unexplained".

        Where only bounds are known it spans the part that is proved. The vectors that are unexplained, or
        hidden by a batch, are worked out now, with no limit on the time, and can be long.
        """
        if self.others is None:
            raise InputError("this result was pickled: only its findings have their vectors")
        others = dict(self.others())
        parts = {"scaling": others.pop("scaling")}
        for name in MECHANISMS:
            parts[name] = [vector for found in self._of(name) for vector in found.vectors]
        return parts | others

    def plot(self, ax: Any = None) -> Any:
        """Draw the network on matplotlib axes, with what is at fault marked, and return them."""
        from exactfd.plots.symmetries import plot_symmetries

        unmarked = {} if self.whole is None else {BY_BATCH: self.mechanisms[BY_BATCH]}
        unmarked["unexplained"] = self.unexplained
        return plot_symmetries(self.net, self.findings, unmarked, self.result.headline, ax)

    def _of(self, mechanism: str) -> list[Symmetry]:
        return sorted((f for f in self.findings if f.mechanism == mechanism), key=lambda f: -f.dimension)

    def to_json(self) -> dict[str, Any]:
        findings = [
            {"mechanism": f.mechanism, "dimension": f.dimension, "neurons": f.neurons, "sentence": str(f)}
            for f in self.findings
        ]
        return self.result.to_json() | {
            "dimension": self.dimension,
            "notes": [*self.result.notes, *self.notes],
            "scaling": self.scaling,
            "mechanisms": self.mechanisms,
            "unexplained": self.unexplained,
            "findings": findings,
            "all_inputs": None if self.whole is None else self.whole.to_json(),
        }

    def text(self, shown: int | None = _SHOWN) -> str:
        """The report, with at most `shown` findings for each mechanism."""
        missing = self.missing
        lines = [
            str(self.result),
            "",
            f"{'At least ' * (self.dimension is None)}{missing:,} of the directions change nothing:",
        ]
        width = len(f"{missing:,}") + 2
        lines.append(f"{self.scaling:>{width},}  scaling of hidden neurons")
        for name, total in self.mechanisms.items():
            findings = self._of(name)
            lines += [f"{total:>{width},}  {name}"] * bool(total)
            lines += [f"{'':>{width}}    {finding}" for finding in findings[:shown]]
            if name == BY_BATCH and self.whole is not None:
                lines.append(f"{'':>{width}}    on {self.whole.domain}: {self.whole.headline.lower()}")
            if shown is not None and len(findings) > shown:
                rest = sum(finding.dimension for finding in findings[shown:])
                lines.append(
                    f"{'':>{width}}    and {len(findings) - shown:,} more of this kind: {_dimensions(rest)}"
                )
        lines.append(f"{self.unexplained:>{width},}  unexplained")
        return "\n".join([*lines, *self.notes])

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        explained = sum(self.mechanisms.values())
        return f"<Symmetries: {self.scaling} scaling, {explained} explained, {self.unexplained} unexplained>"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.text())}</pre>"


def _dimensions(count: int) -> str:
    return f"{count:,} dimension{'s' * (count != 1)}"
