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
from exactfd.rank.walls.aiming import Scout
from exactfd.rank.walls.atlas import Atlas
from exactfd.rank.walls.blocks import Blocks
from exactfd.rank.walls.closing import Closing, capacity
from exactfd.rank.walls.evidence import Block, WallEvidence
from exactfd.rank.walls.gradients import Gradients
from exactfd.rank.walls.guide import Guide
from exactfd.rank.walls.lines import Walker

_FIRST_SEGMENTS = 48  # most walls are then crossed some twenty times
_BATCH_ENTRIES = 1 << 25  # the most gates of pieces in one batch, which also bounds its time
_MOST_BATCHES = 12  # in a round, which then takes a few seconds
_SAMPLE_PRODUCTS = 1 << 29  # spent in a first batch on proving patterns that are merely novel
_SAMPLE_BYTES = 1 << 28  # of patterns, past which only those that raise a rank are kept
_GAUGE_PATTERNS = 20_000  # enough to see which sources are settled
_SMALL = 1000  # parameters: closing the gap at once then costs less than a second look at the blocks
_SLOW = 16  # close the gap once it would take the blocks so many batches
_DEARER = 250_000  # and one more for so much of the gap times the parameters, which is what closing costs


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
        self.net, self.stalled = net, False
        self._rng = np.random.default_rng(seed)
        self._guide = Guide(net, domain)
        self._walker, self._atlas = Walker(self._guide), Atlas(self._guide, domain, smooth_only)
        self._blocks = Blocks(Gradients(net, self._rng), self._atlas, self._rng)
        self._closing: Closing | None = None
        self._rounds = 0
        self._scout = Scout(self._walker, self._blocks, self._rng)
        self._pieces_each = net.gates / 2 + 1  # of a segment, as last seen

    @property
    def lower(self) -> int:
        return self._blocks.rank + (self._closing.rank if self._closing else 0)

    @property
    def gates(self) -> np.ndarray:
        """The distinct patterns of the regions met so far. Later rounds only append to it."""
        return self._atlas.gates

    @property
    def fault(self) -> int:
        """A gate that makes one of the regions met non-smooth, or -1."""
        return self._atlas.fault

    def point(self, i: int) -> np.ndarray:
        """An exact point inside the domain and inside region i, in inner coordinates."""
        return self._atlas.point(i)

    def kernel_support(self) -> tuple[np.ndarray, np.ndarray] | None:
        """A gauge, and the other parameters that the sample's kernel moves. None until the gap is closed."""
        if self._closing is None:
            return None
        frozen = self._blocks.gradients.frozen
        gauge = choose_gauge(frozen, self.gates[:: len(self.gates) // _GAUGE_PATTERNS + 1])
        return gauge, np.flatnonzero(fix_gauge(frozen, gauge, self._closing.kernel_vector()))

    def add(self, points: np.ndarray) -> None:
        """Take in exact inner points. The next round uses their regions, and searches around them."""
        regions = self._atlas.add_points(np.asarray(points).reshape(-1, self.net.inputs))
        self._scout.leads += regions[regions >= 0].tolist()

    def sift(self, gates: np.ndarray, point: Callable[[int], np.ndarray], budget: Budget) -> bool:
        """Take in those of some regions that raise the rank, if the gap is being closed; and say if it is."""

        def admit(chosen: np.ndarray) -> None:
            if len(chosen):
                self._atlas.add_points(np.array([point(i) for i in chosen.tolist()]))

        if self._closing is not None:
            self._closing.absorb(gates, admit, budget)
        return self._closing is not None

    def advance(self, budget: Budget) -> None:
        """One round, or as much of it as the budget allows. It ends early at the architecture bound."""
        before = self.lower
        with contextlib.suppress(OutOfBudget), np.errstate(all="ignore"):
            self._round(budget)
        self.stalled = self.lower == before

    def _round(self, budget: Budget) -> None:
        most = _BATCH_ENTRIES // (self.net.gates + self.net.inputs + 256)
        segments = _FIRST_SEGMENTS << min(self._rounds, 20)
        batches = min(3 * max(1, int(segments * self._pieces_each) // most), _MOST_BATCHES)
        for _ in range(batches):
            if self.lower == self.net.architecture_bound:
                return
            budget.check()
            count = (
                min(segments, int(most / (self._pieces_each + 8)), _BATCH_ENTRIES // 16 // self.net.inputs)
                + 1
            )
            self._batch(count, min(2 * most, 4 * count * (self.net.gates + 1)), budget)
        self._rounds += 1

    def _batch(self, count: int, limit: int, budget: Budget) -> None:
        pieces = self._walker.walk(*self._scout.segments(count, budget), limit)
        self._pieces_each = len(pieces.step) / (pieces.segment.max(initial=0) + 1)
        sample = (_SAMPLE_PRODUCTS << min(self._rounds, 3)) // self._atlas.cost + 1
        if self.gates.size < _SAMPLE_BYTES:
            self._atlas.add_pieces(pieces, np.flatnonzero(pieces.novel)[-sample:], budget)
        if not len(self._atlas):
            self._atlas.add_points(_middle(self._atlas.domain, self._rng))
        if self._closing is None:
            before, small = self.lower, self.net.parameters <= _SMALL
            self._blocks.absorb(pieces, budget, once=small)
            gain, gap = self.lower - before, self.net.architecture_bound - self.lower
            # Closing ends the blocks' growth, so if it cannot take the whole gap it waits for that to end.
            room, slow = capacity(self.net), _SLOW + gap * self.net.parameters // _DEARER
            if gap and room and (not gain or (gap <= room and (small or slow * gain < gap))):
                self._closing = Closing(self._blocks, self._rng)
        if self._closing is not None:
            self._closing.absorb(pieces.gates, partial(self._atlas.add_pieces, pieces, budget=budget), budget)

    def evidence(self) -> WallEvidence:
        """The proof of `lower`."""
        numbers: dict[int, int] = {}

        def number(region: int) -> int:
            return numbers.setdefault(region, len(numbers))

        blocks = tuple(
            Block(
                depth,
                neuron,
                tuple((number(on), number(off), tuple(nodes.tolist())) for on, off, nodes in span.witnesses),
                () if span.echelon is None else tuple(span.echelon.free.tolist()),
            )
            for depth, spans in enumerate(self._blocks.spans)
            for neuron, span in sorted(spans.items())
        )
        columns, rows = [], []
        if self._closing is not None:
            state = self._closing.state
            columns = sorted(state.columns[state.echelon.pivots].tolist())
            rows = [(number(region), output, node) for region, output, node in state.rows]
        gradients, (bases, points) = self._blocks.gradients, self._atlas.witnesses(list(numbers))
        nodes = tuple(gradients.nodes.tolist())
        return WallEvidence(
            gradients.p, nodes, bases, points, blocks, tuple(columns), tuple(rows), self.lower
        )


def _middle(domain: Box, rng: np.random.Generator) -> np.ndarray:
    """One exact point of the domain, for a box that holds no floats."""
    point = []
    for low, high in domain.sides:
        low = (Fraction(0) if high is None else high - 1) if low is None else low
        point.append(low + Fraction(rng.uniform(0.1, 0.9)) * (1 if high is None else high - low))
    return np.array([point], object)
