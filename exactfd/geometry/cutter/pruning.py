"""Bounds on all later gates over one cell, which show that the decision boundary misses it.

The network is positively homogeneous in (x, t), so it is enough to bound it on the convex hull of the cell's
rays. There each unit is enclosed in a zonotope, as in Singh et al., "Fast and Effective Robustness
Certification". Its column holds the values of an affine part at the rays, and then its multiples of noise
symbols in [-1, 1], one for each gate of unknown sign. A radius holds the rounding errors.
"""

import math

import numpy as np
from numpy import uint64 as at

from exactfd.core.numbers import TINY
from exactfd.core.passes.floats import ROUNDOFF
from exactfd.geometry.cutter.enclosures import HUGE, SPARE, evaluate
from exactfd.geometry.cutter.state import (
    COUNT,
    FAN_IN,
    FIRST,
    FIRST_GATE,
    FIRST_SOURCE_GATE,
    FIRST_SOURCE_STAGE,
    FIRST_STAGE,
    INPUTS_READ,
    OFFSET,
    RAY,
    WIDTH,
    Contest,
    State,
    inner,
)

# Rows of a contest's `bounds`. SIZE is the sum of the sizes of a column, and NOISE that of its noise alone.
LOW, HIGH, RADIUS, SIZE, NOISE = range(5)

_SPARE_TERMS = 4  # roundings besides those of a sum


@inner
def misses_boundary(s: State, contest: Contest, layer: int, start: int, end: int) -> bool:
    """Whether fewer than two of the classes can be greatest on a cell that has just entered a layer."""
    rays = end - start
    first_match = s.forms.shape[1] - contest.sides.shape[1]
    if rays > len(contest.zonotope) or s.layers[layer, FIRST_GATE] > first_match:
        return False
    _load_sources(s, contest, layer, start, end)
    rows = rays
    for later in range(layer, len(s.layers)):
        first = s.layers[later, FIRST_GATE]
        last = first + s.layers[later, WIDTH]
        if later == layer:
            for gate in range(first, last):
                _load_gate(s, contest, gate, start, end)
        else:
            _apply(s, contest, later, rows)
        if not _bound(contest, first, last, rays, rows):
            return False
        rows = _activate(contest, first, last, rays, rows)
    return _possible_winners(contest, first_match) < 2


@inner
def _load_sources(s: State, contest: Contest, layer: int, start: int, end: int) -> None:
    """The coordinates, and the gates of earlier layers that later ones read."""
    d = len(s.forms) >> 1
    rays = end - start
    gates = s.forms.shape[1]
    for c in range(d):
        radius = 0.0
        for i in range(rays):
            ray = at(s.cells[at(start + i), RAY])
            contest.zonotope[i, at(gates + c)] = s.rays[ray, c]
            radius = max(radius, s.rays[ray, at(d + c)])
        contest.bounds[RADIUS, at(gates + c)] = radius
        contest.rows_used[at(gates + c)] = rays
    _bound(contest, gates, gates + d, rays, rays)
    if layer + 1 == len(s.layers):
        return
    for stage in range(s.layers[layer + 1, FIRST_SOURCE_STAGE], s.layers[layer, FIRST_STAGE]):
        first = s.stages[stage, FIRST]
        for bit in range(s.stages[stage, COUNT]):
            _load_gate(s, contest, first + bit, start, end)
            contest.rows_used[at(first + bit)] = rays * (s.pattern[2 * stage] >> bit & 1)
        _bound(contest, first, first + s.stages[stage, COUNT], rays, rays)


@inner
def _load_gate(s: State, contest: Contest, gate: int, start: int, end: int) -> None:
    radius = 0.0
    for i in range(end - start):
        value, bound = evaluate(s.forms, gate, s.rays, s.cells[at(start + i), RAY])
        contest.zonotope[i, at(gate)] = value
        radius += bound  # unlike `max`, a sum keeps a NaN
    contest.bounds[RADIUS, at(gate)] = radius * SPARE


@inner
def _apply(s: State, contest: Contest, layer: int, rows: int) -> None:
    """A layer's pre-activations, from the values of all that it reads."""
    first = at(s.layers[layer, FIRST_GATE])
    width = s.layers[layer, WIDTH]
    sources = s.lists[0]
    offsets = s.lists[1]
    factors = s.values[0]
    count = _list_sources(s, contest, layer)
    for row in range(rows):
        for k in range(count):
            source = at(sources[k])
            factors[k] = contest.zonotope[row, source] if row < contest.rows_used[source] else 0.0
        _weigh(s.weights, offsets, factors, count, contest.zonotope[row, first:], width, False)
    rounding = (count + _SPARE_TERMS) * ROUNDOFF
    sizes = 1.0
    for k in range(count):
        size = contest.bounds[SIZE, at(sources[k])]
        factors[k] = contest.bounds[RADIUS, at(sources[k])] + rounding * size
        sizes += size + factors[k]
    radii = contest.bounds[RADIUS, first:]
    _weigh(s.weights, offsets, factors, count, radii, width, True)
    for u in range(width):
        radii[u] = radii[u] * SPARE + TINY * sizes  # `sizes` covers weights that underflowed


@inner
def _list_sources(s: State, contest: Contest, layer: int) -> int:
    """Put in `lists` each unit that a layer reads and that is not off, and where its weights start."""
    fan_in = s.layers[layer, FAN_IN]
    inputs = s.layers[layer, INPUTS_READ]
    count = 0
    for k in range(fan_in + 1):
        source = s.layers[layer, FIRST_SOURCE_GATE] + k - inputs
        if k < inputs:
            source = s.forms.shape[1] + k
        if k == fan_in:
            source = len(contest.rows_used) - 1
        s.lists[0, at(count)] = source
        s.lists[1, at(count)] = s.layers[layer, OFFSET] + k * s.layers[layer, WIDTH]
        count += contest.rows_used[at(source)] > 0
    return count


@inner
def _weigh(
    weights: np.ndarray,
    offsets: np.ndarray,
    factors: np.ndarray,
    count: int,
    sums: np.ndarray,
    width: int,
    sizes: bool,
) -> None:
    """The sum of the factors times the weights from their offsets on, or times the `sizes` of those."""
    for u in range(width):
        sums[u] = 0.0
    last = count - 1
    for k in range(0, count, 4):  # four at a time, so that the sums stay in registers
        w0 = at(offsets[k])
        w1 = at(offsets[at(min(k + 1, last))])
        w2 = at(offsets[at(min(k + 2, last))])
        w3 = at(offsets[at(min(k + 3, last))])
        f0 = factors[k]
        f1 = factors[k + 1] if k + 1 < count else 0.0
        f2 = factors[k + 2] if k + 2 < count else 0.0
        f3 = factors[k + 3] if k + 3 < count else 0.0
        for u in range(width):
            a0 = weights[w0 + at(u)]
            a1 = weights[w1 + at(u)]
            a2 = weights[w2 + at(u)]
            a3 = weights[w3 + at(u)]
            if sizes:
                sums[u] += abs(a0) * f0 + abs(a1) * f1 + abs(a2) * f2 + abs(a3) * f3
            else:
                sums[u] += a0 * f0 + a1 * f1 + a2 * f2 + a3 * f3


@inner
def _bound(contest: Contest, first: int, last: int, rays: int, rows: int) -> bool:
    """Fill in the bounds of some units. Return whether they are all far from overflow."""
    low = contest.bounds[LOW, at(first) :]
    high = contest.bounds[HIGH, at(first) :]
    size = contest.bounds[SIZE, at(first) :]
    noise = contest.bounds[NOISE, at(first) :]
    radius = contest.bounds[RADIUS, at(first) :]
    count = last - first
    for u in range(count):
        low[u] = math.inf
        high[u] = -math.inf
        size[u] = noise[u] = 0.0
    for row in range(rays):
        values = contest.zonotope[row, at(first) :]
        for u in range(count):
            low[u] = min(low[u], values[u])
            high[u] = max(high[u], values[u])
            size[u] += abs(values[u])
    for row in range(rays, rows):
        values = contest.zonotope[row, at(first) :]
        for u in range(count):
            noise[u] += abs(values[u])
    total = 0.0
    for u in range(count):
        size[u] += noise[u]
        slack = (noise[u] + radius[u] + ROUNDOFF * size[u]) * SPARE + TINY
        low[u] -= slack
        high[u] += slack
        total += size[u] + slack
    return total < HUGE


@inner
def _activate(contest: Contest, first: int, last: int, rays: int, rows: int) -> int:
    """Apply the ReLU to some gates. Return the number of rows that the zonotope then has."""
    zonotope = contest.zonotope
    old_rows = rows
    for gate in range(at(first), at(last)):
        low = contest.bounds[LOW, gate]
        high = contest.bounds[HIGH, gate]
        contest.rows_used[gate] = old_rows if high > 0 else 0
        if not low < 0 < high:
            continue
        # On [low, high], relu(z) - slope z lies between 0 and twice the gap.
        slope = high / (high - low)
        gap = max(-slope * low, (1 - slope) * high) * SPARE / 2 + TINY
        for row in range(old_rows):
            zonotope[row, gate] *= slope
        for row in range(rays):
            zonotope[row, gate] += gap
        contest.bounds[SIZE, gate] += (rays + 1) * gap
        contest.bounds[RADIUS, gate] += _SPARE_TERMS * ROUNDOFF * contest.bounds[SIZE, gate] + TINY
        if rows == len(zonotope):
            contest.bounds[RADIUS, gate] += gap
            continue
        for row in range(old_rows, rows):
            zonotope[row, gate] = 0.0
        zonotope[rows, gate] = gap
        rows += 1
        contest.rows_used[gate] = rows
    return rows


@inner
def _possible_winners(contest: Contest, first_match: int) -> int:
    """How many of the classes are not sure to lose a match."""
    count = 0
    for sides in contest.sides:
        loses = False
        for match in range(len(sides)):
            loses |= sides[match] > 0 and contest.bounds[HIGH, first_match + match] < 0
            loses |= sides[match] < 0 and contest.bounds[LOW, first_match + match] > 0
        count += not loses
    return count
