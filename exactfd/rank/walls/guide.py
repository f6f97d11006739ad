"""A well-scaled float copy of the network and its domain. It steers the search, and proves nothing."""

import sys

import numpy as np

from exactfd.core.box import Box
from exactfd.core.numbers import nearest_floats
from exactfd.network import Network

FAR = 2.0**400  # no coordinate grows past this, so that squares and sums stay finite
_MARGIN = 2.0**-20  # the share of a side that points keep from its ends
_WIDE = 32  # with more inputs, a line's ends are worth sharing among the points on it
_THIN = 2.0**-12  # a side this short for its distance from 0 is too coarsely cut by a shared line's grid
_RIDGE = 2.0**-30  # keeps dependent first-layer rows solvable
END_BITS, STEP_BITS = 24, 28  # together they fit in a float64, so points on a shared line are exact


class Guide:
    """Works in standard coordinates y, in which the walls lie at about |y| = 1.

    The inner point is centre + scale * y. But if the domain is all of R^n and the first layer narrows it, y
    stands for that layer's weighted sums, of which there are fewer, and which can then be moved one by one.

    Each neuron is rescaled by a positive factor, which moves no wall. The layers end at the last ReLU.
    For compiled loops, `weights` holds each [W | b] by columns, and `layout` has a row for each layer: its
    first neuron (the coordinates count as neurons), its width, its place in `weights`, its first gate or -1.
    """

    def __init__(self, net: Network, domain: Box) -> None:
        self.net = net
        first, exponents = _balanced(net.layers[0].floats, 0)
        self._place(domain, _natural_scale(first))
        weights = first[:, :-1]
        matrix, more = _balanced(
            np.column_stack([weights * self.scale, first[:, -1] + weights @ self.centre]), 0
        )
        exponents += more
        self._sums: np.ndarray | None = None
        if domain.is_whole and net.inputs > max(len(matrix), _WIDE):
            self._sums = matrix[:, :-1]
            gram = self._sums @ self._sums.T
            self._inputs = np.linalg.solve(gram + _RIDGE * np.eye(len(gram)), self._sums)
            matrix = np.column_stack([self._sums @ self._inputs.T, matrix[:, -1]])
            self.low, self.high = np.full(len(gram), -FAR), np.full(len(gram), FAR)
            self.bounded = np.zeros(len(gram), np.bool_)

        self.matrices = [matrix]
        for layer, offset in zip(net.layers[1:], net.gate_offsets[1:], strict=False):
            if offset < net.gates:
                matrix, exponents = _balanced(layer.floats, exponents)
                self.matrices.append(matrix)
        self.radii = _radii(self.matrices)
        self.weights = np.concatenate([matrix.T.ravel() for matrix in self.matrices])
        self.coordinates = len(self.low)
        layout, unit, start = [(0, self.coordinates, 0, -1)], self.coordinates, 0
        for matrix, layer, gate in zip(self.matrices, net.layers, net.gate_offsets, strict=False):
            layout.append((unit, layer.width, start, gate if layer.relu else -1))
            unit, start = unit + layer.width, start + matrix.size
        self.layout = np.array(layout, np.int64)

    def _place(self, domain: Box, natural: np.ndarray) -> None:
        """Fit the standard coordinates to the domain."""
        ends = [
            (-np.inf if low is None else low, np.inf if high is None else high) for low, high in domain.sides
        ]
        self._floor, self._ceiling = nearest_floats(np.array(ends, object)).T
        low, high = _limited(self._floor, FAR), _limited(self._ceiling, FAR)
        self.scale = np.maximum(np.minimum(natural, (high - low) / 2), 1 / FAR)
        self.centre = np.minimum(np.maximum(0, low + self.scale), high - self.scale)
        self.bounded = np.isfinite(self._floor) & np.isfinite(self._ceiling)
        reach = np.abs(self.centre) + self.scale
        self.shares_lines = len(ends) > _WIDE and bool((self.scale > reach * _THIN).all())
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
        grid = np.ldexp(1.0, exponents - END_BITS)
        return np.rint(ends / grid) * grid

    def inside(self, x: np.ndarray) -> np.ndarray:
        """Certain: a float beyond the float nearest to an end is beyond that end too."""
        return ((x > self._floor) & (x < self._ceiling)).all(axis=1)

    def forward(self, y: np.ndarray) -> np.ndarray:
        """The gates' pre-activations."""
        values = np.empty((len(y), self.net.gates))
        for matrix, layer, offset in zip(self.matrices, self.net.layers, self.net.gate_offsets, strict=False):
            y = y @ matrix[:, :-1].T + matrix[:, -1]
            if layer.relu:
                values[:, offset : offset + layer.width] = y
                np.maximum(y, 0, out=y)
        return values


def _limited(values: np.ndarray, limit: float) -> np.ndarray:
    return np.minimum(np.maximum(values, -limit), limit)


def _balanced(matrix: np.ndarray, exponents: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
    """[W | b] for inputs that were divided by 2^exponents, with rows of norm near 1; and their exponents."""
    mantissas, powers = np.frexp(_limited(matrix, sys.float_info.max))
    powers[:, :-1] += exponents
    top = np.where(mantissas != 0, powers, -(1 << 20)).max(axis=1, keepdims=True)
    scaled = np.ldexp(mantissas, powers - top)
    extra = np.frexp(np.sqrt((scaled * scaled).sum(axis=1, keepdims=True) / 2))[1]
    return scaled * np.ldexp(1.0, -extra), (top + extra)[:, 0]


def _natural_scale(first: np.ndarray) -> np.ndarray:
    """For each input, a step that matters as much as the others' and that reaches the nearer walls."""
    sizes = np.sqrt((first[:, :-1] ** 2).sum(axis=0))
    scale = 1 / np.where(sizes > 0, np.maximum(sizes, 1 / FAR), 1)
    norms, biases = np.sqrt(((first[:, :-1] * scale) ** 2).sum(axis=1)), np.abs(first[:, -1])
    placed = (norms > 0) & (biases > 0)
    distances = np.sort(biases[placed] / norms[placed])
    return np.clip(scale * (distances[len(distances) // 2] if len(distances) else 1), 1 / FAR, FAR)


def _radii(matrices: list[np.ndarray]) -> np.ndarray:
    """For each neuron, roughly how far out its inputs can outweigh its bias."""
    slopes, radii = np.ones(matrices[0].shape[1] - 1), []
    for matrix in matrices:
        slopes = np.sqrt(matrix[:, :-1] ** 2 @ slopes**2)
        radii.append(np.abs(matrix[:, -1]) / np.maximum(slopes, 1 / FAR) * (slopes > 0))
    return np.where(np.concatenate(radii) > 0, np.concatenate(radii), 1)
