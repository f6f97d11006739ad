"""The rule `dependencies`: list rows that span all others, and subtract the exact relations among them."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from exactfd.checker import numbers
from exactfd.checker.algebra import rank, times, unit_vectors, zeros
from exactfd.checker.gradients import Frozen
from exactfd.checker.question import Question
from exactfd.checker.reading import Fields, bits, indices, need


class _Listed(NamedTuple):
    """Item i has the pattern patterns[pattern_of[i]] and the input inputs[input_of[i]]. It has a row for
    each output."""

    patterns: np.ndarray
    pattern_of: np.ndarray
    inputs: np.ndarray
    input_of: np.ndarray


def upper_bound(question: Question, proof: Any) -> int:
    if question.batch is None:
        fields = Fields(proof, "rule patterns relations")
        listed = _listed_regions(question, fields)
    else:
        fields = Fields(proof, "rule points relations")
        listed = _listed_points(question, question.batch, fields)
    rows = len(listed.pattern_of) * question.circuit.outputs
    relations = fields.each("relations", numbers.vector, rows)
    need(
        len({max(relation) for relation in relations}) == len(relations), "two relations end at the same row"
    )
    if relations:
        _verify_relations(question, listed, relations)
    return rows - len(relations)


def _listed_regions(question: Question, fields: Fields) -> _Listed:
    """A region's rows are spanned by those at the unit vectors of (x, t)."""
    circuit = question.circuit
    given = fields.each("patterns", bits, circuit.gates)
    patterns = np.array(given, bool).reshape(len(given), circuit.gates)
    counting = question.listing.patterns[question.listing.possible]
    missing = {pattern.tobytes() for pattern in counting} - {pattern.tobytes() for pattern in patterns}
    need(not missing, f"{len(missing)} regions are missing from the list")
    inputs = unit_vectors(range(circuit.inputs + 1), circuit.inputs + 1)
    pattern_of, input_of = np.divmod(np.arange(len(patterns) * len(inputs)), len(inputs))
    return _Listed(patterns, pattern_of, inputs, input_of)


def _listed_points(question: Question, batch: np.ndarray, fields: Fields) -> _Listed:
    """With its gates frozen a row is linear in (x, 1), so points that span the inputs span their pattern."""
    patterns = question.listing.patterns
    places = np.array(fields.read("points", indices, len(batch)), int)
    listed_with: dict[bytes, list[int]] = defaultdict(list)
    for place in places.tolist():
        listed_with[patterns[place].tobytes()].append(place)
    others = np.setdiff1d(np.flatnonzero(question.listing.possible), places)
    for key, place in {patterns[place].tobytes(): place for place in others}.items():
        need(rank(batch[listed_with[key]]) == batch.shape[1], f"the listed points do not span point {place}")
    inputs = batch[places]
    inputs = inputs * (math.lcm(*inputs[:, -1]) // inputs[:, -1:])
    return _Listed(patterns, places, inputs, np.arange(len(places)))


def _verify_relations(question: Question, listed: _Listed, relations: list[numbers.Vector]) -> None:
    """A combination of rows that is orthogonal to each of them is 0."""
    outputs = question.circuit.outputs
    used = sorted(set().union(*relations))
    item, output = np.divmod(used, outputs)
    frozen = Frozen(question.circuit, 0)
    patterns = listed.patterns[listed.pattern_of[item]]
    inputs = listed.inputs[listed.input_of[item]]
    gram = frozen.gram(*frozen.passes(patterns, inputs, unit_vectors(output, outputs)))
    matrix = zeros(len(relations), len(used))
    for row, relation in zip(matrix, relations, strict=True):
        row[np.searchsorted(used, list(relation))] = np.array(list(relation.values()), object)
    wrong = (times(matrix, gram) != 0).any(axis=1)
    need(not wrong.any(), f"relation {wrong.argmax()} does not hold")
