"""The rules that bound a dimension. A new rule is a file with such a function, and a line in a table.

A rule takes the question and its own part of the proof. It returns a true bound, or raises `Rejected`.
"""

from collections.abc import Callable
from typing import Any

from exactfd.checker.question import Question
from exactfd.checker.rules import (
    breakpoints,
    ceiling,
    dependencies,
    distinct_walls,
    kernel,
    rows,
    walls,
    zero,
)

Rule = Callable[[Question, Any], int]

LOWER_BOUNDS: dict[str, Rule] = {
    "zero": zero.lower_bound,
    "rows": rows.lower_bound,
    "walls": walls.lower_bound,
    "distinct walls": distinct_walls.lower_bound,
    "breakpoints": breakpoints.lower_bound,
}
UPPER_BOUNDS: dict[str, Rule] = {
    "ceiling": ceiling.upper_bound,
    "kernel": kernel.upper_bound,
    "dependencies": dependencies.upper_bound,
    "breakpoints": breakpoints.upper_bound,
}
