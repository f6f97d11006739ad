"""The affine map that a network computes on a region."""

from fractions import Fraction

import numpy as np
from flint import fmpz_mat

from exactfd.geometry.gated import homogeneous_matrix
from exactfd.network import Network, Normalisation
from exactfd.network.numbers import over_common_denominator


class AffineMaps:
    """Exact, and in the user's units on both sides."""

    def __init__(self, net: Network) -> None:
        # Each step is a matrix in homogeneous coordinates, with its gates if it has any.
        self._steps = [
            (homogeneous_matrix(*layer.integers), slice(start, start + layer.width) if layer.relu else None)
            for layer, start in zip(net.layers, net.gate_offsets, strict=False)
        ]
        self._input_map = net.input_map
        outputs = net.output_map or Normalisation.of([1] * net.outputs, [0] * net.outputs)
        last = np.column_stack([np.diag(np.array(outputs.scale)), outputs.shift])
        self._last = homogeneous_matrix(*over_common_denominator(last))

    def __call__(self, signs: np.ndarray) -> np.ndarray:
        """[A | b] as fractions, for the region with these signs."""
        on = (signs > 0).tolist()
        product = self._last
        for matrix, gates in reversed(self._steps):
            if gates is not None:
                passing = [*on[gates], True] * product.nrows()
                entries = [x if keep else 0 for x, keep in zip(product.entries(), passing, strict=True)]
                product = fmpz_mat(product.nrows(), product.ncols(), entries)
            product *= matrix
        *rows, (*_, unit) = product.tolist()
        affine = np.array([[Fraction(int(x), int(unit)) for x in row] for row in rows])
        if self._input_map is not None:
            affine[:, -1] += affine[:, :-1] @ np.array(self._input_map.shift)
            affine[:, :-1] *= np.array(self._input_map.scale)
        return affine
