"""The rank and the relation of each of the 2^n initial patterns of (1, n, 1), computed and counted."""

from collections import Counter
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from exactfd.core.budget import Progress
from exactfd.core.files import PathLike
from exactfd.errors import InputError
from exactfd.symbolic.patterns import sequence, shallow_network

MAX_WIDTH = 32  # about twenty minutes of one core
MAX_CLUSTER_WIDTH = 40
MAX_DIMENSION_WIDTH = 20  # a proved dimension and a float rank take about a millisecond
_SHARD_BITS = 22  # about a second of work
_DIMENSION_SHARD_BITS = 10  # the same, with dimensions
_MOST_SHARD_BITS = 14  # a folder holds at most 2^14 shards
_BLOCK = 1 << 12  # patterns held at once; they fit the processor's cache


@dataclass(frozen=True, repr=False)
class Sweep:
    """Counts of initial patterns: `by_rank` of their n + 1 patterns, and `by_support` of their relation.

    `mismatches` is the number that differ from the closed form. `dimensions` and `numeric_mismatches`
    are about one network for each initial pattern, and are None unless they were asked for.
    """

    width: int
    by_rank: dict[int, int]
    by_support: dict[int, int]
    mismatches: int
    dimensions: dict[int, int] | None = None
    numeric_mismatches: int | None = None

    @property
    def patterns(self) -> int:
        return sum(self.by_rank.values())

    @property
    def trivial(self) -> int:
        return self.by_support.get(1, 0)

    @property
    def nontrivial(self) -> int:
        return sum(count for support, count in self.by_support.items() if support > 1)

    @property
    def probability(self) -> Fraction:
        """That of a nontrivial relation, if all initial patterns are equally likely."""
        return Fraction(self.nontrivial, self.patterns)

    def to_json(self) -> dict[str, Any]:
        shares = {support: str(Fraction(count, self.patterns)) for support, count in self.by_support.items()}
        return vars(self) | {
            "patterns": self.patterns,
            "trivial": self.trivial,
            "nontrivial": self.nontrivial,
            "probability": str(self.probability),
            "probability_by_support": shares,
        }

    def __repr__(self) -> str:
        return (
            f"{self.patterns:,} initial patterns of (1, {self.width}, 1): {self.nontrivial:,} have a "
            f"nontrivial relation (probability {self.probability}), {self.trivial:,} a trivial one"
        )


def sweep(
    width: int,
    *,
    dimension: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: PathLike | None = None,
    progress: Progress | None = None,
) -> Sweep:
    """Compute the relation of every initial pattern of (1, `width`, 1), and compare it with the closed form.

    With `dimension`, also compare the proved dimension of a network that realises it with its float rank.

    >>> sweep(4).by_support
    {1: 5, 3: 10, 5: 1}
    """
    from exactfd.core import shards

    limit = MAX_WIDTH if scheduler is None else MAX_CLUSTER_WIDTH
    if dimension:
        limit = MAX_DIMENSION_WIDTH
    if not isinstance(width, int | np.integer) or not 1 <= width <= limit:
        raise InputError(
            f"N is {width!r:.40}: expected a whole number from 1 to the limit of {MAX_WIDTH} "
            f"({MAX_CLUSTER_WIDTH} on a cluster, {MAX_DIMENSION_WIDTH} with dimensions)"
        )
    width = int(width)
    dimension = bool(dimension)
    shard_bits = _DIMENSION_SHARD_BITS if dimension else _SHARD_BITS
    step = 1 << max(shard_bits, width - _MOST_SHARD_BITS)
    tasks = [(start, min(start + step, 1 << width)) for start in range(0, 1 << width, step)]
    settings = {"command": "sweep", "width": width, "dimension": dimension}
    totals: Counter[tuple[str, int]] = Counter()
    work = partial(_shard, width, dimension)
    accept = partial(_is_plausible, width, dimension)
    for shard in shards.run(work, tasks, jobs, scheduler, out, settings, progress, accept=accept):
        totals.update({(name, value): count for name, value, count in shard})

    def histogram(kind: str) -> dict[int, int]:
        return {value: count for (name, value), count in sorted(totals.items()) if name == kind}

    found = Sweep(width, histogram("rank"), histogram("support"), totals["mismatch", 1])
    if not dimension:
        return found
    return replace(found, dimensions=histogram("dimension"), numeric_mismatches=totals["numeric mismatch", 1])


def column_choices(width: int) -> np.ndarray:
    """Entry (j, bit) lists neuron j's gate in the n + 1 regions, if it starts as `bit`."""
    return np.array([sequence([bit] * width) for bit in (0, 1)]).transpose(2, 0, 1)


def closed_form(initials: np.ndarray) -> np.ndarray:
    """For each row (a_1, ..., a_n), the coefficients a_(i-1) - a_i, with a_0 = 1 and a_(n+1) = 0."""
    return -np.diff(initials, prepend=np.int8(1), append=np.int8(0))


def _initials(width: int, start: int, stop: int) -> np.ndarray:
    digits = np.unpackbits(np.arange(start, stop).astype(">u8").view(np.uint8)).reshape(-1, 64)
    return digits[:, -width:].view(np.int8)


def _shard(width: int, dimension: bool, task: list[int]) -> list[tuple[str, int, int]]:
    from exactfd.symbolic.elimination import eliminate

    choices = column_choices(width)
    counts: Counter[tuple[str, int]] = Counter()
    for start in range(task[0], task[1], _BLOCK):
        stop = min(start + _BLOCK, task[1])
        ranks, found = eliminate(choices, start, stop)
        initials = _initials(width, start, stop)
        wrong = (ranks != width) | (found != closed_form(initials)).any(axis=1)
        columns = {"rank": ranks, "support": np.count_nonzero(found, axis=1), "mismatch": wrong}
        if dimension:
            exact, numeric = np.array([_dimensions(initial) for initial in initials]).T
            columns |= {"dimension": exact, "numeric mismatch": exact != numeric}
        for name, column in columns.items():
            counts.update({(name, value): n for value, n in enumerate(np.bincount(column).tolist()) if n})
    return [(name, value, count) for (name, value), count in counts.items()]


def _is_plausible(width: int, dimension: bool, task: list[int], shard: Any) -> bool:
    """Whether a stored shard counts each of its patterns once, at values that can occur."""
    greatest = {"rank": width, "support": width + 1, "mismatch": 1}
    if dimension:
        greatest |= {"dimension": 2 * width + 1, "numeric mismatch": 1}
    totals: Counter[str] = Counter()
    for entry in shard if isinstance(shard, list) else ():
        match entry:
            case [str(name), int(value), int(count)] if 0 <= value <= greatest.get(name, -1) and count > 0:
                totals[name] += count
            case _:
                return False
    return totals == dict.fromkeys(greatest, task[1] - task[0])


def _dimensions(initial: np.ndarray) -> tuple[int, int]:
    """The proved dimension of the network that realises a pattern, and its float rank on a decisive set."""
    from exactfd.rank import numeric
    from exactfd.rank.functional import dimension

    net = shallow_network(initial)
    decisive = np.arange(-0.75, len(initial), 0.5)[:, None]
    float_rank = int(np.linalg.matrix_rank(numeric.jacobian(net, decisive)))
    return dimension(net, budget=None).lower, float_rank
