"""The search for witnesses, in rounds of growing effort."""

import contextlib
from fractions import Fraction

import numpy as np

from exactfd.arithmetic import primes
from exactfd.budget import Budget
from exactfd.errors import OutOfBudget
from exactfd.jacobian import RowSpace
from exactfd.network import Box, Network
from exactfd.walls import aiming
from exactfd.walls.atlas import Atlas
from exactfd.walls.blocks import Blocks
from exactfd.walls.closing import MAX_PARAMETERS, Closing
from exactfd.walls.evidence import Block, WallEvidence
from exactfd.walls.gradients import Gradients
from exactfd.walls.guide import Guide
from exactfd.walls.lines import Walker

ROW_SPACE_PARAMETERS = 6_000  # the dense echelon form of so many takes some ten seconds
_FIRST_SEGMENTS = 48  # most walls are then crossed some twenty times
_BATCH_ENTRIES = 1 << 25  # the most gates of pieces in one batch, which also bounds its time
_MOST_BATCHES = 12  # in a round, which then takes a few seconds
_SAMPLE_PRODUCTS = 1 << 30  # spent in each batch on proving patterns that are merely novel
_SLOW = 16  # close the gap once it would take the blocks so many batches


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
        self.net, self.stalled, self._seed = net, False, seed
        self._rng = np.random.default_rng(seed)
        self._guide = Guide(net, domain)
        self._walker, self._atlas = Walker(self._guide), Atlas(self._guide, domain, smooth_only)
        self._blocks = Blocks(Gradients(net, next(primes(net)), self._rng), self._atlas, self._rng)
        self._closing: Closing | None = None
        self._rows: RowSpace | None = None
        self._rows_done = self._rounds = self._batches = 0
        self._leads: list[int] = []  # regions from outside, not yet searched around
        self._pieces_each = net.gates / 2 + 1  # of a segment, as last seen

    @property
    def lower(self) -> int:
        return self._blocks.rank + (self._closing.rank if self._closing else 0)

    @property
    def gates(self) -> np.ndarray:
        """The distinct patterns of the regions met so far. Later rounds only append to it."""
        return self._atlas.gates

    def point(self, i: int) -> np.ndarray:
        """An exact point inside the domain and inside region i, in inner coordinates."""
        return self._atlas.point(i)

    def row_space(self, budget: Budget | None = None) -> RowSpace | None:
        """The rows of all `gates` as a dense echelon form, or None past `ROW_SPACE_PARAMETERS`."""
        if self.net.parameters <= ROW_SPACE_PARAMETERS:
            if self._rows is None:
                self._rows = RowSpace(self.net, self._blocks.gradients.p, self._seed)
            self._rows.seen = self._rows_done  # so that the basis's index is into `gates`
            self._rows.add(self.gates[self._rows_done :], budget)
            self._rows_done = len(self.gates)
        return self._rows

    @property
    def rows(self) -> RowSpace | None:
        """`row_space` with no limit on the time."""
        return self.row_space()

    def add(self, points: np.ndarray) -> None:
        """Take in exact inner points. The next round uses their regions, and searches around them."""
        regions = self._atlas.add_points(np.asarray(points).reshape(-1, self.net.inputs))
        self._leads += regions[regions >= 0].tolist()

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
            count = min(segments, int(most / self._pieces_each), _BATCH_ENTRIES // 16 // self.net.inputs) + 1
            self._batch(count, min(2 * most, 4 * count * (self.net.gates + 1)), budget)
        self._rounds += 1

    def _batch(self, count: int, limit: int, budget: Budget) -> None:
        pieces = self._walker.walk(*self._segments(count, budget), limit)
        self._pieces_each = max(1.0, len(pieces.step) / (pieces.segment.max(initial=0) + 1))
        self._batches += 1
        before = self.lower
        if self._closing is None:
            self._blocks.absorb(pieces, budget)
        gap = self.net.architecture_bound - self.lower
        if not gap:
            return
        novel = np.flatnonzero(pieces.novel)[-(_SAMPLE_PRODUCTS // self.net.parameters) :]
        self._atlas.add_pieces(pieces, novel, budget)
        if not len(self._atlas):
            self._atlas.add_points(_middle(self._atlas.domain, self._rng))
        slow = self._batches > 1 and _SLOW * (self.lower - before) < max(gap, _SLOW * _SLOW)
        if self._closing is None and slow and self.net.parameters <= MAX_PARAMETERS:
            self._closing = Closing(self._blocks, self._rng)
        if self._closing is not None:
            self._closing.absorb(pieces, budget)

    def _segments(self, count: int, budget: Budget) -> aiming.Segments:
        guide, rng = self._guide, self._rng
        if not len(self._atlas) or not self.net.gates or not self._batches:
            return aiming.scattered(guide, rng, count)
        if self._leads:
            leads, self._leads = self._leads[:count], self._leads[count:]
            return aiming.around(guide, rng, self._points(np.resize(leads, count)))
        if self._batches % 3 == 1:
            return self._aimed(count, budget)
        parts = (
            aiming.around(guide, rng, self._points(self._rare(count))),
            aiming.scattered(guide, rng, count // 4),
        )
        start, stop = map(np.concatenate, zip(*parts, strict=True))
        return start, stop

    def _aimed(self, count: int, budget: Budget) -> aiming.Segments:
        """Segments across the walls of neurons that are short, where gates are as they have not yet been there."""
        net, rng, rows = self.net, self._rng, np.arange(count)
        layers = [depth for depth, layer in enumerate(net.layers) if layer.relu]
        depths = np.repeat(layers, [net.layers[depth].width for depth in layers])
        short = np.concatenate([self._blocks.shortfall(depth) > 0 for depth in layers]) + 0.01
        walls = rng.choice(net.gates, count, p=short / short.sum())

        sample = self._rare(min(len(self._atlas), 512))
        met, on = self._walker.met(walls), self.gates.any(axis=0)
        possible = np.stack([~self.gates.all(axis=0), on])
        urgency = rng.random(met.shape, np.float32) * (~met & possible & met.any(axis=(1, 2), keepdims=True))
        urgency[:, 1] *= 1 + (depths[walls, None] == depths + 1) * rng.integers(0, 3, (count, 1), np.int8)
        urgency = urgency.reshape(count, -1)
        size = min(int(np.exp(rng.random() * np.log(net.inputs / 4 + 1))), net.gates)
        literals = np.argpartition(-urgency, size - 1, axis=1)[:, :size]
        state, gate = np.divmod(literals, net.gates)
        wanted = np.zeros((count, net.gates), np.int8)
        wanted[rows[:, None], gate] = (2 * state - 1) * (urgency[rows[:, None], literals] > 0)
        share = self.gates[sample].mean(axis=0)
        wanted[rows, walls] = np.where(share[walls] < 0.5, 1, -1)

        points = self._points(sample)
        values = self._guide.forward(points) / np.sqrt(1 + (points * points).mean(axis=1, keepdims=True))
        tries = rng.integers(len(sample), size=(count, 32))
        margins = values[tries, walls[:, None]] * wanted[rows, walls, None]
        margins = np.minimum(
            margins,
            values[tries, gate[:, :1]] * wanted[rows, gate[:, 0], None]
            + (urgency[rows, literals[:, 0]] == 0)[:, None],
        )
        start = aiming.toward(self._guide, rng, points[tries[rows, margins.argmax(axis=1)]], wanted, budget)
        wanted[rows, walls] *= -1
        stop = aiming.toward(self._guide, rng, start, wanted, budget)
        stuck = (start == stop).all(axis=1, keepdims=True)
        return start, np.where(stuck, aiming.around(self._guide, rng, start)[1], stop)

    def _rare(self, count: int) -> np.ndarray:
        """Regions at random, favouring the latest, which were the hardest to find."""
        return (
            (len(self._atlas) * (1 - self._rng.random(count) ** 3))
            .astype(np.int64)
            .clip(0, len(self._atlas) - 1)
        )

    def _points(self, regions: np.ndarray) -> np.ndarray:
        return self._guide.standard(self._atlas.floats(regions))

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
