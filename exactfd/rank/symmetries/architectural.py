"""The part of the kernel that every network of the architecture has, as exact vectors with names."""

from collections import defaultdict
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from exactfd.core import steps
from exactfd.core.algebra import primes, residues
from exactfd.core.algebra.sparse import SparseEchelon, Vector
from exactfd.core.invariance.bound import vector_at
from exactfd.core.invariance.coordinates import Direction
from exactfd.core.layer import FIXED
from exactfd.core.numbers import over_common_denominator
from exactfd.jacobian.parameters import columns_by_layer, independent_scalings, scaling
from exactfd.network import Network
from exactfd.rank.symmetries.result import Symmetry
from exactfd.rank.symmetries.wiring import Connections
from exactfd.rank.symmetries.wording import Nouns

_FACTS = {
    "softmax": "the softmax ignores what is added to all of its inputs alike",
    "normalisation": "the normalisation after {} undoes a scaling or a shift",
    "shift": "{} has no activation, and its readers' biases undo a shift",
    "no activation": "{} has no activation",
    "added parameters": "some parameters of {} are only ever added to others",
}
_MECHANISMS = {"mixing": "no activation", "sum": "added parameters"}


class Architectural:
    """The scalings, and `findings` for the other kinds. All are independent at the network's own weights."""

    def __init__(self, wiring: Connections, model: Network) -> None:
        self.net = net = wiring.net
        self.findings: list[Symmetry] = []
        self._neurons = independent_scalings(net) if net.is_chain else []
        self._scalings: list[Direction] = []
        if net.is_chain:
            return
        p = next(primes(net.denominator))
        theta = residues(net.theta, p)
        span = SparseEchelon(p)
        for direction in net.invariances.directions:
            if not span.add(vector_at(direction, theta, p)):
                continue
            mechanism, depth = _classified(direction, net, model)
            if mechanism == "scaling":
                self._scalings.append(direction)
            else:
                fact = _FACTS[mechanism].format(Nouns(wiring).layer(depth))
                self.findings.append(Symmetry.of(mechanism, [], fact, [_exact(direction, net)]))

    @property
    def scalings(self) -> int:
        return len(self._neurons) + len(self._scalings)

    @property
    def rank(self) -> int:
        return self.scalings + len(self.findings)

    def scaling_vectors(self) -> list[Vector]:
        if not self.net.is_chain:
            return [_exact(direction, self.net) for direction in self._scalings]
        columns = columns_by_layer(self.net)
        return [scaling(self.net, columns, *neuron) for neuron in self._neurons]

    def vectors(self) -> list[Vector]:
        return self.scaling_vectors() + [vector for found in self.findings for vector in found.vectors]


class HeldRow(NamedTuple):
    """The parameters of the first output, which a softmax's contrasts leave out. It may be empty."""

    first: int
    length: int
    outputs: int

    @classmethod
    def of(cls, model: Network) -> "HeldRow":
        return cls(model.parameter_offsets[-2], model.parameters - model.contrasts.parameters, model.outputs)

    def in_model(self, vector: Vector) -> Vector:
        """A vector of the contrasts, with the model's numbers for the parameters."""
        if not self.length:
            return vector
        return {column + self.length * (column >= self.first): entry for column, entry in vector.items()}

    def findings(self) -> list[Symmetry]:
        rows = self.first + self.length * np.arange(self.outputs)
        vectors = [dict.fromkeys((rows + source).tolist(), 1) for source in range(self.length)]
        return [Symmetry.of("softmax", [], _FACTS["softmax"], vectors)] if vectors else []


def _classified(direction: Direction, net: Network, model: Network) -> tuple[str, int]:
    """The mechanism of a direction, and the layer at which it starts."""
    mechanism = _MECHANISMS.get(direction.kind, direction.kind)
    if not direction.generator:
        return mechanism, int(np.searchsorted(net.parameter_offsets, direction.parameters[0], "right")) - 1
    depth = min(direction.generator)
    if net.provenance is not None and len(direction.generator) == 1 and not net.layers[depth].gates:
        scales = {step.name for step in model.graph.steps if isinstance(step, steps.Scale)}
        if net.provenance.steps[depth] in scales and mechanism in ("scaling", "shift"):
            return "normalisation", depth
    return mechanism, depth


def _exact(direction: Direction, net: Network) -> Vector:
    """A direction at the network's own weights, as integers."""
    rates: dict[int, Fraction] = defaultdict(Fraction)
    parts = direction.parameters.tolist(), direction.multipliers.tolist(), direction.coefficients.tolist()
    for parameter, multiplier, coefficient in zip(*parts, strict=True):
        rates[parameter] += Fraction(coefficient) * (
            1 if multiplier == FIXED else Fraction(net.theta[multiplier])
        )
    numerators, _ = over_common_denominator(np.array(list(rates.values())))
    return {parameter: entry for parameter, entry in zip(rates, numerators.tolist(), strict=True) if entry}
