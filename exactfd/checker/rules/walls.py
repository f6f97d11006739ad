"""The rule `walls`: rows of the Jacobian's span that are block triangular, and then a Schur complement."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from exactfd.checker import numbers
from exactfd.checker.algebra import inverse, prime, rank, times, zeros
from exactfd.checker.gradients import Frozen
from exactfd.checker.question import Question
from exactfd.checker.reading import Fields, flag, index, indices, need, step
from exactfd.checker.rules.wall_rows import Crossing, CrossingRows, Probes, free_entries
from exactfd.checker.witnesses import Mixture, witnessed

_VALUES_AT_ONCE = 1 << 23  # bounds the memory that the passes of some rows take
_NO_BLOCK = -1


class _Block(NamedTuple):
    columns: np.ndarray
    crossings: list[Crossing]
    plain: bool


class _ClosingRow(NamedTuple):
    point: int
    output: int
    node: int


def lower_bound(question: Question, proof: Any) -> int:
    fields = Fields(proof, "rule prime nodes bases points blocks columns rows")
    circuit = question.circuit
    frozen = Frozen(circuit, fields.read("prime", prime))
    nodes = fields.read("nodes", numbers.integers)
    need(nodes, "there are no nodes")
    bases = fields.read("bases", numbers.points, circuit.inputs)
    points = fields.each("points", _mixture, len(bases))
    claimed = np.zeros(circuit.parameters, bool)
    blocks = fields.each("blocks", _block, claimed, len(points), circuit.outputs, len(nodes))
    columns = fields.read("columns", indices, circuit.parameters)
    closing_rows = fields.each("rows", _closing_row, len(points), circuit.outputs)

    walls = _Walls(Probes(frozen, nodes), witnessed(question, bases, points), blocks, columns)
    total = 0
    for number, block in enumerate(blocks):
        with step(f"blocks[{number}]"):
            total += walls.plain_rank(block, number) if block.plain else walls.block_rank(block, number)
    with step("the closing rows"):
        return total + walls.closing_rank(closing_rows)


def _mixture(value: Any, bases: int) -> Mixture:
    fields = Fields(value, "start end fraction")
    start = fields.read("start", index, bases)
    end = fields.read("end", index, bases)
    return Mixture(start, end, fields.read("fraction", numbers.rational))


def _block(value: Any, claimed: np.ndarray, points: int, outputs: int, nodes: int) -> _Block:
    fields = Fields(value, "columns crossings", "plain")
    columns = fields.read("columns", _unclaimed_runs, claimed)
    crossings = fields.each("crossings", _crossing, points, outputs, nodes)
    need(crossings, "it has no crossing")
    return _Block(columns, crossings, fields.read("plain", flag, default=False))


def _unclaimed_runs(value: Any, claimed: np.ndarray) -> np.ndarray:
    """The parameters from each start up to its stop, in increasing order. It marks them as claimed."""
    fields = Fields(value, "starts stops")
    starts = fields.read("starts", indices, len(claimed))
    stops = fields.read("stops", indices, len(claimed) + 1, len(starts))
    runs = [np.zeros(0, np.int64)]
    for start, stop in zip(starts, stops, strict=True):
        need(start < stop, f"the run from {start} is empty")
        need(not claimed[start:stop].any(), f"the run from {start} repeats a column")
        claimed[start:stop] = True
        runs.append(np.arange(start, stop))
    return np.sort(np.concatenate(runs))


def _crossing(value: Any, points: int, outputs: int, nodes: int) -> Crossing:
    fields = Fields(value, "first probes", "second output")
    need(("second" in fields) != ("output" in fields), "it needs either a second point or an output")
    first = fields.read("first", index, points)
    second = fields.read("second", index, points, default=first)
    output = fields.read("output", index, outputs)
    return Crossing(first, second, output, fields.read("probes", indices, nodes))


def _closing_row(value: Any, points: int, outputs: int) -> _ClosingRow:
    fields = Fields(value, "point output node")
    point = fields.read("point", index, points)
    output = fields.read("output", index, outputs)
    return _ClosingRow(point, output, fields.read("node", numbers.integer))


class _Walls:
    """The columns of `kernel` are orthogonal to the rows of all blocks so far.

    It has a row for each parameter in `movable`, and is 0 on the others and wherever not `is_moved`.
    """

    def __init__(
        self, probes: Probes, patterns: np.ndarray, blocks: list[_Block], columns: list[int]
    ) -> None:
        self.probes = probes
        self.frozen = probes.frozen
        self.circuit = probes.frozen.circuit
        self.p = probes.frozen.p
        self.patterns = patterns
        followers = [block.columns for block in blocks if columns and not block.plain]
        self.movable = np.unique(np.concatenate([np.array(columns, np.int64), *followers]))
        self.kernel = zeros(len(self.movable), len(columns), self.p)
        self.kernel[np.searchsorted(self.movable, columns), np.arange(len(columns))] = 1
        self.is_moved = np.zeros(self.circuit.parameters, bool)
        self.is_moved[columns] = True

        owners = np.full(self.circuit.parameters, _NO_BLOCK)
        for number, block in enumerate(blocks):
            owners[block.columns] = number
        self.last_owners = []
        for depth, layer in enumerate(self.circuit.layers):
            entries = free_entries(self.frozen, depth, np.arange(layer.width))
            last = np.full(layer.width, _NO_BLOCK)
            np.maximum.at(last, entries.units, owners[entries.parameters])
            self.last_owners.append(last)

    def plain_rank(self, block: _Block, number: int) -> int:
        """A row is the units' jumps times the input, which each differing gate holds to a hyperplane."""
        rows = self._rows(block.crossings, number)
        for depth, jumps in enumerate(rows.jumps):
            entries = free_entries(self.frozen, depth, np.flatnonzero(jumps.any(axis=0)))
            need(not self.is_moved[entries.parameters].any(), "a closing column moves its rows")
            need(not depth or not np.isin(entries.parameters, block.columns).any(), "it is not in one layer")
        units = np.flatnonzero(self.last_owners[0] == number)
        need(len(units), "it is not in the first layer")
        entries = free_entries(self.frozen, 0, units)
        need(np.array_equal(np.sort(entries.parameters), block.columns), "its columns are not its units'")
        sources = np.unique(entries.sources)
        pairs = np.unique(entries.units.astype(np.int64) * (self.circuit.inputs + 1) + entries.sources)
        is_grid = len(pairs) == len(block.columns) == len(units) * len(sources)
        need(is_grid, "its units do not have one column on each of the same sources")
        need(entries.coefficients.all(), "one of its columns has the coefficient 0")
        need(len(units) == 1 or (entries.coefficients == 1).all(), "its coefficients are not all 1")
        need(rank(rows.jumps[0][:, units], self.p) == len(block.crossings), "its jumps are not independent")
        return int(np.maximum(len(sources) - rows.differing.sum(axis=1), 0).sum())

    def block_rank(self, block: _Block, number: int) -> int:
        size = len(block.columns)
        count = sum(len(crossing.probes) for crossing in block.crossings)
        need(count == size, f"it has {count} rows and {size} columns")
        square = zeros(size, size, self.p)
        excess = zeros(size, self.kernel.shape[1], self.p)
        start = 0
        for crossings in self._few_at_a_time(block.crossings):
            rows = self._rows(crossings, number)
            own = slice(start, start + rows.count)
            places, entries = rows.on(block.columns)
            square[own, places] = entries
            if self.kernel.size:
                excess[own] = self._on_kernel(rows)
            start = own.stop
        need(rank(square, self.p) == size, "its rows are not independent")
        if excess.any():
            followers = np.searchsorted(self.movable, block.columns)
            correction = times(inverse(square, self.p), excess, self.p)
            self.kernel[followers] = (self.kernel[followers] - correction) % self.p
            self.is_moved[block.columns] = True
        return size

    def closing_rank(self, rows: list[_ClosingRow]) -> int:
        need(len(rows) == self.kernel.shape[1], "they are not as many as the columns")
        if not rows:
            return 0
        probes = Probes(self.frozen, [row.node for row in rows])
        crossings = [Crossing(row.point, row.point, row.output, [i]) for i, row in enumerate(rows)]
        parts = [
            self._on_kernel(CrossingRows(probes, self.patterns, some))
            for some in self._few_at_a_time(crossings)
        ]
        found = rank(np.vstack(parts), self.p)
        need(found == len(rows), f"the {len(rows)} of them add {found} to the rank")
        return found

    def _rows(self, crossings: list[Crossing], number: int) -> CrossingRows:
        rows = CrossingRows(self.probes, self.patterns, crossings)
        for jumps, last in zip(rows.jumps, self.last_owners, strict=True):
            need(not jumps[:, last > number].any(), "its rows reach a later block")
        return rows

    def _on_kernel(self, rows: CrossingRows) -> np.ndarray:
        moved = np.flatnonzero(self.is_moved[self.movable])
        places, entries = rows.on(self.movable[moved])
        used = entries.any(axis=0)
        return times(entries[:, used], self.kernel[moved[places[used]]], self.p)

    def _few_at_a_time(self, crossings: list[Crossing]) -> Iterator[list[Crossing]]:
        values = sum(layer.fan_in + layer.width for layer in self.circuit.layers)
        values += int(self.is_moved[self.movable].sum())
        group: list[Crossing] = []
        count = 0
        for crossing in crossings:
            group.append(crossing)
            count += len(crossing.probes) + 1
            if count * values > _VALUES_AT_ONCE:
                yield group
                group = []
                count = 0
        if group:
            yield group
