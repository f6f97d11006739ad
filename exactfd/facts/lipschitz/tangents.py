"""An upper bound on the Jacobian's norm over all patterns that agree with some known gates.

A tangent of norm at most 1 is pushed forward as a zonotope. A gate that is not known multiplies it by 0 or
by 1: by 1/2, that is, give or take half of its greatest size, which becomes a new generator. Compare Jordan
and Dimakis, *Provable Lipschitz Certification for Generative Models*.
"""

import math
from typing import NamedTuple

import numpy as np

from exactfd.core.normalisation import Normalisation
from exactfd.core.numbers import TINY, nearest_floats
from exactfd.core.passes import floats
from exactfd.facts.lipschitz import norms
from exactfd.network import Network

_MAX_PRODUCTS = 2e9  # of one bound; the generators that would take more become intervals
_MAX_ENTRIES = 2e7  # of a zonotope
_SPARE_TERMS = 8  # roundings in a layer besides those of its sums


class Bound(NamedTuple):
    """`blame` has, for each gate that is not known, its part in the bound. It is 0 if the gate has none."""

    value: float
    blame: np.ndarray


class Tangents:
    """In the user's units on both sides.

    A zonotope has a row for each generator, with those of the inputs first. Each value may be further off by
    its `radius`, which takes up the rounding, and the generators of a network too large to keep them.
    """

    def __init__(self, net: Network, norm: float) -> None:
        self.net = net
        self.norm = norm
        self._input_scale = _scale(net.input_map, net.inputs)
        self._output_scale = _scale(net.output_map, net.outputs)
        self._most_rows = int(min(_MAX_PRODUCTS / max(1, net.products), _MAX_ENTRIES / max(net.architecture)))
        self._input_rows = net.inputs if net.inputs <= self._most_rows else 0

    def work(self, unknown: np.ndarray) -> float:
        """The operations of one bound, with these gates unknown."""
        rows = min(self._input_rows + int(unknown.sum()), self._most_rows)
        return 40_000 * len(self.net.layers) + (4 + rows / 4) * self.net.products

    def bound(self, on: np.ndarray, off: np.ndarray) -> Bound:
        """Over the patterns in which these gates are on, and those off."""
        net = self.net
        rows = np.diag(self._input_scale) if self._input_rows else np.zeros((0, net.inputs))
        radius = self._input_scale * (floats.ROUNDOFF if self._input_rows else 1 + floats.ROUNDOFF)
        reach = self._input_scale  # of each value: the most that the rows and the radius come to
        blame = np.zeros(net.gates)
        generating = []
        with np.errstate(all="ignore"):
            for depth, layer in enumerate(net.layers):
                # Each row is rounded by a share of its own entries, which are below `reach` one by one.
                slack = (layer.longest_row + _SPARE_TERMS) * floats.ROUNDOFF
                rounding = reach * (slack * (1 + self._input_rows))
                radius = floats.apply(layer.magnitudes, (radius + rounding)[None], 0)[0] * (1 + slack)
                radius += TINY * (radius > 0)
                rows = floats.apply(layer.operator, rows, 0)
                own = net.gates_of(depth)
                factors = np.ones(layer.width)
                factors[: layer.gates] = np.where(off[own], 0, np.where(on[own], 1, 0.5))
                rows *= factors
                radius *= factors
                reach = self._reach(rows, radius)
                unknown = np.flatnonzero((factors == 0.5) & (reach != 0))
                halves = reach[unknown]
                reach[unknown] *= 2
                if len(rows) + len(unknown) <= self._most_rows:
                    added = np.zeros((len(unknown), layer.width))
                    added[np.arange(len(unknown)), unknown] = halves
                    rows = np.concatenate([rows, added])
                    generating.append(own.start + unknown)
                else:
                    radius[unknown] = (radius[unknown] + halves) * (1 + floats.ROUNDOFF)
                    blame[own.start + unknown] = halves
            rows *= self._output_scale
            radius = (radius + reach * (2 + 2 * self._input_rows) * floats.ROUNDOFF) * self._output_scale
            value, parts = self._greatest_norm(rows, radius)
        blame[np.concatenate([np.zeros(0, int), *generating])] = parts + TINY
        value *= 1 + (len(rows) + _SPARE_TERMS) * floats.ROUNDOFF
        return Bound(value if value < math.inf else math.inf, np.nan_to_num(blame, nan=1.0, posinf=1.0))

    def _reach(self, rows: np.ndarray, radius: np.ndarray) -> np.ndarray:
        by_inputs = norms.lengths(rows[: self._input_rows].T, norms.dual(self.norm))
        by_gates = np.abs(rows[self._input_rows :]).sum(axis=0)
        return (by_inputs + by_gates + radius) * (1 + (len(rows) + _SPARE_TERMS) * floats.ROUNDOFF)

    def _greatest_norm(self, rows: np.ndarray, radius: np.ndarray) -> tuple[float, np.ndarray]:
        """Of a point of the outputs' zonotope, and the part of each gate's generator in it."""
        generators = rows[self._input_rows :]
        if self.norm == math.inf:
            reach = self._reach(rows, radius)
            return float(reach.max()), np.abs(generators[:, reach.argmax()])
        parts = norms.lengths(generators, self.norm)
        centre = norms.upper_bounds(rows[: self._input_rows].T, self.norm) if self._input_rows else 0
        return float(centre + parts.sum() + norms.lengths(radius, self.norm)), parts


def _scale(normalisation: Normalisation | None, size: int) -> np.ndarray:
    """The sizes of a fixed map's factors. Their signs change no norm. One out of range gives no bound."""
    if normalisation is None:
        return np.ones(size)
    sizes = np.abs(nearest_floats(np.array(normalisation.scale)))
    return np.where(sizes > TINY, sizes, math.inf)
