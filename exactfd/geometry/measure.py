"""The volume of the cutter's current cell in floats, for tables of many regions in up to three inputs."""

import math

import numpy as np

from exactfd.core.jit import jit
from exactfd.geometry.enclosures import ROUNDOFF, TINY
from exactfd.geometry.state import RAY, WALLS, count_bits, lowest_bit


@jit()
def volume_with_error(cell: np.ndarray, rays: np.ndarray) -> tuple[float, float]:
    """The volume of a bounded cell and, to first order, a bound on its error; either may be NaN."""
    n, count = (rays.shape[1] >> 1) - 1, len(cell)
    x = np.zeros((count, 3))  # the vertices, about their mean
    box, blur = 1.0, 0.0
    for c in range(n):
        low, high, mean, error = math.inf, -math.inf, 0.0, 0.0
        for i in range(count):
            ray = rays[cell[i, RAY]]
            t, t_error = ray[n], ray[-1]
            if not 2 * t_error < t:
                return math.nan, math.nan
            x[i, c] = ray[c] / t
            error = max(
                error, 2 * (ray[n + 1 + c] + abs(x[i, c]) * t_error) / t + 64 * ROUNDOFF * abs(x[i, c])
            )
            low, high, mean = min(low, x[i, c]), max(high, x[i, c]), mean + x[i, c] / count
        for i in range(count):
            x[i, c] -= mean
        box, blur = box * (high - low), blur + error / (high - low)
    total = box if n == 1 else 0.0
    # An edge makes a triangle with the centre; in space, a tetrahedron with that of each of its facets too.
    for a in range(count if n > 1 else 0):
        for b in range(a):
            shared = 0
            for w in range(WALLS, cell.shape[1]):
                shared += count_bits(cell[a, w] & cell[b, w])
            if shared < n - 1:
                continue
            normal = (
                x[a, 1] * x[b, 2] - x[a, 2] * x[b, 1],
                x[a, 2] * x[b, 0] - x[a, 0] * x[b, 2],
                x[a, 0] * x[b, 1] - x[a, 1] * x[b, 0],
            )
            if n == 2:
                total += abs(normal[2]) / 2
            for w in range(WALLS, cell.shape[1] if n == 3 else 0):
                word = cell[a, w] & cell[b, w]
                while word:
                    mask, height, members = 1 << lowest_bit(word), 0.0, 0
                    word ^= mask
                    for i in range(count):
                        if cell[i, w] & mask:
                            height += normal[0] * x[i, 0] + normal[1] * x[i, 1] + normal[2] * x[i, 2]
                            members += 1
                    total += abs(height) / (6 * members)
    return total, 2 * box * blur + TINY
