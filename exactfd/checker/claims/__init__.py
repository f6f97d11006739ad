"""The kinds of claim. A new kind is a file with a class that follows `Claim`, and a line in `CLAIMS`."""

from collections.abc import Callable
from typing import Any, Protocol

from exactfd.checker.claims.architecture import ArchitectureClaim
from exactfd.checker.claims.dimension import DimensionClaim
from exactfd.checker.claims.equality import DifferentClaim, EqualClaim
from exactfd.checker.claims.points import PointsClaim
from exactfd.checker.claims.regions import RegionsClaim
from exactfd.checker.claims.relations import RelationsClaim


class Claim(Protocol):
    """It is read from the certificate's `claim` alone."""

    def __str__(self) -> str:
        """The claim in words."""

    def verify(self, proof: Any) -> None:
        """Raises `Rejected` unless the proof shows the claim."""


CLAIMS: dict[str, Callable[[Any], Claim]] = {
    "dimension": DimensionClaim,
    "regions": RegionsClaim,
    "relations": RelationsClaim,
    "points": PointsClaim,
    "equal": EqualClaim,
    "different": DifferentClaim,
    "architecture": ArchitectureClaim,
}
