"""Guesses at points just beyond single walls of a region, which spare most of its linear programs.

From a central point, a ray goes to each wall along its normal in the metric of Dikin's ellipsoid. It tends to
meet that wall before any other. All is in floats, and the caller verifies what it uses.
"""

import numpy as np

from exactfd.core.budget import Budget

_NEWTON_STEPS = 30
_CENTRED = 0.1  # the squared Newton decrement at which a point is central enough
_TO_THE_EDGE = 0.9  # the share of the way to the nearest wall that a step may go
_MOST_INPUTS = 2000  # a step takes their cube


def points_beyond(
    rows: np.ndarray, low: np.ndarray, high: np.ndarray, start: np.ndarray, budget: Budget
) -> dict[int, np.ndarray]:
    """For some rows [a | b], a point of the box where that one alone seems negative. At `start` none is."""
    if not rows.size or not 0 < len(start) <= _MOST_INPUTS:
        return {}
    unit = np.identity(len(start))
    sides = np.vstack([np.column_stack([unit, -low]), np.column_stack([-unit, high])])
    walls = np.vstack([rows, sides[np.isfinite(sides[:, -1])]])
    normals = walls[:, :-1]
    with np.errstate(all="ignore"):
        try:
            centre = _centre(normals, walls[:, -1], start, budget)
            scaled = normals / (normals @ centre + walls[:, -1])[:, None]
            directions = -np.linalg.solve(scaled.T @ scaled, scaled[: len(rows)].T)
        except np.linalg.LinAlgError:
            return {}
        found = {}
        for i, direction in enumerate(directions.T):
            closing = -scaled @ direction  # a wall is met at the inverse of this
            own = closing[i]
            closing[i] = 0
            point = centre + direction * 2 / (own + closing.max())
            if own > closing.max() and np.isfinite(point).all():
                found[i] = point
    return found


def _centre(normals: np.ndarray, offsets: np.ndarray, point: np.ndarray, budget: Budget) -> np.ndarray:
    """Newton's method on the sum of s / typical - log s over the slacks s. The first term bounds them."""
    typical = np.mean(normals @ point + offsets)
    for _ in range(_NEWTON_STEPS):
        budget.spend(normals.size * len(point) / 4)
        slacks = normals @ point + offsets
        scaled = normals / slacks[:, None]
        descent = scaled.T @ (1 - slacks / typical)
        step = np.linalg.solve(scaled.T @ scaled, descent)
        if not descent @ step > _CENTRED:
            break
        point = point + step * min(1, _TO_THE_EDGE / max((-scaled @ step).max(), _TO_THE_EDGE))
    return point
