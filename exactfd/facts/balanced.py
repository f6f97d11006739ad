"""A float copy of a network, rescaled by powers of two to values near 1. It only guides searches."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from exactfd.core.box import Box
from exactfd.core.numbers import fractions, nearest_floats, over_common_denominator
from exactfd.facts.evidence import Cube
from exactfd.geometry.points import on_walls, signs_at
from exactfd.network import Network

_FAR = 2**40  # a side of the domain beyond this is as good as infinite to a float search


@dataclass(frozen=True, eq=False)
class Witness:
    """An exact point strictly inside the domain and inside a region, and which gates are on there."""

    point: np.ndarray
    gates: np.ndarray


class Balanced:
    """Input i is origin[i] + 2^zoom[i] times its float; neuron u is 2^exponents[u] times its float.

    *Units* are the neurons up to the last gate, numbered by layer, with or without a ReLU.
    """

    def __init__(self, net: Network, domain: Box) -> None:
        self.net, self.domain = net, domain
        self.layers = net.layers[: net.gate_offsets.index(net.gates)]
        widths = [layer.width for layer in self.layers]
        self.offsets = np.cumsum([0, *widths])
        self.unit_of = np.flatnonzero(np.repeat([layer.relu for layer in self.layers], widths))
        self.gate_of = np.full(self.offsets[-1], -1)
        self.gate_of[self.unit_of] = np.arange(net.gates)
        self.layer_of = np.repeat(np.arange(len(widths)), widths)
        self._frame()
        self.matrices, exponents = [], [self.zoom]
        for depth, layer in enumerate(self.layers):
            mantissas, powers = _frexp(layer.matrix)
            if depth == 0 and self.origin.any():
                (matrix, d), (point, t) = layer.integers, over_common_denominator(np.append(self.origin, 1))
                mantissas[:, -1], powers[:, -1] = _frexp(matrix @ point * Fraction(1, d * t))
            powers = powers + np.append(exponents[-1], 0)
            top = np.where(mantissas != 0, powers, powers.min()).max(axis=1)
            norms = np.linalg.norm(np.ldexp(mantissas, powers - top[:, None]), axis=1)
            exponents.append(top + np.frexp(norms)[1] - 1)
            self.matrices.append(np.ldexp(mantissas, powers - exponents[-1][:, None]))
        self.exponents = np.concatenate(exponents)[net.inputs :]

    def _frame(self) -> None:
        """Put the origin at the domain's point nearest 0, and magnify the narrow sides."""
        origin, zoom, ends = [], [], []
        for low, high in self.domain.sides:
            centre = low if low is not None and low > 0 else high if high is not None and high < 0 else 0
            power = 0 if low is None or high is None else min(0, _exponent(high - low))
            origin.append(Fraction(centre))
            zoom.append(power)
            for end, infinity in ((low, -math.inf), (high, math.inf)):
                offset = infinity if end is None else (end - centre) * 2**-power
                ends.append(float(offset) if abs(offset) < _FAR else infinity)
        self.origin, self.zoom = np.array(origin), np.array(zoom)
        self.low, self.high = np.array(ends[::2]), np.array(ends[1::2])

    def depth(self, cube: Cube) -> int:
        """The number of layers that decide a cube."""
        return int(self.layer_of[self.unit_of[cube[-1][0]]]) + 1 if cube else 0

    def exact_points(self, floats: np.ndarray) -> np.ndarray:
        """The inputs that rows of floats stand for."""
        if not self.origin.any() and not self.zoom.any():
            return floats
        return self.origin + fractions(floats) * np.array([Fraction(2) ** int(k) for k in self.zoom])

    def witness(self, point: np.ndarray, cube: Cube) -> Witness | None:
        """An exact point, rounded if it can be, if it is inside the domain and a region of the cube."""
        for candidate in (nearest_floats(point), point)[point.dtype != object :]:
            if all(
                -math.inf < x < math.inf and (low is None or low < x) and (high is None or x < high)
                for x, (low, high) in zip(candidate.tolist(), self.domain.sides, strict=True)
            ):
                signs = signs_at(self.net, candidate[None])
                holds = all((signs[0, gate] > 0) == on for gate, on in cube)
                if holds and on_walls(self.net, candidate[None], signs)[0] < 0:
                    return Witness(candidate, signs[0] > 0)
        return None


def _exponent(value: Fraction) -> int:
    return value.numerator.bit_length() - value.denominator.bit_length()


def _frexp(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mantissas and exponents of an exact array, whatever its range."""
    floats = nearest_floats(array)
    mantissas, powers = np.frexp(floats)
    if array.dtype == object:
        for i in np.flatnonzero(np.isinf(floats) | (np.abs(floats) < np.finfo(float).tiny)):
            powers.flat[i] = power = _exponent(array.flat[i])
            mantissas.flat[i] = float(array.flat[i] / Fraction(2) ** power)
    return mantissas, powers.astype(np.int64)
