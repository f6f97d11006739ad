"""The affine pieces of a network that has few: a point, the gates and the slopes of each region."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.core.layer import DenseLayer
from exactfd.errors import InputError
from exactfd.network import Network

MAX_SIGNS = 30_000_000  # regions times gates: each becomes a Python integer for the slopes
_DENOMINATORS = (1, 2, 10, 100, 10_000)  # tried in turn for the point of a region


@dataclass(frozen=True, eq=False)
class Pieces:
    """Regions, from left to right if there is one input. `points` are exact, in inner coordinates."""

    net: Network
    points: np.ndarray
    signs: np.ndarray

    def __len__(self) -> int:
        return len(self.points)

    def layers(self) -> list[np.ndarray]:
        """For each layer that has a ReLU, a row of bits for each region."""
        parts = np.split((self.signs > 0).view(np.int8), self.net.gate_offsets[1:-1], axis=1)
        return [part for part in parts if part.size]

    def slopes(self) -> np.ndarray:
        """Exact, in the user's units: entry (k, j, i) is d output j / d input i on region k."""
        from exactfd.core.passes.exact import apply, denominator

        net = self.net
        columns = []
        for direction in np.eye(net.inputs, net.inputs + 1, dtype=int).astype(object):
            h = direction[None]
            for depth, layer in enumerate(net.layers):
                h = np.broadcast_to(apply(layer, h), (len(self), layer.width + 1)).copy()
                off = self.signs[:, net.gates_of(depth)] <= 0
                h[:, : layer.gates][off] = 0
            columns.append(h[:, :-1])
        scale = math.prod(map(denominator, net.layers))
        slopes = np.stack(columns, axis=2) * Fraction(1, scale)
        if net.input_map is not None:
            slopes = slopes * np.array(net.input_map.scale)
        if net.output_map is not None:
            slopes = slopes * np.array(net.output_map.scale)[:, None]
        return slopes


def pieces(net: Network, limit: int, box: Any = None, budget: Budget | None = None) -> Pieces:
    """All regions in `box`, or an `InputError` as soon as they prove to be more than `limit`."""
    from exactfd.geometry import stream

    budget = budget or Budget()
    blocks = []
    limit = min(limit, MAX_SIGNS // max(net.gates, 1))
    for block in stream(net, net.inner_box(box), budget):
        blocks.append(block)
        if sum(map(len, blocks)) > limit:
            raise InputError(f"the network has more than the limit of {limit:,} regions")
    points = []
    for block in blocks:
        for i in range(len(block)):
            budget.check()
            points.append(block.point(i))
    inner = np.array(points, object)
    signs = np.vstack([block.signs for block in blocks])
    _simplify(net, net.inner_box(box), inner, signs, budget)
    order = sorted(range(len(points)), key=net.user_points(inner).tolist().__getitem__)
    return Pieces(net, inner[order], signs[order])


def _simplify(net: Network, domain: Box, points: np.ndarray, signs: np.ndarray, budget: Budget) -> None:
    """Replace points, in place, by fractions that a reader can check by hand, where the region holds one."""
    from exactfd.geometry.points import signs_at

    pending = np.arange(len(points))
    for denominator in _DENOMINATORS:
        near = np.frompyfunc(Fraction.limit_denominator, 2, 1)(points[pending], denominator)
        inside = (signs_at(net, near, budget) == signs[pending]).all(axis=1)
        for column, (low, high) in zip(near.T, domain.sides, strict=True):
            if low is not None:
                inside &= column > low
            if high is not None:
                inside &= column < high
        points[pending[inside]] = near[inside]
        pending = pending[~inside]
        if not len(pending):
            return


def without_output_relu(net: Network) -> Network:
    last = net.chain()[-1]
    layers = [*net.layers[:-1], DenseLayer(last.matrix, last.has_bias, False)]
    return Network(layers, input_map=net.input_map, output_map=net.output_map, clamp=net.clamp)
