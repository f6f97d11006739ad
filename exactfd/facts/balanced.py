"""A float copy of a network, rescaled by powers of two to values near 1. It only guides searches."""

import math
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from exactfd.core.box import Box
from exactfd.core.layer import DenseLayer, SparseLayer
from exactfd.core.numbers import fractions, nearest_floats
from exactfd.core.passes import exact
from exactfd.facts.evidence import Cube, Witness
from exactfd.geometry.points import on_walls, signs_at
from exactfd.network import Network

_FAR = 2**40  # a side of the domain beyond this is as good as infinite to a float search


class Balanced:
    """Input i is origin[i] + 2^zoom[i] times its float, and unit u is 2^exponents[u] times its float.

    Units are numbered by layer, with or without a gate, up to the last layer that has one. The origin is the
    domain's point nearest 0, and `low` and `high` are the domain's ends in floats.
    """

    def __init__(self, net: Network, domain: Box) -> None:
        self.net = net
        self.domain = domain
        self.layers = net.layers[: net.gate_offsets.index(net.gates)]
        widths = [layer.width for layer in self.layers]
        self.offsets = np.cumsum([0, *widths])
        self.layer_of = np.repeat(np.arange(len(widths)), widths)
        places = np.arange(len(self.layer_of)) - self.offsets[self.layer_of]
        gate_counts = np.array([layer.gates for layer in self.layers], int)
        self.unit_of = np.flatnonzero(places < gate_counts[self.layer_of])
        self.gate_of = np.full(len(places), -1)
        self.gate_of[self.unit_of] = np.arange(net.gates)
        self.origin = np.array([_nearest_zero(*side) for side in domain.sides])
        self.zoom = np.array([_zoom(*side) for side in domain.sides])
        lows, highs = zip(*domain.sides, strict=True)
        self.low = self._float_ends(lows, -math.inf)
        self.high = self._float_ends(highs, math.inf)

    @property
    def matrices(self) -> list[Any]:
        """Each layer's [W | b], as a numpy or a scipy matrix whose rows have norms near 1."""
        return self._balanced[0]

    @property
    def exponents(self) -> np.ndarray:
        return self._balanced[1]

    def depth(self, cube: Cube) -> int:
        """The number of layers that decide a sorted cube."""
        return int(self.layer_of[self.unit_of[cube[-1][0]]]) + 1 if cube else 0

    def exact_points(self, floats: np.ndarray) -> np.ndarray:
        """The inputs that rows of floats stand for."""
        if not self.origin.any() and not self.zoom.any():
            return floats
        return self.origin + fractions(floats) * self.input_units

    @cached_property
    def input_units(self) -> np.ndarray:
        return np.array([Fraction(2) ** int(power) for power in self.zoom])

    def witness(self, point: np.ndarray, cube: Cube) -> Witness | None:
        """An exact point, rounded if it can be, if it is inside the domain and a region of the cube."""
        candidates = [nearest_floats(point), point] if point.dtype == object else [point]
        for candidate in filter(self._is_inside, candidates):
            signs = signs_at(self.net, candidate[None])
            holds = all((signs[0, gate] > 0) == on for gate, on in cube)
            if holds and on_walls(self.net, candidate[None], signs)[0] < 0:
                return Witness(candidate, signs[0] > 0)
        return None

    def _is_inside(self, point: np.ndarray) -> bool:
        for x, (low, high) in zip(point.tolist(), self.domain.sides, strict=True):
            if not (-math.inf if low is None else low) < x < (math.inf if high is None else high):
                return False
        return True

    def _float_ends(self, ends: tuple[Fraction | None, ...], infinity: float) -> np.ndarray:
        floats = np.full(len(ends), infinity)
        for i, end in enumerate(ends):
            if end is not None:
                offset = (end - self.origin[i]) / self.input_units[i]
                floats[i] = offset if abs(offset) < _FAR else infinity
        return floats

    @cached_property
    def _balanced(self) -> tuple[list[Any], np.ndarray]:
        matrices = []
        exponents = [self.zoom]
        for depth, layer in enumerate(self.layers):
            biases = None
            if depth == 0 and self.origin.any():
                (at_origin,) = exact.apply(layer, exact.homogeneous(self.origin[None]))
                biases = at_origin[:-1] * Fraction(1, at_origin[-1])
            before = np.append(exponents[-1], 0)
            if isinstance(layer, DenseLayer):
                matrix, own = _balance_dense(layer, biases, before)
            else:
                matrix, own = _balance_sparse(layer, biases, before)
            matrices.append(matrix)
            exponents.append(own)
        return matrices, np.concatenate(exponents)[self.net.inputs :]


def _balance_dense(
    layer: DenseLayer, biases: np.ndarray | None, before: np.ndarray
) -> tuple[Any, np.ndarray]:
    """The rescaled matrix and its units' exponents, given its sources'. `biases` replace the layer's."""
    mantissas, powers = _frexp(layer.matrix)
    if biases is not None:
        mantissas[:, -1], powers[:, -1] = _frexp(biases)
    powers += before
    top = np.where(mantissas != 0, powers, powers.min()).max(axis=1)
    norms = np.linalg.norm(np.ldexp(mantissas, powers - top[:, None]), axis=1)
    exponents = top + np.frexp(norms)[1] - 1
    return np.ldexp(mantissas, powers - exponents[:, None]), exponents


def _balance_sparse(
    layer: SparseLayer, biases: np.ndarray | None, before: np.ndarray
) -> tuple[Any, np.ndarray]:
    """As `_balance_dense`, entry by entry."""
    from scipy.sparse import csr_array  # dense networks start sooner without it

    mantissas, powers = (part[layer.terms] for part in _frexp(layer.values))
    targets = layer.targets
    sources = layer.sources
    if biases is not None:
        mantissas[sources == layer.fan_in] = 0
        bias_mantissas, bias_powers = _frexp(biases)
        mantissas = np.append(mantissas, bias_mantissas)
        powers = np.append(powers, bias_powers)
        targets = np.append(targets, np.arange(layer.width, dtype=targets.dtype))
        sources = np.append(sources, np.full(layer.width, layer.fan_in, sources.dtype))
    powers += before[sources]
    top = np.full(layer.width, powers.min(initial=0))
    np.maximum.at(top, targets[mantissas != 0], powers[mantissas != 0])
    squares = np.ldexp(mantissas, powers - top[targets]) ** 2
    norms = np.sqrt(np.bincount(targets, squares, layer.width))
    exponents = top + np.frexp(norms)[1] - 1
    numbers = np.ldexp(mantissas, powers - exponents[targets])
    return csr_array((numbers, (targets, sources)), shape=(layer.width, layer.fan_in + 1)), exponents


def _nearest_zero(low: Fraction | None, high: Fraction | None) -> Fraction:
    if low is not None and low > 0:
        return low
    if high is not None and high < 0:
        return high
    return Fraction(0)


def _zoom(low: Fraction | None, high: Fraction | None) -> int:
    """A narrow side is magnified, and no side is shrunk."""
    return 0 if low is None or high is None else min(0, _exponent(high - low))


def _exponent(value: Fraction) -> int:
    return value.numerator.bit_length() - value.denominator.bit_length()


def _frexp(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mantissas and exponents of an exact array, whatever its range."""
    floats = nearest_floats(array)
    mantissas, powers = np.frexp(floats)
    if array.dtype == object:
        for i in np.flatnonzero(np.isinf(floats) | (np.abs(floats) < np.finfo(float).tiny)):
            power = _exponent(array.flat[i])
            powers.flat[i] = power
            mantissas.flat[i] = float(array.flat[i] / Fraction(2) ** power)
    return mantissas, powers.astype(np.int64)
