"""The expected dimension of a random batch against its size: how many samples the float recipe needs."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import DEFAULT_SECONDS, Budget, Progress
from exactfd.core.files import PathLike
from exactfd.core.numbers import exact_array
from exactfd.core.statistics import estimate
from exactfd.errors import InputError, OutOfBudget
from exactfd.geometry.points import on_walls, signs_at
from exactfd.network import Network
from exactfd.rank.effective.measures import Data, Law, Measure
from exactfd.rank.effective.prefixes import prefix_ranks
from exactfd.rank.effective.tables import Tabular
from exactfd.rank.effective.weighed import Line, inner_points, pose, weigh, within
from exactfd.rank.functional import dimension
from exactfd.rank.numeric.core import POINTS_PER_DIMENSION
from exactfd.rank.result import AFTER_SOFTMAX, Dimension
from exactfd.rank.univariate.line import PLACES

MAX_TRIALS = 100_000
MAX_SIMULATED = 10**15  # points of a batch on the line, of which only two a region are ever drawn
MAX_DRAWN = 1 << 27  # otherwise, points times (inputs + gates): up to 1 GB
_SIMULATED = 10**12  # by default; enough to reach regions far in a tail


class Size(NamedTuple):
    """Batches of `points` have this `mean` dimension, +- `margin` at 95%; a share `full` reach `whole`."""

    points: int
    mean: float
    margin: float | None
    least: int
    most: int
    full: float | None


@dataclass(frozen=True, repr=False)
class BatchCurve(Tabular):
    """Each batch's dimension is proved; their mean estimates the expectation. `whole` is over all regions."""

    rows: list[Size]
    measure: str
    trials: int
    whole: Dimension

    @property
    def needed(self) -> int | None:
        """The first size tried at which at least half of the batches reach the whole dimension."""
        return next((size.points for size in self.rows if (size.full or 0) >= 0.5), None)

    def to_json(self) -> dict[str, Any]:
        return {
            "measure": self.measure,
            "trials": self.trials,
            "whole": self.whole.to_json(),
            "needed": self.needed,
            "sizes": [size._asdict() for size in self.rows],
        }

    def plot(self, path: PathLike) -> None:
        from exactfd.plots.curves import Curve, Panel, draw_curves

        points, means, margins, *_ = zip(*self.rows, strict=True)
        curve = Curve("mean", points, means, ".-", [margin or 0 for margin in margins])
        label = "all regions" if self.whole.value is not None else "all regions, at least"
        axes = {"xlabel": "points in the batch", "ylabel": "dimension", "xscale": "log"}
        draw_curves(path, self._frame()[0].rstrip(":"), Panel([curve], axes, {label: self.whole.lower}))

    def _show(self, row: Size) -> dict[str, str]:
        return {
            "points": f"{row.points:,}",
            "mean": f"{row.mean:,.1f}" + ("" if row.margin is None else f" +- {row.margin:.1f}"),
            "range": f"{row.least:,} to {row.most:,}",
            "reach the whole": "?" if row.full is None else f"{row.full:.0%}",
        }

    def _frame(self) -> tuple[str, list[str]]:
        remarks = [self.whole.headline.replace("The dimension", "Over all regions it", 1)]
        if self.whole.value is not None and self.needed is not None:
            remarks.append(f"At least half of the batches reach that with {self.needed:,} points.")
        elif self.whole.value is not None:
            remarks.append(f"Most batches of {self.rows[-1].points:,} points still fall short of that.")
        if self.whole.softmax:
            remarks.append(f"The outputs are {AFTER_SOFTMAX}.")
        return f"The dimension of {self.trials:,} random batches from {self.measure}:", remarks


def batch_curve(
    net: Network,
    measure: Any = "normal",
    box: Any = None,
    largest: int | None = None,
    trials: int = 20,
    seed: int = 0,
    budget: float | None = DEFAULT_SECONDS,
    progress: Progress | None = None,
) -> BatchCurve:
    """The dimension of `trials` batches of 1, 2, 5, 10, ... independent points, up to `largest`.

    A law is that of each input in turn, and a data set is drawn from with replacement. Points outside the
    box or on a wall add nothing. If the budget ends, the result holds the trials that were finished.

    >>> curve = batch_curve(Network.random((1, 3, 1)), "cauchy", trials=5)
    >>> curve.rows[0].mean, curve.rows[-1].mean
    (1.0, 7.0)
    """
    limit = Budget(budget, progress)
    weights, domain = pose(net, measure, box, None)
    simulated = net.inputs == 1 and isinstance(weights, Law)
    most = MAX_SIMULATED if simulated else MAX_DRAWN // (net.inputs + net.gates)
    usual = _SIMULATED if simulated else min(most, POINTS_PER_DIMENSION * net.architecture_bound)
    top = usual if largest is None else largest
    for name, value, low, high in (
        ("largest", top, 1, most),
        ("trials", trials, 1, MAX_TRIALS),
        ("seed", seed, 0, 2**64),
    ):
        if not (isinstance(value, int | np.integer) and low <= value <= high):
            raise InputError(f"{name} is {value!r}: expected a whole number from {low} to {high:,}")
    sizes = _sizes(int(top))
    whole = dimension(net, box, budget=limit.remaining / 3, progress=progress)
    if whole.interrupted:
        raise KeyboardInterrupt
    line: Any = weigh(net, weights, domain, limit) if simulated else None
    ranks: list[list[int]] = []
    try:
        while len(ranks) < trials:
            limit.check()
            limit.report(f"batch {len(ranks) + 1} of {trials}", len(ranks) / trials)
            rng = np.random.default_rng([seed, len(ranks)])
            if simulated:
                times, gates, points = _simulate(line, top, rng)
            else:
                times, gates, points = _draw(net, weights, domain, top, rng, limit)
            cuts = times.searchsorted(sizes, "right").tolist()
            found = prefix_ranks(net, gates, points, cuts, limit)
            if any(rank.lower < rank.upper for rank in found):
                limit.check()
                raise InputError(f"the rank of {top:,} points of this network is too large to prove")
            ranks.append([rank.lower for rank in found])
    except OutOfBudget as error:
        if not ranks:
            raise OutOfBudget(
                f"{error} before one batch was done: give more time or smaller batches"
            ) from None
    rows = []
    for size, column in zip(sizes, np.array(ranks).T, strict=True):
        full = None if whole.value is None else float((column == whole.value).mean())
        rows.append(Size(size, *estimate(column), int(column.min()), int(column.max()), full))
        if full == 1 and largest is None:
            break
    return BatchCurve(rows, str(weights), len(ranks), whole)


def _sizes(largest: int) -> list[int]:
    """1, 2, 5, 10, 20, ..., and last `largest`."""
    usual = [digit * 10**power for power in range(len(str(largest))) for digit in (1, 2, 5)]
    return [*(size for size in usual if size < largest), largest]


def _simulate(
    line: Line, largest: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The places in an endless sample, the gates and the points of the first two draws in each region.

    Let the draws arrive at rate 1, so that the regions receive theirs independently. Between two that
    matter, the number that do not is Poisson, at the rate of the mass that is filled or outside.
    """
    masses = line.masses.floats
    with np.errstate(divide="ignore", over="ignore"):
        arrivals = (rng.exponential(size=(len(masses), 2)).cumsum(axis=1) / masses[:, None]).ravel()
    order = np.argsort(arrivals)
    order = order[arrivals[order] < 2 * largest + 100]  # by then `largest` draws have come, but for 2^-100
    filled = np.cumsum(np.where(order % 2, masses[order // 2], 0))
    rates = max(0.0, 1 - masses.sum()) + np.concatenate([[0], filled])[:-1]
    times = np.cumsum(1 + rng.poisson(rates * np.diff(arrivals[order], prepend=0)))
    regions, second = (part.tolist() for part in np.divmod(order[times <= largest], 2))
    # Any law with a density gives the same rank almost surely, so the points are only spread, and distinct.
    places = (2 * rng.integers(0, PLACES // 2, len(regions)) + second).astype(int).tolist()
    points = exact_array(list(map(line.witness, regions, places)), "points").reshape(-1, 1)
    return times[: len(regions)], line.gates(regions), points


def _draw(
    net: Network, measure: Measure, domain: Box, count: int, rng: np.random.Generator, budget: Budget
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `_simulate`, by drawing every point."""
    if isinstance(measure, Data):
        drawn = rng.choice(measure.points, count)
    else:
        drawn = measure.sample(rng, (count, net.inputs))
    points = inner_points(net, drawn, domain)
    places = np.flatnonzero(within(drawn, domain))
    signs = signs_at(net, points, budget)
    inside = on_walls(net, points, signs) < 0
    return places[inside] + 1, signs[inside] > 0, points[inside]
