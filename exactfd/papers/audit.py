"""Running the checks, and their results."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from exactfd.core.budget import Progress
from exactfd.core.shards.executors import Inline
from exactfd.errors import InputError
from exactfd.network import Network
from exactfd.papers.catalogue import select
from exactfd.papers.claim import Claim, Drawing, Finding, Wording


@dataclass(frozen=True)
class Result:
    """A claim beside its `Finding`. `statement` has all its hypotheses, and `summary` is a line for a table.

    `reading` says how the claim was read, where there is a choice.
    """

    id: str
    statement: str
    verdict: str
    evidence: str
    scope: str
    details: tuple[str, ...]
    summary: str = ""
    reading: str = ""
    wording: Wording | None = field(default=None, repr=False)
    drawings: tuple[Drawing, ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def of(cls, claim: Claim, finding: Finding) -> "Result":
        stated = {name: getattr(claim, name) for name in ("id", "statement", "summary", "reading", "wording")}
        return cls(**stated, **vars(finding))

    def to_json(self) -> dict[str, Any]:
        names = "id", "summary", "statement", "reading", "verdict", "evidence", "scope", "details"
        return {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        lines = [f"{self.id}: {self.verdict} ({self.evidence}; {self.scope})", f"Claim: {self.statement}"]
        if self.reading:
            lines.append(f"Reading: {self.reading}")
        return "\n  ".join([*lines, *self.details])


class Audit(list[Result]):
    """The results of `verify`, in order."""

    def to_json(self) -> list[dict[str, Any]]:
        return [result.to_json() for result in self]

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self))


def verify(
    claims: str | Iterable[str] = (),
    *,
    on: Network | None = None,
    thorough: bool = False,
    progress: Progress | None = None,
) -> Audit:
    """Check the papers' claims: all, or those named. With `on`, check them for that network alone."""
    names = [claims] if isinstance(claims, str) else list(claims)
    chosen = select(names)
    if on is not None:
        if not isinstance(on, Network):
            raise InputError(f"on is {on!r:.60}: expected a Network, as exactfd.load gives")
        chosen = [claim for claim in chosen if claim.on]
        if not chosen:
            raise InputError(f"{', '.join(names)}: not a statement about one network")
    audit = Audit()
    for done, claim in enumerate(chosen):
        if progress is not None:
            progress(claim.id, done / len(chosen))
        finding = _uninterrupted(claim.check, thorough) if on is None else _judge_network(claim, on)
        audit.append(Result.of(claim, finding))
    return audit


def _judge_network(claim: Claim, net: Network) -> Finding:
    assert claim.on is not None
    if not (net.is_chain or claim.any_network):
        return Finding("not-applicable", "none", "it is about chains of dense layers with all weights free")
    try:
        return _uninterrupted(claim.on, net)
    except InputError as limit:
        return Finding("not-checkable", "none", str(limit))


def _uninterrupted(check: Callable[[Any], Finding], argument: Any) -> Finding:
    """Run so, a dimension cannot answer Ctrl-C with bounds that the check would take for its value."""
    return Inline().submit(check, argument).result()
