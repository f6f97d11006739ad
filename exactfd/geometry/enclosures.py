"""The cutter's float arithmetic. Each number carries a rigorous bound on its error.

A stored ray is within its bounds of some positive multiple of the true ray. A stored form's bounds also
hold `margin` times its size, which pays in advance for the rounding of each product with a ray. An
overflow gives an infinity or a NaN, which settles no sign. Rays are kept free of both: one that is
unknown is zero with an infinite bound.
"""

import math

import numpy as np
from numpy import uint64 as at  # an unsigned index needs no test for wrapping round

from exactfd.geometry.state import (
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
    WALLS,
    WIDTH,
    WORD,
    State,
    inner,
    lowest_bit,
)

ROUNDOFF = 2.0**-52  # twice the unit roundoff
TINY = 2.0**-500  # stands in for every underflow; its square is still a normal float
HUGE = 2.0**500  # no sum or difference of numbers below this overflows
_SPARE = 1 + 2.0**-20  # covers the rounding of a bound itself, for sums of up to 2^30 terms
MARGIN_TERMS = 8  # the margin is (coordinates + this) * ROUNDOFF: a dot product, and then `between`


@inner
def evaluate(forms: np.ndarray, gate: int, rays: np.ndarray, ray: int) -> tuple[float, float]:
    """A form's value at a ray, and a bound on its error."""
    d = len(forms) >> 1
    value = bound = 0.0
    for c in range(d):
        f, slack = forms[c, at(gate)], forms[at(d + c), at(gate)]
        x, error = rays[at(ray), c], rays[at(ray), at(d + c)]
        value += f * x
        bound += (abs(f) + slack) * error + slack * abs(x)
    return value, bound * _SPARE + TINY


@inner
def between(rays: np.ndarray, new: int, a: int, b: int, fa: float, ea: float, fb: float, eb: float) -> None:
    """Store the ray between a and b at which a form vanishes, given its sizes there and their bounds.

    The weighted sum misses the wall by at most wa ea + wb eb, and the form changes by at least
    fa + fb - ea - eb along the edge. Their ratio bounds how far the true ray lies along it.
    """
    d = rays.shape[1] >> 1
    wa = wb = shift = 0.5
    if 2 * (ea + eb) < fa + fb < HUGE:
        scale = 1 / (fa + fb)
        wa, wb = fb * scale, fa * scale
        shift = (wa * ea + wb * eb) * scale * (1 + 2 * (ea + eb) * scale) + TINY
    for c in range(d):
        xa, xb = rays[at(a), c], rays[at(b), c]
        error = (wa + shift) * rays[at(a), at(d + c)] + (wb + shift) * rays[at(b), at(d + c)]
        error += 2 * ROUNDOFF * (wa * abs(xa) + wb * abs(xb)) + shift * abs(xa - xb)
        rays[at(new), c] = wa * xa + wb * xb
        rays[at(new), at(d + c)] = error * _SPARE + TINY


@inner
def is_too_small(s: State, gate: int, i: int, size: float) -> bool:
    """Whether a form's value at a cell's i-th ray, known to be at most `size`, can only be zero.

    With the forms scaled to integers, the ray is a multiple of an integer vector of minors of its walls.
    Hadamard's inequality bounds those, and the form's value there is an integer.
    """
    d, gates = len(s.forms) >> 1, s.forms.shape[1]
    product = longest = 1.0
    for w in range(s.cells.shape[1] - WALLS):
        word = s.cells[at(i), at(WALLS + w)]
        while word:
            bit = lowest_bit(word)
            word ^= 1 << bit
            wall = at(s.owners[at(w * WORD + bit)])
            length = 0.0 if wall < at(gates) else 1.0
            for c in range(2 * d if wall < at(gates) else 0):
                length += abs(s.forms[c, wall])
            length *= s.scales[wall]
            if not length < HUGE:
                return False
            product, longest = product * length, max(longest, length)
    power, largest, ray = 1.0, 0.0, s.rays[at(s.cells[at(i), RAY])]
    for c in range(d):
        power *= longest if c else 1.0
        largest = max(largest, abs(ray[c]) - ray[at(d + c)])
    return 2 * size * s.scales[at(gate)] * min(product, power) < largest


@inner
def signs_on_hull(s: State, stage: int, start: int, end: int) -> tuple[int, int]:
    """The words of a stage's gates that are positive, and negative, on a box around all of a cell's rays."""
    d, first, count = len(s.forms) >> 1, s.stages[stage, FIRST], s.stages[stage, COUNT]
    values, bounds = s.values[0], s.values[1]
    for u in range(count):
        values[u] = bounds[u] = 0.0
    for c in range(d):
        low, high, error = math.inf, -math.inf, 0.0
        for i in range(start, end):
            ray = at(s.cells[at(i), RAY])
            low, high = min(low, s.rays[ray, c]), max(high, s.rays[ray, c])
            error = max(error, s.rays[ray, at(d + c)])
        x = (low + high) / 2
        error += (high - low) / 2 + ROUNDOFF * abs(x) + TINY
        for u in range(count):
            f, slack = s.forms[c, at(first) + at(u)], s.forms[at(d + c), at(first) + at(u)]
            values[u] += f * x
            bounds[u] += (abs(f) + slack) * error + slack * abs(x)
    positive = negative = 0
    for u in range(count):
        bound = bounds[u] * _SPARE + TINY
        positive |= int((bound < values[u]) & (values[u] < math.inf)) << u
        negative |= int((bound < -values[u]) & (-values[u] < math.inf)) << u
    return positive, negative


@inner
def compose(s: State, layer: int) -> None:
    """Compute a layer's forms from those of the inputs and the gates that it reads and that are on."""
    d, first, width = len(s.forms) >> 1, at(s.layers[layer, FIRST_GATE]), s.layers[layer, WIDTH]
    offset = s.layers[layer, OFFSET]
    inputs = s.layers[layer, INPUTS_READ]
    before = s.layers[layer, FIRST_SOURCE_GATE] - inputs
    active, count = s.lists[0], 0
    for stage in range(s.layers[layer, FIRST_SOURCE_STAGE], s.layers[layer, FIRST_STAGE]):
        word = s.pattern[at(2 * stage)]
        while word:
            bit = lowest_bit(word)
            word ^= 1 << bit
            active[at(count)] = s.stages[at(stage), FIRST] + bit
            count += 1
    rounding = (count + d + MARGIN_TERMS + 2) * ROUNDOFF
    for c in range(d):
        values, errors = s.forms[c, first:], s.forms[d + c, first:]
        size = 1.0
        is_read = c == d - 1 or c < inputs
        direct = s.weights[offset + (c if c < inputs else s.layers[layer, FAN_IN]) * width :]
        for u in range(width):
            values[u] = direct[u] if is_read else 0.0
            errors[u] = rounding * abs(values[u])
        for k in range(0, count, 4):  # four gates at a time, so that the sums stay in registers
            f0, e0, w0 = _term(s, c, k, count, rounding, offset - before * width, width)
            f1, e1, w1 = _term(s, c, k + 1, count, rounding, offset - before * width, width)
            f2, e2, w2 = _term(s, c, k + 2, count, rounding, offset - before * width, width)
            f3, e3, w3 = _term(s, c, k + 3, count, rounding, offset - before * width, width)
            size += e0 + e1 + e2 + e3
            for u in range(width):
                a0, a1 = s.weights[w0 + at(u)], s.weights[w1 + at(u)]
                a2, a3 = s.weights[w2 + at(u)], s.weights[w3 + at(u)]
                values[u] += a0 * f0 + a1 * f1 + a2 * f2 + a3 * f3
                errors[u] += abs(a0) * e0 + abs(a1) * e1 + abs(a2) * e2 + abs(a3) * e3
        for u in range(width):
            errors[u] = errors[u] * _SPARE + TINY * size  # `size` covers weights that underflowed


@inner
def _term(
    s: State, c: int, k: int, count: int, rounding: float, base: int, width: int
) -> tuple[float, float, at]:
    """The k-th active gate's coefficient, its error after one more sum, and where its weights start."""
    gate = s.lists[0, at(min(k, count - 1))]
    f, error = s.forms[c, at(gate)], s.forms[at((len(s.forms) >> 1) + c), at(gate)]
    if k >= count:
        f = error = 0.0
    return f, error + rounding * abs(f), at(base + gate * width)
