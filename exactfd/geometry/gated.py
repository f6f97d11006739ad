"""A network as the cutter sees it: only layers of gates, each within the range of floats."""

import math
from functools import cached_property

import numpy as np
from flint import fmpz_mat

from exactfd.core.layer import Layer
from exactfd.core.limits import MAX_PARAMETERS, TooLarge
from exactfd.network import Network

_RANGE = 2.0**64  # a layer whose largest entry is past this, or its inverse, is rescaled
_SMALLEST = 5e-324


class Merged:
    """Like a `Layer`: [W | b] as Python integers over one denominator, and rounded."""

    def __init__(self, numerators: np.ndarray, denominator: int) -> None:
        self.integers = numerators, denominator

    @cached_property
    def floats(self) -> np.ndarray:
        return quotients(*self.integers)


def gated_layers(net: Network) -> list[Layer | Merged]:
    """Layers with the same signs as the network's gates. In their `floats`, only a zero is zero."""
    layers: list[Layer | Merged] = []
    linear: Layer | Merged | None = None
    shift = 0  # the inputs of the next layer are 2^shift times the network's
    for source, offset in zip(net.layers, net.gate_offsets, strict=False):
        if offset == net.gates:
            break
        layer = source if source.matrix.dtype != object else Merged(*source.integers)
        if linear is not None:
            layer = _product(layer, linear)
        linear = None if source.relu else layer
        if source.relu:
            largest = np.abs(layer.floats).max()
            if shift or largest > _RANGE or 0 < largest < 1 / _RANGE:
                layer, shift = _rescaled(layer, shift)
            layers.append(layer)
    return layers


def quotients(numerators: np.ndarray, denominator: int) -> np.ndarray:
    """Python integers over a positive one, rounded, but never to zero. An overflow is infinite."""
    entries = numerators.ravel().tolist()
    return np.array([_quotient(p, denominator) if p else 0.0 for p in entries]).reshape(numerators.shape)


def _quotient(p: int, q: int) -> float:
    try:
        return p / q or (_SMALLEST if p > 0 else -_SMALLEST)
    except OverflowError:
        return math.inf if p > 0 else -math.inf


def homogeneous_matrix(numerators: np.ndarray, denominator: int) -> fmpz_mat:
    """[W | b] with a last row for t."""
    return fmpz_mat([*numerators.tolist(), [0] * (numerators.shape[1] - 1) + [denominator]])


def python_integers(matrix: fmpz_mat) -> np.ndarray:
    return np.array(list(map(int, matrix.entries())), object).reshape(matrix.nrows(), matrix.ncols())


def _product(outer: Layer | Merged, inner: Layer | Merged) -> Merged:
    (a, p), (b, q) = outer.integers, inner.integers
    if len(a) * b.shape[1] > MAX_PARAMETERS // 10:  # as Python integers, these take ten times the memory
        raise TooLarge("cannot enumerate regions: the layers with no ReLU are too wide to multiply out")
    return Merged(python_integers(fmpz_mat(a.tolist()) * homogeneous_matrix(b, q)), p * q)


def _rescaled(layer: Layer | Merged, shift: int) -> tuple[Merged, int]:
    """The layer for inputs that are 2^shift too large, with its largest entry near 1; and the next shift."""
    numerators, denominator = layer.integers
    numerators = np.column_stack([numerators[:, :-1] << max(-shift, 0), numerators[:, -1] << max(shift, 0)])
    denominator <<= max(-shift, 0)
    step = denominator.bit_length() - np.abs(numerators).max().bit_length()
    return Merged(numerators << max(step, 0), denominator << max(-step, 0)), shift + step
