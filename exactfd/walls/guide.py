"""A well-scaled float copy of the network and its domain. It steers the search, and proves nothing."""

import numpy as np

from exactfd.network import Box, Network
from exactfd.network.numbers import nearest_floats

FAR = 2.0**400  # no coordinate grows past this, so that squares and sums stay finite
_MARGIN = 2.0**-20  # the share of a side that points keep from its ends
_WIDE = 32  # with more inputs, a line's ends are worth sharing among the points on it
END_BITS, STEP_BITS = 24, 28  # together they fit in a float64, so points on a shared line are exact


class Guide:
    """Works in standard coordinates y, with x = centre + scale * y, where the walls lie at about |y| = 1.

    Each neuron is rescaled by a positive factor, which moves no wall. The layers end at the last ReLU.
    """

    def __init__(self, net: Network, domain: Box) -> None:
        self.net = net
        self.floor, self.ceiling = (
            nearest_floats(np.array([end if side[k] is None else side[k] for side in domain.sides], object))
            for k, end in enumerate((-np.inf, np.inf))
        )
        low, high = np.clip(self.floor, -FAR, FAR), np.clip(self.ceiling, -FAR, FAR)
        first, shift = _balanced(net.layers[0].floats, np.zeros(net.inputs, np.int64))
        self.scale = np.maximum(np.minimum(_natural_scale(first), (high - low) / 2), 1 / FAR)
        self.centre = np.clip(0, low + self.scale, high - self.scale)
        self.bounded = np.isfinite(self.floor) & np.isfinite(self.ceiling)
        reach = np.where(self.bounded, np.maximum(-low, high), np.abs(self.centre) + self.scale)
        self.shares_lines = net.inputs > _WIDE and bool((self.scale > reach * 2.0**-12).all())
        margin = _MARGIN * (reach if self.shares_lines else self.scale)
        self.low = np.maximum((low + margin - self.centre) / self.scale, -FAR)
        self.high = np.minimum((high - margin - self.centre) / self.scale, FAR)

        weights = first[:, :-1]
        matrix = np.column_stack([weights * self.scale, first[:, -1] + weights @ self.centre])
        matrix, exponents = _balanced(matrix, np.zeros(net.inputs, np.int64))
        exponents += shift
        self.matrices = [matrix]
        for layer, offset in zip(net.layers[1:], net.gate_offsets[1:], strict=False):
            if offset < net.gates:
                matrix, exponents = _balanced(layer.floats, exponents)
                self.matrices.append(matrix)
        self.radii = _radii(self.matrices)

    def clip(self, y: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(y, self.low), self.high)

    def standard(self, x: np.ndarray) -> np.ndarray:
        return self.clip((np.clip(x, -FAR, FAR) - self.centre) / self.scale)

    def ends(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """The ends of segments as inner points, of shape (2, segments, inputs); on a grid if lines are shared."""
        ends = self.centre + self.scale * np.stack([start, stop])
        if not self.shares_lines:
            return ends
        exponents = np.frexp(np.maximum(np.abs(ends).max(axis=0), 1 / FAR))[1]
        grid = np.ldexp(1.0, exponents - END_BITS)
        return np.rint(ends / grid) * grid

    def inside(self, x: np.ndarray) -> np.ndarray:
        """Certain: a float beyond the float nearest to an end is beyond that end too."""
        return ((x > self.floor) & (x < self.ceiling)).all(axis=1)

    def forward(self, y: np.ndarray) -> np.ndarray:
        """The gates' pre-activations."""
        values = np.empty((len(y), self.net.gates))
        for matrix, layer, offset in zip(self.matrices, self.net.layers, self.net.gate_offsets, strict=False):
            y = y @ matrix[:, :-1].T + matrix[:, -1]
            if layer.relu:
                values[:, offset : offset + layer.width] = y
                np.maximum(y, 0, out=y)
        return values

    def backward(self, weights: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """The gradient of a weighted sum of the gates' pre-activations, with these slopes for the ReLUs."""
        gradient = np.zeros((len(weights), len(self.matrices[-1])))
        for depth in reversed(range(len(self.matrices))):
            if self.net.layers[depth].relu:
                own = slice(*self.net.gate_offsets[depth : depth + 2])
                gradient = gradient * slopes[:, own] + weights[:, own]
            gradient = gradient @ self.matrices[depth][:, :-1]
        return gradient


def _balanced(matrix: np.ndarray, exponents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[W | b] for inputs that were divided by 2^exponents, with rows of norm near 1; and their exponents."""
    mantissas, powers = np.frexp(np.clip(matrix, -np.finfo(float).max, np.finfo(float).max))
    powers[:, :-1] += exponents.astype(powers.dtype)
    top = np.where(mantissas != 0, powers, -(1 << 24)).max(axis=1, keepdims=True)
    scaled = np.ldexp(mantissas, powers - top)
    extra = np.frexp(np.sqrt((scaled * scaled).sum(axis=1, keepdims=True) / 2))[1]
    return scaled * np.ldexp(1.0, -extra), (top + extra)[:, 0].astype(np.int64)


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
