"""The volume of the cutter's current cell in floats, for tables of many regions in up to three inputs."""

import math

import numpy as np

from exactfd.core.jit import jit
from exactfd.core.numbers import TINY
from exactfd.core.passes.floats import ROUNDOFF
from exactfd.geometry.cutter.state import RAY, WALLS, count_bits, lowest_bit

_ROUNDINGS = 64  # more than a coordinate goes through on its way into the sum


@jit()
def volume_with_error(cell: np.ndarray, rays: np.ndarray) -> tuple[float, float]:
    """The volume of a bounded cell and, to first order, a bound on its error; either may be NaN."""
    n = (rays.shape[1] >> 1) - 1
    x = np.zeros((len(cell), 3))  # the vertices, about their mean
    hull = 1.0  # the volume of the box around them
    relative_error = 0.0
    for c in range(n):
        low = math.inf
        high = -math.inf
        mean = error = 0.0
        for i in range(len(cell)):
            ray = rays[cell[i, RAY]]
            t = ray[n]
            t_error = ray[-1]
            if not 2 * t_error < t:
                return math.nan, math.nan
            x[i, c] = ray[c] / t
            inherited = 2 * (ray[n + 1 + c] + abs(x[i, c]) * t_error) / t
            error = max(error, inherited + _ROUNDINGS * ROUNDOFF * abs(x[i, c]))
            low = min(low, x[i, c])
            high = max(high, x[i, c])
            mean += x[i, c] / len(cell)
        for i in range(len(cell)):
            x[i, c] -= mean
        hull *= high - low
        relative_error += error / (high - low)
    volume = hull if n == 1 else _sum_over_edges(cell, x, n)
    return volume, 2 * hull * relative_error + TINY


@jit()
def _sum_over_edges(cell: np.ndarray, x: np.ndarray, n: int) -> float:
    """An edge makes a triangle with the centre; in space, a tetrahedron with that of each facet too."""
    total = 0.0
    for a in range(len(cell)):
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
                continue
            for w in range(WALLS, cell.shape[1]):
                word = cell[a, w] & cell[b, w]
                while word:
                    facet = 1 << lowest_bit(word)
                    word ^= facet
                    height = 0.0
                    members = 0
                    for i in range(len(cell)):
                        if cell[i, w] & facet:
                            height += normal[0] * x[i, 0] + normal[1] * x[i, 1] + normal[2] * x[i, 2]
                            members += 1
                    total += abs(height) / (6 * members)
    return total
