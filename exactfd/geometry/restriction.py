"""A network on a box that may fix some inputs, as a network of the other inputs on a box with an interior."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from exactfd.core.box import Box
from exactfd.core.circuit import Circuit
from exactfd.core.layer import SparseLayer
from exactfd.core.numbers import exact_array, exact_concatenation, exact_product, fractions
from exactfd.errors import InputError
from exactfd.network import Network


class Restriction:
    """`source` on `box` is `net` on `domain`, with the same gates and parameters.

    `box` is in the user's units, and `domain` in the inner coordinates of the `free` inputs. If none is
    fixed, `net` is `source`. If all are, it has one input that nothing reads.

    >>> part = Restriction(Network.random((3, 4, 1)), "0:1,2:2,-1:1")
    >>> part.net.inputs, part.net.parameters, part.lift(np.array([0.5, 0.25])).tolist()
    (2, 21, [Fraction(1, 2), Fraction(2, 1), Fraction(1, 4)])
    """

    def __init__(self, source: Network, box: Any = None) -> None:
        if not isinstance(source, Network):
            raise InputError(f"expected a Network, not {type(source).__name__}: open it with exactfd.load")
        self.source = source
        self.box = source.domain(box)
        inner = self.box if source.input_map is None else source.input_map.image(self.box)
        self.fixed = inner.fixed
        self.free = [j for j in range(source.inputs) if j not in self.fixed]
        self.domain = Box(tuple(inner.sides[j] for j in self.free) or ((Fraction(0), Fraction(1)),))

    @cached_property
    def net(self) -> Network:
        source = self.source
        if not self.fixed:
            return source
        layers = [self._first_layer(), *source.layers[1:]]
        circuit = Circuit(
            layers, source.theta, source.parameter_offsets, source.provenance, source.tournaments
        )
        net = Network(circuit, output_map=source.output_map, notes=source.notes)
        net.softmax = source.softmax
        return net

    def _first_layer(self) -> SparseLayer:
        """An entry on a fixed input becomes one on the constant, with the input's value as a factor."""
        layer = self.source.sparse(0)
        fan_in = len(self.domain.sides)
        new_source = np.full(layer.fan_in + 1, fan_in, np.int32)
        new_source[self.free] = np.arange(len(self.free))
        values = exact_array([self.fixed.get(j, 1) for j in range(layer.fan_in + 1)], "the box")
        moved = np.flatnonzero(np.isin(layer.sources, list(self.fixed)))
        factors = values[layer.sources[moved]]
        old_terms = layer.terms[moved]
        terms = layer.terms.astype(np.int64)
        terms[moved] = len(layer.values) + np.arange(len(moved))
        used, terms = np.unique(terms, return_inverse=True)

        def with_factors(table: np.ndarray) -> np.ndarray:
            return exact_concatenation([table, exact_product(table[old_terms], factors)])[used]

        return replace(
            layer,
            fan_in=fan_in,
            sources=new_source[layer.sources],
            terms=terms.astype(np.int32),
            coefficients=with_factors(layer.coefficients),
            parameters=np.append(layer.parameters, layer.parameters[old_terms])[used],
            values=with_factors(layer.values),
        )

    def lift(self, points: np.ndarray) -> np.ndarray:
        """An exact array of points of `net`, as inner points of `source`."""
        if not self.fixed:
            return points
        lifted = self._padded(points)
        lifted[..., list(self.fixed)] = list(self.fixed.values())
        return lifted

    def user_points(self, points: np.ndarray) -> np.ndarray:
        """An exact array of points of `net`, in the user's units."""
        return self.source.user_points(self.lift(points))

    def user_directions(self, directions: np.ndarray) -> np.ndarray:
        """The same for differences of points."""
        return self._padded(directions) / self._scale

    def user_forms(self, forms: np.ndarray) -> np.ndarray:
        """Exact rows [a | b] on the inputs of `net`, as the same functions of the user's inputs."""
        weights = self._padded(forms[:, :-1])
        constants = fractions(forms[:, -1])
        if self.source.input_map is None:
            return np.column_stack([weights, constants])
        shift = np.array(self.source.input_map.shift)
        return np.column_stack([weights * self._scale, constants + weights @ shift])

    @property
    def scale(self) -> np.ndarray:
        """For each input of `net`, its inner units in one of the user's."""
        return self._scale[self.free] if self.free else np.array([Fraction(1)])

    @property
    def unit_volume(self) -> Fraction:
        """That of the unit cube of the free inputs' inner coordinates, in the user's units."""
        return 1 / abs(math.prod(self.scale.tolist(), start=Fraction(1)))

    @cached_property
    def _scale(self) -> np.ndarray:
        fixed_map = self.source.input_map
        return np.array((Fraction(1),) * self.source.inputs if fixed_map is None else fixed_map.scale)

    def _padded(self, rows: np.ndarray) -> np.ndarray:
        padded = np.full((*rows.shape[:-1], self.source.inputs), Fraction(0))
        padded[..., self.free] = fractions(rows[..., : len(self.free)])
        return padded
