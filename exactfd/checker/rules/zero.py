"""The rule `zero`: no dimension is negative."""

from typing import Any

from exactfd.checker.question import Question
from exactfd.checker.reading import Fields


def lower_bound(question: Question, proof: Any) -> int:
    Fields(proof, "rule")
    return 0
