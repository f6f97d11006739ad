"""The kernel of the Jacobian, part by part."""

import html
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from exactfd.core.algebra.lifting import Vector
from exactfd.network import Network
from exactfd.rank.result import Dimension

MECHANISMS = (
    "never on",
    "never on together",
    "hidden by a later layer",
    "no activation",
    "always on",
    "repeated walls",
    "affine subspace",
    "dependent paths",
    "close walls",
)
_SHOWN = 12  # findings of each mechanism in the text; the largest come first


@dataclass(frozen=True)
class Finding:
    """A fact about `neurons`, each (layer, place) from 1, and the kernel vectors that it adds to the span.

    A vector maps the numbers of parameters, from 0, to integers.
    """

    mechanism: str
    neurons: tuple[tuple[int, int], ...]
    fact: str
    vectors: tuple[Vector, ...] = field(repr=False)

    @property
    def dimension(self) -> int:
        return len(self.vectors)

    def __str__(self) -> str:
        return f"{self.fact}: {_dimensions(self.dimension)}"


@dataclass(frozen=True, repr=False)
class Symmetries:
    """scaling + mechanisms + unexplained = parameters - dimension, or - upper if only bounds are known."""

    net: Network
    result: Dimension
    scaling: int
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    others: Callable[[], dict[str, list[Vector]]] = field(compare=False)

    @property
    def parameters(self) -> int:
        return self.net.parameters

    @property
    def dimension(self) -> int | None:
        return self.result.value if self.result.status == "proved" else None

    @property
    def mechanisms(self) -> dict[str, int]:
        return {name: sum(found.dimension for found in self._of(name)) for name in MECHANISMS}

    @property
    def unexplained(self) -> int:
        return self.parameters - self.result.upper - self.scaling - sum(self.mechanisms.values())

    def basis(self) -> dict[str, list[Vector]]:
        """An exact basis of the kernel, under "scaling", each mechanism's name, and "unexplained".

        Where only bounds are known it spans the part that is proved. The unexplained vectors are worked out
        now, with no limit on the time, and can be long.
        """
        named = {
            name: [vector for found in self._of(name) for vector in found.vectors] for name in MECHANISMS
        }
        others = self.others()
        return {"scaling": others["scaling"], **named, "unexplained": others["unexplained"]}

    def plot(self, ax: Any = None) -> Any:
        """Draw the network with the neurons at fault marked, on matplotlib axes, and return them."""
        from exactfd.plots.symmetries import plot_symmetries

        return plot_symmetries(self, ax)

    def _of(self, mechanism: str) -> list[Finding]:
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
        }

    def text(self, shown: int | None = _SHOWN) -> str:
        """The report, with at most `shown` findings for each mechanism."""
        missing = self.parameters - self.result.upper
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
