"""The effective dimension for every epsilon at once."""

from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any, NamedTuple

from exactfd.core.budget import DEFAULT_SECONDS, Budget, Progress
from exactfd.core.files import PathLike
from exactfd.errors import InputError
from exactfd.network import Network
from exactfd.rank.effective.tables import Tabular
from exactfd.rank.effective.weighed import pose, weigh
from exactfd.rank.result import AFTER_SOFTMAX

_LEAST_DRAWN = 1e-20  # a far tail of the normal law would take up the whole axis


class Stair(NamedTuple):
    """From this `epsilon` down to the next step's, so many `regions`, of that total `measure`, are effective.

    `epsilon` is a region's mass, rounded; `text` keeps a rational one exact, and a tiny one from
    underflowing. A step is not `certain` if it joins masses that were too close to put in order. `lower` and
    `upper` are proved, and `dimension` is None unless they meet.
    """

    epsilon: float
    dimension: int | None
    regions: int
    measure: float
    text: str
    certain: bool
    lower: int
    upper: int


@dataclass(frozen=True, repr=False)
class Staircase(Tabular):
    """The steps, from the largest epsilon down. Above the first the dimension is 0."""

    rows: list[Stair]
    measure: str
    architecture_bound: int
    notes: tuple[str, ...]

    @property
    def proved(self) -> bool:
        return all(step.dimension is not None for step in self.rows)

    def to_json(self) -> dict[str, Any]:
        steps = [step._asdict() for step in self.rows]
        return {
            "measure": self.measure,
            "architecture_bound": self.architecture_bound,
            "steps": steps,
            "notes": self.notes,
        }

    def plot(self, path: PathLike) -> None:
        from exactfd.plots.curves import Curve, Panel, draw_curves

        steps = [step for step in reversed(self.rows) if step.epsilon >= _LEAST_DRAWN]
        x = [steps[0].epsilon / 3 if steps else _LEAST_DRAWN, *(step.epsilon for step in steps), 1]
        y = [*(step.lower for step in steps), 0]
        curve = Curve("proved" if self.proved else "at least", x, [y[0], *y], "steps")
        axes = {"xlabel": "epsilon", "ylabel": "effective dimension", "xscale": "log"}
        panel = Panel([curve], axes, {"bound": self.architecture_bound})
        draw_curves(path, self._frame()[0].rstrip(":"), panel)

    def _show(self, row: Stair) -> dict[str, str]:
        epsilon = f"{row.epsilon:.6g}" if row.epsilon > 1e-300 or "/" in row.text else f"{row.text:.30}"
        return {
            "epsilon up to": epsilon,
            "dimension": f"{row.lower:,}" + (f" to {row.upper:,}" if row.dimension is None else ""),
            "regions": f"{row.regions:,}",
            "their measure": f"{row.measure:.6f}",
        }

    def _frame(self) -> tuple[str, list[str]]:
        title = f"The effective dimension under {self.measure}, of at most {self.architecture_bound:,}:"
        return title, [f"Note: {note.rstrip('.')}." for note in self.notes]


def staircase(
    net: Network,
    measure: Any = "normal",
    box: Any = None,
    zeros: str | None = None,
    budget: float | None = DEFAULT_SECONDS,
    progress: Progress | None = None,
) -> Staircase:
    """The effective dimension at every epsilon, or proved bounds on it if the time ends first.

    It raises `OutOfBudget` if even the regions were not weighed by then.

    >>> net = Network([([[1], [1]], [0, -1]), ([[1, 1]], [0])])
    >>> [(step.text, step.dimension) for step in staircase(net, "cauchy").rows]
    [('1/2', 1), ('1/4', 5)]
    """
    weights, domain = pose(net, measure, box, zeros)
    weighed = weigh(net, weights, domain, Budget(budget, progress))
    levels = list(weighed.masses.levels())
    notes = list(net.notes)
    if net.softmax:
        notes.append(f"the outputs are {AFTER_SOFTMAX}")
    counted = [level.regions for level in levels]
    if zeros == "exclude":
        if fault := weighed.fault_everywhere():
            raise InputError(fault)
        counted = list(map(weighed.smooth, counted))
    if gates := weighed.faulty_gates():
        fault = f"{net.gate_name(gates[0])} is exactly 0"
        notes.append(f"{len(gates):,} of the regions are not parametrically smooth: {fault} on one")
    cuts = list(accumulate(map(len, counted)))
    ranks = weighed.ranks(list(chain.from_iterable(counted)), cuts)
    steps = []
    regions = 0
    total = 0.0
    for level, rank in zip(levels, ranks, strict=True):
        regions += len(level.regions)
        total = min(1.0, total + len(level.regions) * level.rounded)
        value = rank.lower if rank.lower == rank.upper else None
        steps.append(Stair(level.rounded, value, regions, total, level.text, level.certain, *rank))
    if any(step.dimension is None for step in steps):
        if weighed.budget.remaining:
            notes.append("some ranks are too large to prove")
        else:
            notes.append("the budget ended; a longer one may close the gaps")
    if not levels:
        notes.append("no region has any mass, so the dimension is 0 at every epsilon")
    if not all(level.certain for level in levels):
        notes.append("some masses are too close to put in order, and share a step")
    return Staircase(steps, str(weights), net.architecture_bound, tuple(notes))
