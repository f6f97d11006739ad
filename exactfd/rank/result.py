"""The answer to a question about dimension."""

import html
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from exactfd.errors import InputError
from exactfd.rank.evidence import Evidence

AFTER_SOFTMAX = "after the softmax; --logits takes those before it"
_JSON_KEYS = (
    *("lower", "upper", "status", "parameters", "architecture_bound", "nonsmooth", "regions", "domain"),
    *("notes", "error_bound", "softmax"),
)


@dataclass(frozen=True, repr=False)
class Dimension:
    """`lower` and `upper` are proved. `value` is None unless the status is `proved` or `probable`.

    `regions` and `nonsmooth` count the regions of the domain and the non-smooth ones among them (for a batch,
    its points in such regions), and are None where they were not counted. Where the bounds are apart,
    `error_bound` may bound the probability that the dimension is greater than `lower`. With
    `softmax`, it is the dimension of the probabilities, and not of the logits.
    """

    value: int | None
    lower: int
    upper: int
    status: str
    parameters: int
    architecture_bound: int
    nonsmooth: int | None = None
    notes: tuple[str, ...] = ()
    regions: int | None = None
    domain: str = ""
    interrupted: bool = False
    error_bound: float | None = None
    softmax: bool = False
    gather: Callable[[], Evidence] | None = field(default=None, compare=False)

    @property
    def evidence(self) -> Evidence:
        """What the bounds rest on, from which a certificate is written."""
        if self.gather is None:
            raise InputError(f"this result, which is {self.status}, carries no evidence for a certificate")
        return self.gather()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"gather": None}  # the evidence holds live work, and stays in its process

    def to_json(self) -> dict[str, Any]:
        return {"dimension": self.value} | {key: getattr(self, key) for key in _JSON_KEYS}

    @property
    def headline(self) -> str:
        ceiling = f"of at most {self.architecture_bound:,}"
        if self.status == "undefined":
            return "The dimension is undefined."
        if self.value is None:
            return (
                f"The dimension is between {self.lower:,} and {self.upper:,}, {ceiling}: both bounds proved."
            )
        doubt = "" if self.status == "proved" else f" (failure under 2^-64; at most {self.upper:,} is proved)"
        return f"The dimension is {self.value:,} {ceiling}, {self.status}{doubt}."

    def facts(self) -> list[tuple[str, str]]:
        """The labelled lines under the headline."""
        lines = [("parameters", f"{self.parameters:,}"), ("domain", self.domain)]
        if self.softmax:
            lines.append(("outputs", AFTER_SOFTMAX))
        if self.regions is not None:
            lines.append(("regions", f"{self.regions:,}"))
        return [(label, text) for label, text in lines if text] + [("note", note) for note in self.notes]

    def __str__(self) -> str:
        width = max(len(label) for label, _ in self.facts())
        return "\n".join([self.headline, *(f"  {label:<{width}}  {text}" for label, text in self.facts())])

    def __repr__(self) -> str:
        value = f"{self.lower} to {self.upper}" if self.value is None else self.value
        return f"<Dimension {value} of at most {self.architecture_bound}, {self.status}>"

    def _repr_html_(self) -> str:
        cells = (
            f"<th>{html.escape(a)}</th><td style='text-align:left'>{html.escape(b)}</td>"
            for a, b in self.facts()
        )
        return f"<p><b>{html.escape(self.headline)}</b></p><table><tr>{'</tr><tr>'.join(cells)}</tr></table>"
