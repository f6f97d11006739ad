"""The affine map that a network computes on a region."""

from fractions import Fraction
from functools import cached_property

import numpy as np
from flint import fmpz_mat

from exactfd.core.layer import DenseLayer
from exactfd.core.normalisation import Normalisation
from exactfd.core.numbers import fractions, nearest_floats
from exactfd.geometry.enclosures import ROUNDOFF, TINY
from exactfd.geometry.gated import homogeneous_matrix
from exactfd.network import Network


class AffineMaps:
    """Matrices [A | b], in the user's units on both sides."""

    def __init__(self, net: Network) -> None:
        layers = list(net.layers)
        if net.input_map is not None:
            weights, biases = fractions(layers[0].weights), fractions(layers[0].matrix[:, -1])
            scale, shift = np.array(net.input_map.scale), np.array(net.input_map.shift)
            layers[0] = DenseLayer.of(weights * scale, biases + weights @ shift, layers[0].relu)
        outputs = net.output_map or Normalisation.of([1] * net.outputs, [0] * net.outputs)
        self._last = DenseLayer.of(np.diag(np.array(outputs.scale)), outputs.shift, relu=False)
        # From the output back, as there are usually few outputs.
        self._steps = list(zip(layers, net.gate_offsets, strict=False))[::-1]

    @cached_property
    def _matrices(self) -> list[fmpz_mat]:
        return [homogeneous_matrix(*layer.integers) for layer in (self._last, *(a for a, _ in self._steps))]

    def exact(self, signs: np.ndarray) -> np.ndarray:
        """In fractions, for one pattern."""
        on, product = (signs > 0).tolist(), self._matrices[0]
        for (layer, start), matrix in zip(self._steps, self._matrices[1:], strict=True):
            if layer.relu:
                passing = [*on[start : start + layer.width], True] * product.nrows()
                entries = [x if keep else 0 for x, keep in zip(product.entries(), passing, strict=True)]
                product = fmpz_mat(product.nrows(), product.ncols(), entries)
            product = product * matrix
        *rows, (*_, unit) = product.tolist()
        return np.array([[Fraction(int(x), int(unit)) for x in row] for row in rows])

    def rounded(self, signs: np.ndarray, tolerance: float) -> np.ndarray:
        """In floats, for each row of signs, with no relative error above `tolerance`."""
        maps = np.tile(self._last.floats, (len(signs), 1, 1))
        sizes = np.abs(maps) + TINY * (self._last.matrix != 0)  # the same sums, without cancellation
        with np.errstate(all="ignore"):
            for (layer, start), size in zip(self._steps, self._sizes, strict=True):
                on = signs[:, None, start : start + layer.width] > 0 if layer.relu else True
                maps, sizes = _times(maps, on, layer.floats), _times(sizes, on, size)
                sizes += TINY * (sizes > 0)
            errors = ROUNDOFF * sum(layer.width + 3 for layer, _ in self._steps) * sizes
            sure = (np.isfinite(maps) & (errors <= tolerance * np.abs(maps))).all(axis=(1, 2))
        for i in np.flatnonzero(~sure):
            maps[i] = nearest_floats(self.exact(signs[i]))
        return maps

    @cached_property
    def _sizes(self) -> list[np.ndarray]:
        return [np.abs(layer.floats) + TINY * (layer.matrix != 0) for layer, _ in self._steps]


def _times(maps: np.ndarray, on: np.ndarray | bool, matrix: np.ndarray) -> np.ndarray:
    product = (maps[..., :-1] * on) @ matrix
    product[..., -1] += maps[..., -1]
    return product
