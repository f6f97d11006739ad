"""The rule `distinct walls`: with one hidden layer, each neuron with a wall of its own counts in full."""

import math
from collections import Counter
from typing import Any

from exactfd.checker.box import Box
from exactfd.checker.question import Question
from exactfd.checker.reading import Fields, need


def lower_bound(question: Question, proof: Any) -> int:
    Fields(proof, "rule")
    need(
        question.batch is None and question.measure is None, "it is not for a batch or an effective dimension"
    )
    layers = question.circuit.chain
    need(len(layers) == 2 and layers[0].gated and not layers[1].gated, "it is for one hidden layer of ReLUs")
    hidden, last = layers
    rows = hidden.matrix.array[:-1].tolist()
    need(all(any(row) for row in rows), "a neuron is always 0")
    walls = [_up_to_a_factor(row) for row in rows]
    repeats = Counter(walls)
    total = last.width if last.has_bias else 0
    for neuron, wall in enumerate(walls):
        is_read = last.matrix.array[:-1, neuron].any()
        opposite = tuple(-entry for entry in wall)
        changes_sign = all(_is_positive_somewhere(form, question.domain) for form in (wall, opposite))
        if is_read and changes_sign and repeats[wall] == 1:
            total += hidden.block + last.width - 1
    return total


def _up_to_a_factor(row: list[int]) -> tuple[int, ...]:
    divisor = math.gcd(*row)
    primitive = tuple(entry // divisor for entry in row)
    return max(primitive, tuple(-entry for entry in primitive))


def _is_positive_somewhere(form: tuple[int, ...], domain: Box) -> bool:
    greatest = form[-1]
    for weight, side in zip(form[:-1], domain.sides, strict=True):
        if weight == 0:
            continue
        end = side.high if weight > 0 else side.low
        if end is None:
            return True
        greatest += weight * end
    return greatest > 0
