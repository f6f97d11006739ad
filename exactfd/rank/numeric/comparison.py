"""The float rank beside the exact one, and why they differ."""

from dataclasses import asdict, dataclass
from typing import Any

from exactfd.core.budget import DEFAULT_SECONDS, Budget
from exactfd.geometry.points import signs_at
from exactfd.jacobian.batches import groups
from exactfd.network import Network
from exactfd.rank.functional import dimension
from exactfd.rank.numeric.core import sample, singular_values
from exactfd.rank.question import Question
from exactfd.rank.result import Dimension
from exactfd.rank.subsets import span_dimension

_SHOWN = 3  # singular values on each side of the cut


@dataclass(frozen=True)
class NumericRank:
    """`exact_at_points` is the proved rank at the very points that the float rank used, if it was decided.

    So `missed` dimensions lie in regions that the sample missed or met too seldom, and `rounding` is what
    floating point lost (or, if negative, invented).
    """

    rank: int
    points: int
    regions_met: int
    cut: float
    above: tuple[float, ...]
    below: tuple[float, ...]
    exact_at_points: int | None
    missed: int | None
    rounding: int | None

    @property
    def cause(self) -> str:
        parts = {"missed regions": self.missed, "rounding": self.rounding}
        causes = [name for name, part in parts.items() if part]
        if causes:
            return " and ".join(causes)
        return "undecided" if None in parts.values() else "none"

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"cause": self.cause}

    def __str__(self) -> str:
        above = " ".join(f"{value:.2e}" for value in self.above)
        below = " ".join(f"{value:.2e}" for value in self.below)
        lines = [
            f"The float64 rank is {self.rank:,}, from {self.points:,} points.",
            f"  regions met      {self.regions_met:,}",
            f"  singular values  {above} | cut {self.cut:.2e} | {below}",
        ]
        if self.missed:
            lines.append(f"  missed regions   cost {self.missed:,}: never met, or too seldom")
        if self.rounding:
            lines.append(f"  rounding         the exact rank at these points is {self.exact_at_points:,}")
        if self.cause in ("none", "undecided"):
            lines.append("  It agrees." if self.cause == "none" else "  No proved value to compare it with.")
        return "\n".join(lines)


def numeric_rank(
    net: Network,
    box: Any = None,
    points: Any = None,
    exact: Dimension | None = None,
    seed: int = 0,
    budget: float | None = DEFAULT_SECONDS,
) -> NumericRank:
    """The float64 rank at `points`, or by the sampled recipe, against `exact` (computed if not given).

    >>> found = numeric_rank(Network.random((2, 16, 16, 1), seed=0))
    >>> found.rank < 256, found.cause
    (True, 'missed regions')
    """
    question = Question.pose(net, box, points)
    circuit = question.net
    inner = sample(circuit, question.domain, seed) if points is None else net.inner_points(points)
    values, cut = singular_values(circuit, inner, Budget(budget))
    rank = int((values > cut).sum())
    exact = exact or dimension(net, box, points, budget=budget)
    gates = signs_at(circuit, inner) > 0
    there = exact.value
    if points is None:
        there = span_dimension(circuit, gates, inner, Budget(budget)).value
    return NumericRank(
        rank=rank,
        points=len(inner),
        regions_met=len(groups(gates & circuit.deciding(gates))),
        cut=cut,
        above=tuple(values[max(0, rank - _SHOWN) : rank].tolist()),
        below=tuple(values[rank : rank + _SHOWN].tolist()),
        exact_at_points=there,
        missed=None if there is None or exact.value is None else max(0, exact.value - there),
        rounding=None if there is None else there - rank,
    )
