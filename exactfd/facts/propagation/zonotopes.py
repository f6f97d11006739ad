"""Bound propagation by zonotopes in 64-bit integers, to the letter of the rule in `evidence.Proof`.

The relaxation of a ReLU is that of Singh and others, *Fast and Effective Robustness Certification*. A
zonotope is held transposed: row `_ERROR` is e, and the rows from `_CENTRE` on are the columns of F.
"""

from collections.abc import Sequence

import numpy as np

from exactfd.core.jit import jit
from exactfd.core.layer import Layer
from exactfd.core.numbers import over_common_denominator
from exactfd.facts.propagation.charts import ONE, Charts

LOW, HIGH, LEAST_T = range(3)  # the columns of `bounds`
_ERROR, _CENTRE, _GENERATORS = range(3)
_SLOPE_BITS = 20
_WEIGHT_BITS = 31
_MAX_PRODUCTS = 400_000_000  # entries times units: one propagation must be quick to do and to check
_MAX_UNITS = 4200  # inputs included: a zonotope takes their square in memory


def written_entries(layers: Sequence[Layer]) -> int:
    return sum((layer.fan_in + 1) * (layer.width + 1) for layer in layers)


def within_reach(layers: Sequence[Layer]) -> bool:
    """Whether these layers are small enough to be written out, and to push a zonotope through."""
    units = layers[0].fan_in + sum(layer.width for layer in layers)
    return units <= _MAX_UNITS and written_entries(layers) * units <= _MAX_PRODUCTS


def layout_of(layers: Sequence[Layer]) -> np.ndarray:
    return np.array([(layer.fan_in, layer.width, layer.gates) for layer in layers], np.int64)


def quantise(layer: Layer, charts: Charts | None) -> np.ndarray:
    """The matrix Q, transposed and flat. The first layer is given the charts."""
    matrix, denominator = layer.integers
    matrix = np.vstack([matrix, np.array([0] * layer.fan_in + [denominator], dtype=object)])
    if charts is not None:
        frame, _ = over_common_denominator(np.concatenate([charts.steps, charts.anchors, [1]]))
        matrix = np.column_stack([matrix[:, :-1] * frame[: layer.fan_in], matrix @ frame[layer.fan_in :]])
    greatest_sum = np.abs(matrix).sum(axis=1).max()
    return ((matrix << _WEIGHT_BITS) // greatest_sum).astype(np.int64).T.ravel()


@jit()
def workspace(layout: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Room for two zonotopes, for `bounds` and for `blame`."""
    coordinates = layout[0, 0] + 1
    units = 0
    widest = layout[0, 0]
    for depth in range(len(layout)):
        units += layout[depth, 1]
        widest = max(widest, layout[depth, 1])
    forms = np.empty((2, coordinates + units + 3, widest + 1), np.int64)
    bounds = np.empty((units, 3), np.int64)
    blame = np.zeros((2 * units + coordinates + 1, coordinates))
    return forms, bounds, blame


@jit(_nrt=False)
def propagate(
    q: np.ndarray,
    layout: np.ndarray,
    box: np.ndarray,
    forms: np.ndarray,
    bounds: np.ndarray,
    blame: np.ndarray,
    explain: bool,
) -> int:
    """Fill `bounds` for each unit, on a box given as (centres, radii), t too. Returns the products done.

    With `explain`, row u of `blame` says how much of undecided unit u's range each input causes, and has the
    sign of u's slope in it. That is a guide for splitting, and no part of the proof.
    """
    coordinates = layout[0, 0] + 1
    old = forms[0]
    new = forms[1]
    radii = forms[0, -1]
    generator_blame = blame[len(bounds) :]
    k = coordinates + 1
    for j in range(coordinates):
        for c in range(k + 1):
            old[c, j] = 0
        old[_CENTRE, j] = box[j]
        old[_GENERATORS + j, j] = box[coordinates + j]
    first_weight = 0
    first_unit = 0
    products = 0
    for depth in range(len(layout)):
        fan_in, width, gates = layout[depth]
        products += _multiply(q[first_weight:], old, new, k, fan_in + 1, width + 1, forms[1, -1])
        _shorten(new, radii, k, width + 1)
        columns = k
        for u in range(width):
            low = new[_CENTRE, u] - radii[u]
            high = new[_CENTRE, u] + radii[u]
            bounds[first_unit + u, LOW] = low
            bounds[first_unit + u, HIGH] = high
            bounds[first_unit + u, LEAST_T] = new[_CENTRE, width] - radii[width]
            if u < gates and high < 0:
                for c in range(columns + 1):
                    new[c, u] = 0
            elif u < gates and low <= 0:
                if explain:
                    _explain(new, u, k, radii[u], generator_blame, columns, blame[first_unit + u])
                columns += 1
                _relax(new, u, k, low, high, columns, width + 1)
        old, new = new, old
        k = columns
        first_weight += (fan_in + 1) * (width + 1)
        first_unit += width
    return products


@jit(inline="always")
def _multiply(
    q: np.ndarray, old: np.ndarray, new: np.ndarray, k: int, sources: int, rows: int, used: np.ndarray
) -> int:
    """F = Q F, and e = |Q| e + sum(size). Returns the products done. `used` is room for the sources."""
    total = 0
    products = 0
    for c in range(k + 1):
        column = old[c]
        target = new[c]
        count = 0
        for j in range(sources):
            total += abs(column[j])
            used[count] = j
            count += column[j] != 0
        products += count * rows
        for u in range(rows):
            target[u] = 0
        # Four sources at a time, since on narrow layers starting the loop costs as much as running it.
        in_fours = 0 if c == _ERROR else count - count % 4
        for i in range(0, in_fours, 4):
            _add_four(target, rows, q, column, used[i:])
        for i in range(in_fours, count):
            entry = column[used[i]]
            weights = q[used[i] * rows :]
            if c == _ERROR:
                for u in range(rows):
                    target[u] += abs(weights[u]) * entry
            else:
                for u in range(rows):
                    target[u] += weights[u] * entry
    for u in range(rows):
        new[_ERROR, u] += total
    return products


@jit(inline="always")
def _add_four(target: np.ndarray, rows: int, q: np.ndarray, column: np.ndarray, sources: np.ndarray) -> None:
    q0, q1, q2, q3 = (
        q[sources[0] * rows :],
        q[sources[1] * rows :],
        q[sources[2] * rows :],
        q[sources[3] * rows :],
    )
    f0, f1, f2, f3 = column[sources[0]], column[sources[1]], column[sources[2]], column[sources[3]]
    for u in range(rows):
        target[u] += q0[u] * f0 + q1[u] * f1 + q2[u] * f2 + q3[u] * f3


@jit(inline="always")
def _shorten(form: np.ndarray, radii: np.ndarray, k: int, rows: int) -> None:
    """Shift all numbers down to below `ONE`, and leave in `radii` how far each value is from its centre."""
    for u in range(rows):
        radii[u] = 0
    for c in range(k + 1):
        for u in range(rows):
            radii[u] += abs(form[c, u])
    largest = 0
    for u in range(rows):
        largest = max(largest, radii[u])
    shift = 0
    while largest >> shift >= ONE:
        shift += 1
    for u in range(rows):
        form[_ERROR, u] = (form[_ERROR, u] >> shift) + k + 1
        form[_CENTRE, u] >>= shift
        radii[u] = form[_ERROR, u]
    for c in range(_GENERATORS, k + 1):
        for u in range(rows):
            form[c, u] >>= shift
            radii[u] += abs(form[c, u])


@jit(inline="always")
def _relax(form: np.ndarray, u: int, k: int, low: int, high: int, column: int, rows: int) -> None:
    """Enclose the ReLU of an undecided gate in a parallelogram, whose height is a new generator."""
    slope = (high << _SLOPE_BITS) // (high - low)
    height = max(-slope * low, ((1 << _SLOPE_BITS) - slope) * high)
    half = (height >> _SLOPE_BITS + 1) + 1
    for c in range(k + 1):
        form[c, u] = slope * form[c, u] >> _SLOPE_BITS
    for v in range(rows):
        form[column, v] = 0
    form[_ERROR, u] += k + 1
    form[_CENTRE, u] += half
    form[column, u] = half


@jit(inline="always")
def _explain(
    form: np.ndarray, u: int, k: int, radius: int, generator_blame: np.ndarray, columns: int, own: np.ndarray
) -> None:
    """Each coordinate's share of a gate's range, which the generator that the gate adds inherits."""
    coordinates = len(own)
    first_added = _GENERATORS + coordinates
    shares = generator_blame[columns + 1 - first_added]
    for i in range(coordinates):
        shares[i] = abs(form[_GENERATORS + i, u])
    for c in range(first_added, k + 1):
        size = 2.0 * abs(form[c, u])  # errors are quadratic
        for i in range(coordinates):
            shares[i] += size * generator_blame[c - first_added, i]
    for i in range(coordinates):
        shares[i] /= radius
        own[i] = shares[i] if form[_GENERATORS + i, u] > 0 else -shares[i]
