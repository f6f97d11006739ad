"""Move points in floats until some units have the signs wanted."""

from typing import NamedTuple

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.jit import jit
from exactfd.core.passes.compiled_floats import GATES, UNIT, WIDTH, BySource, forward_point, pull
from exactfd.rank.walls.standardised import StandardisedNetwork
from exactfd.rank.walls.work import pass_work

_STEPS = 24  # more found little that a fresh start did not
_WORK = 1 << 27  # between two looks at the clock


class Pace(NamedTuple):
    """How to move. Lengths are against the point's distance from the centre."""

    slacks: tuple[float, float]  # the range of how far past 0 to aim
    longest_step: float
    spreads: np.ndarray  # the unit in which each unit's distance from 0 is measured


def toward(
    standardised: StandardisedNetwork,
    rng: np.random.Generator,
    points: np.ndarray,
    wanted: np.ndarray,
    pace: Pace,
    budget: Budget,
) -> np.ndarray:
    """Each point moved toward its row of signs for the units: 1, -1, or 0 for either.

    This is the relaxation method of Agmon, and of Motzkin and Schoenberg: step to about where the units at
    fault would be right if they were affine. A step drops its part that would undo the last, which stops
    zigzags. A ReLU that is off leaks a little, or it would hide what could turn it on.
    """
    points = points.copy()
    leaks = rng.random(len(points)) ** 3 / 2
    strides = rng.random(len(points)) - 0.3
    slacks = log_uniform(rng, pace.slacks, len(points))
    step_cost = pass_work(standardised.net.layers)
    count = int(_WORK / (_STEPS * step_cost)) + 1
    room = np.empty((4, standardised.coordinates + standardised.units))
    for start in range(0, len(points), count):
        budget.check()
        part = slice(start, start + count)
        settings = wanted[part], leaks[part], strides[part], slacks[part], pace.spreads, pace.longest_step
        steps = _relax(
            standardised.layers, standardised.low, standardised.high, points[part], *settings, room
        )
        budget.count(steps * step_cost)
    return points


def log_uniform(rng: np.random.Generator, limits: tuple[float, float], count: int) -> np.ndarray:
    low, high = limits
    return low * (high / low) ** rng.random(count)


@jit(_nrt=False, fastmath={"reassoc", "contract"})
def _relax(
    layers: BySource,
    low: np.ndarray,
    high: np.ndarray,
    points: np.ndarray,
    wanted: np.ndarray,
    leaks: np.ndarray,
    strides: np.ndarray,
    slacks: np.ndarray,
    spreads: np.ndarray,
    longest_step: float,
    room: np.ndarray,
) -> int:
    """Returns the number of steps taken."""
    layout = layers.layout
    coordinates = points.shape[1]
    z = room[0]
    h = room[1]
    g = room[2]
    last = room[3]
    steps = 0
    for i in range(len(points)):
        y = points[i]
        depths = 1
        for depth in range(len(layout)):
            for j in range(layout[depth, WIDTH]):
                depths = depth + 1 if wanted[i, layout[depth, UNIT] - coordinates + j] else depths
        for j in range(coordinates):
            last[j] = 0.0
        for _ in range(_STEPS):
            steps += 1
            squares = 0.0
            for j in range(coordinates):
                h[j] = y[j]
                squares += y[j] * y[j]
            size = np.sqrt(1 + squares / coordinates)
            forward_point(layers, depths, z, h)
            faults, deficit = _pull_faults(
                layers, depths, z, wanted[i], spreads, slacks[i] * size, leaks[i], g
            )
            norm = _direction(g, last, y, low, high) if faults else 0.0
            if not 0 < norm < np.inf:
                break
            length = deficit * (1 + strides[i] / faults) / norm
            length = min(length, longest_step * np.sqrt(coordinates) * size)
            for j in range(coordinates):
                last[j] = g[j] / norm
                y[j] = min(max(y[j] + last[j] * length, low[j]), high[j])
    return steps


@jit(inline="always")
def _pull_faults(
    layers: BySource,
    depths: int,
    z: np.ndarray,
    wanted: np.ndarray,
    spreads: np.ndarray,
    slack: float,
    leak: float,
    g: np.ndarray,
) -> tuple[int, float]:
    """Pull back what the wrong units lack. Returns their number, and the sum of its squares."""
    layout = layers.layout
    faults = 0
    deficit = 0.0
    for depth in range(depths - 1, -1, -1):
        unit = layout[depth, UNIT]
        own_z = z[unit:]
        own_g = g[unit:]
        signs = wanted[unit - layout[0, UNIT] :]
        own_spreads = spreads[unit - layout[0, UNIT] :]
        for j in range(layout[depth, WIDTH] if depth == depths - 1 else 0):
            own_g[j] = 0.0
        for j in range(layout[depth, GATES]):
            own_g[j] *= 1.0 if own_z[j] > 0 else leak
        for j in range(layout[depth, WIDTH]):
            wrong = (signs[j] != 0) & (own_z[j] * signs[j] <= 0)
            lack = signs[j] * slack - own_z[j] / own_spreads[j] if wrong else 0.0
            own_g[j] += lack / own_spreads[j]
            deficit += lack * lack
            faults += wrong
        if faults:
            pull(layers, depth, g)
        else:
            for j in range(layout[max(depth - 1, 0), UNIT], unit):
                g[j] = 0.0
    return faults, deficit


@jit(inline="always")
def _direction(g: np.ndarray, last: np.ndarray, y: np.ndarray, low: np.ndarray, high: np.ndarray) -> float:
    """Take from g what would undo the last step or leave the box. Returns the norm of the rest."""
    undoing = 0.0
    for j in range(len(y)):
        undoing -= g[j] * last[j]
    squares = 0.0
    for j in range(len(y)):
        g[j] += max(undoing, 0.0) * last[j]
        if (g[j] > 0 and y[j] >= high[j]) or (g[j] < 0 and y[j] <= low[j]):
            g[j] = 0.0
        squares += g[j] * g[j]
    return np.sqrt(squares)
