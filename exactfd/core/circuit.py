"""A network as the algorithms see it: a chain of layers whose only gate is the ReLU."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from exactfd.core.layer import DenseLayer, Layer, SparseLayer
from exactfd.core.numbers import exact_concatenation
from exactfd.core.window import Shape
from exactfd.errors import InputError


class NotAChain(InputError):
    """What was asked is defined only for a chain of dense layers whose entries are all free."""


class Provenance(NamedTuple):
    """Where the parameters and layers of a circuit came from."""

    places: np.ndarray  # of each parameter: its flat index in the tensors, laid end to end
    shapes: dict[str, Shape]  # of the tensors, in that order
    steps: tuple[str, ...]  # for each layer, the name of the step that made it
    new_units: tuple[int, ...]  # for each layer; the units after these are copies of earlier ones


class Tournaments(NamedTuple):
    """A maximum is a tree of gates, each a match of two values.

    The winner at gate u goes on to gate parents[u], and wins there too if that gate's state is sides[u].
    The parent of a final, and of a gate that is in no maximum, is -1.
    """

    parents: np.ndarray
    sides: np.ndarray


class Circuit:
    """Gates are numbered from 0 by layer and unit, and parameters in the order in which they first appear.

    So layer k introduces the parameters from parameter_offsets[k] to parameter_offsets[k + 1], and may use
    earlier ones too. No layer uses those past the last offset. In a dense layer they go by neuron: its
    weights, then its bias. The layers alone make a circuit if they are all dense.
    """

    softmax: tuple[tuple[int, ...], ...] = ()
    """The groups of outputs that a softmax follows. It is no layer: see `core.softmax`."""

    def __init__(
        self,
        layers: Sequence[Layer],
        theta: np.ndarray | None = None,
        parameter_offsets: Sequence[int] | None = None,
        provenance: Provenance | None = None,
        tournaments: Tournaments | None = None,
    ) -> None:
        self.layers = tuple(layers)
        self.architecture = (self.layers[0].fan_in, *(layer.width for layer in self.layers))
        self.inputs = self.architecture[0]
        self.outputs = self.architecture[-1]
        self.gate_offsets = (0, *accumulate(layer.gates for layer in self.layers))
        self.gates = self.gate_offsets[-1]
        self.output_relu = self.layers[-1].gates > 0
        self.products = sum(layer.products for layer in self.layers)
        if parameter_offsets is None:
            parameter_offsets = (0, *accumulate(layer.products for layer in self.layers))
        self.parameter_offsets = tuple(parameter_offsets)
        self.parameters = self.parameter_offsets[-1] if theta is None else len(theta)
        all_dense = all(isinstance(layer, DenseLayer) for layer in self.layers)
        self.is_chain = all_dense and self.parameters == self.parameter_offsets[-1]
        self.is_relu_chain = self.is_chain and all(layer.gates for layer in self.layers[:-1])
        self.provenance = provenance
        has_maxima = tournaments is not None and bool((tournaments.parents >= 0).any())
        self.tournaments = tournaments if has_maxima else None
        self._theta = theta

    @cached_property
    def theta(self) -> np.ndarray:
        """The parameters' values, as an exact array."""
        if self._theta is not None:
            return self._theta
        return exact_concatenation([layer.matrix[:, : layer.block].ravel() for layer in self.chain()])

    @cached_property
    def denominator(self) -> int:
        """What a prime must not divide, if the parameters and coefficients are to have residues."""
        denominators = {layer.denominator for layer in self.layers}
        if not self.is_chain and self.theta.dtype == object:
            denominators |= {value.denominator for value in self.theta}
        return math.lcm(*denominators)

    @property
    def hidden(self) -> int:
        """The number of units before the last layer."""
        return sum(self.architecture[1:-1])

    def chain(self, purpose: str = "this") -> tuple[DenseLayer, ...]:
        """The layers, for a method that needs them all dense and free."""
        if not self.is_chain:
            raise NotAChain(f"{purpose} is only for chains of dense layers whose weights are all free")
        return self.layers  # type: ignore[return-value]

    def sparse(self, depth: int) -> SparseLayer:
        """Any layer, entry by entry."""
        return self.layers[depth].as_sparse(self.parameter_offsets[depth])

    def gates_of(self, depth: int) -> slice:
        return slice(self.gate_offsets[depth], self.gate_offsets[depth + 1])

    def neuron(self, gate: int) -> tuple[int, int]:
        """A gate's layer and its place there, both from 0."""
        depth = bisect_right(self.gate_offsets, gate) - 1
        return depth, int(gate) - self.gate_offsets[depth]

    def deciding(self, gates: np.ndarray) -> np.ndarray:
        """For rows of gate states, which gates matter: all but the matches between losers of a maximum."""
        matter = np.ones(gates.shape, bool)
        if self.tournaments is None:
            return matter
        for depth in reversed(range(len(self.layers))):
            own = self.gates_of(depth)
            children = own.start + np.flatnonzero(self.tournaments.parents[own] >= 0)
            parents = self.tournaments.parents[children]
            wins_again = gates[..., parents] == self.tournaments.sides[children]
            matter[..., children] = matter[..., parents] & wins_again
        return matter

    def unit_name(self, depth: int, unit: int) -> str:
        """A unit as users count: from 1."""
        if self.is_chain or self.provenance is None:
            return f"layer {depth + 1}, neuron {unit + 1}"
        return f"layer {depth + 1} ({self.provenance.steps[depth]}), neuron {unit + 1}"

    def gate_name(self, gate: int) -> str:
        return self.unit_name(*self.neuron(gate))

    def parameter_entry(self, parameter: int) -> tuple[str, tuple[int, ...]]:
        """The name of the tensor that holds a parameter, and its index there."""
        if self.provenance is None:
            depth = bisect_right(self.parameter_offsets, parameter) - 1
            layer = self.chain()[depth]
            neuron, source = divmod(parameter - self.parameter_offsets[depth], layer.block)
            if source == layer.fan_in:
                return f"layer{depth + 1}.biases", (neuron,)
            return f"layer{depth + 1}.weights", (neuron, source)
        place = int(self.provenance.places[parameter])
        for name, shape in self.provenance.shapes.items():
            if place < math.prod(shape):
                return name, tuple(map(int, np.unravel_index(place, shape)))
            place -= math.prod(shape)
        raise IndexError(parameter)
