"""Bound propagation in 64-bit integers, to the letter of the rule in `evidence.Proof`."""

import numpy as np

from exactfd.core.jit import jit
from exactfd.core.layer import DenseLayer
from exactfd.core.numbers import over_common_denominator
from exactfd.facts.charts import ONE, Charts


def quantise(layer: DenseLayer, charts: Charts | None) -> np.ndarray:
    """The matrix Q, transposed. The first layer is given the charts."""
    matrix, denominator = layer.integers
    matrix = np.vstack([matrix, np.array([0] * layer.fan_in + [denominator], dtype=object)])
    if charts is not None:
        frame, _ = over_common_denominator(np.concatenate([charts.steps, charts.anchors, [1]]))
        matrix = np.column_stack([matrix[:, :-1] * frame[: layer.fan_in], matrix @ frame[layer.fan_in :]])
    return ((matrix << 31) // np.abs(matrix).sum(axis=1).max()).astype(np.int64).T


@jit()
def workspace(layout: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Room for two copies of F, transposed, under a row for e; for `bounds`; and for `blame`."""
    inputs, units, widest = layout[0, 0] + 1, 0, layout[0, 0]
    for depth in range(len(layout)):
        units, widest = units + layout[depth, 1], max(widest, layout[depth, 1])
    forms = np.empty((2, inputs + units + 3, widest + 1), np.int64)
    return forms, np.empty((units, 3), np.int64), np.zeros((2 * units + inputs + 1, inputs))


@jit()
def propagate(
    q: np.ndarray,
    layout: np.ndarray,
    box: np.ndarray,
    forms: np.ndarray,
    bounds: np.ndarray,
    blame: np.ndarray,
    explain: bool,
) -> None:
    """Fill `bounds` with (low, high, t's low) for each unit. `box` is (centres, radii), t too.

    With `explain`, row u of `blame` says how much of undecided unit u's range each input causes, and has the
    sign of u's slope in it. That is a guide for splitting, and no part of the proof.
    """
    inputs = layout[0, 0] + 1
    old, new = forms[0], forms[1]  # row 0 is e, and row 1 + j is column j of F
    k, at, first = inputs + 1, 0, 0
    size, symbols = forms[0, -1], blame[len(bounds) :]
    for j in range(inputs):
        for c in range(k + 1):
            old[c, j] = 0
        old[1, j], old[2 + j, j] = box[j], box[inputs + j]
    for depth in range(len(layout)):
        fan_in, width, relu = layout[depth]
        rows, total = width + 1, 0
        for c in range(k + 1):
            target = new[c]
            for u in range(rows):
                target[u] = 0
            for j in range(fan_in + 1):
                entry = old[c, j]
                if entry:
                    total += abs(entry)
                    column = q[at + j * rows :]
                    if c:
                        for u in range(rows):
                            target[u] += column[u] * entry
                    else:
                        for u in range(rows):
                            target[u] += abs(column[u]) * entry
        at += (fan_in + 1) * rows
        largest = shift = 0
        for u in range(rows):
            new[0, u] += total
            size[u] = 0
        for c in range(k + 1):
            for u in range(rows):
                size[u] += abs(new[c, u])
        for u in range(rows):
            largest = max(largest, size[u])
        while largest >> shift >= ONE:
            shift += 1
        for u in range(rows):
            size[u] = new[0, u] = (new[0, u] >> shift) + k + 1
            new[1, u] >>= shift
        for c in range(2, k + 1):
            for u in range(rows):
                new[c, u] >>= shift
                size[u] += abs(new[c, u])
        columns = k
        for u in range(width):
            low, high = new[1, u] - size[u], new[1, u] + size[u]
            bounds[first + u, 0], bounds[first + u, 1] = low, high
            bounds[first + u, 2] = new[1, width] - size[width]
            if relu and high < 0:
                for c in range(columns + 1):
                    new[c, u] = 0
            elif relu and low <= 0:
                for i in range(inputs if explain else 0):
                    share = float(abs(new[2 + i, u]))
                    for c in range(2 + inputs, k + 1):
                        share += 2 * abs(new[c, u]) * symbols[c - 2 - inputs, i]  # errors are quadratic
                    symbols[columns - 1 - inputs, i] = share = share / size[u]
                    blame[first + u, i] = share if new[2 + i, u] > 0 else -share
                slope = (high << 20) // (high - low)
                half = (max(-slope * low, ((1 << 20) - slope) * high) >> 21) + 1
                for c in range(k + 1):
                    new[c, u] = slope * new[c, u] >> 20
                columns += 1
                for v in range(rows):
                    new[columns, v] = 0
                new[0, u], new[1, u], new[columns, u] = new[0, u] + k + 1, new[1, u] + half, half
        old, new, k, first = new, old, columns, first + width
