"""Exact slices of the input space: a line or a plane, as a network with one or two inputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from exactfd.core.box import Box, Side
from exactfd.core.budget import Budget
from exactfd.core.layer import DenseLayer
from exactfd.core.numbers import exact_array, fractions
from exactfd.errors import InputError
from exactfd.geometry.blocks import Block
from exactfd.geometry.derived import frozen_circuit
from exactfd.geometry.enumeration import stream
from exactfd.network import Network

_WINDOW = Fraction(-1, 4), Fraction(5, 4)  # the given points lie at 0 and 1
_ZERO = Fraction(0)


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
        net, frame = self.source, self.frame
        if net.input_map is not None:
            frame = np.column_stack(
                [frame[:, :-1] * np.array(net.input_map.scale)[:, None], net.input_map(frame[:, -1])]
            )
        directions, origin = frame[:, :-1], frame[:, -1]
        front = [DenseLayer.of(directions, origin, relu=False)]
        if self.outline is not None:
            low, steps = self.outline.min(axis=0), np.roll(self.outline, -1, axis=0) - self.outline
            normals = np.column_stack([-steps[:, 1], steps[:, 0]])
            # Two more gates, always on in the window, carry s past the sides.
            gates = (
                np.vstack([np.identity(2, int), normals]),
                np.append(-low, -(normals * self.outline).sum(axis=1)),
            )
            carried = np.pad(directions, ((0, 0), (0, len(normals))))
            front = [
                DenseLayer.of(*gates, relu=True),
                DenseLayer.of(carried, origin + directions @ low, relu=False),
            ]
        circuit = frozen_circuit(net, [*front, *net.layers], front[0].gates)
        return Network(circuit, output_map=net.output_map)

    @property
    def extra_gates(self) -> int:
        return self.network.gates - self.source.gates

    def blocks(self, budget: Budget) -> Iterator[tuple[Block, np.ndarray]]:
        """Blocks of the regions of `network`, each with the indices of those that are inside the outline."""
        for block in stream(self.network, self.window, budget):
            yield block, np.flatnonzero((block.signs[:, : self.extra_gates] > 0).all(axis=1))


def slice_of(net: Network, box: Any = None, through: Any = None) -> Slice:
    """The line through two points or the plane through three, within the box.

    With no points it runs along the first two inputs, with the others in the middle of their sides.

    >>> print(slice_of(Network.random((3, 4, 1)), (0, 1), [[0, 0, 0], [1, 2, 1]]).window)
    [0, 0.5]
    """
    domain = net.domain(box)
    if through is None:
        size = min(net.inputs, 2)
        origin = [_ZERO] * size + [_middle(*side) for side in domain.sides[size:]]
        frame = np.column_stack([np.eye(net.inputs, size, dtype=int), np.array(origin)])
        return Slice(net, frame, Box(domain.sides[:size]))
    points = fractions(exact_array(through, "the slice's points"))
    points = points.reshape(len(points), -1) if points.ndim and points.size else points
    if points.shape not in ((2, net.inputs), (3, net.inputs)):
        raise InputError(
            f"the slice's points have shape {points.shape}: "
            f"expected 2 or 3 points with {net.inputs} coordinates each"
        )
    u, v = points[1] - points[0], points[-1] - points[0]
    if not u.any() or (len(points) == 3 and (u @ u) * (v @ v) == (u @ v) ** 2):
        raise InputError("the slice's points " + ("coincide" if len(points) == 2 else "lie on one line"))
    frame = np.column_stack([*(points[1:] - points[0]), points[0]])
    a, b = _WINDOW
    corners = [(a,), (b,)] if len(points) == 2 else [(a, a), (b, a), (b, b), (a, b)]
    outline = _clipped(np.array(corners), frame, domain)
    if len(outline) < len(points):
        raise InputError(f"the slice misses the box {domain}")
    window = Box(tuple(zip(outline.min(axis=0), outline.max(axis=0), strict=True)))
    plain = all(x in side for corner in outline for x, side in zip(corner, window.sides, strict=True))
    return Slice(net, frame, window, None if plain and len(outline) == len(corners) else outline)


def _middle(low: Side, high: Side) -> Fraction:
    """The middle of a side; if it is infinite, 0 or the nearest point that is 1 away from its end."""
    if low is not None:
        return max(_ZERO, low + 1) if high is None else (low + high) / 2
    return _ZERO if high is None else min(_ZERO, high - 1)


def _clipped(corners: np.ndarray, frame: np.ndarray, domain: Box) -> np.ndarray:
    """The part of a segment, or of a convex polygon, that the frame takes into the closed box."""
    for row, side in zip(frame, domain.sides, strict=True):
        for sign, end in zip((1, -1), side, strict=True):
            if end is None or not len(corners):
                continue
            heights = sign * (corners @ row[:-1] + (row[-1] - end))
            kept = []
            for p, q, hp, hq in zip(
                corners, np.roll(corners, -1, 0), heights, np.roll(heights, -1), strict=True
            ):
                kept += [p] * (hp >= 0) + ([p + (q - p) * (hp / (hp - hq))] if hp * hq < 0 else [])
            corners = np.array(list(dict.fromkeys(map(tuple, kept))))
    return corners
