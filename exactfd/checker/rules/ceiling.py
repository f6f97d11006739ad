"""The rule `ceiling`: a bound that no choice of the parameters passes."""

import hashlib
from typing import Any

import numpy as np

from exactfd.checker.algebra import prime, sparse_rank, zeros
from exactfd.checker.circuit import Circuit
from exactfd.checker.layers import DenseLayer, Layer
from exactfd.checker.model.stages import check_products
from exactfd.checker.numbers import Rationals
from exactfd.checker.question import Question
from exactfd.checker.reading import Fields, index, members, need
from exactfd.checker.rules.directions import unused_parameters, verified_direction


def upper_bound(question: Question, proof: Any) -> int:
    circuit = question.circuit
    if "directions" in members(proof):
        bound = _by_directions(circuit, Fields(proof, "rule prime directions", "merged"))
    else:
        Fields(proof, "rule")
        # In a dense chain, scaling a hidden neuron changes nothing.
        bound = circuit.parameters - sum(layer.width for layer in circuit.chain[:-1])
    if question.epsilon is None:
        return bound
    most_regions = int((1 / question.epsilon).floor())
    return min(bound, most_regions * circuit.outputs * (circuit.inputs + 1))


def _by_directions(circuit: Circuit, proof: Fields) -> int:
    """The directions have at least the same rank at generic parameters, where the Jacobian's is greatest."""
    p = proof.read("prime", prime)
    layers, parameters = _merged(circuit, proof.each("merged", _run, len(circuit.layers)))
    directions = proof.each("directions", verified_direction, layers, parameters)
    arbitrary = hashlib.shake_128(b"exactfd").digest(4 * parameters)
    theta = np.frombuffer(arbitrary, "<u4").astype(np.int64) % p
    vectors = [{parameter: 1} for parameter in unused_parameters(layers, parameters).tolist()]
    vectors += [direction.at(theta, p) for direction in directions]
    return parameters - sparse_rank(vectors, p)


def _run(value: Any, layers: int) -> range:
    fields = Fields(value, "first last")
    return range(fields.read("first", index, layers), fields.read("last", index, layers) + 1)


def _merged(circuit: Circuit, runs: list[range]) -> tuple[list[Layer], int]:
    """The layers with each run as one free dense layer, which has all its functions; and their parameters."""
    layers: list[Layer] = []
    parameters = circuit.parameters
    done = 0
    for run in runs:
        need(done <= run.start < run.stop, "the merged runs are empty or out of order")
        own = circuit.layers[run.start : run.stop]
        need(not any(layer.gated for layer in own[:-1]), "a merged run has a gate inside it")
        check_products(parameters + own[-1].width * (own[0].fan_in + 1))
        values = Rationals(zeros(own[-1].width, own[0].fan_in + 1), 1)
        dense = DenseLayer.of(values, own[-1].gates, has_bias=True, first_parameter=parameters)
        layers += [*circuit.layers[done : run.start], dense]
        parameters = dense.parameters.stop
        done = run.stop
    return [*layers, *circuit.layers[done:]], parameters
