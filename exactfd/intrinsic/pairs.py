"""The compiled sums of the two estimators that also use the distances between neighbours."""

import numpy as np

from exactfd.core.jit import jit

_STRIDE = 64  # columns summed between two looks at whether a pair is already too far apart
_FACTORS = 20  # pairs multiplied for each logarithm; each gives over 10^-13, so that cannot underflow


@jit(fastmath={"reassoc", "contract"})
def auxiliary_sums(
    data: np.ndarray, rows: np.ndarray, radii: np.ndarray, slack: np.ndarray, sums: np.ndarray
) -> None:
    """For each query, the number of ALID's pairs among its neighbours and the sum of their logarithms.

    A pair within `slack` of the limit counts. In one dimension, or on a grid, many are exactly on it.
    """
    k, width = radii.shape[1], data.shape[1]
    for q in range(len(rows)):
        pairs, total = 0, 0.0
        for i in range(k):
            room, a = radii[q, k - 1] - radii[q, i], np.uint64(rows[q, i])
            limit = (room + slack[q]) ** 2
            for j in range(k):
                if i == j or (radii[q, i] - radii[q, j]) ** 2 > limit:
                    continue
                b, square, start = np.uint64(rows[q, j]), 0.0, 0
                while start < width and square <= limit:
                    for c in range(np.uint64(start), np.uint64(min(start + _STRIDE, width))):
                        square += (np.float64(data[a, c]) - np.float64(data[b, c])) ** 2
                    start += _STRIDE
                if 0 < square <= limit:
                    pairs += 1
                    total += np.log(max(room / np.sqrt(square), 1.0))
        sums[q, 0], sums[q, 1] = pairs, total


@jit()
def offsets(data: np.ndarray, rows: np.ndarray, centre: np.ndarray, scale: float, out: np.ndarray) -> None:
    """Write (data[rows] - centre) * scale, rounded only at the end."""
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        for c in range(len(centre)):
            out[i, c] = (np.float64(data[row, c]) - np.float64(centre[c])) * scale


@jit(fastmath={"reassoc", "contract", "nsz", "nnan"})
def tight_sums(gram: np.ndarray, squares: np.ndarray, least: float) -> tuple[int, float]:
    """The number of TLE's ordered pairs, and minus the sum of the logarithms of their two measurements.

    `gram` holds the products of the neighbours' offsets and `squares` their squared lengths, in units of
    the neighbourhood's radius. A pair is dropped if the two are within `least` of equal or of opposite.
    """
    k = len(squares)
    products = np.ones(k)
    pairs, total = 0, 0.0
    for i in range(k):
        own = squares[i]
        for j in range(k):
            inner = np.float64(gram[i, j])
            apart, mirrored = own + squares[j] - 2 * inner, own + squares[j] + 2 * inner
            kept = (i != j) & (min(apart, mirrored) > least * least)
            s_top, s_bottom = _measurement(abs(apart), own - inner, 1 - own)
            t_top, t_bottom = _measurement(abs(mirrored), own + inner, 1 - own)
            top, bottom = s_top * t_top, s_bottom * t_bottom
            factor = (top if kept else 1.0) / (bottom if kept else 1.0)
            products[j] *= min(factor, 1.0)
            pairs += kept
        if i % _FACTORS == _FACTORS - 1 or i == k - 1:
            for j in range(k):
                total -= np.log(products[j])
                products[j] = 1.0
    return pairs, total


@jit()
def _measurement(square: float, half: float, room: float) -> tuple[float, float]:
    """The positive root of room x^2 + 2 half x = square, as the quotient in which nothing cancels."""
    root = np.sqrt(half * half + square * room) + abs(half)
    inward = (half >= 0) | (room <= 0)
    return (square if inward else root), (root if inward else room)
