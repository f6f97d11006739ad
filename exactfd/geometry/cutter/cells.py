"""The signs of gates on a cell, and the cut of a cell by one gate: a step of double description.

The test for an edge is the combinatorial one of Fukuda and Prodon, "Double Description Method Revisited".
"""

import math

import numpy as np
from numpy import uint64 as at

from exactfd.geometry.cutter.enclosures import between, compose, evaluate, is_too_small, signs_on_hull
from exactfd.geometry.cutter.state import (
    AT_INFINITY,
    COUNT,
    FAN_IN,
    FIRST,
    FIRST_GATE,
    FIRST_SOURCE_GATE,
    FIRST_SOURCE_STAGE,
    FIRST_STAGE,
    INPUTS_READ,
    LAYER,
    NEGATIVE,
    NONZERO_OUTPUTS,
    NONZERO_SOURCES,
    OFFSET,
    POSITIVE,
    RAY,
    WALLS,
    WIDTH,
    WORD,
    Corners,
    State,
    count_bits,
    first_bits,
    inner,
    lowest_bit,
)


@inner
def enter(s: State, stage: int, start: int, end: int) -> int:
    """Move a cell on to a stage. Return the word of the gates that the rays must be asked about."""
    layer = s.stages[stage, LAYER]
    new_layer = s.layers[layer, FIRST_STAGE] == stage
    if new_layer and layer:
        compose(s, layer)
    positive, negative = signs_on_hull(s, stage, start, end)
    undecided = first_bits(s.stages[stage, COUNT]) & ~(positive | negative)
    reads_further_back = s.layers[layer, FAN_IN] > s.layers[layer - 1, WIDTH]
    for i in range(start, end):
        row = s.cells[at(i)]
        row[NONZERO_OUTPUTS] |= row[POSITIVE]
        if new_layer and layer:
            earlier = row[NONZERO_SOURCES] if reads_further_back else 0
            row[NONZERO_SOURCES] = earlier | row[NONZERO_OUTPUTS]
        if new_layer:
            row[NONZERO_OUTPUTS] = 0
        row[POSITIVE] = positive | undecided
        row[NEGATIVE] = negative | undecided
    return undecided


@inner
def settle(s: State, stage: int, start: int, end: int) -> bool:
    """Decide what can be decided of the signs in doubt at these rays. Return whether any are left."""
    first = s.stages[stage, FIRST]
    left = 0
    for i in range(start, end):
        row = s.cells[at(i)]
        positive = row[POSITIVE]
        negative = row[NEGATIVE]
        doubts = positive & negative
        while doubts:
            bit = lowest_bit(doubts)
            doubts ^= 1 << bit
            value, bound = evaluate(s.forms, first + bit, s.rays, row[RAY])
            if not bound < abs(value) < math.inf:
                size = abs(value) + bound
                value = _from_structure(s, s.stages[stage, LAYER], first + bit, i)
                if math.isnan(value) and is_too_small(s, first + bit, i, size):
                    value = 0.0
            positive ^= int(value <= 0) << bit  # a NaN leaves both bits set
            negative ^= int(value >= 0) << bit
        row[POSITIVE] = positive
        row[NEGATIVE] = negative
        left |= positive & negative
    return left != 0


@inner
def _from_structure(s: State, layer: int, gate: int, i: int) -> float:
    """A number with a gate's sign at a ray, if that follows without arithmetic; otherwise NaN.

    It does if the ray is on the same wall already, or if all that the gate reads is 0 there.
    """
    row = s.cells[at(i)]
    for w in range(len(row) - WALLS):
        word = row[at(WALLS + w)]
        while word:
            bit = lowest_bit(word)
            word ^= 1 << bit
            if s.same_wall[at(s.owners[at(w * WORD + bit)])] == s.same_wall[at(gate)]:
                return 0.0
    width = s.layers[layer, WIDTH]
    column = s.layers[layer, OFFSET] + gate - s.layers[layer, FIRST_GATE]
    for k in range(s.layers[layer, INPUTS_READ]):
        if row[NONZERO_SOURCES] >> k & 1 and s.weights[at(column + k * width)] != 0:
            return math.nan
    first_source = s.layers[layer, FIRST_SOURCE_GATE] - s.layers[layer, INPUTS_READ]
    for stage in range(s.layers[layer, FIRST_SOURCE_STAGE], s.layers[layer, FIRST_STAGE]):
        word = row[NONZERO_SOURCES] & s.pattern[at(2 * stage)]
        while word:
            bit = lowest_bit(word)
            word ^= 1 << bit
            source = s.stages[at(stage), FIRST] + bit - first_source
            if s.weights[at(column + source * width)] != 0:
                return math.nan
    if row[WALLS] & AT_INFINITY:
        return 0.0
    return s.weights[at(column + s.layers[layer, FAN_IN] * width)]


@inner
def free_slot(s: State, start: int, end: int) -> int:
    """A slot whose wall no longer touches the cell, or -1."""
    for w in range(s.cells.shape[1] - WALLS):
        used = AT_INFINITY if w == 0 else 0
        for i in range(start, end):
            used |= s.cells[at(i), at(WALLS + w)]
        if ~used:
            return w * WORD + lowest_bit(~used)
    return -1


@inner
def cross(s: State, corners: Corners | None, gate: int, bit: int, start: int, end: int, limit: int) -> int:
    """Append a ray to the cell for each edge that a gate's wall crosses. Return the new end, or -1.

    A new ray has each sign that the edge's ends agree on; the others are left in doubt.
    """
    cells = s.cells
    d = len(s.forms) >> 1
    words = cells.shape[1] - WALLS
    above = s.lists[0]
    below = s.lists[1]
    walls_below = s.lists[2]
    candidates = s.lists[3]
    ups = downs = 0
    for i in range(start, end):
        up = cells[at(i), POSITIVE] >> bit & 1
        down = cells[at(i), NEGATIVE] >> bit & 1
        # Each ray is written to both lists and kept where it belongs, which avoids a branch.
        above[at(ups)] = i
        below[at(downs)] = i
        walls_below[at(downs)] = cells[at(i), WALLS]
        ups += up
        downs += down
        value, bound = evaluate(s.forms, gate, s.rays, cells[at(i), RAY])
        s.values[0, at(i)] = max(value * (up - down), 0.0) if abs(value) < math.inf else math.inf
        s.values[1, at(i)] = bound
    new = end
    for p in range(ups):
        a = at(above[p])
        own_walls = cells[a, WALLS]
        count = 0
        for q in range(downs):
            shared = count_bits(own_walls & walls_below[q])
            if words > 1:
                for w in range(WALLS + 1, WALLS + words):
                    shared += count_bits(cells[a, at(w)] & cells[at(below[q]), at(w)])
            candidates[at(count)] = q
            count += shared >= d - 2
        # Up to three inputs, distinct walls are independent, so sharing d - 2 of them makes an edge.
        sure = d <= 4 or _is_simple(s, a)
        for q in range(count):
            b = at(below[at(candidates[q])])
            if not (sure or _is_simple(s, b) or _is_edge(s, a, b, start, end)):
                continue
            if new == limit:
                return -1
            _add_ray(s, new, a, b, bit)
            if corners is not None:
                _share_zeros(corners.zeros, new, cells[a, RAY], cells[b, RAY])
            new += 1
    return new


@inner
def _add_ray(s: State, new: int, a: at, b: at, bit: int) -> None:
    cells = s.cells
    for w in range(POSITIVE, WALLS):
        cells[at(new), w] = cells[a, w] | cells[b, w]
    for w in range(WALLS, cells.shape[1]):
        cells[at(new), at(w)] = cells[a, at(w)] & cells[b, at(w)]
    cells[at(new), RAY] = new
    cells[at(new), POSITIVE] ^= 1 << bit
    cells[at(new), NEGATIVE] ^= 1 << bit
    sizes = s.values[0]
    bounds = s.values[1]
    between(s.rays, new, cells[a, RAY], cells[b, RAY], sizes[a], bounds[a], sizes[b], bounds[b])


@inner
def _share_zeros(zeros: np.ndarray, new: int, a: int, b: int) -> None:
    """A gate that keeps its sign along an edge vanishes inside it just if it does at both ends."""
    for w in range(zeros.shape[1]):
        zeros[at(new), w] = zeros[at(a), w] & zeros[at(b), w]


@inner
def _is_simple(s: State, i: at) -> bool:
    """Whether a ray is on just enough walls to fix it, so that any d - 2 of them hold an edge."""
    count = 0
    for w in range(WALLS, s.cells.shape[1]):
        count += count_bits(s.cells[i, at(w)])
    return count == (len(s.forms) >> 1) - 1


@inner
def _is_edge(s: State, a: at, b: at, start: int, end: int) -> bool:
    """Whether no third ray is on all the walls that two share."""
    count = 0
    for i in range(start, end):
        missing = 0
        for w in range(WALLS, s.cells.shape[1]):
            missing |= s.cells[a, at(w)] & s.cells[b, at(w)] & ~s.cells[at(i), at(w)]
        count += missing == 0
        if count > 2:
            return False
    return True


@inner
def copy_side(s: State, bit: int, side: int, start: int, end: int) -> int:
    """Push the part of a cut cell where a gate is negative (side 0) or positive (1). Return its end."""
    cells = s.cells
    new = end
    unwanted = NEGATIVE if side else POSITIVE
    for i in range(start, end):
        for w in range(WALLS + 1):  # a loop of known length, which is unrolled
            cells[at(new), w] = cells[at(i), w]
        for w in range(WALLS + 1, cells.shape[1]):
            cells[at(new), at(w)] = cells[at(i), at(w)]
        new += ~cells[at(i), at(unwanted)] >> bit & 1
    return new
