"""A list of gate patterns as bit sets, to ask which of them satisfy a cube."""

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
        for literal in reversed(cube):
            rest = tuple(other for other in cube if other != literal)
            if not self.where(rest):
                cube = rest
        return tuple(sorted(cube))

    def members(self, chosen: int) -> np.ndarray:
        """The indices in a set."""
        raw = np.frombuffer(chosen.to_bytes(chosen.bit_length() // 8 + 1, "little"), np.uint8)
        return np.flatnonzero(np.unpackbits(raw, bitorder="little"))
