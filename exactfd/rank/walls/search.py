"""The search for witnesses, in rounds of growing effort."""

import contextlib
from collections.abc import Callable
from fractions import Fraction
from functools import partial

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.errors import OutOfBudget
from exactfd.jacobian.gauge import choose_gauge, fix_gauge
from exactfd.network import Network
from exactfd.rank.walls.batches import PieceBatches
from exactfd.rank.walls.blocks import BlockRanks
from exactfd.rank.walls.evidence import WallBlock, WallEvidence
from exactfd.rank.walls.partition import Partition
from exactfd.rank.walls.pieces import LinePieces
from exactfd.rank.walls.rows import faithful_reduction
from exactfd.rank.walls.sample import NO_REGION, RegionSample
from exactfd.rank.walls.schur import SchurComplement, is_affordable, most_columns
from exactfd.rank.walls.standardised import StandardisedNetwork

_SAMPLE_PRODUCTS = 1 << 29  # spent in a first batch on proving patterns that are merely novel
_SAMPLE_BYTES = 1 << 28  # of patterns, past which only those that raise a rank are kept
_GAUGE_PATTERNS = 20_000  # enough to see which sources are settled
_SMALL = 1000  # parameters: the Schur complement at once then costs less than a second look at the blocks
_SLOW = 16  # take the complement once the gap would take the blocks so many batches
_DEARER = 250_000  # and one more for so much of the gap times the parameters, which is what it costs
_PATIENCE = 6  # batches with no gain, before a large network's complement is taken


class WallSearch:
    """A proved lower bound on the dimension over `domain`, a box in inner coordinates.

    With `smooth_only` it uses parametrically smooth regions alone. The same seed gives the same rounds.

    >>> net = Network.random((6, 8, 8, 1))
    >>> search = WallSearch(net, net.inner_box())
    >>> while search.lower < net.architecture_bound:
    ...     search.advance(Budget())
    >>> search.lower, search.evidence().lower
    (121, 121)
    """

    def __init__(self, net: Network, domain: Box, smooth_only: bool = False, seed: int = 0) -> None:
        self.net = net
        self.stalled = False
        self._rng = np.random.default_rng(seed)
        self._sample = RegionSample(StandardisedNetwork(net, domain), domain, smooth_only)
        self._frozen = faithful_reduction(net)
        self._blocks = BlockRanks(Partition(net), self._frozen, self._sample, self._rng)
        self._batches = PieceBatches(self._blocks, self._rng)
        self._complement: SchurComplement | None = None
        self._idle = 0  # batches in a row that gave the blocks nothing

    @property
    def lower(self) -> int:
        return self._blocks.rank + (self._complement.rank if self._complement else 0)

    @property
    def gates(self) -> np.ndarray:
        """The distinct patterns of the regions met so far. Later rounds only append to it."""
        return self._sample.gates

    @property
    def fault(self) -> int:
        """A gate that makes one of the regions met non-smooth, or -1."""
        return self._sample.fault

    def point(self, i: int) -> np.ndarray:
        """An exact point inside the domain and inside region i, in inner coordinates."""
        return self._sample.point(i)

    def kernel_support(self) -> tuple[np.ndarray, np.ndarray] | None:
        """A gauge, and the other parameters that the sample's kernel moves. None without the complement."""
        if self._complement is None:
            return None
        gauge = choose_gauge(self._frozen, self.gates[:: len(self.gates) // _GAUGE_PATTERNS + 1])
        return gauge, np.flatnonzero(fix_gauge(self._frozen, gauge, self._complement.kernel_vector()))

    def add(self, points: np.ndarray) -> None:
        """Take in exact inner points. The next round uses their regions, and searches around them."""
        regions = self._sample.add_points(np.asarray(points).reshape(-1, self.net.inputs))
        self._batches.segments.leads += regions[regions != NO_REGION].tolist()

    def sift(self, gates: np.ndarray, point: Callable[[int], np.ndarray], budget: Budget) -> bool:
        """Take in those of some regions that raise the rank, if there is a complement yet; and say if so."""

        def admit(chosen: np.ndarray) -> None:
            if len(chosen):
                self._sample.add_points(np.array([point(i) for i in chosen.tolist()]))

        if self._complement is not None:
            self._complement.absorb(gates, admit, budget)
        return self._complement is not None

    def advance(self, budget: Budget) -> None:
        """One round, or as much of it as the budget allows. It ends early at the architecture bound."""
        before = self.lower
        with contextlib.suppress(OutOfBudget), np.errstate(all="ignore"):
            for _ in range(self._batches.in_a_round()):
                if self._is_done:
                    break
                budget.check()
                self._take_batch(budget)
            self._batches.rounds += 1
        self.stalled = self.lower == before

    def evidence(self) -> WallEvidence:
        """The proof of `lower`."""
        numbers: dict[int, int] = {}

        def number(region: int) -> int:
            return numbers.setdefault(region, len(numbers))

        blocks = []
        for block, found in sorted(self._blocks.found.items()):
            own = self._blocks.partition.parameters(block)
            witnesses = [w._replace(first=number(w.first), second=number(w.second)) for w in found.witnesses]
            pivots = own if found.echelon is None else own[np.sort(found.echelon.pivots)]
            blocks.append(WallBlock(pivots, tuple(witnesses), plain=found.echelon is None))
        columns = []
        rows = []
        if self._complement is not None:
            state = self._complement.state
            columns = sorted(state.columns[state.echelon.pivots].tolist())
            rows = [(number(region), output, node) for region, output, node in state.rows]
        bases, points = self._sample.mixtures(list(numbers))
        nodes = tuple(self._blocks.rows.nodes.tolist())
        return WallEvidence(
            self._frozen.p, nodes, bases, points, tuple(blocks), tuple(columns), tuple(rows), self.lower
        )

    @property
    def _is_done(self) -> bool:
        return self.lower == self.net.architecture_bound and len(self._sample) > 0

    def _take_batch(self, budget: Budget) -> None:
        """A large network's blocks go first, since they often leave nothing for other patterns to do."""
        start = budget.work
        pieces = self._batches.next(self._complement is None, budget)
        is_small = self.net.parameters <= _SMALL
        if is_small:
            self._keep_novel(pieces, budget)
        gain = 0
        if self._complement is None:
            before = self._blocks.shortfall()
            self._blocks.absorb(pieces, budget, once=is_small)
            gains = before - self._blocks.shortfall()
            self._batches.record(gains, budget.work - start)
            gain = int(gains.sum())
            self._idle = 0 if gain else self._idle + 1
        if self._is_done:
            return
        if not is_small:
            self._keep_novel(pieces, budget)
        if self._complement is None and self._is_time_for_the_complement(gain):
            self._complement = SchurComplement(self._blocks, self._rng)
        if self._complement is not None:
            admit = partial(self._sample.add_pieces, pieces, budget=budget)
            self._complement.absorb(pieces.gates, admit, budget)

    def _keep_novel(self, pieces: LinePieces, budget: Budget) -> None:
        """The upper bound guesses its facts from these patterns, and later segments start at them."""
        sample = self._sample
        if self.gates.size < _SAMPLE_BYTES:
            affordable = (_SAMPLE_PRODUCTS << min(self._batches.rounds, 3)) // sample.cost + 1
            sample.add_pieces(pieces, np.flatnonzero(pieces.novel)[-affordable:], budget)
        if not len(sample):
            sample.add_points(_middle(sample.domain, self._rng))

    def _is_time_for_the_complement(self, gain: int) -> bool:
        """It ends the blocks' growth. So if it is dear, or cannot take the whole gap, it waits for that."""
        gap = self.net.architecture_bound - self.lower
        room = most_columns(self._blocks)
        if not gap or not room:
            return False
        if not is_affordable(self.net) or (not self._batches.walks and gap > room):
            is_degenerate = self._blocks.rank <= room  # so few pivots make it cheap
            return self._idle >= (1 if is_degenerate else _PATIENCE)
        if not gain:
            return True
        is_slow = gain * (_SLOW + gap * self.net.parameters // _DEARER) < gap
        return gap <= room and (is_slow or self.net.parameters <= _SMALL)


def _middle(domain: Box, rng: np.random.Generator) -> np.ndarray:
    """One exact point of the domain, for a box that holds no floats."""
    point = []
    for low, high in domain.sides:
        if low is None:
            low = Fraction(0) if high is None else high - 1
        length = 1 if high is None else high - low
        point.append(low + Fraction(rng.uniform(0.1, 0.9)) * length)
    return np.array([point], object)
