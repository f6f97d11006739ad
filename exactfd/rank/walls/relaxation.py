"""Move points in floats until some gates are as wanted."""

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.jit import jit
from exactfd.rank.walls.guide import Guide

_STEPS = 24  # more found little that a fresh start did not
_SLACKS = 1e-4, 2e-2  # how far past a wall to aim, against the point's distance from the centre
_PRODUCTS = 1 << 28  # between two looks at the clock


def toward(
    guide: Guide, rng: np.random.Generator, points: np.ndarray, wanted: np.ndarray, budget: Budget
) -> np.ndarray:
    """Each point moved toward its cube, given as 1 for on, -1 for off and 0 for either.

    This is the relaxation method: step to about where the gates at fault would be right if they were
    affine. A step drops its part that would undo the last, which stops zigzags. A ReLU that is off leaks a
    little, or it would hide what could turn it on.
    """
    points, size = points.copy(), _PRODUCTS // (_STEPS * len(guide.weights)) + 1
    leaks, strides = rng.random(len(points)) ** 3 / 2, rng.random(len(points)) - 0.3
    slacks = _SLACKS[0] * (_SLACKS[1] / _SLACKS[0]) ** rng.random(len(points))
    for part in (slice(start, start + size) for start in range(0, len(points), size)):
        budget.check()
        limits = guide.weights, guide.layout, guide.low, guide.high
        _relax(points[part], wanted[part], leaks[part], strides[part], slacks[part], *limits)
    return points


@jit(fastmath={"reassoc", "contract"})
def _relax(
    points: np.ndarray,
    wanted: np.ndarray,
    leaks: np.ndarray,
    strides: np.ndarray,
    slacks: np.ndarray,
    weights: np.ndarray,
    layout: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> None:
    count = points.shape[1]
    last = np.empty(count)
    value, pull = np.empty(layout[-1, 0] + layout[-1, 1]), np.empty(layout[-1, 0] + layout[-1, 1])
    for i in range(len(points)):
        y, want, top = points[i], wanted[i], 1
        for depth in range(1, len(layout)):
            for j in range(layout[depth, 1] if layout[depth, 3] >= 0 else 0):
                top = depth if want[layout[depth, 3] + j] else top
        for j in range(count):
            last[j] = 0.0
        for _ in range(_STEPS):
            size, deficit, faults = 1.0, 0.0, 0
            for j in range(count):
                value[j], pull[j], size = y[j], 0.0, size + y[j] * y[j] / count
            size = np.sqrt(size)
            for depth in range(1, top + 1):
                source, fan_in, _, gated = layout[depth - 1]
                unit, width, start, gate = layout[depth]
                values, biases = value[unit:], weights[start + fan_in * width :]
                for j in range(width):
                    values[j] = biases[j]
                for k in range(fan_in):
                    h, column = value[source + k], weights[start + k * width :]
                    for j in range(width if gated < 0 or h > 0 else 0):
                        values[j] += h * column[j]
                for j in range(width):
                    wrong = gate >= 0 and want[gate + j] != 0 and values[j] * want[gate + j] <= 0
                    pull[unit + j] = want[gate + j] * slacks[i] * size - values[j] if wrong else 0.0
                    deficit, faults = deficit + pull[unit + j] * pull[unit + j], faults + wrong
            if not faults:
                break
            for depth in range(top, 0, -1):
                source, fan_in, _, gated = layout[depth - 1]
                unit, width, start, _ = layout[depth]
                pulls = pull[unit:]
                for k in range(fan_in):
                    total, column = 0.0, weights[start + k * width :]
                    for j in range(width):
                        total += pulls[j] * column[j]
                    pull[source + k] += total if gated < 0 or value[source + k] > 0 else leaks[i] * total
            norm, undoing = 0.0, 0.0
            for j in range(count):
                undoing -= pull[j] * last[j]
            for j in range(count):
                pull[j] += max(undoing, 0.0) * last[j]
                if y[j] >= high[j] if pull[j] > 0 else y[j] <= low[j]:
                    pull[j] = 0.0
                norm += pull[j] * pull[j]
            norm = np.sqrt(norm)
            if not 0 < norm < np.inf:
                break
            length = min(deficit * (1 + strides[i] / faults) / norm, 4 * np.sqrt(count) * size)
            for j in range(count):
                last[j] = pull[j] / norm
                y[j] = min(max(y[j] + last[j] * length, low[j]), high[j])
