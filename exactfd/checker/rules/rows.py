"""The rule `rows`: rows of the Jacobian that are independent modulo a prime are independent."""

from typing import Any, NamedTuple

import numpy as np

from exactfd.checker import numbers
from exactfd.checker.algebra import prime, rank, reduce
from exactfd.checker.gradients import Frozen
from exactfd.checker.question import Question
from exactfd.checker.reading import Fields, bits, index, indices, need
from exactfd.checker.witnesses import witnessed


class _Row(NamedTuple):
    """The gradient of y . f(v), with the gates frozen at a pattern."""

    pattern: np.ndarray
    v: Any
    y: list[int]


def lower_bound(question: Question, proof: Any) -> int:
    fields = Fields(proof, "rule prime rows", "witnesses")
    circuit = question.circuit
    p = fields.read("prime", prime)
    if question.batch is None:
        rows = fields.each("rows", _row_of_region, question, p, _counting_patterns(question, fields))
    else:
        need("witnesses" not in fields, "witness points prove nothing about a batch")
        rows = fields.each("rows", _row_of_point, question, p)
    need(0 < len(rows) <= circuit.parameters, "there are no rows, or more rows than parameters")
    frozen = Frozen(circuit, p)
    passes = frozen.passes(*map(np.array, zip(*rows, strict=True)))
    # Modulo a prime, the Gram matrix can be singular although the rows are independent.
    gram_is_sooner = circuit.chain or circuit.parameters > 2 * len(rows)
    if gram_is_sooner and rank(frozen.gram(*passes), p) == len(rows):
        return len(rows)
    found = rank(frozen.rows(*passes), p)
    need(found == len(rows), f"the {len(rows)} rows have rank {found}")
    return found


def _counting_patterns(question: Question, fields: Fields) -> set[bytes]:
    if "witnesses" in fields:
        witnesses = fields.read("witnesses", numbers.points, question.circuit.inputs)
        patterns = question.circuit.patterns(witnessed(question, witnesses))
    else:
        patterns = question.listing.patterns[question.listing.sure]
    return {pattern.tobytes() for pattern in patterns}


def _row_of_region(value: Any, question: Question, p: int, counting: set[bytes]) -> _Row:
    fields = Fields(value, "pattern input output")
    circuit = question.circuit
    pattern = fields.read("pattern", bits, circuit.gates)
    need(pattern.tobytes() in counting, "its region is not shown to count")
    v = fields.read("input", indices, p, circuit.inputs + 1)
    return _Row(pattern, v, fields.read("output", indices, p, circuit.outputs))


def _row_of_point(value: Any, question: Question, p: int) -> _Row:
    fields = Fields(value, "point output")
    assert question.batch is not None
    place = fields.read("point", index, len(question.batch))
    need(question.listing.sure[place], "its point is not shown to count")
    y = fields.read("output", indices, p, question.circuit.outputs)
    return _Row(question.listing.patterns[place], reduce(question.batch[place], p), y)
