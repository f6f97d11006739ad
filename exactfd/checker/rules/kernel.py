"""The rule `kernel`: the parameters, less the rank of vectors that change no output on any pattern."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from exactfd.checker.algebra import prime, sparse_rank
from exactfd.checker.cells import cells
from exactfd.checker.circuit import Circuit
from exactfd.checker.facts.cases import Facts
from exactfd.checker.facts.cubes import Cube
from exactfd.checker.facts.unused import without_effect
from exactfd.checker.numbers import Vector
from exactfd.checker.programs import has_many_corners
from exactfd.checker.question import Question
from exactfd.checker.reading import Fields, Rejected, indices, need
from exactfd.checker.rules.directions import unused_parameters, verified_direction
from exactfd.checker.rules.identities import verified_vector
from exactfd.checker.rules.possible import ListedPatterns, UnrefutedPatterns


def upper_bound(question: Question, proof: Any) -> int:
    fields = Fields(proof, "rule prime identities", "exempt facts directions unused")
    circuit = question.circuit
    p = fields.read("prime", prime)
    batch_size = 0 if question.batch is None else len(question.batch)
    exempt = fields.read("exempt", indices, batch_size, default=[])
    facts = _facts(question, fields)
    if facts is None:
        vectors = _identities_on_a_list(question, fields, exempt)
    else:
        vectors = fields.each("identities", verified_vector, circuit, UnrefutedPatterns(facts))
    vectors += fields.read("unused", _unit_vectors, circuit, facts or [], default=[])
    in_no_entry = unused_parameters(circuit.layers, circuit.parameters)
    vectors += [{parameter: 1} for parameter in in_no_entry.tolist()]
    vectors += _scalings(circuit, p)
    if directions := fields.each("directions", verified_direction, circuit.layers, circuit.parameters):
        theta = circuit.theta.residues(p)
        vectors += [direction.at(theta, p) for direction in directions]
    return circuit.parameters - sparse_rank(vectors, p) + circuit.outputs * len(exempt)


def _facts(question: Question, fields: Fields) -> list[Cube] | None:
    if "facts" not in fields:
        return None
    need(question.batch is None, "facts are about regions, not a batch")
    facts = Facts(question.circuit, question.domain)
    fields.each("facts", facts.prove)
    return facts.cubes


def _unit_vectors(value: Any, circuit: Circuit, facts: list[Cube]) -> list[Vector]:
    parameters = indices(value, circuit.parameters)
    shown = without_effect(circuit, facts)
    for parameter in parameters:
        need(shown[parameter], f"parameter {parameter} may have an effect")
    return [{parameter: 1} for parameter in parameters]


def _identities_on_a_list(question: Question, fields: Fields, exempt: list[int]) -> list[Vector]:
    circuit = question.circuit
    if _coarse_cells_may_do(question):
        # Most cells are made by the last gates. Without those cuts more is possible, but seldom too much.
        coarse = [(found.positive, found.negative) for found in cells(circuit, question.domain, coarse=True)]
        positive, negative = map(np.concatenate, zip(*coarse, strict=True))
        possible = ListedPatterns(on=positive, off=negative | ~positive)
        with suppress(Rejected):
            return fields.each("identities", verified_vector, circuit, possible)
    kept = question.listing.possible
    kept[exempt] = False
    patterns = question.listing.patterns[kept]
    points = None if question.batch is None else question.batch[kept]
    return fields.each("identities", verified_vector, circuit, ListedPatterns(patterns, ~patterns, points))


def _coarse_cells_may_do(question: Question) -> bool:
    circuit = question.circuit
    all_count = question.batch is None and question.measure is None and not question.smooth_only
    has_maxima = (circuit.parents >= 0).any()
    has_rays = not has_many_corners(circuit, question.domain)
    return all_count and has_rays and not has_maxima and not question.is_listed


def _scalings(circuit: Circuit, p: int) -> Iterator[Vector]:
    """For each hidden neuron of a dense chain: its own parameters, less the weights that leave it."""
    if not circuit.chain:
        return
    theta = circuit.theta.residues(p)
    for layer, after in pairwise(circuit.chain):
        for unit in range(layer.width):
            own = layer.parameters_of(unit)
            leaving = range(after.first_parameter + unit, after.parameters.stop, after.block)
            values = np.concatenate([theta[own], -theta[leaving]])
            yield dict(zip([*own, *leaving], values.tolist(), strict=True))
