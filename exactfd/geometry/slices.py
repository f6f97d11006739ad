"""Exact slices of the input space: a line or a plane, as a network with one or two inputs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from exactfd.core.box import Box, Side
from exactfd.core.budget import Budget
from exactfd.core.layer import DenseLayer
from exactfd.core.numbers import exact_array, fractions
from exactfd.errors import InputError
from exactfd.geometry.blocks import Block
from exactfd.geometry.derived import with_layers
from exactfd.geometry.enumeration import stream
from exactfd.geometry.restriction import Restriction
from exactfd.network import Network

FAR = 1e300  # no picture reaches further: matplotlib's own arithmetic overflows there

_WINDOW = Fraction(-1, 4), Fraction(5, 4)  # the given points lie at 0 and 1
_ZERO = Fraction(0)
_MANY_VERTICES = 100  # with more, a few lie so far out that they would shrink the rest to a dot
_OUTLYING = 0.06  # the share of them that is then left out at each end of each axis
_THINNEST = Fraction(1, 10**10)  # of its distance from 0: floats cannot draw a much thinner window
_MARGIN = Fraction(1, 6)  # of the vertices' extent


@dataclass(frozen=True)
class Slice:
    """The inputs `frame` @ (s, 1), in the user's units, for s in `window`.

    A box may cut corners off a plane's window. Then `outline` lists the corners of what is left.
    """

    source: Network
    frame: np.ndarray
    window: Box
    outline: np.ndarray | None = None

    @cached_property
    def network(self) -> Network:
        """The network on the slice. The sides of an outline are extra gates in front, on inside it."""
        source = self.source
        directions = self.frame[:, :-1]
        origin = self.frame[:, -1]
        if source.input_map is not None:
            directions = directions * np.array(source.input_map.scale)[:, None]
            origin = source.input_map(origin)
        if self.outline is None:
            front = [DenseLayer.of(directions, origin, relu=False)]
        else:
            front = _outline_layers(self.outline, directions, origin)
        net = Network(with_layers(source, front), output_map=source.output_map)
        net.softmax = source.softmax
        return net

    @property
    def extra_gates(self) -> int:
        return self.network.gates - self.source.gates

    def blocks(self, budget: Budget) -> Iterator[tuple[Block, np.ndarray]]:
        """Blocks of the regions of `network`, each with the indices of those that are inside the outline."""
        for block in stream(self.network, self.window, budget):
            inside = (block.signs[:, : self.extra_gates] > 0).all(axis=1)
            yield block, np.flatnonzero(inside)


def _outline_layers(outline: np.ndarray, directions: np.ndarray, origin: np.ndarray) -> list[DenseLayer]:
    """A gate for each side. Two more gates, always on in the window, carry s past them."""
    low = outline.min(axis=0)
    steps = np.roll(outline, -1, axis=0) - outline
    normals = np.column_stack([-steps[:, 1], steps[:, 0]])
    weights = np.vstack([np.identity(2, int), normals])
    biases = np.append(-low, -(normals * outline).sum(axis=1))
    carried = np.pad(directions, ((0, 0), (0, len(normals))))
    return [
        DenseLayer.of(weights, biases, relu=True),
        DenseLayer.of(carried, origin + directions @ low, relu=False),
    ]


def slice_of(net: Network, box: Any = None, through: Any = None) -> Slice:
    """The line through two points or the plane through three, within the box.

    With no points it runs along the first two free inputs, with the others in the middle of their sides.

    >>> print(slice_of(Network.random((3, 4, 1)), (0, 1), [[0, 0, 0], [1, 2, 1]]).window)
    [0, 0.5]
    """
    part = Restriction(net, box)
    if through is None:
        return _along_axes(part)
    points = _spanning_points(through, net.inputs)
    frame = np.column_stack([*(points[1:] - points[0]), points[0]])
    a, b = _WINDOW
    corners = [(a,), (b,)] if len(points) == 2 else [(a, a), (b, a), (b, b), (a, b)]
    outline = _clipped(np.array(corners), frame, part.box)
    if len(outline) < len(points):
        raise InputError(f"the slice misses the box {part.box}")
    window = Box(tuple(zip(outline.min(axis=0), outline.max(axis=0), strict=True)))
    if set(map(tuple, outline)) == set(product(*window.sides)):
        return Slice(net, frame, window)
    return Slice(net, frame, window, outline)


def restricted(net: Network, box: Any, through: Any) -> tuple[Restriction, int]:
    """The network in a box, or on the slice through some points; and how many first gates must be on."""
    if through is None:
        return Restriction(net, box), 0
    section = slice_of(net, box, through)
    return Restriction(section.network, section.window), section.extra_gates


def _along_axes(part: Restriction) -> Slice:
    axes = part.free[:2]
    if not axes:
        raise InputError("the box fixes every input, so there is nothing to draw")
    frame = np.full((part.source.inputs, len(axes) + 1), _ZERO)
    frame[:, -1] = [_middle(*side) for side in part.box.sides]
    frame[axes] = fractions(np.eye(len(axes), len(axes) + 1))
    return Slice(part.source, frame, Box(tuple(part.box.sides[j] for j in axes)))


def _spanning_points(through: Any, inputs: int) -> np.ndarray:
    points = fractions(exact_array(through, "the slice's points"))
    if points.ndim and points.size:
        points = points.reshape(len(points), -1)
    if points.shape not in ((2, inputs), (3, inputs)):
        raise InputError(
            f"the slice's points have shape {points.shape}: "
            f"expected 2 or 3 points with {inputs} coordinates each"
        )
    u = points[1] - points[0]
    v = points[-1] - points[0]
    if len(points) == 2 and not u.any():
        raise InputError("the slice's points coincide")
    if len(points) == 3 and (u @ u) * (v @ v) == (u @ v) ** 2:
        raise InputError("the slice's points lie on one line")
    return points


def _middle(low: Side, high: Side) -> Fraction:
    """The middle of a side; if it is infinite, 0 or the nearest point that is 1 away from its end."""
    if low is not None and high is not None:
        return (low + high) / 2
    if low is not None:
        return max(_ZERO, low + 1)
    return _ZERO if high is None else min(_ZERO, high - 1)


def _clipped(corners: np.ndarray, frame: np.ndarray, domain: Box) -> np.ndarray:
    """The part of a segment, or of a convex polygon, that the frame takes into the closed box."""
    for row, side in zip(frame, domain.sides, strict=True):
        for sign, end in zip((1, -1), side, strict=True):
            if end is not None and len(corners):
                heights = sign * (corners @ row[:-1] + (row[-1] - end))
                corners = _not_below(corners, heights)
    return corners


def _not_below(corners: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """One step of Sutherland and Hodgman's clipping."""
    kept = []
    for i, corner in enumerate(corners):
        following = (i + 1) % len(corners)
        if heights[i] >= 0:
            kept.append(corner)
        if heights[i] * heights[following] < 0:
            share = heights[i] / (heights[i] - heights[following])
            kept.append(corner + share * (corners[following] - corner))
    return np.array(list(dict.fromkeys(map(tuple, kept))))


def window_around(points: np.ndarray, box: Box, whole: bool) -> Box:
    """Round, finite ends for a box's infinite ones: around the `whole` of some float points, or most."""
    points = points[(np.abs(points) < FAR).all(axis=1)]
    tail = 0 if whole or len(points) <= _MANY_VERTICES else _OUTLYING
    sides = []
    for column, (low, high) in zip(points.T, box.sides, strict=True):
        known = [end for end in (low, high) if end is not None]
        if len(column):
            known += map(Fraction, np.quantile(column, [tail, 1 - tail]))
        least = min(known, default=_ZERO)
        most = max(known, default=_ZERO)
        margin = (most - least) * _MARGIN
        if margin < _THINNEST * abs(least) + Fraction(1 / FAR):  # as good as one point
            margin = max(abs(least), Fraction(1))
        unit = Fraction(10) ** math.floor(math.log10(margin.numerator) - math.log10(margin.denominator) - 1)
        if low is None:
            low = math.floor((least - margin) / unit) * unit
        if high is None:
            high = math.ceil((most + margin) / unit) * unit
        sides.append((low, high))
    return Box(tuple(sides))
