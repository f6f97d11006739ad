"""How large the next batch of pieces is, and whether it comes by walking, crossing or sliding."""

import numpy as np

from exactfd.core.budget import Budget
from exactfd.rank.walls.blocks import WITNESSES, BlockRanks
from exactfd.rank.walls.crossing import cross
from exactfd.rank.walls.pieces import LinePieces
from exactfd.rank.walls.segments import SegmentChooser
from exactfd.rank.walls.walking import LineWalker

_FIRST_SEGMENTS = 48  # most walls are then crossed some twenty times
_BATCH_ENTRIES = 1 << 25  # the most gates of pieces in one batch, which also bounds its time
_FEWEST_BATCHES = 3  # in a round
_MOST_BATCHES = 12  # the round then takes a few seconds
_MANY_INPUTS = 32  # with fewer, a wall has no room to slide along
_MOST_WALKED = 1000  # gates: with more, of which each block has many, only chosen walls are crossed
_WALLS_OF_A_BLOCK = 4  # what counts as many
_CROSSED_PRODUCTS = 1 << 27  # the segments of a batch, times the products of a pass
_FEWEST_CROSSED = 16  # segments: two for each of a block's witnesses
_MOST_EXTRA = 32  # crossings for a block that keeps gaining nothing


class PieceBatches:
    """The effort doubles with `rounds`, until a batch is as large as it may be."""

    def __init__(self, blocks: BlockRanks, rng: np.random.Generator) -> None:
        self.blocks = blocks
        self.net = net = blocks.net
        self.segments = SegmentChooser(blocks.sample, rng)
        self.rounds = 0
        self.walks = net.gates <= max(_MOST_WALKED, _WALLS_OF_A_BLOCK * len(blocks.partition))
        self._rng = rng
        self._walker = LineWalker(blocks.sample.standardised) if self.walks else None
        self._most_pieces = _BATCH_ENTRIES // (net.gates + net.inputs + 256)  # each has some fixed cost
        self._pieces_each = net.gates / 2 + 1  # of a segment, as last seen
        self._tries = np.zeros(len(blocks.partition), np.int64)  # batches in a row that gave a block nothing
        self._has_corners = net.inputs > _MANY_INPUTS and not blocks.sample.domain.is_whole
        self._slides = False  # whether the last batch came by sliding
        self._walking_rate = 0.0  # the gain of the last such batch, for its work
        self._sliding_rate = np.inf

    def in_a_round(self) -> int:
        if not self.walks:
            return _FEWEST_BATCHES
        splits = max(1, int(self._segments_wanted * self._pieces_each) // self._most_pieces)
        return min(_FEWEST_BATCHES * splits, _MOST_BATCHES)

    def next(self, blocks_may_grow: bool, budget: Budget) -> LinePieces:
        """It slides, where that is possible, if that has lately gained more for its work than walking."""
        if self._walker is None:
            return self._crossed(budget)
        can_slide = self._has_corners and self.rounds > 0 and blocks_may_grow
        self._slides = can_slide and self._sliding_rate >= self._walking_rate
        return self._slid(budget) if self._slides else self._walked(self._walker, budget)

    def record(self, gains: np.ndarray, work: float) -> None:
        """Learn from what the last batch gave to each block."""
        self._tries[gains > 0] = 0
        rate = gains.sum() / work
        if self._slides:
            self._sliding_rate = rate
        else:
            self._walking_rate = rate
        if not rate:  # then the other way has its turn
            self._sliding_rate = -1.0 if self._slides else np.inf

    @property
    def _segments_wanted(self) -> int:
        """In each of the fewest batches of this round."""
        return _FIRST_SEGMENTS << min(self.rounds, 20)

    def _walked(self, walker: LineWalker, budget: Budget) -> LinePieces:
        fitting = int(self._most_pieces / (self._pieces_each + 8))
        count = min(self._segments_wanted, fitting, _BATCH_ENTRIES // 16 // self.net.inputs) + 1
        start, stop = self.segments.for_walking(count, self.blocks, walker, budget)
        limit = min(2 * self._most_pieces, 4 * count * (self.net.gates + 1))
        pieces = walker.walk(start, stop, limit, budget)
        self._pieces_each = len(pieces.step) / (pieces.segment.max(initial=0) + 1)
        return pieces

    def _crossed(self, budget: Budget) -> LinePieces:
        missing = self.blocks.shortfall()
        # Aiming is dear, and a block that was never tried gains from any segment.
        was_tried = (self._tries > 0) | (missing < self.blocks.full)
        chosen = self._short_blocks()
        count = min(max(_CROSSED_PRODUCTS // (self.net.products + 1), _FEWEST_CROSSED), _FIRST_SEGMENTS)
        ends, aimed = self.segments.for_crossing(count, self.blocks, chosen & was_tried, budget)
        quota = np.minimum(1 + missing // WITNESSES, WITNESSES) + np.minimum(2 * self._tries, _MOST_EXTRA)
        return cross(ends, aimed, self.blocks, quota * chosen, self._rng, budget)

    def _slid(self, budget: Budget) -> LinePieces:
        chosen = self._short_blocks()
        ends, aimed = self.segments.for_sliding(self.blocks, chosen, budget)
        return cross(ends, aimed, self.blocks, WITNESSES * chosen, self._rng, budget)

    def _short_blocks(self) -> np.ndarray:
        """A mask of as many as fit in a batch, preferring those that lack much and still gain."""
        missing = self.blocks.shortfall()
        odds = missing * self._rng.random(len(missing)) / (1 + self._tries) ** 2
        chosen = np.zeros(len(missing), bool)
        chosen[np.argsort(-odds)[: self._most_pieces // WITNESSES + 1]] = True
        chosen &= missing > 0
        self._tries[chosen] += 1
        return chosen
