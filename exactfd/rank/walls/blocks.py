"""One small rank for each block: that of its witnesses' rows on its own parameters. Their sum is a bound."""

from copy import copy
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from exactfd.core.algebra import Echelon
from exactfd.core.budget import Budget
from exactfd.core.passes.modular import Frozen
from exactfd.jacobian.gauge import choose_gauge
from exactfd.rank.walls.evidence import NO_OUTPUT, WallWitness
from exactfd.rank.walls.partition import LEFT_OUT, NO_BLOCK, Partition
from exactfd.rank.walls.pieces import LinePieces
from exactfd.rank.walls.rows import Candidates, Jumps, WallRows, dots, running_starts
from exactfd.rank.walls.sample import RegionSample
from exactfd.rank.walls.work import CALL

WITNESSES = 8  # tried at once for a block: with half the gates on at each, they leave out 1 source in 256
_SCREENED = 8  # candidates for each witness tried: the novel ones come first, and later ones seldom gain
_ENTRIES = 1 << 21  # of the rows held at once
_ROWS = 1024  # the most that one block is offered at once
_OUTPUT_PRODUCTS = 1 << 28  # for trying pieces on the outputs, each of which takes a whole pass
_FEWEST_PIECES = 32  # tried for each output, however large its block


class BlockRank(NamedTuple):
    """What one block has so far. It is replaced whole, so that an interrupt leaves the old one."""

    rank: int
    witnesses: tuple[WallWitness, ...]  # with regions for points
    echelon: Echelon | None  # None if the block is settled as a plain one
    previous: int  # as in `Jumps`, over all its witnesses


Regions = tuple[int, int, int]
"""A witness but for its nodes."""


class _Batch(NamedTuple):
    """The candidates among some pieces, in order of their blocks."""

    pieces: LinePieces
    candidates: Candidates
    jumps: Jumps


class BlockRanks:
    """Takes from the pieces of segments those witnesses that raise a rank."""

    def __init__(
        self, partition: Partition, frozen: Frozen, sample: RegionSample, rng: np.random.Generator
    ) -> None:
        self.partition = partition
        self.sample = sample
        self.net = partition.net
        self.found: dict[int, BlockRank] = {}
        gauge = choose_gauge(frozen)
        self.full = partition.sizes - np.bincount(partition.block_of[gauge], minlength=len(partition))
        """The rank that each block can reach: each symmetry takes one from the first block that it moves."""
        self.full[LEFT_OUT] = 0
        self._rng = rng
        one_witness_fills = partition.is_plain & (self.full < partition.sizes)
        one_witness_fills[partition.output_block] = partition.is_plain[partition.output_block]
        if partition.bottleneck != NO_BLOCK:
            first, second = self.net.layers[:2]
            each = first.products // first.width - (len(self.net.layers) > 2)
            self.full[partition.bottleneck] = min(first.width, second.width) * each
            one_witness_fills[partition.bottleneck] = True
        self._bottleneck_jumps = Echelon(self.net.layers[0].width, frozen.p)
        self._one_witness_fills = one_witness_fills
        self.rows = WallRows(partition, frozen, self.full[~one_witness_fills].max(), rng)
        self._kernel_vectors = np.zeros(self.net.parameters, np.uint32)  # one for each block, end to end
        self._kernel_ranks = np.full(len(partition), -1)  # at which each was drawn

    @property
    def rank(self) -> int:
        return sum(found.rank for found in self.found.values())

    def shortfall(self) -> np.ndarray:
        """How far each block is from its full rank."""
        missing = self.full.copy()
        missing[list(self.found)] -= np.array([found.rank for found in self.found.values()], int)
        return np.maximum(missing, 0)

    def untouched(self) -> np.ndarray:
        """For each parameter, whether its block is short and all that block's rows are 0 on it."""
        missing = self.shortfall()
        untouched = missing[self.partition.block_of] > 0
        for block, found in self.found.items():
            if missing[block] and found.echelon is not None:
                untouched[self.partition.parameters(block)] = found.echelon.unused
        return untouched

    def absorb(self, pieces: LinePieces, budget: Budget, once: bool = False) -> None:
        """Try a few witnesses for each block; and unless `once`, a few more for as long as that gains."""
        budget.spend(4 * CALL)
        missing = self.shortfall()
        candidates = self._candidates(pieces)
        # With one try, or one witness needed, only the first few candidates of a block can matter.
        most = self._quota(missing) * np.where(once | self._one_witness_fills, 2, _SCREENED)
        is_early = places_among_equals(candidates.block) < most[candidates.block]
        candidates = candidates.take(is_early | (candidates.block == self.partition.bottleneck))
        batch = _Batch(pieces, candidates, self.rows.jumps(pieces.gates, candidates, budget))
        left = np.flatnonzero(np.diff(batch.jumps.starts))
        in_bottleneck = candidates.block[left] == self.partition.bottleneck
        if in_bottleneck.any():
            self._settle_bottleneck(batch, left[in_bottleneck], budget)
        left = left[~in_bottleneck]
        self._settle_plain(batch, left, budget)
        missing = self.shortfall()
        while len(left := left[missing[candidates.block[left]] > 0]):
            left = self._promising(batch, left, budget)
            blocks = candidates.block[left]
            self._try(
                batch, left[places_among_equals(blocks) < self._quota(missing)[blocks]], missing, budget
            )
            if once:
                return
            before = missing
            missing = self.shortfall()
            left = left[missing[blocks] < before[blocks]]

    def _quota(self, missing: np.ndarray) -> np.ndarray:
        """The witnesses to try at once for each block. One gives no more rows than there are inputs."""
        return np.maximum(WITNESSES, 3 * np.minimum(missing, _ROWS) // (2 * self.net.inputs))

    def _candidates(self, pieces: LinePieces) -> Candidates:
        """For the blocks that are short, in order: the pairs of pieces across a wall, or pieces alone."""
        short = self.shortfall() > 0
        after = np.flatnonzero((pieces.wall >= 0) & (pieces.wall < self.net.gate_offsets[-2]))[::-1]
        after = after[short[self.partition.gate_block[pieces.wall[after]]]]
        blocks = self.partition.gate_block[pieces.wall[after]]
        novel = pieces.novel[after] & pieces.novel[after - 1]
        across = Candidates(blocks, after, after - 1, np.full(len(after), NO_OUTPUT))

        outputs = np.flatnonzero(short[self.partition.output_block])
        entries = (self.partition.sizes[self.partition.output_block[outputs]] + 32).sum()
        order = self._best_for_outputs(pieces) if len(outputs) else outputs
        products = len(outputs) * self.net.products
        order = order[
            : min(_ENTRIES // max(entries, 1), _OUTPUT_PRODUCTS // max(products, 1)) + _FEWEST_PIECES
        ]
        alone = order.repeat(len(outputs))
        outputs = np.tile(outputs, len(order))
        within = Candidates(self.partition.output_block[outputs], alone, alone, outputs)

        # Novel pieces come first, and of those the latest, which have the rarest gates on.
        joined = Candidates(*map(np.concatenate, zip(across, within, strict=True)))
        novel = np.concatenate([novel, np.ones(len(alone), bool)])
        return joined.take(np.argsort(2 * joined.block - novel, kind="stable"))

    def _best_for_outputs(self, pieces: LinePieces) -> np.ndarray:
        """The pieces in order. First comes one for each gate that was on at no witness of an output."""
        merits = self._rng.random(len(pieces.step)) + pieces.novel / 2
        found = [self.found[block] for block in self.partition.output_block.tolist() if block in self.found]
        regions = sorted({witness.first for own in found[-1:] for witness in own.witnesses})
        if regions and len(merits):
            lacking = pieces.gates[:, ~self.sample.gates[regions].any(axis=0)]
            merits[lacking.argmax(axis=0)[lacking.any(axis=0)]] += 2
        return np.argsort(-merits)

    def _settle_plain(self, batch: _Batch, left: np.ndarray, budget: Budget) -> None:
        """Fill plain blocks with one witness each, which needs no linear algebra."""
        blocks = batch.candidates.block[left]
        flips = batch.jumps.flips[left]
        ranks = self.partition.sizes[blocks] - flips
        enough = self.partition.is_plain[blocks] & (flips <= 1) & (ranks >= self.full[blocks])
        left = left[enough & (batch.jumps.previous[left] == NO_BLOCK)]
        while len(left):
            is_first = places_among_equals(batch.candidates.block[left]) == 0
            chosen, witnesses = self._proved(batch, left[is_first], budget)
            blocks = batch.candidates.block[chosen]
            ranks = self.partition.sizes[blocks] - batch.jumps.flips[chosen]
            for block, rank, witness in zip(blocks.tolist(), ranks.tolist(), witnesses, strict=True):
                self.found[block] = BlockRank(rank, (WallWitness(*witness, chosen[:0]),), None, NO_BLOCK)
            left = left[~is_first]
            left = left[self.shortfall()[batch.candidates.block[left]] > 0]

    def _settle_bottleneck(self, batch: _Batch, left: np.ndarray, budget: Budget) -> None:
        """A row is the jumps times the input, so witnesses whose jumps are independent add up."""
        block = self.partition.bottleneck
        left = left[batch.jumps.flips[left] <= 1]
        first_unit = self.net.inputs + 1
        jumps = np.zeros((len(batch.jumps.flips), self._bottleneck_jumps.columns), np.uint32)
        for i in left.tolist():
            own = slice(batch.jumps.starts[i], batch.jumps.starts[i + 1])
            jumps[i, batch.jumps.units[own] - first_unit] = batch.jumps.values[own]
        promising = left[copy(self._bottleneck_jumps).add(jumps[left], budget)]
        chosen, witnesses = self._proved(batch, promising, budget)
        span = copy(self._bottleneck_jumps)
        span.add(jumps[chosen], budget)
        before = self.found.get(block, BlockRank(0, (), None, LEFT_OUT))
        rank = before.rank + (self.partition.sizes[block] // span.columns - batch.jumps.flips[chosen]).sum()
        added = tuple(WallWitness(*witness, chosen[:0]) for witness in witnesses)
        self._bottleneck_jumps = span
        if added:
            self.found[block] = BlockRank(int(rank), before.witnesses + added, None, LEFT_OUT)

    def _promising(self, batch: _Batch, left: np.ndarray, budget: Budget) -> np.ndarray:
        """Those whose block is empty, or that have a row which a random kernel vector of it sees."""
        partition = self.partition
        is_begun = np.zeros(len(partition), bool)
        is_begun[list(self.found)] = True
        keep = ~is_begun[batch.candidates.block[left]]
        tested = np.flatnonzero(~keep)
        blocks = batch.candidates.block[left[tested]]
        for block in np.unique(blocks).tolist():
            self._draw_kernel_vector(block)
        for part in _runs(partition.sizes[blocks], np.arange(len(blocks))):
            chosen = left[tested[part]]
            nodes = self._rng.integers(1, len(self.rows.nodes), len(chosen))
            rows = self._rows(batch, chosen, np.ones_like(chosen), nodes, budget)
            starts = running_starts(partition.sizes[blocks[part]])
            places = partition.starts[blocks[part]]
            keep[tested[part]] = dots(rows, starts, self._kernel_vectors, places, self.rows.p) != 0
        return left[keep]

    def _draw_kernel_vector(self, block: int) -> None:
        echelon = self._echelon(block)
        if self._kernel_ranks[block] != echelon.rank:
            values = self._rng.integers(1, self.rows.p, (1, len(echelon.free)), np.uint32)
            self._kernel_vectors[slice(*self.partition.starts[block : block + 2])] = echelon.kernel(values)[0]
            self._kernel_ranks[block] = echelon.rank

    def _try(self, batch: _Batch, chosen: np.ndarray, missing: np.ndarray, budget: Budget) -> None:
        """Prove the witnesses, and offer each block a few more rows than it lacks."""
        chosen, witnesses = self._proved(batch, chosen, budget)
        blocks = batch.candidates.block[chosen]
        shares = 9 * np.minimum(missing[blocks], _ROWS) // (8 * np.bincount(blocks)[blocks]) + 2
        counts = np.minimum(shares, self.net.inputs + 1)
        firsts = np.flatnonzero(places_among_equals(blocks) == 0)
        for part in _runs(counts * self.partition.sizes[blocks], firsts):
            self._offer(batch, chosen[part], witnesses[part], counts[part], budget)

    def _proved(self, batch: _Batch, chosen: np.ndarray, budget: Budget) -> tuple[np.ndarray, list[Regions]]:
        """The candidates whose patterns are those of regions; and for each, its regions and its output."""
        pieces = np.concatenate([batch.candidates.first[chosen], batch.candidates.second[chosen]])
        regions = self.sample.add_pieces(batch.pieces, pieces, budget)
        as_foretold = regions >= 0
        proved = self.sample.gates[regions[as_foretold]]
        as_foretold[as_foretold] = (proved == batch.pieces.gates[pieces[as_foretold]]).all(axis=1)
        valid = as_foretold.reshape(2, -1).all(axis=0)
        witnesses = np.column_stack([*regions.reshape(2, -1), batch.candidates.output[chosen]])
        return chosen[valid], witnesses[valid].tolist()

    def _offer(
        self,
        batch: _Batch,
        chosen: np.ndarray,
        witnesses: list[Regions],
        counts: np.ndarray,
        budget: Budget,
    ) -> None:
        choices = len(self.rows.nodes) - 1
        nodes = (np.arange(counts.sum()) + self._rng.integers(choices)) % choices + 1
        rows = self._rows(batch, chosen, counts, nodes, budget)
        blocks = batch.candidates.block[chosen]
        previous = batch.jumps.previous[chosen].tolist()
        node_starts = running_starts(counts).tolist()
        row_starts = running_starts(counts * self.partition.sizes[blocks]).tolist()
        cuts = [*np.flatnonzero(places_among_equals(blocks) == 0).tolist(), len(blocks)]
        fresh = np.zeros(len(nodes), bool)
        for first, last in pairwise(cuts):
            block = int(blocks[first])
            echelon = copy(self._echelon(block))
            own = rows[row_starts[first] : row_starts[last]].reshape(-1, echelon.columns)
            fresh[node_starts[first] : node_starts[last]] = echelon.add(own, budget)
            before = self.found.get(block, BlockRank(0, (), None, NO_BLOCK))
            if echelon.rank == before.rank:
                continue
            useful = []
            for k in range(first, last):
                run = slice(node_starts[k], node_starts[k + 1])
                if len(kept := nodes[run][fresh[run]]):
                    useful.append(WallWitness(*witnesses[k], kept))
            latest = max(before.previous, *previous[first:last])
            self.found[block] = BlockRank(echelon.rank, (*before.witnesses, *useful), echelon, latest)

    def _rows(
        self, batch: _Batch, chosen: np.ndarray, counts: np.ndarray, nodes: np.ndarray, budget: Budget
    ) -> np.ndarray:
        return self.rows.own(batch.pieces.gates, batch.candidates, batch.jumps, chosen, counts, nodes, budget)

    def _echelon(self, block: int) -> Echelon:
        found = self.found.get(block)
        if found is None or found.echelon is None:
            return Echelon(int(self.partition.sizes[block]), self.rows.p)
        return found.echelon


def places_among_equals(keys: np.ndarray) -> np.ndarray:
    """For sorted keys, how many equal ones come before each."""
    return np.arange(len(keys)) - np.searchsorted(keys, keys)


def _runs(entries: np.ndarray, allowed: np.ndarray) -> list[slice]:
    """Runs of items that hold about `_ENTRIES` entries, and that begin only at the `allowed` places."""
    groups = running_starts(entries)[allowed] // _ENTRIES
    cuts = [*allowed[places_among_equals(groups) == 0].tolist(), len(entries)]
    return list(map(slice, cuts[:-1], cuts[1:]))
