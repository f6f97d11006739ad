"""The cutter's float arithmetic. Each number carries a rigorous bound on its error.

A stored ray is within its bounds of some positive multiple of the true ray. A stored form's bounds also
hold a margin in proportion to its size, which pays in advance for the rounding of each product with a ray.
Every bound holds `TINY`, which covers any underflow, gradual or flushed to zero. An overflow gives an
infinity or a NaN, which settles no sign. Rays are kept free of both: one that is unknown is zero with an
infinite bound.
"""

import math

import numpy as np
from numpy import uint64 as at  # an unsigned index needs no test for wrapping round

from exactfd.core.numbers import TINY
from exactfd.core.passes.floats import ROUNDOFF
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
    WALLS,
    WIDTH,
    WORD,
    State,
    inner,
    lowest_bit,
)

HUGE = 2.0**500  # no sum or difference of numbers below this overflows
SPARE = 1 + 2.0**-20  # covers the rounding of a bound itself, for sums of up to 2^30 terms
_MARGIN_TERMS = 8  # the margin is (coordinates + this) * ROUNDOFF: a dot product, and then `between`


def enclosed_forms(rounded: np.ndarray) -> np.ndarray:
    """Correctly rounded forms, a row each, as the cutter stores them."""
    margin = (rounded.shape[1] + _MARGIN_TERMS + 1) * ROUNDOFF
    return np.concatenate([rounded.T, np.abs(rounded.T) * margin + TINY])


def enclosed_rays(rounded: np.ndarray) -> np.ndarray:
    """Correctly rounded rays, a row each, as the cutter stores them."""
    known = np.abs(rounded) < HUGE
    errors = np.where(known, np.abs(rounded) * ROUNDOFF + TINY, np.inf)
    return np.concatenate([np.where(known, rounded, 0), errors], axis=1)


@inner
def evaluate(forms: np.ndarray, gate: int, rays: np.ndarray, ray: int) -> tuple[float, float]:
    """A form's value at a ray, and a bound on its error."""
    d = len(forms) >> 1
    value = bound = 0.0
    for c in range(d):
        f = forms[c, at(gate)]
        f_error = forms[at(d + c), at(gate)]
        x = rays[at(ray), c]
        x_error = rays[at(ray), at(d + c)]
        value += f * x
        bound += (abs(f) + f_error) * x_error + f_error * abs(x)
    return value, bound * SPARE + TINY


@inner
def between(rays: np.ndarray, new: int, a: int, b: int, fa: float, ea: float, fb: float, eb: float) -> None:
    """Store the ray between a and b at which a form vanishes, given its sizes f there and their bounds e.

    The sum with weights w misses the wall by at most wa ea + wb eb, and the form changes by at least
    fa + fb - ea - eb along the edge. Their ratio bounds how far the true ray lies along it.
    """
    d = rays.shape[1] >> 1
    wa = wb = shift = 0.5
    if 2 * (ea + eb) < fa + fb < HUGE:
        scale = 1 / (fa + fb)
        wa = fb * scale
        wb = fa * scale
        shift = (wa * ea + wb * eb) * scale * (1 + 2 * (ea + eb) * scale) + TINY
    for c in range(d):
        xa = rays[at(a), c]
        xb = rays[at(b), c]
        error = (wa + shift) * rays[at(a), at(d + c)] + (wb + shift) * rays[at(b), at(d + c)]
        error += 2 * ROUNDOFF * (wa * abs(xa) + wb * abs(xb)) + shift * abs(xa - xb)
        rays[at(new), c] = wa * xa + wb * xb
        rays[at(new), at(d + c)] = error * SPARE + TINY


@inner
def is_too_small(s: State, gate: int, i: int, size: float) -> bool:
    """Whether a form's value at a cell's i-th ray, known to be at most `size`, can only be zero.

    With the forms scaled to integers, the ray is a multiple of an integer vector of minors of its walls.
    Hadamard's inequality bounds those, and the form's value there is an integer.
    """
    d = len(s.forms) >> 1
    product = longest = 1.0
    for w in range(s.cells.shape[1] - WALLS):
        word = s.cells[at(i), at(WALLS + w)]
        while word:
            bit = lowest_bit(word)
            word ^= 1 << bit
            length = _integer_length(s, s.owners[at(w * WORD + bit)])
            if not length < HUGE:
                return False
            product *= length
            longest = max(longest, length)
    power = 1.0
    for _ in range(d - 1):
        power *= longest
    ray = s.rays[at(s.cells[at(i), RAY])]
    largest = 0.0
    for c in range(d):
        largest = max(largest, abs(ray[c]) - ray[at(d + c)])
    return 2 * size * s.scales[at(gate)] * min(product, power) < largest


@inner
def _integer_length(s: State, wall: int) -> float:
    """A bound on the sum of the sizes of a wall's coefficients, once they are scaled to integers."""
    if wall >= s.forms.shape[1]:
        return s.scales[at(wall)]
    length = 0.0
    for c in range(len(s.forms)):
        length += abs(s.forms[c, at(wall)])
    return length * s.scales[at(wall)]


@inner
def signs_on_hull(s: State, stage: int, start: int, end: int) -> tuple[int, int]:
    """The words of a stage's gates that are positive, and negative, on a box around all of a cell's rays."""
    d = len(s.forms) >> 1
    first = at(s.stages[stage, FIRST])
    count = s.stages[stage, COUNT]
    values = s.values[0]
    bounds = s.values[1]
    for u in range(count):
        values[u] = bounds[u] = 0.0
    for c in range(d):
        low = math.inf
        high = -math.inf
        radius = 0.0
        for i in range(start, end):
            ray = at(s.cells[at(i), RAY])
            low = min(low, s.rays[ray, c])
            high = max(high, s.rays[ray, c])
            radius = max(radius, s.rays[ray, at(d + c)])
        middle = (low + high) / 2
        radius += (high - low) / 2 + ROUNDOFF * abs(middle) + TINY
        for u in range(count):
            f = s.forms[c, first + at(u)]
            f_error = s.forms[at(d + c), first + at(u)]
            values[u] += f * middle
            bounds[u] += (abs(f) + f_error) * radius + f_error * abs(middle)
    positive = negative = 0
    for u in range(count):
        bound = bounds[u] * SPARE + TINY
        positive |= int((bound < values[u]) & (values[u] < math.inf)) << u
        negative |= int((bound < -values[u]) & (-values[u] < math.inf)) << u
    return positive, negative


@inner
def compose(s: State, layer: int) -> None:
    """Compute a layer's forms from those of the inputs and gates that it reads and that are on."""
    d = len(s.forms) >> 1
    first = at(s.layers[layer, FIRST_GATE])
    width = s.layers[layer, WIDTH]
    offset = s.layers[layer, OFFSET]
    inputs = s.layers[layer, INPUTS_READ]
    base = offset + (inputs - s.layers[layer, FIRST_SOURCE_GATE]) * width  # where gate 0 would have weights
    count = _list_active_sources(s, layer)
    rounding = (count + d + _MARGIN_TERMS + 2) * ROUNDOFF
    for c in range(d):
        values = s.forms[c, first:]
        errors = s.forms[d + c, first:]
        is_read = c < inputs or c == d - 1
        column = c if c < inputs else s.layers[layer, FAN_IN]  # of that input, or else of the biases
        direct = s.weights[offset + column * width :]
        for u in range(width):
            values[u] = direct[u] if is_read else 0.0
            errors[u] = rounding * abs(values[u])
        size = 1.0
        for k in range(0, count, 4):  # four gates at a time, so that the sums stay in registers
            f0, e0, w0 = _term(s, c, k, count, rounding, base, width)
            f1, e1, w1 = _term(s, c, k + 1, count, rounding, base, width)
            f2, e2, w2 = _term(s, c, k + 2, count, rounding, base, width)
            f3, e3, w3 = _term(s, c, k + 3, count, rounding, base, width)
            size += e0 + e1 + e2 + e3
            for u in range(width):
                a0 = s.weights[w0 + at(u)]
                a1 = s.weights[w1 + at(u)]
                a2 = s.weights[w2 + at(u)]
                a3 = s.weights[w3 + at(u)]
                values[u] += a0 * f0 + a1 * f1 + a2 * f2 + a3 * f3
                errors[u] += abs(a0) * e0 + abs(a1) * e1 + abs(a2) * e2 + abs(a3) * e3
        for u in range(width):
            errors[u] = errors[u] * SPARE + TINY * size  # `size` covers weights that underflowed


@inner
def _list_active_sources(s: State, layer: int) -> int:
    """Put in the first of `lists` the gates that a layer reads and that are on. Return their number."""
    count = 0
    for stage in range(s.layers[layer, FIRST_SOURCE_STAGE], s.layers[layer, FIRST_STAGE]):
        word = s.pattern[at(2 * stage)]
        while word:
            bit = lowest_bit(word)
            word ^= 1 << bit
            s.lists[0, at(count)] = s.stages[at(stage), FIRST] + bit
            count += 1
    return count


@inner
def _term(
    s: State, c: int, k: int, count: int, rounding: float, base: int, width: int
) -> tuple[float, float, at]:
    """The k-th active gate's coefficient, its error after one more sum, and where its weights start."""
    gate = s.lists[0, at(min(k, count - 1))]
    f = s.forms[c, at(gate)]
    error = s.forms[at((len(s.forms) >> 1) + c), at(gate)]
    if k >= count:
        f = error = 0.0
    return f, error + rounding * abs(f), at(base + gate * width)
