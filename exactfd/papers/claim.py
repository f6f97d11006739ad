"""What a claim is, and what checking one gives."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from exactfd.network import Network
from exactfd.papers.notation import plain
from exactfd.plots.curves import Panel

VERDICTS = ("holds", "refuted", "reproduced", "not-reproduced", "not-checkable", "not-applicable")
EVIDENCE = ("symbolic", "exhaustive", "sampled", "counterexample", "experiment", "none")


class Drawing(NamedTuple):
    """A counterexample, for the report. The caption may hold LaTeX between dollar signs."""

    caption: str
    panel: Panel


@dataclass(frozen=True)
class Finding:
    """The outcome of one check. `scope` says how far it reaches; `details` are lines of plain text."""

    verdict: str
    evidence: str
    scope: str
    details: tuple[str, ...] = ()
    drawings: tuple[Drawing, ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.verdict not in VERDICTS or self.evidence not in EVIDENCE:
            raise ValueError(f"no such verdict or evidence: {self.verdict}, {self.evidence}")
        lines = self.details.splitlines() if isinstance(self.details, str) else self.details
        object.__setattr__(self, "details", tuple(lines))

    def drawn(self, *drawings: Drawing) -> "Finding":
        return replace(self, drawings=drawings)


class Wording(NamedTuple):
    """A claim with all its hypotheses, and the `reading` that is judged where there could be several.

    Both may hold LaTeX between dollar signs, within what `notation.plain` knows.
    """

    statement: str
    reading: str = ""


@dataclass(frozen=True)
class Claim:
    """A statement of one of the papers, or its corrected form, and the computation that judges it.

    `summary` is one line for a table, and serves as the statement where there is no fuller `wording`.
    `check(thorough)` judges the statement; `on(net)`, where there is one, judges it for one network, which
    is a dense chain unless the claim is for `any_network`.
    """

    id: str
    summary: str
    check: Callable[[bool], Finding]
    on: Callable[[Network], Finding] | None = None
    any_network: bool = False
    wording: Wording | None = None

    @property
    def statement(self) -> str:
        return plain(self.wording.statement) if self.wording else self.summary

    @property
    def reading(self) -> str:
        return plain(self.wording.reading) if self.wording else ""


def worded(claims: Iterable[Claim], wordings: Mapping[str, Wording]) -> list[Claim]:
    """Each claim with its wording, which it must have."""
    return [replace(claim, wording=wordings[claim.id]) for claim in claims]
