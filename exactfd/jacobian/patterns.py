"""A list of gate patterns as bit sets, to ask which of them satisfy a cube."""

from itertools import accumulate, islice
from operator import and_

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.circuit import Circuit
from exactfd.core.passes import exact

Literal = tuple[int, bool]
Cube = tuple[Literal, ...]

_EXACT_WORK = 100  # operations for each product of an exact pass
_MOST_VALUES = 1 << 21  # that are remembered: some 200 MB


class Patterns:
    """Bit i of a *set* stands for pattern i. `points`, if given, holds for each an exact row (x, 1).

    >>> patterns = Patterns(np.array([[True, False], [True, True]]))
    >>> patterns.where(((0, True), (1, False))), patterns.reduce(((0, False), (1, True)))
    (1, ((0, False),))
    """

    def __init__(self, gates: np.ndarray, points: np.ndarray | None = None) -> None:
        self.points = points
        self._gates = gates
        self._values: dict[tuple[int, int], np.ndarray] = {}
        self.all = (1 << len(gates)) - 1
        columns = np.packbits(gates, axis=0, bitorder="little").T.copy()
        self.on = [int.from_bytes(column, "little") for column in columns]

    def where(self, cube: Cube) -> int:
        """The set of the patterns that satisfy every literal."""
        chosen = self.all
        for gate, on in cube:
            chosen &= self.on[gate] if on else ~self.on[gate]
        return chosen

    def reduce(self, cube: Cube) -> Cube:
        """A sorted, minimal part of a cube that no pattern satisfies, which still none does."""
        sets = [self.on[gate] if on else self.all ^ self.on[gate] for gate, on in cube]
        before = [self.all, *accumulate(sets, and_)]
        after = self.all
        kept = []
        for i in reversed(range(len(cube))):
            if before[i] & after:
                kept.append(cube[i])
                after &= sets[i]
        return tuple(sorted(kept))

    def values(self, net: Circuit, point: int, depth: int, budget: Budget) -> np.ndarray:
        """A layer's values at one of the points, as integers (h t, t)."""
        assert self.points is not None
        if (point, depth) not in self._values:
            if len(self._values) * max(net.architecture) > _MOST_VALUES:
                self._values.clear()
            budget.spend(_EXACT_WORK * net.products)
            gates = self._gates[point]
            start = exact.homogeneous(np.asarray(self.points[point : point + 1, :-1]))
            z = next(islice(exact.forward(net, start, gates), depth, None))
            self._values[point, depth] = exact.activate(net.layers[depth], z, gates[net.gates_of(depth)])[0]
        return self._values[point, depth]

    def members(self, chosen: int) -> np.ndarray:
        """The indices in a set."""
        raw = np.frombuffer(chosen.to_bytes(chosen.bit_length() // 8 + 1, "little"), np.uint8)
        return np.flatnonzero(np.unpackbits(raw, bitorder="little"))
