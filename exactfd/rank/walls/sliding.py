"""Slide along one wall, by gradient steps with momentum, toward where more of its sources are on.

In the box of a trained network many neurons are on only in a corner, and the relaxation method cannot have
both such a wall and many sources. A slide keeps coming back to the wall, and so crosses it again and again.
"""

from typing import NamedTuple

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.jit import jit
from exactfd.core.passes.compiled_floats import GATES, UNIT, BySource, forward_point, pull
from exactfd.rank.walls.relaxation import log_uniform
from exactfd.rank.walls.standardised import FAR, StandardisedNetwork
from exactfd.rank.walls.work import pass_work

_LEGS = 4  # of a slide; each gives its best crossing
_STEPS = 24  # of a leg
_STRIDES = 0.02, 0.12  # the range of a step, against the box's radius, or else the point's
_PUSHED = 10, 128  # the range of how many sources are pushed on at once
_MOMENTUM = 0.8
_BACK = 3.0  # the pull toward the wall's on side, against that of all the sources
_AWAY = 0.2  # and toward its off side, so that it is crossed even if no source pulls that way
_MARGIN = 0.03  # in steps: how far on a source is pushed
_SOFTNESS = 0.5, 4.0  # times its layer's mean |z|: how gradually a gate opens, until the wall is reached
_FIRST_STRIDE = 0.4  # and the step until then; both shrink
_ANNEALED = 2 * _STEPS  # over so many steps
_CHUNK = 16  # slides between two looks at the clock


class Slides(NamedTuple):
    """Slide i is along the wall of units[i], and wants the units sources[starts[i] : starts[i + 1]] on."""

    points: np.ndarray
    units: np.ndarray
    starts: np.ndarray
    sources: np.ndarray


def slide(
    standardised: StandardisedNetwork, slides: Slides, rng: np.random.Generator, budget: Budget
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Short segments across the walls, as starts and stops, and the slide that each came from.

    It overwrites the points.
    """
    count = len(slides.units)
    ends = np.zeros((count, _LEGS, 2, standardised.coordinates))
    found = np.zeros((count, _LEGS), np.int64)
    strides = log_uniform(rng, _STRIDES, count)
    pushed = log_uniform(rng, _PUSHED, count).astype(np.int64)
    softness = log_uniform(rng, _SOFTNESS, count)
    room = np.zeros((7, standardised.coordinates + standardised.units))
    for i in range(count):
        if i % _CHUNK == 0:
            budget.spend(min(_CHUNK, count - i) * _LEGS * _STEPS * pass_work(standardised.net.layers))
        sources = standardised.coordinates + slides.sources[slides.starts[i] : slides.starts[i + 1]]
        wall = standardised.coordinates + int(slides.units[i])
        box = standardised.low, standardised.high
        aims = wall, sources, int(pushed[i]), strides[i], softness[i]
        _slide(standardised.layers, *box, slides.points[i], *aims, room, ends[i], found[i])
    which, leg = np.nonzero(found)
    return ends[which, leg, 0], ends[which, leg, 1], which


@jit(_nrt=False, fastmath={"reassoc", "contract"})
def _slide(
    layers: BySource,
    low: np.ndarray,
    high: np.ndarray,
    y: np.ndarray,
    wall: int,
    sources: np.ndarray,
    pushed: int,
    stride: float,
    softness: float,
    room: np.ndarray,
    ends: np.ndarray,
    found: np.ndarray,
) -> None:
    """found[leg] is 1 more than the wanted sources that are on at both ends[leg], or 0 with no crossing."""
    z = room[0]
    h = room[1]
    g = room[2]
    seeds = room[3]
    velocity = room[4]
    before = room[5]  # z one step ago, which begins with y
    at_best = room[6]  # the lesser z of each source, at the best crossing
    depths = 0
    for depth in range(len(layers.layout)):
        depths += layers.layout[depth, UNIT] <= wall
    for j in range(len(y)):
        velocity[j] = 0.0
    radius = 0.0  # of the box
    for j in range(len(y)):
        radius += min(high[j] - low[j], FAR) ** 2 / 4
    radius = np.sqrt(radius)
    left = len(sources)
    reached = False
    for step in range(_LEGS * _STEPS):
        leg = step // _STEPS
        squares = 0.0
        for j in range(len(y)):
            h[j] = z[j] = y[j]
            squares += y[j] * y[j]
        length = stride * (radius if radius < FAR / 4 else np.sqrt(len(y) + squares))
        forward_point(layers, depths, z, h)
        if z[wall] > 0 and not reached:
            reached = True
            for j in range(len(y)):
                velocity[j] = 0.0
        if step and (z[wall] > 0) != (before[wall] > 0):
            score = 1
            for k in range(left):
                score += min(z[sources[k]], before[sources[k]]) > 0
            if score > max(found[leg], min(left, 1)):
                found[leg] = score
                for j in range(len(y)):
                    ends[leg, 0, j] = before[j]
                    ends[leg, 1, j] = y[j]
                for k in range(left):
                    at_best[sources[k]] = min(z[sources[k]], before[sources[k]])
        if step % _STEPS == _STEPS - 1 and reached and not found[leg]:
            stride /= 2
            pushed = pushed // 2 + 1
        if step % _STEPS == _STEPS - 1 and found[leg]:
            left = _drop_met(sources, left, at_best)
            if not left:
                return
        for j in range(len(z)):
            before[j] = z[j]
            seeds[j] = 0.0
        seeds[wall] = -_AWAY if z[wall] > 0 else _BACK
        _seed_sources(sources[: min(left, pushed) if reached else 0], z, _MARGIN * length, seeds)
        heat = 0.0 if reached else 1 - step % _ANNEALED / _ANNEALED
        _pull_seeds(layers, depths, z, seeds, softness * heat, g)
        if not _move(
            y, g, velocity, low, high, length if reached else length * heat * _FIRST_STRIDE / stride
        ):
            return


@jit(inline="always")
def _drop_met(sources: np.ndarray, left: int, values: np.ndarray) -> int:
    kept = 0
    for k in range(left):
        sources[kept] = sources[k]
        kept += values[sources[k]] <= 0
    return kept


@jit(inline="always")
def _seed_sources(sources: np.ndarray, z: np.ndarray, margin: float, seeds: np.ndarray) -> None:
    short = 0
    for unit in sources:
        short += z[unit] < margin
    for unit in sources:
        if z[unit] < margin:
            seeds[unit] = 1 / np.sqrt(short)


@jit(inline="always")
def _pull_seeds(
    layers: BySource, depths: int, z: np.ndarray, seeds: np.ndarray, softness: float, g: np.ndarray
) -> None:
    """The derivatives of seeds . z."""
    layout = layers.layout
    for j in range(len(g)):
        g[j] = 0.0
    for depth in range(depths - 1, -1, -1):
        unit = layout[depth, UNIT]
        ramp = 0.0
        for j in range(unit, unit + layout[depth, GATES]):
            ramp += softness * abs(z[j]) / layout[depth, GATES]
        for j in range(unit, unit + layout[depth, GATES]):
            g[j] *= min(max(0.5 + z[j] / ramp, 0.0), 1.0) if ramp else z[j] > 0
        for j in range(unit, len(g) if depth == depths - 1 else layout[depth + 1, UNIT]):
            g[j] += seeds[j]
        pull(layers, depth, g)


@jit(inline="always")
def _move(
    y: np.ndarray, g: np.ndarray, velocity: np.ndarray, low: np.ndarray, high: np.ndarray, length: float
) -> bool:
    """A step of this length, before it is clipped. Says whether there was a direction."""
    squares = 0.0
    for j in range(len(y)):
        velocity[j] = _MOMENTUM * velocity[j] + g[j]
        squares += velocity[j] * velocity[j]
    if not 0 < squares < np.inf:
        return False
    for j in range(len(y)):
        y[j] = min(max(y[j] + velocity[j] * length / np.sqrt(squares), low[j]), high[j])
    return True
