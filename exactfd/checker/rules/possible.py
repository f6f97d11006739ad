"""Which patterns an identity must hold on. A *state* stands for those that agree with the gates chosen."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np

from exactfd.checker.algebra import from_mask, to_mask
from exactfd.checker.facts.cubes import Cube
from exactfd.checker.numbers import Vector


class Possible(Protocol):
    """A state is None if it is sure that no pattern is left."""

    start: Any

    def narrow(self, state: Any, gate: int, on: bool) -> Any:
        """The state with one more gate chosen."""

    def vanishes(self, state: Any, form: Vector) -> bool:
        """Whether a linear form in (x, t), which is not 0, is 0 wherever these patterns count."""


class ListedPatterns:
    """A state has a bit for each row of `on` and `off`, which flag the states that each gate may have.

    In a batch, row i is that of points[i].
    """

    def __init__(self, on: np.ndarray, off: np.ndarray, points: np.ndarray | None = None) -> None:
        self.start = (1 << len(on)) - 1 or None
        self._points = points
        self._rows_with = {True: _column_masks(on), False: _column_masks(off)}

    def narrow(self, state: int, gate: int, on: bool) -> int | None:
        return state & self._rows_with[on][gate] or None

    def vanishes(self, state: int, form: Vector) -> bool:
        if self._points is None:
            return False
        points = self._points[from_mask(state, len(self._points))]
        return not points[:, list(form)].dot(np.array(list(form.values()), object)).any()


def _column_masks(flags: np.ndarray) -> list[int]:
    return [to_mask(column) for column in flags.T.copy()]


class UnrefutedPatterns:
    """A state is the cube of the gates chosen. It is impossible if it contains one of the facts."""

    def __init__(self, facts: Iterable[Cube]) -> None:
        self.start = Cube(0, 0)
        self._facts_with: dict[tuple[int, bool], list[Cube]] = defaultdict(list)
        for fact in facts:
            for literal in fact.literals():
                self._facts_with[literal].append(fact)

    def narrow(self, state: Cube, gate: int, on: bool) -> Cube | None:
        cube = state.with_literal(gate, on)
        if cube.off & cube.on or any(map(cube.contains, self._facts_with[gate, on])):
            return None
        return cube

    def vanishes(self, state: Cube, form: Vector) -> bool:
        return False
