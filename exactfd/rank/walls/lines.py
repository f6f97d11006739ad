"""Walk along segments in floats, listing the regions that each seems to pass through."""

from typing import NamedTuple

import numpy as np

from exactfd.core.jit import jit
from exactfd.rank.walls.guide import STEP_BITS, Guide

_SHORTEST = 2.0**-36  # of a segment: walls closer than this count as one
_TABLE_BYTES = 1 << 26  # past this, gates share rows of the table of what their walls have met


class Pieces(NamedTuple):
    """The regions along some segments, in order. Nothing here is certain."""

    ends: np.ndarray  # (2, segments, inputs), in inner coordinates
    segment: np.ndarray
    step: np.ndarray  # the share of its segment at which a piece has its middle
    gates: np.ndarray
    wall: np.ndarray  # the one gate that differs from the piece before, or -1
    novel: np.ndarray  # beside a wall that had never met one of these gates in this state

    def points(self, chosen: np.ndarray) -> np.ndarray:
        segment, step = self.segment[chosen], self.step[chosen, None]
        return (1 - step) * self.ends[0, segment] + step * self.ends[1, segment]


class Walker:
    """Remembers, for each gate's wall, which other gates it has met off and which on."""

    def __init__(self, guide: Guide) -> None:
        self.guide, net = guide, guide.net
        words = net.gates // 64 + 1
        self._met = np.zeros((min(net.gates, _TABLE_BYTES // (16 * words)) + 1, 2, words), np.uint64)

    def met(self, walls: np.ndarray) -> np.ndarray:
        """For each of these gates, a bool array [state, gate] of what its wall has met."""
        return self._unpack(self._met[walls % len(self._met)])

    def anywhere(self) -> np.ndarray:
        """The same for all walls together."""
        return self._unpack(np.bitwise_or.reduce(self._met))

    def _unpack(self, words: np.ndarray) -> np.ndarray:
        data = words.astype("<u8").view(np.uint8)
        return np.unpackbits(data, axis=-1, count=self.guide.net.gates, bitorder="little").view(np.bool_)

    def walk(self, start: np.ndarray, stop: np.ndarray, limit: int) -> Pieces:
        """At most `limit` pieces of the segments between points in standard coordinates."""
        guide, first = self.guide, self.guide.matrices[0]
        values, slopes = start @ first[:, :-1].T + first[:, -1], (stop - start) @ first[:, :-1].T
        segment, wall, step = np.empty(limit, np.int64), np.empty(limit, np.int64), np.empty(limit)
        gates, novel = np.empty((limit, guide.net.gates), np.bool_), np.zeros(limit, np.bool_)
        count = _walk(
            values, slopes, guide.weights, guide.layout[1:], self._met, segment, step, gates, wall, novel
        )
        step = np.rint(step[:count] * 2**STEP_BITS) / 2**STEP_BITS if guide.shares_lines else step[:count]
        return Pieces(
            guide.ends(start, stop), segment[:count], step, gates[:count], wall[:count], novel[:count]
        )


@jit()
def _walk(
    first_values: np.ndarray,
    first_slopes: np.ndarray,
    weights: np.ndarray,
    layout: np.ndarray,
    met: np.ndarray,
    segments: np.ndarray,
    steps: np.ndarray,
    gates: np.ndarray,
    walls: np.ndarray,
    novel: np.ndarray,
) -> int:
    """With the gates frozen, a pre-activation is value + s * slope. Flip the gate whose root is next."""
    first, units, one = layout[0, 0], layout[-1, 0] + layout[-1, 1], np.uint64(1)
    value, slope, root = np.empty(units), np.empty(units), np.empty(units)
    side = np.zeros(units)  # 1 if on, -1 if off, and 0 with no ReLU
    state, bits = np.zeros(gates.shape[1], np.bool_), np.zeros(met.shape[2], np.uint64)
    count = 0
    for segment in range(len(first_values)):
        for j in range(layout[0, 1]):
            value[first + j], slope[first + j] = first_values[segment, j], first_slopes[segment, j]
        for k in range(len(bits)):
            bits[k] = 0
        for depth in range(len(layout)):
            unit, width, _, gate = layout[depth]
            if depth:
                _recompute(weights, layout, depth, side, value, slope)
            for j in range(width if gate >= 0 else 0):
                on = value[unit + j] > 0 or (value[unit + j] == 0 and slope[unit + j] > 0)
                side[unit + j], state[gate + j] = 1.0 if on else -1.0, on
                bits[(gate + j) >> 6] |= np.uint64(on) << np.uint64((gate + j) & 63)
        at, flips, flipped, stale, opening = 0.0, 0, gates.shape[1], first, count
        for _ in range(4 * len(steps)):
            values, slopes, sides, roots = value[stale:], slope[stale:], side[stale:], root[stale:]
            for j in range(len(roots)):
                roots[j] = -values[j] / slopes[j] if sides[j] * slopes[j] < 0 else 2.0
            nearest, chosen = 1.0, -1
            for j in range(first, units):
                if root[j] < nearest:
                    nearest, chosen = root[j], j
            if nearest > at + _SHORTEST:
                if count == len(steps):
                    return count
                segments[count], steps[count] = segment, (at + nearest) / 2
                walls[count] = flipped if flips == 1 and count > opening else -1
                for j in range(len(state)):
                    gates[count, j] = state[j]
                row, unseen = met[flipped % len(met)], np.uint64(0)
                for k in range(len(bits)):
                    own = one << np.uint64(flipped & 63) if k == flipped >> 6 else np.uint64(0)
                    unseen |= (~bits[k] & ~row[0, k]) | (bits[k] & ~row[1, k])
                    row[0, k] |= ~bits[k] | own
                    row[1, k] |= bits[k] | own
                if unseen:
                    novel[count] = novel[max(count - 1, opening)] = True
                at, flips, count = nearest, 0, count + 1
            if chosen < 0:
                break
            depth = 0
            while chosen >= layout[depth, 0] + layout[depth, 1]:
                depth += 1
            place, stale = chosen - layout[depth, 0], layout[depth, 0] + layout[depth, 1]
            flipped, flips = layout[depth, 3] + place, flips + 1
            side[chosen], root[chosen], state[flipped] = -side[chosen], 2.0, not state[flipped]
            bits[flipped >> 6] ^= one << np.uint64(flipped & 63)
            if depth + 1 < len(layout):
                width, start = layout[depth + 1, 1], layout[depth + 1, 2]
                _add(value[stale:], slope[stale:], side[chosen] * value[chosen], side[chosen] * slope[chosen],
                     weights[start + place * width : start + (place + 1) * width])  # fmt: skip
            for later in range(depth + 2, len(layout)):
                _recompute(weights, layout, later, side, value, slope)
    return count


@jit()
def _recompute(
    weights: np.ndarray,
    layout: np.ndarray,
    depth: int,
    side: np.ndarray,
    value: np.ndarray,
    slope: np.ndarray,
) -> None:
    source, fan_in = layout[depth - 1, 0], layout[depth - 1, 1]
    unit, width, start, _ = layout[depth]
    values, slopes, biases = value[unit:], slope[unit:], weights[start + fan_in * width :]
    for j in range(width):
        values[j], slopes[j] = biases[j], 0.0
    for i in range(fan_in):
        if side[source + i] >= 0:
            column = weights[start + i * width : start + (i + 1) * width]
            _add(values, slopes, value[source + i], slope[source + i], column)


@jit(inline="always", fastmath=True)
def _add(values: np.ndarray, slopes: np.ndarray, value: float, slope: float, column: np.ndarray) -> None:
    for j in range(len(column)):
        values[j] += value * column[j]
        slopes[j] += slope * column[j]
