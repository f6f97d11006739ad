"""The architecture bound: the parameters, less the rank of the directions that every network has.

The directions are polynomials in the parameters. Their rank at any one point is at most their generic rank,
and the Jacobian of any set of patterns has its greatest rank at generic parameters. So the bound holds
even for weights at which some directions vanish.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from exactfd.core.algebra.modular import primes, residues
from exactfd.core.algebra.sparse import SparseEchelon, Vector
from exactfd.core.circuit import Circuit
from exactfd.core.invariance.coordinates import Coordinates, Direction
from exactfd.core.invariance.linear import LinearUnits
from exactfd.core.invariance.scaling import scalings
from exactfd.core.layer import FIXED, DenseLayer, SparseLayer

Run = tuple[int, int]
"""The layers from the first up to, but without, the second. Only the last of them may have gates."""


@dataclass(frozen=True, eq=False)
class Invariances:
    """Of some layers: the parameters that none uses, and directions that are generically independent."""

    parameters: int
    unused: np.ndarray
    directions: tuple[Direction, ...]

    @classmethod
    def of(cls, layers: Sequence[SparseLayer], parameters: int) -> "Invariances":
        used = np.zeros(parameters + 1, bool)
        for layer in layers:
            used[layer.parameters] = True
        coordinates = Coordinates(layers, parameters)
        linear = LinearUnits(coordinates)
        found = scalings(coordinates, linear) + coordinates.redundant()
        found += [*linear.softmax_shifts(), *linear.shifts(), *linear.mixings()]
        p = next(primes(_denominator(found)))
        generic = np.random.default_rng(0).integers(1, p, parameters)
        span = SparseEchelon(p)
        independent = tuple(direction for direction in found if span.add(vector_at(direction, generic, p)))
        return cls(parameters, np.flatnonzero(~used[:-1]), independent)

    @property
    def bound(self) -> int:
        return self.parameters - len(self.unused) - len(self.directions)

    @cached_property
    def denominator(self) -> int:
        """What a prime must not divide, if the directions are to have residues."""
        return _denominator(self.directions)

    def vectors(self, theta: np.ndarray, p: int) -> Iterator[Vector]:
        """The directions at parameters with these residues."""
        return (vector_at(direction, theta, p) for direction in self.directions)


def vector_at(direction: Direction, theta: np.ndarray, p: int) -> Vector:
    """A direction modulo p, at parameters with these residues."""
    multipliers = np.ones(len(direction.multipliers), np.int64)
    varying = direction.multipliers != FIXED
    multipliers[varying] = theta[direction.multipliers[varying]]
    columns, places = np.unique(direction.parameters, return_inverse=True)
    entries = np.zeros(len(columns), np.int64)
    np.add.at(entries, places, residues(direction.coefficients, p) * multipliers % p)
    entries %= p
    return dict(zip(columns[entries != 0].tolist(), entries[entries != 0].tolist(), strict=True))


def least_bound(circuit: Circuit, own: Invariances) -> tuple[tuple[Run, ...], Invariances]:
    """The runs to merge, and the invariances of the result, that give the least bound."""
    runs = wasteful_runs(circuit)
    if runs:
        merged = Invariances.of(*merged_layers(circuit, runs))
        if merged.bound < own.bound:
            return runs, merged
    return (), own


def wasteful_runs(circuit: Circuit) -> tuple[Run, ...]:
    """The runs of layers with no gate between them that have more parameters than one dense layer would."""
    ends = [depth + 1 for depth, layer in enumerate(circuit.layers[:-1]) if layer.gates]
    runs = []
    for first, end in pairwise([0, *ends, len(circuit.layers)]):
        own = circuit.parameter_offsets[end] - circuit.parameter_offsets[first]
        if end - first > 1 and own > circuit.architecture[end] * (circuit.architecture[first] + 1):
            runs.append((first, end))
    return tuple(runs)


def merged_layers(circuit: Circuit, runs: Sequence[Run]) -> tuple[list[SparseLayer], int]:
    """The layers with each run as one dense layer, biases included, and the number of parameters.

    That architecture has all of the circuit's functions, so its bound is one too. Its new parameters are
    numbered after the circuit's, as those of a dense layer are.
    """
    layers = []
    parameters = circuit.parameters
    ends = dict(runs)
    depth = 0
    while depth < len(circuit.layers):
        end = ends.get(depth, depth + 1)
        if depth in ends:
            shape = circuit.architecture[end], circuit.architecture[depth] + 1
            dense = DenseLayer(np.ones(shape), has_bias=True, relu=False).as_sparse(parameters)
            layers.append(replace(dense, gates=circuit.layers[end - 1].gates))
            parameters += math.prod(shape)
        else:
            layers.append(circuit.sparse(depth))
        depth = end
    return layers, parameters


def _denominator(directions: Sequence[Direction]) -> int:
    tables = [direction.coefficients for direction in directions if direction.coefficients.dtype == object]
    return math.lcm(*{value.denominator for table in tables for value in table})
