"""A list of gate patterns as bit sets, to ask which of them satisfy a cube."""

from itertools import accumulate
from operator import and_

import numpy as np

Literal = tuple[int, bool]
Cube = tuple[Literal, ...]


class Patterns:
    """Bit i of a *set* stands for pattern i. `points`, if given, holds for each an exact row (x, 1).

    >>> patterns = Patterns(np.array([[True, False], [True, True]]))
    >>> patterns.where(((0, True), (1, False))), patterns.reduce(((0, False), (1, True)))
    (1, ((0, False),))
    """

    def __init__(self, gates: np.ndarray, points: np.ndarray | None = None) -> None:
        self.points = points
        self.all = (1 << len(gates)) - 1
        self.on = [int.from_bytes(column, "little") for column in np.packbits(gates, 0, "little").T.copy()]

    def where(self, cube: Cube) -> int:
        """The set of the patterns that satisfy every literal."""
        chosen = self.all
        for gate, on in cube:
            chosen &= self.on[gate] if on else ~self.on[gate]
        return chosen

    def reduce(self, cube: Cube) -> Cube:
        """A sorted, minimal part of a cube that no pattern satisfies, which still none does."""
        sets = [self.on[gate] if on else self.all ^ self.on[gate] for gate, on in cube]
        before, after, kept = [self.all, *accumulate(sets, and_)], self.all, []
        for i in reversed(range(len(cube))):
            if before[i] & after:
                kept.append(cube[i])
                after &= sets[i]
        return tuple(sorted(kept))

    def members(self, chosen: int) -> np.ndarray:
        """The indices in a set."""
        raw = np.frombuffer(chosen.to_bytes(chosen.bit_length() // 8 + 1, "little"), np.uint8)
        return np.flatnonzero(np.unpackbits(raw, bitorder="little"))
