"""A well-scaled float copy of the network and its domain. It steers the search, and proves nothing."""

import sys
from typing import Any, NamedTuple

import numpy as np

from exactfd.core.box import Box
from exactfd.core.jit import jit
from exactfd.core.layer import DenseLayer, Layer
from exactfd.core.numbers import nearest_floats
from exactfd.core.passes.compiled_floats import BySource, by_source, forward_point
from exactfd.network import Network

FAR = 2.0**400  # no coordinate grows past this, so that squares and sums stay finite
_END_BITS = 24  # of the ends of a shared line
_STEP_BITS = 28  # of a step along it: together they fit in a float64, so its points are exact
_MARGIN = 2.0**-20  # the share of a side that points keep from its ends
_WIDE = 32  # with more inputs, a line's ends are worth sharing among the points on it
_THIN = 2.0**-12  # a side this short for its distance from 0 is too coarsely cut by a shared line's grid
_RIDGE = 2.0**-30  # keeps dependent first-layer rows solvable
_NO_POWER = -(1 << 20)  # below the exponent of any float


class _FloatLayer(NamedTuple):
    """W as a numpy or scipy array, and b."""

    weights: Any
    biases: np.ndarray

    @classmethod
    def of(cls, layer: Layer) -> "_FloatLayer":
        if isinstance(layer, DenseLayer):
            return cls(layer.floats[:, :-1], layer.floats[:, -1])
        return cls(layer.operator[:, :-1], layer.operator[:, [layer.fan_in]].toarray().ravel())


class StandardisedNetwork:
    """Works in standard coordinates y, in which the walls lie at about |y| = 1.

    The inner point is centre + scale * y. But if the domain is all of R^n and a dense first layer narrows it,
    y stands for that layer's weighted sums, of which there are fewer, and which can then be moved one by one.

    Each unit is rescaled by a positive factor, which moves no wall. A last layer with no gates is left out.
    """

    def __init__(self, net: Network, domain: Box) -> None:
        self.net = net
        self._sums: np.ndarray | None = None
        with np.errstate(all="ignore"):
            first, exponents = self._first_layer(domain)
            layers = [first]
            for layer in net.layers[1 : None if net.output_relu else -1]:
                balanced, exponents = _balanced(_FloatLayer.of(layer), exponents)
                layers.append(balanced)
            self.radii = _radii(layers)
        self.coordinates = len(self.low)
        self.units = len(self.radii)
        matrices, biases = zip(*layers, strict=True)
        self.layers = by_source(matrices, biases, [layer.gates for layer in net.layers[: len(layers)]])

    def _first_layer(self, domain: Box) -> tuple[_FloatLayer, np.ndarray]:
        """In standard coordinates, which it chooses; and the exponents by which its units were divided."""
        unscaled = np.zeros(self.net.inputs, np.int32)
        first, exponents = _balanced(_FloatLayer.of(self.net.layers[0]), unscaled)
        self._place(domain, _natural_scale(first))
        moved = _FloatLayer(first.weights * self.scale, first.biases + first.weights @ self.centre)
        first, more = _balanced(moved, unscaled)
        width = len(first.biases)
        if domain.is_whole and isinstance(first.weights, np.ndarray) and self.net.inputs > max(width, _WIDE):
            self._sums = first.weights
            self._inputs = np.linalg.solve(self._sums @ self._sums.T + _RIDGE * np.eye(width), self._sums)
            first = _FloatLayer(self._sums @ self._inputs.T, first.biases)
            self.low = np.full(width, -FAR)
            self.high = np.full(width, FAR)
            self.bounded = np.zeros(width, np.bool_)
        return first, exponents + more

    def _place(self, domain: Box, natural: np.ndarray) -> None:
        """Fit the standard coordinates to the domain."""
        lows = [-np.inf if low is None else low for low, _ in domain.sides]
        highs = [np.inf if high is None else high for _, high in domain.sides]
        self._floor, self._ceiling = nearest_floats(np.array([lows, highs], object))
        low = _limited(self._floor, FAR)
        high = _limited(self._ceiling, FAR)
        self.scale = np.maximum(np.minimum(natural, (high - low) / 2), 1 / FAR)
        self.centre = np.minimum(np.maximum(0, low + self.scale), high - self.scale)
        self.bounded = np.isfinite(self._floor) & np.isfinite(self._ceiling)
        reach = np.abs(self.centre) + self.scale
        self.shares_lines = len(lows) > _WIDE and bool((self.scale > reach * _THIN).all())
        margin = _MARGIN * (reach if self.shares_lines else self.scale)
        self.low = _limited((low + margin - self.centre) / self.scale, FAR)
        self.high = _limited((high - margin - self.centre) / self.scale, FAR)

    def clip(self, y: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(y, self.low), self.high)

    def standard(self, x: np.ndarray) -> np.ndarray:
        y = (_limited(x, FAR) - self.centre) / self.scale
        return self.clip(y if self._sums is None else y @ self._sums.T)

    def ends(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """Segments' ends as inner points, of shape (2, segments, inputs); on a grid if lines are shared."""
        y = np.stack([start, stop])
        ends = self.centre + self.scale * (y if self._sums is None else y @ self._inputs)
        if not self.shares_lines:
            return ends
        exponents = np.frexp(np.maximum(np.abs(ends).max(axis=0), 1 / FAR))[1]
        grid = np.ldexp(1.0, exponents - _END_BITS)
        return np.rint(ends / grid) * grid

    def steps(self, steps: np.ndarray) -> np.ndarray:
        """Shares of a segment, on a grid if lines are shared."""
        return np.rint(steps * 2**_STEP_BITS) / 2**_STEP_BITS if self.shares_lines else steps

    def inside(self, x: np.ndarray) -> np.ndarray:
        """Certain: a float beyond the float nearest to an end is beyond that end too."""
        return ((x > self._floor) & (x < self._ceiling)).all(axis=1)

    def pre_activations(self, y: np.ndarray) -> np.ndarray:
        """Of each unit, at each point."""
        z = np.empty((len(y), self.coordinates + self.units))
        _forward_points(self.layers, np.ascontiguousarray(y), z)
        return z[:, self.coordinates :]


@jit()
def _forward_points(layers: BySource, points: np.ndarray, z: np.ndarray) -> None:
    h = np.empty(z.shape[1])
    for i in range(len(points)):
        for j in range(points.shape[1]):
            h[j] = points[i, j]
        forward_point(layers, len(layers.layout), z[i], h)


def _limited(values: np.ndarray, limit: float) -> np.ndarray:
    return np.minimum(np.maximum(values, -limit), limit)


def _balanced(layer: _FloatLayer, exponents: np.ndarray) -> tuple[_FloatLayer, np.ndarray]:
    """For sources that were divided by 2^exponents, the layer with rows of norm near 1; and its exponents."""
    bias_mantissas, bias_powers = np.frexp(_limited(layer.biases, sys.float_info.max))
    top = np.where(bias_mantissas != 0, bias_powers, _NO_POWER)
    if isinstance(layer.weights, np.ndarray):
        mantissas, powers = np.frexp(_limited(layer.weights, sys.float_info.max))
        powers += exponents
        top = np.maximum(top, np.where(mantissas != 0, powers, _NO_POWER).max(axis=1))
        weights = np.ldexp(mantissas, powers - top[:, None])
    else:
        weights = layer.weights.tocoo(copy=True)
        mantissas, powers = np.frexp(_limited(weights.data, sys.float_info.max))
        powers += exponents[weights.col]
        np.maximum.at(top, weights.row, np.where(mantissas != 0, powers, _NO_POWER))
        weights.data = np.ldexp(mantissas, powers - top[weights.row])
    biases = np.ldexp(bias_mantissas, bias_powers - top)
    norms = np.sqrt(((weights**2).sum(axis=1) + biases**2) / 2)
    extra = np.frexp(norms)[1]
    factors = np.ldexp(1.0, -extra)
    return _FloatLayer(weights * factors[:, None], biases * factors), top + extra


def _natural_scale(first: _FloatLayer) -> np.ndarray:
    """For each input, a step that matters as much as the others' and that reaches the nearer walls."""
    squares = first.weights**2
    sizes = np.sqrt(squares.sum(axis=0))
    scale = 1 / np.where(sizes > 0, np.maximum(sizes, 1 / FAR), 1)
    norms = np.sqrt(squares @ scale**2)
    placed = (norms > 0) & (first.biases != 0)
    distances = np.sort(np.abs(first.biases[placed]) / norms[placed])
    return np.clip(scale * (distances[len(distances) // 2] if len(distances) else 1), 1 / FAR, FAR)


def _radii(layers: list[_FloatLayer]) -> np.ndarray:
    """For each unit, roughly how far out its inputs can outweigh its bias."""
    slopes = np.ones(layers[0].weights.shape[1])
    parts = []
    for weights, biases in layers:
        slopes = np.sqrt(weights**2 @ slopes**2)
        parts.append(np.abs(biases) / np.maximum(slopes, 1 / FAR) * (slopes > 0))
    radii = np.concatenate(parts)
    return np.where(radii > 0, radii, 1)
