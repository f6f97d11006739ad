"""Where to look next: segments at random, around known regions, and toward gate states not yet met."""

import numpy as np

from exactfd.budget import Budget
from exactfd.walls.guide import Guide

Segments = tuple[np.ndarray, np.ndarray]

_RADII = 0.3, 100.0  # from well among the walls to where biases hardly count
_LENGTHS = 0.01, 3.0  # of a step away from a point, against that point's distance from the centre
_STEPS = 24  # toward a cube; more found little that a fresh start did not
_SLACK = 0.02  # how far past a wall to aim, against the point's distance from the centre


def scattered(guide: Guide, rng: np.random.Generator, count: int) -> Segments:
    """Segments at all scales. Clipping sends many ends to the faces and corners of a box."""
    ends = rng.standard_normal((2, count, guide.net.inputs)) * _log_uniform(rng, _RADII, count)
    ends[:, ::4] *= guide.radii[rng.integers(len(guide.radii), size=(len(ends[0, ::4]), 1))]
    if guide.bounded.any():
        uniform = guide.low + rng.random(ends.shape) * (guide.high - guide.low)
        ends = np.where(guide.bounded & (rng.random((2, count, 1)) < 0.3), uniform, ends)
    start, stop = guide.clip(ends)
    return start, stop


def around(guide: Guide, rng: np.random.Generator, points: np.ndarray) -> Segments:
    """Segments from these points, of all lengths. Some move only a few coordinates, and so stay on a face."""
    step = rng.standard_normal(points.shape) * _log_uniform(rng, _LENGTHS, len(points)) * _size(points)
    step *= rng.random(points.shape) < 0.3 + 1.4 * rng.random((len(points), 1))
    return points, guide.clip(points + step)


def toward(
    guide: Guide, rng: np.random.Generator, points: np.ndarray, wanted: np.ndarray, budget: Budget
) -> np.ndarray:
    """Move each point toward its cube, given as 1 for on, -1 for off and 0 for either.

    This is the relaxation method: step to where the gates at fault would be right if they were affine. A
    ReLU that is off leaks a little, or it would hide what could turn it on.
    """
    points, moving = points.copy(), np.arange(len(points))
    leak, stride = rng.random((len(points), 1)) ** 3 / 2, 0.7 + rng.random((len(points), 1))
    for _ in range(_STEPS):
        budget.check()
        y, want = points[moving], wanted[moving]
        values = guide.forward(y)
        margins = values * want
        wrong = (margins <= 0) & (want != 0)
        unmet = wrong.any(axis=1)
        if not unmet.any():
            break
        moving, y, wrong, values = moving[unmet], y[unmet], wrong[unmet], values[unmet]
        gradient = guide.backward(want[unmet] * wrong, np.maximum(values > 0, leak[moving]))
        gradient *= np.where(gradient > 0, y < guide.high, y > guide.low)
        norm, size = np.sqrt((gradient * gradient).sum(axis=1, keepdims=True)) + 1e-300, _size(y)
        deficit = -(margins[unmet] * wrong).sum(axis=1, keepdims=True)
        reach = 4 * np.sqrt(guide.net.inputs) * size
        length = np.minimum(deficit * stride[moving], reach * norm) / norm
        length += _SLACK * size * np.sqrt(wrong.sum(axis=1, keepdims=True))
        points[moving] = guide.clip(y + gradient / norm * length)
    return points


def _size(points: np.ndarray) -> np.ndarray:
    return np.sqrt(1 + (points * points).mean(axis=1, keepdims=True))


def _log_uniform(rng: np.random.Generator, limits: tuple[float, float], count: int) -> np.ndarray:
    return np.exp(rng.uniform(*np.log(limits), (count, 1)))
