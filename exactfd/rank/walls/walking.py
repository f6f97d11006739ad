"""Walk along segments in floats, from wall to wall, listing every region that each seems to pass through."""

from typing import NamedTuple

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.jit import jit
from exactfd.core.passes.compiled_floats import GATE, GATES, UNIT, WIDTH, BySource, push
from exactfd.rank.walls.pieces import NO_WALL, LinePieces
from exactfd.rank.walls.standardised import StandardisedNetwork
from exactfd.rank.walls.work import CALL, pass_work

_SHORTEST = 2.0**-36  # of a segment: walls closer than this count as one
_CANCELLED = 2.0**-40  # a sum so small beside its last term is taken for an exact 0, as at a tie
_TABLE_BYTES = 1 << 26  # past this, gates share rows of the table of what their walls have met
_NO_ROOT = 2.0  # a step beyond the segment


class _Line(NamedTuple):
    """With the gates frozen, a unit's pre-activation is value + step * slope."""

    value: np.ndarray
    slope: np.ndarray
    side: np.ndarray  # 1 if on, -1 if off, and 0 with no ReLU
    root: np.ndarray  # the step at which a gate would flip
    change: np.ndarray  # room for a pass
    spare: np.ndarray  # and for a second


class LineWalker:
    """Remembers, for each gate's wall, which other gates it has met off and which on."""

    def __init__(self, standardised: StandardisedNetwork) -> None:
        self.standardised = standardised
        self.net = net = standardised.net
        words = net.gates // 64 + 1
        self._met = np.zeros((min(net.gates, _TABLE_BYTES // (16 * words)) + 1, 2, words), np.uint64)
        gated_depths = net.gate_offsets.index(net.gates)
        self._layers = standardised.layers._replace(layout=standardised.layers.layout[:gated_depths])
        self._piece_work = pass_work(net.layers[2:gated_depths]) / 2 + 2 * standardised.units + 150

    def met(self, walls: np.ndarray) -> np.ndarray:
        """For each of these gates, a bool array [state, gate] of what its wall has met."""
        return self._unpack(self._met[walls % len(self._met)])

    def anywhere(self) -> np.ndarray:
        """The same for all walls together."""
        return self._unpack(np.bitwise_or.reduce(self._met))

    def _unpack(self, words: np.ndarray) -> np.ndarray:
        data = words.astype("<u8").view(np.uint8)
        return np.unpackbits(data, axis=-1, count=self.net.gates, bitorder="little").view(np.bool_)

    def walk(self, start: np.ndarray, stop: np.ndarray, limit: int, budget: Budget) -> LinePieces:
        """At most `limit` pieces of the segments between points in standard coordinates."""
        standardised = self.standardised
        room = LinePieces(
            np.stack([start, stop]),
            segment=np.empty(limit, np.int64),
            step=np.empty(limit),
            gates=np.empty((limit, self.net.gates), np.bool_),
            wall=np.empty(limit, np.int64),
            novel=np.zeros(limit, np.bool_),
        )
        line = _Line(*np.zeros((len(_Line._fields), standardised.coordinates + standardised.units)))
        state = np.zeros(self.net.gates, np.bool_)
        bits = np.zeros(self._met.shape[2], np.uint64)
        count = _walk(self._layers, line, state, bits, self._met, room)
        budget.count(CALL + count * self._piece_work)
        pieces = LinePieces(standardised.ends(start, stop), *(part[:count] for part in room[1:]))
        return pieces._replace(step=standardised.steps(pieces.step))


@jit(_nrt=False)
def _walk(
    layers: BySource, line: _Line, state: np.ndarray, bits: np.ndarray, met: np.ndarray, pieces: LinePieces
) -> int:
    """Flip the gate whose root is next, again and again. Returns the number of pieces.

    `state` is room for a pattern, and `bits` for the same packed.
    """
    layout = layers.layout
    first_unit = pieces.ends.shape[2]
    roots = line.root[first_unit:]
    count = 0
    for segment in range(pieces.ends.shape[1]):
        _begin(layers, line, pieces.ends[0, segment], pieces.ends[1, segment], state, bits)
        opening = count
        at = 0.0
        wall = len(state)
        wall_depth = len(layout)
        for _ in range(4 * len(pieces.step)):
            nearest = 1.0
            chosen = -1
            for j in range(len(roots)):
                if roots[j] < nearest:
                    nearest = roots[j]
                    chosen = first_unit + j
            if nearest > at + _SHORTEST:
                if count == len(pieces.step):
                    return count
                pieces.segment[count] = segment
                pieces.step[count] = (at + nearest) / 2
                pieces.wall[count] = wall if count > opening else NO_WALL
                for j in range(len(state)):
                    pieces.gates[count, j] = state[j]
                if _remember(met[wall % len(met)], bits, wall):
                    pieces.novel[count] = True
                    pieces.novel[max(count - 1, opening)] = True
                at = nearest
                wall_depth = len(layout)
                count += 1
            if chosen < 0:
                break
            depth = 0
            while chosen >= layout[depth, UNIT] + layout[depth, WIDTH]:
                depth += 1
            gate = layout[depth, GATE] + chosen - layout[depth, UNIT]
            state[gate] = not state[gate]
            bits[gate >> 6] ^= np.uint64(1) << np.uint64(gate & 63)
            # Of gates that flip together, the earliest layer's is the cause, and its last gets the rows.
            if depth < wall_depth or (depth == wall_depth and gate > wall):
                wall = gate
                wall_depth = depth
            _flip(layers, line, depth, chosen, nearest)
    return count


@jit(inline="always")
def _begin(
    layers: BySource, line: _Line, start: np.ndarray, stop: np.ndarray, state: np.ndarray, bits: np.ndarray
) -> None:
    """Freeze the gates as they are just after the start."""
    value, slope, side, root, h, dh = line
    for j in range(len(start)):
        h[j] = start[j]
        dh[j] = stop[j] - start[j]
    for j in range(len(root)):
        root[j] = _NO_ROOT
    for k in range(len(bits)):
        bits[k] = 0
    for depth in range(len(layers.layout)):
        push(layers, depth, h, 1.0)
        push(layers, depth, dh, 0.0)
        for j in range(layers.layout[depth, GATES]):
            u = layers.layout[depth, UNIT] + j
            gate = layers.layout[depth, GATE] + j
            on = h[u] > 0 or (h[u] == 0 and dh[u] > 0)
            value[u] = h[u]
            slope[u] = dh[u]
            side[u] = 1.0 if on else -1.0
            root[u] = _root(h[u], dh[u], side[u])
            state[gate] = on
            bits[gate >> 6] |= np.uint64(on) << np.uint64(gate & 63)
            if not on:
                h[u] = dh[u] = 0.0


@jit(inline="always")
def _flip(layers: BySource, line: _Line, depth: int, chosen: int, step: float) -> None:
    """Each later unit changes by a multiple of the distance from this step, so one pass updates them all."""
    layout = layers.layout
    line.side[chosen] = -line.side[chosen]
    line.root[chosen] = _NO_ROOT
    own = line.change[layout[depth, UNIT] :]
    for j in range(layout[depth, WIDTH]):
        own[j] = 0.0
    line.change[chosen] = line.side[chosen] * line.slope[chosen]
    for later in range(depth + 1, len(layout)):
        push(layers, later, line.change, 0.0)
        unit = layout[later, UNIT]
        _update(line, unit, unit + layout[later, GATES], step)


@jit(_nrt=False)
def _update(line: _Line, start: int, stop: int, step: float) -> None:
    """Take the changes of slope into these gates, and stop the changes at those that are off."""
    value = line.value[start:stop]
    slope = line.slope[start:stop]
    side = line.side[start:stop]
    root = line.root[start:stop]
    change = line.change[start:stop]
    for j in range(len(value)):
        new_slope = _sum(slope[j], change[j])
        new_value = _sum(value[j], -step * change[j])
        slope[j] = new_slope
        value[j] = new_value
        root[j] = _root(new_value, new_slope, side[j])
        change[j] = change[j] if side[j] > 0 else 0.0


@jit(inline="always")
def _sum(old: float, change: float) -> float:
    return old + change if abs(old + change) > _CANCELLED * abs(change) else 0.0


@jit(inline="always")
def _root(value: float, slope: float, side: float) -> float:
    """A gate that is on and has become constantly 0 is due at once."""
    is_stale = (slope == 0) & (side > 0) & (value <= 0)
    crossing = -value / slope if side * slope < 0 else _NO_ROOT
    return 0.0 if is_stale else crossing


@jit(inline="always")
def _remember(met: np.ndarray, bits: np.ndarray, wall: int) -> bool:
    """Note that a wall has met these states, and say whether any was new to it."""
    unseen = np.uint64(0)
    for k in range(len(bits)):
        own = np.uint64(1) << np.uint64(wall & 63) if k == wall >> 6 else np.uint64(0)
        unseen |= (~bits[k] & ~met[0, k]) | (bits[k] & ~met[1, k])
        met[0, k] |= ~bits[k] | own
        met[1, k] |= bits[k] | own
    return unseen != 0
