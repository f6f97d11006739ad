"""The rule `walls`: rows of the Jacobian's span that are block triangular, and then a Schur complement."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from exactfd.checker import numbers
from exactfd.checker.algebra import inverse, prime, rank, times, unit_vectors, zeros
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
    owners = np.full(circuit.parameters, _NO_BLOCK)
    blocks = fields.each("blocks", _block, owners, len(points), circuit.outputs, len(nodes))
    columns = fields.read("columns", indices, circuit.parameters)
    closing_rows = fields.each("rows", _closing_row, len(points), circuit.outputs)

    for number, block in enumerate(blocks):
        owners[block.columns] = number
    walls = _Walls(Probes(frozen, nodes), witnessed(question, bases, points), owners, columns)
    total = 0
    for number, block in enumerate(blocks):
        with step(f"blocks[{number}]"):
            total += walls.plain_rank(block) if block.plain else walls.block_rank(block, number)
    with step("the closing rows"):
        return total + walls.closing_rank(closing_rows)


def _mixture(value: Any, bases: int) -> Mixture:
    fields = Fields(value, "start end fraction")
    start = fields.read("start", index, bases)
    end = fields.read("end", index, bases)
    return Mixture(start, end, fields.read("fraction", numbers.rational))


def _block(value: Any, owners: np.ndarray, points: int, outputs: int, nodes: int) -> _Block:
    fields = Fields(value, "columns crossings", "plain")
    columns = fields.read("columns", _unclaimed_runs, owners)
    crossings = fields.each("crossings", _crossing, points, outputs, nodes)
    need(crossings, "it has no crossing")
    return _Block(columns, crossings, fields.read("plain", flag, default=False))


def _unclaimed_runs(value: Any, owners: np.ndarray) -> np.ndarray:
    """The parameters from each start up to its stop, in increasing order. It marks them as claimed."""
    fields = Fields(value, "starts stops")
    starts = fields.read("starts", indices, len(owners))
    stops = fields.read("stops", indices, len(owners) + 1, len(starts))
    runs = [np.zeros(0, np.int64)]
    for start, stop in zip(starts, stops, strict=True):
        need(start < stop, f"the run from {start} is empty")
        need((owners[start:stop] == _NO_BLOCK).all(), f"the run from {start} repeats a column")
        owners[start:stop] = 0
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
    """The columns of `kernel` are orthogonal to the rows of all blocks so far."""

    def __init__(self, probes: Probes, patterns: np.ndarray, owners: np.ndarray, columns: list[int]) -> None:
        self.probes = probes
        self.frozen = probes.frozen
        self.circuit = probes.frozen.circuit
        self.p = probes.frozen.p
        self.patterns = patterns
        self.kernel = np.ascontiguousarray(unit_vectors(columns, self.circuit.parameters, self.p).T)
        self.is_moved = np.zeros(self.circuit.parameters, bool)  # it holds wherever `kernel` is not 0
        self.is_moved[columns] = True
        self.has_parameters = []
        self.last_owners = []
        for depth, layer in enumerate(self.circuit.layers):
            entries = free_entries(self.frozen, depth, np.arange(layer.width))
            last = np.full(layer.width, _NO_BLOCK)
            np.maximum.at(last, entries.units, owners[entries.parameters])
            self.last_owners.append(last)
            self.has_parameters.append(np.bincount(entries.units, minlength=layer.width) > 0)

    def plain_rank(self, block: _Block) -> int:
        """The rows are a multiple of the input, which each differing gate holds to a hyperplane."""
        need(len(block.crossings) == 1, "a plain block has one crossing")
        rows = CrossingRows(self.probes, self.patterns, block.crossings)
        jumping = [(jumps[0] != 0) & has for jumps, has in zip(rows.jumps, self.has_parameters, strict=True)]
        units = np.flatnonzero(np.concatenate(jumping))
        need(len(units), "its gain is 0")
        is_alone = len(units) == 1 and units[0] < self.circuit.layers[0].width
        need(is_alone, "its rows are not on one unit of the first layer alone")
        entries = free_entries(self.frozen, 0, units)
        need(np.array_equal(np.sort(entries.parameters), block.columns), "its columns are not its unit's")
        need(len(np.unique(entries.sources)) == len(block.columns), "two of its columns have one source")
        need(entries.coefficients.all(), "one of its columns has the coefficient 0")
        need(not self.is_moved[block.columns].any(), "a closing column belongs to it")
        return max(0, len(block.columns) - int(rows.differing.sum()))

    def block_rank(self, block: _Block, number: int) -> int:
        size = len(block.columns)
        count = sum(len(crossing.probes) for crossing in block.crossings)
        need(count == size, f"it has {count} rows and {size} columns")
        square = zeros(size, size, self.p)
        excess = zeros(size, self.kernel.shape[1], self.p)
        moved = np.flatnonzero(self.is_moved) if self.kernel.size else block.columns[:0]
        start = 0
        for crossings in self._few_at_a_time(block.crossings):
            rows = CrossingRows(self.probes, self.patterns, crossings)
            for jumps, last in zip(rows.jumps, self.last_owners, strict=True):
                need(not jumps[:, last > number].any(), "its rows reach a later block")
            own = slice(start, start + rows.count)
            places, entries = rows.on(block.columns)
            square[own, places] = entries
            places, entries = rows.on(moved)
            excess[own] = times(entries, self.kernel[moved[places]], self.p)
            start = own.stop
        need(rank(square, self.p) == size, "its rows are not independent")
        if excess.any():
            correction = times(inverse(square, self.p), excess, self.p)
            self.kernel[block.columns] = (self.kernel[block.columns] - correction) % self.p
            self.is_moved[block.columns] = True
        return size

    def _few_at_a_time(self, crossings: list[Crossing]) -> Iterator[list[Crossing]]:
        values = sum(layer.fan_in + layer.width for layer in self.circuit.layers)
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

    def closing_rank(self, rows: list[_ClosingRow]) -> int:
        need(len(rows) == self.kernel.shape[1], "they are not as many as the columns")
        if not rows:
            return 0
        patterns = self.patterns[[row.point for row in rows]]
        v = self.probes.of([row.node for row in rows])
        y = unit_vectors([row.output for row in rows], self.circuit.outputs, self.p)
        entries = self.frozen.rows(*self.frozen.passes(patterns, v, y))
        used = np.flatnonzero(entries.any(axis=0) & self.is_moved)
        found = rank(times(entries[:, used], self.kernel[used], self.p), self.p)
        need(found == len(rows), f"the {len(rows)} of them add {found} to the rank")
        return found
