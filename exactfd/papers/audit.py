"""Running the checks, and their results."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from exactfd.core.budget import Progress
from exactfd.core.shards.executors import Inline
from exactfd.errors import InputError
from exactfd.network import Network
from exactfd.papers.catalogue import select
from exactfd.papers.claim import Finding


@dataclass(frozen=True)
class Result:
    """A claim beside its `Finding`."""

    id: str
    statement: str
    verdict: str
    evidence: str
    scope: str
    details: tuple[str, ...]

    def __str__(self) -> str:
        head = f"{self.id}: {self.verdict} ({self.evidence}; {self.scope})"
        return "\n  ".join([head, f"Claim: {self.statement}", *self.details])


class Audit(list[Result]):
    """The results of `verify`, in order."""

    def to_json(self) -> list[dict[str, Any]]:
        return [asdict(result) for result in self]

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
        check, argument = (claim.on, on) if on is not None and claim.on else (claim.check, thorough)
        # Run so, a dimension cannot answer Ctrl-C with bounds that the check would take for its value.
        try:
            finding = Inline().submit(check, argument).result()
        except InputError as limit:
            if on is None:
                raise
            finding = Finding("not-checkable", "none", str(limit))
        audit.append(Result(claim.id, claim.statement, **asdict(finding)))
    return audit
