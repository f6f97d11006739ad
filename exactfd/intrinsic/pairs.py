"""The compiled loops over pairs of points: the sums of ALID and TLE, and the search for repeats."""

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
    k = radii.shape[1]
    width = data.shape[1]
    for q in range(len(rows)):
        pairs = 0
        total = 0.0
        for i in range(k):
            room = radii[q, k - 1] - radii[q, i]
            a = np.uint64(rows[q, i])
            limit = (room + slack[q]) ** 2
            for j in range(k):
                if i == j or (radii[q, i] - radii[q, j]) ** 2 > limit:
                    continue
                b = np.uint64(rows[q, j])
                square = 0.0
                start = 0
                while start < width and square <= limit:
                    for c in range(np.uint64(start), np.uint64(min(start + _STRIDE, width))):
                        square += (np.float64(data[a, c]) - np.float64(data[b, c])) ** 2
                    start += _STRIDE
                if 0 < square <= limit:
                    pairs += 1
                    total += np.log(max(room / np.sqrt(square), 1.0))
        sums[q, 0] = pairs
        sums[q, 1] = total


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
    pairs = 0
    total = 0.0
    for i in range(k):
        own = squares[i]
        for j in range(k):
            inner = np.float64(gram[i, j])
            apart = own + squares[j] - 2 * inner
            mirrored = own + squares[j] + 2 * inner
            kept = (i != j) & (min(apart, mirrored) > least * least)
            s_top, s_bottom = _measurement(abs(apart), own - inner, 1 - own)
            t_top, t_bottom = _measurement(abs(mirrored), own + inner, 1 - own)
            top = s_top * t_top
            bottom = s_bottom * t_bottom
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


@jit()
def leaders(
    data: np.ndarray, rows: np.ndarray, places: np.ndarray, window: float, rounding: float, least: float
) -> np.ndarray:
    """For each of `rows`, a leading row that it repeats but for rounding, or else the row itself.

    The rows are sorted by their `places`, and a repeat lies within `window` of its leader. Only leaders are
    compared with, so that a dense line of points does not merge into one.
    """
    found = rows.copy()
    leading = np.empty(len(rows), np.int64)
    count = 0
    for i in range(len(rows)):
        candidate = count - 1
        while candidate >= 0 and places[i] - places[leading[candidate]] <= window:
            if _same(data[rows[i]], data[rows[leading[candidate]]], rounding, least):
                found[i] = rows[leading[candidate]]
                break
            candidate -= 1
        if found[i] == rows[i]:
            leading[count] = i
            count += 1
    return found


@jit(inline="always")
def _same(point: np.ndarray, other: np.ndarray, rounding: float, least: float) -> bool:
    for c in range(len(point)):
        a = np.float64(point[c])
        b = np.float64(other[c])
        if abs(a - b) > rounding * max(abs(a), abs(b)) + least:
            return False
    return True
