"""The modular forward pass for many inputs that share one pattern, which lets it run in vector registers."""

import numpy as np

from exactfd.core.algebra.modular import TERMS, reduce_into, u64
from exactfd.core.jit import jit
from exactfd.core.passes.compiled import DENSE, Sparse, dot

_FEW = 6  # inputs: with fewer, a loop over them costs more to start than to run
_FEW_IF_DENSE = 24  # a dense layer can loop over its sources instead, which is faster up to here


@jit()
def forward_batch(
    theta: np.ndarray, layout: np.ndarray, sparse: Sparse, p: int, live: np.ndarray, h: np.ndarray
) -> None:
    """Fill in h, which has a row for each activation and a column for each input, for these layers.

    Only the `live` rows are written. The others count as 0, as a gate that is off does.
    """
    for depth in range(len(layout)):
        fan_in, width, _, _, _, _, source, row = layout[depth]
        if row == DENSE and h.shape[1] < _FEW_IF_DENSE:
            _by_input(theta, layout[depth], p, live, h)
        else:
            _by_entry(theta, layout[depth], sparse, p, live, h)
        for j in range(h.shape[1]):
            h[source + fan_in + 1 + width, j] = h[source + fan_in, j]


@jit(inline="always")
def _by_input(theta: np.ndarray, layer: np.ndarray, p: int, live: np.ndarray, h: np.ndarray) -> None:
    fan_in, width, block, parameter, _, _, source, _ = layer
    target = source + fan_in + 1
    column = np.empty(block, np.uint32)
    for j in range(h.shape[1]):
        for k in range(block):
            column[k] = h[u64(source + k), j] * live[u64(source + k)]
        for u in range(width):
            if live[u64(target + u)]:
                h[u64(target + u), j] = dot(theta, parameter + u * block, column, np.int64(0), block, p)  # type: ignore[arg-type]


@jit(inline="always")
def _by_entry(
    theta: np.ndarray, layer: np.ndarray, sparse: Sparse, p: int, live: np.ndarray, h: np.ndarray
) -> None:
    fan_in, width, block, parameter, _, _, source, row = layer
    starts, sources, terms, values, _, _ = sparse
    target = source + fan_in + 1
    lanes = h.shape[1]
    total = np.empty(lanes, np.uint64)
    rows = np.empty(TERMS + 4, np.uint64)
    factors = np.empty(TERMS + 4, np.uint32)
    for u in range(width):
        if not live[u64(target + u)]:
            continue
        start = parameter + u * block if row == DENSE else starts[row + u]
        end = start + block if row == DENSE else starts[row + u + 1]
        for j in range(lanes):
            total[j] = 0
        for first in range(start, end, TERMS):
            for j in range(lanes if first > start else 0):
                total[j] %= u64(p)
            count = u64(0)
            if row == DENSE:
                for e in range(first, min(first + TERMS, end)):
                    rows[count] = read = u64(source + e - start)
                    factors[count] = theta[u64(e)]
                    count += u64(live[read])
            else:
                for e in range(first, min(first + TERMS, end)):
                    rows[count] = read = u64(source) + u64(sources[u64(e)])
                    factors[count] = values[terms[u64(e)]]
                    count += u64(live[read])
            _add_multiples(total, h, rows, factors, np.int64(count))
        if lanes < _FEW:
            for j in range(lanes):
                h[u64(target + u), j] = total[j] % u64(p)
        else:
            reduce_into(h[target + u], total, p)


@jit(inline="always")
def _add_multiples(
    total: np.ndarray, h: np.ndarray, rows: np.ndarray, factors: np.ndarray, count: np.int64
) -> None:
    """Add factors[k] h[rows[k]] for each k < count."""
    if len(total) < _FEW:
        for j in range(len(total)):
            own = total[j]
            for k in range(count):
                own += u64(factors[k]) * u64(h[rows[k], j])
            total[j] = own
        return
    for k in range(count, count + 3):
        rows[k] = 0
        factors[k] = 0
    for k in range(0, count, 4):
        f0, f1, f2, f3 = u64(factors[k]), u64(factors[k + 1]), u64(factors[k + 2]), u64(factors[k + 3])
        r0, r1, r2, r3 = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
        for j in range(len(total)):
            total[j] += f0 * u64(h[r0, j]) + f1 * u64(h[r1, j]) + f2 * u64(h[r2, j]) + f3 * u64(h[r3, j])
