"""The rows of witnesses modulo a prime, in the notation of `evidence`.

On the wall both patterns have the same activations h. So the difference of their rows is again h at an
entry's source times a number at its target: the *jump* of the derivative by that unit's pre-activation.
Jumps do not depend on the probe, so they are found once for a witness.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exactfd.core.algebra import primes
from exactfd.core.algebra.modular import u64
from exactfd.core.budget import Budget
from exactfd.core.jit import jit
from exactfd.core.layer import SparseLayer
from exactfd.core.passes.batched import forward_batch
from exactfd.core.passes.compiled import DENSE, FAN_IN, GATE, GATES, SOURCE, WIDTH, Sparse, backward, dot
from exactfd.core.passes.modular import WORK, Frozen
from exactfd.network import Network
from exactfd.rank.walls.evidence import NO_OUTPUT
from exactfd.rank.walls.partition import NO_BLOCK, Partition
from exactfd.rank.walls.work import CALL, pass_work

_LANES = 64  # probes in one pass: enough for the vector registers, and few enough for the cache
_JUMPS_AT_ONCE = 1 << 13  # room in the list that one compiled call fills, besides that for one witness


class Candidates(NamedTuple):
    """Would-be witnesses: the block that each is for, two rows of some array of patterns, and its output."""

    block: np.ndarray
    first: np.ndarray
    second: np.ndarray
    output: np.ndarray

    def take(self, chosen: np.ndarray | slice) -> "Candidates":
        return Candidates(*(np.ascontiguousarray(part[chosen]) for part in self))


class Jumps(NamedTuple):
    """Candidate i has values[k] at activation number units[k], for k from starts[i] to starts[i + 1].

    It has none unless its block is the last that it touches, which is what makes it a witness.
    """

    starts: np.ndarray
    units: np.ndarray
    values: np.ndarray
    flips: np.ndarray  # how many gates differ
    previous: np.ndarray  # the last other block that it touches from its block's floor up, or `NO_BLOCK`


class _Tables(NamedTuple):
    """What the compiled loops need of the network and its partition."""

    theta: np.ndarray
    layout: np.ndarray
    p: int
    unit_block: np.ndarray  # lined up with the activations
    floors: np.ndarray
    sizes: np.ndarray
    places: np.ndarray
    y: np.ndarray
    start: np.ndarray  # the inputs and the first layer's pre-activations, with a column for each node


class WallRows:
    """`longest` is the most rows that a block will be offered at once."""

    def __init__(self, partition: Partition, frozen: Frozen, longest: int, rng: np.random.Generator) -> None:
        self.net = net = partition.net
        self.partition = partition
        self.frozen = frozen
        self.p = frozen.p
        # With few inputs, rows differ by their patterns and not by their probes.
        self.nodes = rng.integers(2, self.p, 3 * min(longest, 4 * net.inputs + 4) // 2 + 32)

        unit_block = np.full(frozen.size, NO_BLOCK)
        for depth in range(len(net.layers)):
            unit_block[frozen.units_of(depth)] = partition.unit_block[partition.units_of(depth)]
        start = np.empty((frozen.units_of(0).stop + 1, len(self.nodes)), np.uint32)
        start[: net.inputs + 1] = probes(self.nodes, net.inputs, self.p).T
        forward_batch(
            frozen.theta, frozen.layout[:1], frozen.sparse, self.p, np.ones(len(start), bool), start
        )
        y = np.roll(probes(self.nodes[:1], net.outputs, self.p)[0], 1)[:-1].copy()
        self._tables = _Tables(
            frozen.theta,
            frozen.layout,
            self.p,
            unit_block,
            partition.floors,
            partition.sizes,
            partition.places,
            y,
            start,
        )
        self._h = np.empty(frozen.size * _LANES, np.uint32)
        self._no_blocks = np.zeros(len(partition), bool)
        self._no_columns = np.full(net.parameters, -1)
        work = np.cumsum([0, *(pass_work([layer]) for layer in net.layers)])
        self._work_below = work[np.maximum(partition.floors, 1)] - work[1]
        self._work_above = work[-1] - work[np.minimum(partition.floors + 1, len(net.layers))]

    def jumps(
        self, gates: np.ndarray, candidates: Candidates, budget: Budget, earlier: np.ndarray | None = None
    ) -> Jumps:
        """On the units of each candidate's block, and of the blocks marked in `earlier`."""
        count = len(candidates.block)
        lengths = np.zeros(count, np.int64)
        flips = np.zeros(count, np.int64)
        previous = np.full(count, NO_BLOCK)
        units = [np.zeros(0, np.int64)]
        values = [np.zeros(0, np.uint32)]
        costs = 2 * self._work_above[candidates.block] + self.frozen.size
        if earlier is None:
            earlier = self._no_blocks
        else:
            costs += 2 * pass_work(self.net.layers)
        for part in _slices(costs):
            budget.spend(CALL + costs[part].sum())
            done = part.start
            while done < part.stop:
                room = _JUMPS_AT_ONCE + self.frozen.size
                found = Jumps(lengths, np.empty(room, np.int64), np.empty(room, np.uint32), flips, previous)
                arrays = self._tables, self.frozen.sparse, gates, candidates, earlier, found
                done, used = _find_jumps(*arrays, done, part.stop)
                units.append(found.units[:used].copy())
                values.append(found.values[:used].copy())
        return Jumps(running_starts(lengths), np.concatenate(units), np.concatenate(values), flips, previous)

    def own(
        self,
        gates: np.ndarray,
        candidates: Candidates,
        jumps: Jumps,
        chosen: np.ndarray,
        counts: np.ndarray,
        nodes: np.ndarray,
        budget: Budget,
    ) -> np.ndarray:
        """`counts` rows of each chosen candidate, one for each of `nodes`, on its block and end to end."""
        return self.own_and_shared(gates, candidates, jumps, chosen, counts, nodes, budget)[0]

    def own_and_shared(
        self,
        gates: np.ndarray,
        candidates: Candidates,
        jumps: Jumps,
        chosen: np.ndarray,
        counts: np.ndarray,
        nodes: np.ndarray,
        budget: Budget,
        columns: Sequence[int] | np.ndarray = (),
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same, and a matrix of the rows on these parameters. `jumps` must cover their blocks."""
        blocks = candidates.block[chosen]
        sizes = self.partition.sizes[blocks]
        row_starts = running_starts(counts)
        own_starts = running_starts(counts * sizes)
        own = np.zeros(own_starts[-1], np.uint32)
        shared = np.zeros((len(nodes), len(columns)), np.uint32)
        column_of = self._no_columns
        if len(columns):
            column_of = column_of.copy()
            column_of[columns] = np.arange(len(columns))
        costs = self._work_below[blocks] * (2 + counts / 16) + counts * (sizes + len(columns))
        costs += self.frozen.size
        for part in _slices(costs):
            budget.spend(CALL + costs[part].sum())
            witnesses = gates, candidates, jumps, chosen[part], nodes, row_starts[part.start :]
            outputs = own, own_starts[part], shared, column_of
            _write_rows(self._tables, self.frozen.sparse, self._h, *witnesses, *outputs)
        return own, shared


def running_starts(lengths: np.ndarray) -> np.ndarray:
    """Where runs of these lengths begin if laid end to end, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def _slices(costs: np.ndarray) -> list[slice]:
    """Runs of items that together cost about the work between two looks at the clock."""
    cuts = (np.flatnonzero(np.diff(np.cumsum(costs) // WORK)) + 1).tolist()
    return list(map(slice, [0, *cuts], [*cuts, len(costs)]))


def faithful_reduction(net: Network) -> Frozen:
    """Modulo a prime at which no weight vanishes. Any other would give a true bound, but a poor one."""
    layers = [layer for layer in net.layers if isinstance(layer, SparseLayer)]
    tables = [net.theta, *(layer.values for layer in layers), *(layer.coefficients for layer in layers)]
    nonzero = sum(map(np.count_nonzero, tables))
    for p in primes(net.denominator):
        frozen = Frozen(net, p)
        parts = frozen.theta, frozen.sparse.values, frozen.sparse.coefficients
        if sum(map(np.count_nonzero, parts)) == nonzero:
            break
    return frozen


@jit()
def probes(nodes: np.ndarray, inputs: int, p: int) -> np.ndarray:
    """v(c) for each node c."""
    vectors = np.ones((len(nodes), inputs + 1), np.uint32)
    for j in range(inputs):
        for i in range(len(nodes)):
            vectors[i, j] = u64(vectors[i, j - 1]) * u64(nodes[i]) % u64(p)
    return vectors


@jit()
def dots(rows: np.ndarray, starts: np.ndarray, table: np.ndarray, places: np.ndarray, p: int) -> np.ndarray:
    """The product of each of some rows, laid end to end, with as much of `table` from places[i] on."""
    products = np.empty(len(places), np.uint32)
    for i in range(len(places)):
        products[i] = dot(rows, starts[i], table, places[i], starts[i + 1] - starts[i], p)
    return products


@jit()
def _find_jumps(
    tables: _Tables,
    sparse: Sparse,
    gates: np.ndarray,
    candidates: Candidates,
    earlier: np.ndarray,
    found: Jumps,
    start: int,
    stop: int,
) -> tuple[int, int]:
    """Fill in `found`, with lengths for starts. Returns where it ran out of room, and the room used."""
    layout = tables.layout
    size = len(tables.unit_block)
    g = np.zeros(size, np.uint32)
    other = np.zeros(size, np.uint32)
    whole_depth = False
    for block in range(len(earlier)):
        whole_depth |= earlier[block]
    used = 0
    for i in range(start, stop):
        if used + size > len(found.units):
            return i, used
        first = gates[candidates.first[i]]
        second = gates[candidates.second[i]]
        block = candidates.block[i]
        top = len(layout) - 1 if candidates.output[i] != NO_OUTPUT else -1
        for depth in range(len(layout)):
            flips = 0
            for gate in range(layout[depth, GATE], layout[depth, GATE] + layout[depth, GATES]):
                flips += first[u64(gate)] != second[u64(gate)]
            found.flips[i] += flips
            top = max(top, depth) if flips else top
        low = 0 if whole_depth else tables.floors[block]
        if top < low:
            continue
        _jump(tables, sparse, first, second, candidates.output[i], low, top, g, other)

        latest = NO_BLOCK
        count = 0
        end = layout[top, SOURCE] + layout[top, FAN_IN] + 1 + layout[top, WIDTH]
        for unit in range(layout[low, SOURCE] + layout[low, FAN_IN] + 1, end):
            holder = tables.unit_block[unit]
            if g[unit] == other[unit] or holder == NO_BLOCK:
                continue
            latest = max(latest, holder)
            if holder < block:
                found.previous[i] = max(found.previous[i], holder)
            if holder == block or earlier[holder]:
                found.units[used + count] = unit
                found.values[used + count] = (np.int64(g[unit]) - other[unit]) % tables.p
                count += 1
        if latest == block:
            found.starts[i] = count
            used += count
    return stop, used


@jit(inline="always")
def _jump(
    tables: _Tables,
    sparse: Sparse,
    first: np.ndarray,
    second: np.ndarray,
    output: int,
    low: int,
    top: int,
    g: np.ndarray,
    other: np.ndarray,
) -> None:
    """The derivatives of both patterns, in layers `low` to `top`. Above those they share one pass."""
    layout = tables.layout
    outputs = len(g) - 1 - len(tables.y)
    for k in range(len(tables.y)):
        g[outputs + k] = tables.y[k] if output == NO_OUTPUT else k == output
    shared = min(top + 1, len(layout) - 1)
    if shared > top:
        backward(tables.theta, layout[shared:], sparse, tables.p, first, g)
    begin = layout[shared, SOURCE] + layout[shared, FAN_IN] + 1
    for unit in range(begin, begin + layout[shared, WIDTH]):
        other[unit] = g[unit]
    backward(tables.theta, layout[low : shared + 1], sparse, tables.p, first, g)
    if output == NO_OUTPUT:
        backward(tables.theta, layout[low : shared + 1], sparse, tables.p, second, other)
    else:
        for unit in range(layout[low, SOURCE], len(other)):
            other[unit] = 0


@jit()
def _write_rows(
    tables: _Tables,
    sparse: Sparse,
    space: np.ndarray,
    gates: np.ndarray,
    candidates: Candidates,
    jumps: Jumps,
    chosen: np.ndarray,
    nodes: np.ndarray,
    row_starts: np.ndarray,
    own: np.ndarray,
    own_starts: np.ndarray,
    shared: np.ndarray,
    column_of: np.ndarray,
) -> None:
    """Column 0 of the activations is for the probe a, and the others for the probes b."""
    size = len(tables.unit_block)
    live = np.zeros(size, np.bool_)
    flipped = np.empty(gates.shape[1], np.int64)
    mixture = np.empty((4, _LANES), np.uint32)
    for place in range(len(chosen)):
        i = chosen[place]
        units = jumps.units[jumps.starts[i] : jumps.starts[i + 1]]
        values = jumps.values[jumps.starts[i] : jumps.starts[i + 1]]
        first = gates[candidates.first[i]]
        second = gates[candidates.second[i]]
        flips, depths = _mark_live(tables.layout, sparse, first, second, units, live, flipped)
        block = candidates.block[i]
        for row in range(row_starts[place], row_starts[place + 1], _LANES - 1):
            count = min(_LANES - 1, row_starts[place + 1] - row)
            h = space[: size * (count + 1)].reshape(size, count + 1)
            for unit in range(len(tables.start)):
                if live[unit]:
                    h[unit, 0] = tables.start[unit, 0]
                    for j in range(count):
                        h[unit, j + 1] = tables.start[unit, u64(nodes[row + j])]
            forward_batch(tables.theta, tables.layout[1:depths], sparse, tables.p, live, h)
            _mix_onto_wall(h, flipped[:flips], mixture, tables.p)
            start = own_starts[place] + (row - row_starts[place]) * tables.sizes[block]
            own_rows = own[start : start + count * tables.sizes[block]].reshape(count, tables.sizes[block])
            outputs = own_rows, shared[row : row + count], column_of
            _add_entries(tables, sparse, h, live, mixture, units, values, block, *outputs)


@jit(_nrt=False)
def _mark_live(
    layout: np.ndarray,
    sparse: Sparse,
    first: np.ndarray,
    second: np.ndarray,
    units: np.ndarray,
    live: np.ndarray,
    flipped: np.ndarray,
) -> tuple[int, int]:
    """Mark what is on in either pattern and feeds these units or a gate that differs, and list those gates.

    Returns their number, the last of them being in the earliest layer, and the number of layers to run.
    """
    starts = sparse.starts
    sources = sparse.sources
    for unit in range(len(live)):
        live[unit] = False
    flips = 0
    depths = 1
    k = len(units) - 1
    for depth in range(len(layout) - 1, -1, -1):
        fan_in, width, _, _, gate, gated, source, row = layout[depth]
        target = source + fan_in + 1
        for u in range(gated - 1, -1, -1):
            live[target + u] &= first[gate + u]
            if first[gate + u] != second[gate + u]:
                live[target + u] = True
                flipped[flips] = target + u
                flips += 1
        reads = False
        for u in range(width - 1, -1, -1):
            holds = k >= 0 and units[k] == target + u
            k -= holds
            computed = live[target + u] and depth > 0  # the first layer is known at every node
            depths = max(depths, depth + 1) if computed or live[target + width] else depths
            reads |= holds or computed
            if row != DENSE and (holds or computed):
                for e in range(starts[row + u], starts[row + u + 1]):
                    live[u64(source) + u64(sources[u64(e)])] = True
        for j in range(fan_in if reads and row == DENSE else 0):
            live[source + j] = True
        live[source + fan_in] = reads or live[target + width]
    return flips, depths


@jit(_nrt=False)
def _mix_onto_wall(h: np.ndarray, flipped: np.ndarray, mixture: np.ndarray, p: int) -> None:
    """Set v = mixture[0, j] a + mixture[1, j] b for each b; or v = 0 if the walls part there."""
    for j in range(h.shape[1] - 1):
        of_a = u64(p - h[flipped[-1], j + 1]) if len(flipped) else u64(0)
        of_b = u64(h[flipped[-1], 0]) if len(flipped) else u64(1)
        for k in range(len(flipped) - 1):
            if (of_a * u64(h[flipped[k], 0]) + of_b * u64(h[flipped[k], j + 1])) % u64(p):
                of_a = of_b = u64(0)
        mixture[0, j] = of_a
        mixture[1, j] = of_b


@jit(_nrt=False)
def _add_entries(
    tables: _Tables,
    sparse: Sparse,
    h: np.ndarray,
    live: np.ndarray,
    mixture: np.ndarray,
    units: np.ndarray,
    values: np.ndarray,
    block: int,
    own: np.ndarray,
    shared: np.ndarray,
    column_of: np.ndarray,
) -> None:
    """Each entry of these units adds its jump, times its coefficient, times its source's activation at v."""
    p = u64(tables.p)
    layout = tables.layout
    scaled = mixture[2:]  # by the jump
    depth = 0
    for k in range(len(units)):
        while units[k] > layout[depth, SOURCE] + layout[depth, FAN_IN] + layout[depth, WIDTH]:
            depth += 1
        fan_in, _, length, first_parameter, _, _, source, row = layout[depth]
        u = units[k] - source - fan_in - 1
        is_own = tables.unit_block[units[k]] == block
        for j in range(len(own)):
            scaled[0, j] = u64(mixture[0, j]) * u64(values[k]) % p
            scaled[1, j] = u64(mixture[1, j]) * u64(values[k]) % p
        start = first_parameter + u * length if row == DENSE else sparse.starts[row + u]
        for e in range(start, start + length if row == DENSE else sparse.starts[row + u + 1]):
            read = source + (e - start if row == DENSE else np.int64(sparse.sources[e]))
            parameter = e if row == DENSE else sparse.parameters[sparse.terms[e]]
            if parameter < 0 or not live[read] or not (is_own or column_of[parameter] >= 0):
                continue
            coefficient = u64(1 if row == DENSE else sparse.coefficients[sparse.terms[e]])
            place = tables.places[parameter]
            column = column_of[parameter]
            for j in range(len(own)):
                entry = u64(scaled[0, j]) * u64(h[read, 0]) + u64(scaled[1, j]) * u64(h[read, j + 1])
                if coefficient != 1:
                    entry = entry % p * coefficient
                if is_own:
                    own[j, place] = (u64(own[j, place]) + entry) % p
                if column >= 0:
                    shared[j, column] = (u64(shared[j, column]) + entry) % p
