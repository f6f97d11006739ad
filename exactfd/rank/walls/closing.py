"""What the blocks leave open: the rank of the Jacobian's other rows on the kernel of the blocks' rows.

This is a Schur complement. Its columns are the parameters that are no block's pivot, and moving one of
them moves the pivots of later blocks so that every wall row stays at zero.
"""

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import NamedTuple

import numpy as np

from exactfd.core.algebra import Echelon
from exactfd.core.algebra.modular import add_product
from exactfd.core.budget import Budget
from exactfd.jacobian.space import first_failure
from exactfd.network import Network
from exactfd.rank.walls.blocks import Blocks
from exactfd.rank.walls.gradients import dots, probes

_MAX_ROW_ENTRIES = 2_500_000_000  # of all block rows past layer 0, which the checker writes out in full
_MAX_COLUMNS = 8_000  # the complement's echelon form then takes about a minute
_MAX_ENTRIES = 1 << 27  # parameters times columns, of four bytes each
_FEWEST, _MOST = 8, 128  # regions offered between two draws of the kernel vector
_PRODUCTS = 1 << 29  # between two looks at the clock
_HELD = 1 << 22  # entries of block rows at once


def capacity(net: Network) -> int:
    """The most columns that the complement may have: 0 if the network is too large for any."""
    if net.parameters * (net.parameters - net.parameter_offsets[1]) > _MAX_ROW_ENTRIES:
        return 0
    return min(_MAX_COLUMNS, _MAX_ENTRIES // net.parameters)


class State(NamedTuple):
    """Replaced whole, so that an interrupt leaves the old one."""

    echelon: Echelon
    columns: np.ndarray  # the parameter of each of the echelon form's columns
    spare: np.ndarray  # the parameters on which every row so far is zero
    rows: tuple[tuple[int, int, int], ...]  # as in `WallEvidence`, with regions for points


class Closing:
    """The blocks must not change once this exists."""

    def __init__(self, blocks: Blocks, rng: np.random.Generator) -> None:
        self.blocks, self.gradients, self.atlas, self.net = blocks, blocks.gradients, blocks.atlas, blocks.net
        self.p, self._rng = blocks.gradients.p, rng
        self._gap = self.net.architecture_bound - blocks.rank
        columns, spare = self._open_parameters()
        self._limit = capacity(self.net)
        self._moving = columns = columns[-self._limit :]  # the last cost least
        self.state = State(Echelon(len(columns), self.p), columns, spare, ())
        self._moves: list[tuple[np.ndarray, np.ndarray]] = []  # a layer's pivots, and how they follow
        self._solved: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # the same, by neuron, for the next layer
        self._vector: tuple[State | None, np.ndarray] = None, np.zeros(0)
        self._quota, self._done = _MOST, 0

    @property
    def rank(self) -> int:
        return len(self.state.rows)

    def absorb(self, gates: np.ndarray, admit: Callable[[np.ndarray], object], budget: Budget) -> None:
        """Add the atlas's rows. Then `admit` to it, by place, the patterns that seem to have new ones."""
        self._catch_up(budget)
        start = 0
        while start < len(gates) and self.rank < self._gap:
            chosen, start = self._failures(gates, start, budget)
            admit(chosen)
            self._catch_up(budget)

    def _catch_up(self, budget: Budget) -> None:
        while len(self._moves) < len(self.net.layers) - 1:
            self._solve_layer(len(self._moves) + 1, budget)
        while self._done < len(self.atlas) and self.rank < self._gap:
            regions, stop = self._failures(self.atlas.gates, self._done, budget)
            while len(regions) and self.rank < self._gap:
                self._offer(regions, budget)
                regions = regions[self._failures(self.atlas.gates[regions], 0, budget, len(regions))[0]]
            self._done = stop

    def _open_parameters(self) -> tuple[np.ndarray, np.ndarray]:
        """Those that are no pivot: where a block's row may be other than zero, and the rest.

        A full block's one free parameter is left out, as scaling its neuron changes nothing.
        """
        net, spans = self.net, self.blocks.spans
        regions = {on for layer in spans[1:] for span in layer.values() for on, _, _ in span.witnesses}
        gates = self.atlas.gates[sorted(regions)].astype(np.float32)
        before, open_, touched = np.ones((len(gates), net.inputs + 1), np.float32), [], []
        for depth, layer in enumerate(net.layers):
            after = np.ones((len(gates), layer.width + 1), np.float32)
            if layer.relu:
                after[:, :-1] = gates[:, slice(*net.gate_offsets[depth : depth + 2])]
            touched.append((after[:, :-1].T @ before[:, : layer.block] > 0).ravel())
            free = np.ones((layer.width, layer.block), np.bool_)
            for neuron, span in spans[depth].items():
                free[neuron] = span.rank < self.blocks.full[depth]
                if span.echelon is not None:
                    free[neuron, span.echelon.pivots] = False
            open_.append(free.ravel())
            before = after
        free, used = np.concatenate(open_), np.concatenate(touched)
        return np.flatnonzero(free & used), np.flatnonzero(free & ~used)

    def _solve_layer(self, depth: int, budget: Budget) -> None:
        """Find how the pivots of a layer follow the columns. Only columns up to that layer move them."""
        net, offset = self.net, self.net.parameter_offsets[depth]
        columns = self._moving[self._moving < net.parameter_offsets[depth + 1]]
        waiting = [u for u in self.blocks.spans[depth] if u not in self._solved and len(columns)]
        entries = min(_PRODUCTS // (len(columns) + 1), _HELD)
        size = entries // (net.layers[depth].block * offset) + 1
        for start in range(0, len(waiting), size):
            neurons = waiting[start : start + size]
            for neuron, pivots, own, effects in self._block_rows(depth, neurons, columns):
                system = Echelon(len(pivots) + len(columns), self.p)
                system.add(np.hstack([own, effects]), budget)
                places = offset + neuron * net.layers[depth].block + pivots[system.pivots]
                self._solved[neuron] = places, np.where(system.tail, self.p - system.tail, 0)
        solved, self._solved = self._solved.values(), {}
        nothing = np.zeros(0, np.int64), np.zeros((0, len(columns)), np.uint32)
        pivots, moves = map(np.concatenate, zip(nothing, *solved, strict=True))
        self._moves.append((pivots, moves))

    def _block_rows(
        self, depth: int, neurons: list[int], columns: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
        """For each neuron its pivots, its square matrix, and its rows' products with the moves so far."""
        gradients, spans = self.gradients, [self.blocks.spans[depth][neuron] for neuron in neurons]
        witnesses = [witness for span in spans for witness in span.witnesses]
        regions = np.repeat([on for on, _, _ in witnesses], [len(nodes) for _, _, nodes in witnesses])
        gates, nodes = self.atlas.gates[regions], np.concatenate([nodes for _, _, nodes in witnesses])
        owners = np.repeat(neurons, [span.rank for span in spans])
        a, b = ([gradients.probes[at], *gradients.sources(gates, at, depth)] for at in (0 * nodes, nodes))
        sources = gradients.along_wall(depth, owners, a, b)
        top = np.zeros((len(owners), self.net.layers[depth].width + 1), np.uint32)
        top[np.arange(len(owners)), owners] = 1
        effects = self._effects(
            np.hstack(sources), np.hstack([sources[0], *gradients.derivatives(gates, top, depth)]), columns
        )
        start = 0
        for neuron, span in zip(neurons, spans, strict=True):
            assert span.echelon is not None
            own = slice(start, start := start + span.rank)
            yield neuron, span.echelon.pivots, sources[-1][own, span.echelon.pivots], effects[own]

    def _effects(self, sources: np.ndarray, derivatives: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The rows' products with the kernel vector of each column."""
        entries = partial(self.gradients.frozen.entries, sources, derivatives)
        effects = entries(columns)
        for pivots, moves in self._moves:
            part = np.ascontiguousarray(effects[:, : moves.shape[1]])
            add_product(part, entries(pivots), moves, self.p)
            effects[:, : moves.shape[1]] = part
        return effects

    def _offer(self, regions: np.ndarray, budget: Budget) -> None:
        """Add a few rows of each region, at random outputs and probes."""
        net, (echelon, columns, spare, rows) = self.net, self.state
        each = min(max(1, 2 * self._quota // len(regions)), (net.inputs + 1) * net.outputs)
        regions = np.repeat(regions, each)
        outputs, nodes = (self._rng.integers(top, size=len(regions)) for top in (net.outputs, self.p))
        top = (outputs[:, None] == np.arange(net.outputs)).astype(np.uint32)
        h, g = self.gradients.frozen.passes(self.atlas.gates[regions], probes(nodes, net.inputs, self.p), top)

        woken = self.gradients.frozen.entries(h, g, spare).any(axis=0)
        added = spare[woken][: self._limit - len(columns)]
        echelon = _widened(echelon, len(added))
        columns, spare = np.concatenate([columns, added]), spare[~woken]
        fresh = echelon.add(self._effects(h, g, columns), budget)
        found = zip(*(part[fresh].tolist() for part in (regions, outputs, nodes)), strict=True)
        self.state = State(echelon, columns, spare, (*rows, *found))
        self._quota = min(max(_FEWEST, int(fresh.sum())), _MOST)

    def _failures(
        self, gates: np.ndarray, start: int, budget: Budget, quota: int | None = None
    ) -> tuple[np.ndarray, int]:
        """The next few patterns with a row that a random kernel vector sees, and where to go on from."""
        frozen, vector = self.gradients.frozen, self.kernel_vector()
        x, y = (self._rng.integers(1, self.p, n, np.uint32) for n in (self.net.inputs + 1, self.net.outputs))
        fixed = frozen.theta, frozen.layout, frozen.sparse, frozen.size, self.p
        found: list[int] = []
        gates, no_points = gates[: start + _PRODUCTS // self.net.parameters], x[None][:0]
        budget.check()
        while start < len(gates) and len(found) < (quota or self._quota):
            start = first_failure(*fixed, gates, start, no_points, x, y, vector)
            if start < len(gates):
                found.append(start)
                start += 1
        return np.array(found, np.int64), start

    def kernel_vector(self) -> np.ndarray:
        """A random direction that no row so far sees."""
        if self._vector[0] is not self.state:
            echelon, columns, spare, _ = self.state
            vector = np.zeros(self.net.parameters, np.uint32)
            vector[spare] = self._rng.integers(0, self.p, len(spare), np.uint32)
            free = self._rng.integers(0, self.p, (1, len(echelon.free)), np.uint32)
            vector[columns[echelon.free]] = free[0]
            vector[columns[echelon.pivots]] = (self.p - _apply(echelon.tail, free[0], self.p)) % self.p
            for pivots, moves in self._moves:
                vector[pivots] = _apply(moves, vector[columns[: moves.shape[1]]], self.p)
            self._vector = self.state, vector
        return self._vector[1]


def _apply(matrix: np.ndarray, vector: np.ndarray, p: int) -> np.ndarray:
    return dots(matrix, vector[None], np.zeros(len(matrix), np.int64), p)


def _widened(echelon: Echelon, count: int) -> Echelon:
    """A copy with `count` more columns, on which its rows are zero."""
    wider = copy(echelon)
    if count:
        wider.columns += count
        wider.free = np.concatenate([echelon.free, np.arange(echelon.columns, wider.columns)])
        wider.tail = np.hstack([echelon.tail, np.zeros((echelon.rank, count), np.uint32)])
    return wider
