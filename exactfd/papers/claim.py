"""What a claim is, and what checking one gives."""

from collections.abc import Callable
from dataclasses import dataclass

from exactfd.network import Network

VERDICTS = ("holds", "refuted", "reproduced", "not-reproduced", "not-checkable", "not-applicable")
EVIDENCE = ("symbolic", "exhaustive", "sampled", "counterexample", "experiment", "none")


@dataclass(frozen=True)
class Finding:
    """The outcome of one check. `scope` says how far it reaches; `details` are lines of plain text."""

    verdict: str
    evidence: str
    scope: str
    details: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.verdict not in VERDICTS or self.evidence not in EVIDENCE:
            raise ValueError(f"no such verdict or evidence: {self.verdict}, {self.evidence}")
        lines = self.details.splitlines() if isinstance(self.details, str) else self.details
        object.__setattr__(self, "details", tuple(lines))


@dataclass(frozen=True)
class Claim:
    """A statement of one of the papers, or its corrected form, and the computation that judges it.

    `check(thorough)` judges the statement; `on(net)`, where there is one, judges it for one network.
    """

    id: str
    statement: str
    check: Callable[[bool], Finding]
    on: Callable[[Network], Finding] | None = None
