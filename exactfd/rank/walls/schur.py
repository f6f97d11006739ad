"""What the blocks leave open: the rank of the Jacobian's other rows on the kernel of the blocks' rows.

This is a Schur complement. Its columns are the parameters that are no block's pivot, and moving one of
them moves the pivots of later blocks so that every row of a block stays at zero.
"""

from collections.abc import Callable
from copy import copy
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from exactfd.core.algebra import Echelon
from exactfd.core.algebra.modular import add_product
from exactfd.core.budget import Budget
from exactfd.core.layer import FIXED, DenseLayer
from exactfd.jacobian.space import first_failure
from exactfd.network import Network
from exactfd.rank.walls.blocks import BlockRanks
from exactfd.rank.walls.evidence import WallWitness
from exactfd.rank.walls.partition import LEFT_OUT
from exactfd.rank.walls.rows import Candidates, dots, probes
from exactfd.rank.walls.work import CALL, pass_work

_AFFORDABLE = 2_500_000_000  # entries of all block rows past layer 0: 784-128-128-10 is just under
_MAX_COLUMNS = 8_000  # the complement's echelon form then takes about a minute
_MAX_ENTRIES = 1 << 27  # pivots times columns, of four bytes each
_FEWEST_REGIONS = 8  # offered between two draws of the kernel vector, while few rows are new
_MOST_REGIONS = 128  # and while most are
_PRODUCTS = 1 << 29  # between two looks at the clock
_PATTERNS = 2000  # enough to see which parameters are in use
_HELD = 1 << 22  # entries of block rows at once


def is_affordable(net: Network) -> bool:
    """Whether the complement takes only seconds, however the blocks turn out."""
    return net.parameters * (net.parameters - net.parameter_offsets[1]) <= _AFFORDABLE


def most_columns(blocks: BlockRanks) -> int:
    """Each pivot may follow each column, and all that must be held."""
    pivots = sum(found.rank for found in blocks.found.values() if found.echelon is not None)
    return min(_MAX_COLUMNS, _MAX_ENTRIES // max(pivots, 1))


class Reduced(NamedTuple):
    """The complement's rows so far. It is replaced whole, so that an interrupt leaves the old one."""

    echelon: Echelon
    columns: np.ndarray  # the parameter of each of the echelon form's columns
    spare: np.ndarray  # the parameters on which every row so far is zero
    rows: tuple[tuple[int, int, int], ...]  # as in `WallEvidence`, with regions for points


class _Moves(NamedTuple):
    """How some pivots follow the first so many columns."""

    pivots: np.ndarray
    matrix: np.ndarray


class SchurComplement:
    """The blocks must not change once this exists."""

    def __init__(self, blocks: BlockRanks, rng: np.random.Generator) -> None:
        self.blocks = blocks
        self.net = blocks.net
        self.sample = blocks.sample
        self.frozen = blocks.rows.frozen
        self.p = blocks.rows.p
        self._rng = rng
        self._gap = self.net.architecture_bound - blocks.rank
        self._limit = most_columns(blocks)
        self._moving, spare = self._open_parameters()
        self.state = Reduced(Echelon(len(self._moving), self.p), self._moving, spare, ())
        self._stages = self._independent_runs()
        self._moves: list[_Moves] = []  # one for each stage that is solved
        self._solved: dict[int, _Moves] = {}  # by block
        self._vector: tuple[Reduced | None, np.ndarray] = None, np.zeros(0)
        self._quota = _MOST_REGIONS
        self._regions_seen = 0

    @property
    def rank(self) -> int:
        return len(self.state.rows)

    def absorb(self, gates: np.ndarray, admit: Callable[[np.ndarray], object], budget: Budget) -> None:
        """Add the sample's rows. Then `admit` to it, by place, the patterns that seem to have new ones."""
        self._catch_up(budget)
        start = 0
        while start < len(gates) and self.rank < self._gap:
            chosen, start = self._failures(gates, start, self._quota, budget)
            admit(chosen)
            self._catch_up(budget)

    def kernel_vector(self) -> np.ndarray:
        """A random direction that no row so far sees."""
        if self._vector[0] is not self.state:
            echelon, columns, spare, _ = self.state
            vector = np.zeros(self.net.parameters, np.uint32)
            vector[spare] = self._rng.integers(0, self.p, len(spare), np.uint32)
            free = self._rng.integers(0, self.p, len(echelon.free), np.uint32)
            vector[columns[echelon.free]] = free
            vector[columns[echelon.pivots]] = (self.p - _apply(echelon.tail, free, self.p)) % self.p
            for pivots, matrix in self._moves:
                vector[pivots] = _apply(matrix, vector[columns[: matrix.shape[1]]], self.p)
            self._vector = self.state, vector
        return self._vector[1]

    def _catch_up(self, budget: Budget) -> None:
        while len(self._moves) < len(self._stages):
            self._solve_stage(self._stages[len(self._moves)], budget)
        while self._regions_seen < len(self.sample) and self.rank < self._gap:
            regions, stop = self._failures(self.sample.gates, self._regions_seen, self._quota, budget)
            while len(regions) and self.rank < self._gap:
                self._offer(regions, budget)
                still_new, _ = self._failures(self.sample.gates[regions], 0, len(regions), budget)
                regions = regions[still_new]
            self._regions_seen = stop

    def _open_parameters(self) -> tuple[np.ndarray, np.ndarray]:
        """Those that are no pivot, by block: where a block's row may be other than zero, and the rest.

        What is free in a full block is left out, as a symmetry moves it.
        """
        blocks = self.blocks
        partition = blocks.partition
        missing = blocks.shortfall()
        is_open = np.ones(self.net.parameters, bool)
        pairs = set()
        for block, found in blocks.found.items():
            own = partition.parameters(block)
            if found.echelon is None:
                is_open[own] = False
                continue
            is_open[own[found.echelon.pivots] if missing[block] else own] = False
            pairs |= {(witness.first, witness.second) for witness in found.witnesses}
        if (
            partition.bottleneck in blocks.found
        ):  # its rows are not written out, so nothing under them may move
            is_open[partition.parameters(LEFT_OUT)] = False
        first, second = np.array(sorted(pairs), np.int64).reshape(-1, 2).T
        touched = _on_at_both_ends(self.net, self.sample.gates[first] | self.sample.gates[second])
        order = partition.columns
        if (is_open & touched).sum() > self._limit:
            # The last cost least. Those that no region has used would only take up room.
            gates = self.sample.gates
            is_open &= _on_at_both_ends(self.net, gates[:: len(gates) // _PATTERNS + 1])
            is_open[order[is_open[order]][: -self._limit]] = False
        return order[(is_open & touched)[order]], order[(is_open & ~touched)[order]]

    def _independent_runs(self) -> list[list[int]]:
        """The blocks that have rows, in *stages*: runs whose rows vanish on each other's parameters."""
        floors = self.blocks.partition.floors
        stages: list[list[int]] = []
        for block, found in sorted(self.blocks.found.items()):
            if found.echelon is None:
                continue
            if not stages or floors[block] != floors[stages[-1][0]] or found.previous >= stages[-1][0]:
                stages.append([])
            stages[-1].append(block)
        return stages

    def _solve_stage(self, stage: list[int], budget: Budget) -> None:
        """Find how the pivots of a stage follow the columns. Only columns up to that stage move them."""
        partition = self.blocks.partition
        columns = self._moving[partition.block_of[self._moving] <= stage[-1]]
        needed = np.concatenate([columns, *(moves.pivots for moves in self._moves)])
        waiting = [block for block in stage if block not in self._solved and len(columns)]
        entries = min(_PRODUCTS // (len(columns) + 1), _HELD)
        step = entries // (partition.sizes[stage].max() * (len(needed) + 1)) + 1
        for start in range(0, len(waiting), step):
            self._solve_blocks(waiting[start : start + step], needed, len(columns), budget)
        solved = [self._solved[block] for block in stage if block in self._solved]
        nothing = _Moves(np.zeros(0, np.int64), np.zeros((0, len(columns)), np.uint32))
        pivots, matrix = map(np.concatenate, zip(nothing, *solved, strict=True))
        self._moves.append(_Moves(pivots, matrix))
        self._solved = {}

    def _solve_blocks(self, blocks: list[int], needed: np.ndarray, width: int, budget: Budget) -> None:
        own, shared = self._block_rows(blocks, needed, budget)
        edges = accumulate([len(moves.pivots) for moves in self._moves], initial=width)
        at_pivots = [shared[:, start:stop] for start, stop in pairwise(edges)]
        effects = self._effects(shared[:, :width].copy(), at_pivots, budget)
        for block in blocks:
            echelon = self.blocks.found[block].echelon
            assert echelon is not None
            square = own[: echelon.rank * echelon.columns]
            own = own[len(square) :]
            own_effects = effects[: echelon.rank]
            effects = effects[echelon.rank :]
            if not own_effects.any():
                continue
            system = Echelon(echelon.rank + width, self.p)
            system.add(np.hstack([square.reshape(echelon.rank, -1)[:, echelon.pivots], own_effects]), budget)
            pivots = self.blocks.partition.parameters(block)[echelon.pivots[system.pivots]]
            self._solved[block] = _Moves(pivots, np.where(system.tail, self.p - system.tail, 0))

    def _block_rows(
        self, blocks: list[int], needed: np.ndarray, budget: Budget
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows of these blocks: each on its own block, end to end, and all on the needed parameters."""
        witnesses: list[WallWitness] = []
        table = []
        for block in blocks:
            witnesses += self.blocks.found[block].witnesses
            table += [(block, *witness[:3]) for witness in self.blocks.found[block].witnesses]
        candidates = Candidates(*np.array(table, np.int64).T.copy())
        earlier = np.zeros(len(self.blocks.partition), bool)
        earlier[self.blocks.partition.block_of[needed]] = True
        counts = np.array([len(witness.nodes) for witness in witnesses])
        nodes = np.concatenate([witness.nodes for witness in witnesses])
        gates = self.sample.gates
        jumps = self.blocks.rows.jumps(gates, candidates, budget, earlier)
        everyone = np.arange(len(witnesses))
        return self.blocks.rows.own_and_shared(
            gates, candidates, jumps, everyone, counts, nodes, budget, needed
        )

    def _effects(self, at_columns: np.ndarray, at_pivots: list[np.ndarray], budget: Budget) -> np.ndarray:
        """Some rows' products with the kernel vector of each column. It overwrites `at_columns`."""
        for entries, (_, matrix) in zip(at_pivots, self._moves, strict=True):
            if matrix.size:
                budget.spend(len(entries) * matrix.size // 16)
                part = np.ascontiguousarray(at_columns[:, : matrix.shape[1]])
                add_product(part, np.ascontiguousarray(entries), matrix, self.p)
                at_columns[:, : matrix.shape[1]] = part
        return at_columns

    def _offer(self, regions: np.ndarray, budget: Budget) -> None:
        """Add a few rows of each region, at random outputs and probes."""
        budget.spend(CALL)
        net = self.net
        echelon, columns, spare, rows = self.state
        each = min(max(1, 2 * self._quota // len(regions)), (net.inputs + 1) * net.outputs)
        regions = np.repeat(regions, each)
        outputs = self._rng.integers(net.outputs, size=len(regions))
        nodes = self._rng.integers(self.p, size=len(regions))
        y = (outputs[:, None] == np.arange(net.outputs)).astype(np.uint32)
        h, g = self.frozen.factors(self.sample.gates[regions], probes(nodes, net.inputs, self.p), y, budget)

        woken = self.frozen.entries(h, g, spare).any(axis=0)
        added = spare[woken][: self._limit - len(columns)]
        echelon = _widened(echelon, len(added))
        columns = np.concatenate([columns, added])
        at_pivots = [self.frozen.entries(h, g, moves.pivots) for moves in self._moves]
        fresh = echelon.add(self._effects(self.frozen.entries(h, g, columns), at_pivots, budget), budget)
        found = zip(regions[fresh].tolist(), outputs[fresh].tolist(), nodes[fresh].tolist(), strict=True)
        self.state = Reduced(echelon, columns, spare[~woken], (*rows, *found))
        self._quota = min(max(_FEWEST_REGIONS, int(fresh.sum())), _MOST_REGIONS)

    def _failures(self, gates: np.ndarray, start: int, quota: int, budget: Budget) -> tuple[np.ndarray, int]:
        """The next few patterns with a row that a random kernel vector sees, and where to go on from."""
        frozen = self.frozen
        vector = self.kernel_vector()
        x = self._rng.integers(1, self.p, self.net.inputs + 1, np.uint32)
        y = self._rng.integers(1, self.p, self.net.outputs, np.uint32)
        network = frozen.theta, frozen.layout, frozen.sparse, frozen.size, self.p
        no_points = x[None][:0]
        gates = gates[: start + _PRODUCTS // (self.net.products + 1) + 1]
        found: list[int] = []
        budget.check()
        stop = start
        while stop < len(gates) and len(found) < quota:
            stop = first_failure(*network, gates, stop, no_points, x, y, vector)
            if stop < len(gates):
                found.append(stop)
                stop += 1
        budget.count(CALL + 2 * (stop - start) * pass_work(self.net.layers))
        return np.array(found, np.int64), stop


def _on_at_both_ends(net: Network, gates: np.ndarray) -> np.ndarray:
    """The parameters that may have an entry whose source and target are both on in one of these patterns."""
    touched = np.zeros(net.parameters, bool)
    sources = np.ones((len(gates), net.inputs + 1), np.float32)
    for depth, layer in enumerate(net.layers):
        targets = np.ones((len(gates), layer.width + 1), np.float32)
        targets[:, : layer.gates] = gates[:, net.gates_of(depth)]
        if isinstance(layer, DenseLayer):
            together = targets[:, :-1].T @ sources[:, : layer.block]
            touched[slice(*net.parameter_offsets[depth : depth + 2])] = together.ravel() > 0
        else:
            ever_on = (targets.sum(axis=0) > 0)[layer.targets] & (sources.sum(axis=0) > 0)[layer.sources]
            parameters = layer.parameters[layer.terms[ever_on]]
            touched[parameters[parameters != FIXED]] = True
        sources = targets
    return touched


def _apply(matrix: np.ndarray, vector: np.ndarray, p: int) -> np.ndarray:
    starts = matrix.shape[1] * np.arange(len(matrix) + 1)
    return dots(matrix.ravel(), starts, vector, np.zeros(len(matrix), np.int64), p)


def _widened(echelon: Echelon, count: int) -> Echelon:
    """A copy with `count` more columns, on which its rows are zero."""
    wider = copy(echelon)
    if count:
        wider.columns += count
        wider.free = np.concatenate([echelon.free, np.arange(echelon.columns, wider.columns)])
        wider.tail = np.hstack([echelon.tail, np.zeros((echelon.rank, count), np.uint32)])
    return wider
