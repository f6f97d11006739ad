"""What each unit computes for *all* values of the parameters, once the gates are frozen.

A *formal value* is a combination of symbols with rational coefficients. The constant and each input are
symbols; so is a parameter times a formal value; and so is the *kink* that a gate at 0 makes of a value that
is not formally 0. Equal values get one number, as in a compiler's value numbering, so arrays can hold them.
"""

from collections.abc import Hashable, Iterator
from fractions import Fraction

import numpy as np

from exactfd.core.circuit import Circuit
from exactfd.core.layer import FIXED, DenseLayer, SparseLayer

# The numbers of two values.
ZERO = 0
ONE = 1

Coefficient = int | Fraction
Combination = dict[int, Coefficient]  # a symbol has the number of the value that is that symbol alone


class FormalValues:
    """Numbers for the formal values of one network. Arrays have a row for each pattern."""

    def __init__(self, net: Circuit) -> None:
        self.net = net
        self._combinations: list[Combination] = [{}]
        self._first_kinks = [net.gates]  # of each value: the least gate whose kink it holds, or else `gates`
        self._numbers: dict[Hashable, int] = {frozenset(): ZERO}
        self._sums: list[dict[bytes, int]] = [{} for _ in net.layers]
        self._symbol("constant")

    def inputs(self, count: int, points: np.ndarray | None) -> np.ndarray:
        """Symbols; or at given points, multiples of the constant."""
        if points is None:
            return np.tile([self._symbol(("input", j)) for j in range(self.net.inputs)], (count, 1))
        distinct, places = np.unique(points, return_inverse=True)
        numbers = [self._number({ONE: Fraction(x)}) for x in distinct.tolist()]
        return np.array(numbers)[places].reshape(points.shape)

    def forward(
        self, values: np.ndarray, signs: np.ndarray, wanted: list[np.ndarray]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each layer: which gates make a kink, and the values. Only the `wanted` units are worked out."""
        for depth, layer in enumerate(self.net.layers):
            sources = np.column_stack([values, np.full(len(values), ONE)])
            if isinstance(layer, DenseLayer):
                values = self._dense(depth, sources[:, : layer.block]) * wanted[depth]
            else:
                values = self._sparse(depth, layer, sources, wanted[depth])
            own_signs = signs[:, self.net.gates_of(depth)]
            gates = values[:, : layer.gates]
            gates[own_signs < 0] = ZERO
            kinked = (own_signs == 0) & (gates != ZERO)
            numbers = self.net.gate_offsets[depth] + np.nonzero(kinked)[1]
            gates[kinked] = self._kinks(np.minimum(numbers, self.first_kinks(gates[kinked])), numbers)
            yield kinked, values

    def first_kinks(self, values: np.ndarray) -> np.ndarray:
        """For each value, the least gate whose kink it holds, or the number of gates if there is none."""
        return np.array(self._first_kinks)[values]

    def _kinks(self, firsts: np.ndarray, gates: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(firsts * self.net.gates + gates, return_inverse=True)
        symbols = [self._symbol(("kink", pair), pair // self.net.gates) for pair in distinct.tolist()]
        return np.array(symbols, np.int64)[places]

    def _dense(self, depth: int, sources: np.ndarray) -> np.ndarray:
        """Each unit has parameters of its own, so it equals no other: one symbol can stand for its sum."""
        units = range(self.net.layers[depth].width)
        firsts, places = np.unique(self.first_kinks(sources).min(axis=1), return_inverse=True)
        symbols = [[self._symbol((depth, unit, first), first) for unit in units] for first in firsts.tolist()]
        return np.array(symbols)[places] * (sources != ZERO).any(axis=1, keepdims=True)

    def _sparse(self, depth: int, layer: SparseLayer, sources: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        values = np.zeros(wanted.shape, np.int64)
        lengths = np.diff(layer.starts)
        sums = self._sums[depth]
        for length in np.unique(lengths[lengths > 0]).tolist():
            rows, units = np.nonzero(wanted & (lengths == length))
            entries = layer.starts[units, None] + np.arange(length)
            read = sources[rows[:, None], layer.sources[entries]]
            alive = (read != ZERO).any(axis=1)
            pairs = np.stack([layer.terms[entries[alive]], read[alive]], axis=-1).astype(np.int32)
            keys = pairs.reshape(-1, 2 * length).view(f"V{8 * length}").ravel().tolist()
            for key in dict.fromkeys(keys):
                if key not in sums:
                    sums[key] = self._sum(layer, np.frombuffer(key, np.int32).reshape(-1, 2))
            values[rows[alive], units[alive]] = list(map(sums.__getitem__, keys))
        return values

    def _sum(self, layer: SparseLayer, pairs: np.ndarray) -> int:
        """The sum of each term times its value."""
        terms, values = pairs[pairs[:, 1] != ZERO].T
        entries = zip(layer.coefficients[terms].tolist(), layer.parameters[terms].tolist(), strict=True)
        total: Combination = {}
        for (coefficient, parameter), value in zip(entries, values.tolist(), strict=True):
            factor = int(coefficient) if abs(coefficient) == 1 else Fraction(coefficient)
            if parameter != FIXED:
                value = self._symbol((parameter, value), self._first_kinks[value])
            for symbol, multiple in self._combinations[value].items():
                total[symbol] = total.get(symbol, 0) + factor * multiple
        return self._number(total)

    def _symbol(self, key: Hashable, first_kink: int | None = None) -> int:
        if key not in self._numbers:
            self._numbers[key] = len(self._combinations)
            self._combinations.append({self._numbers[key]: 1})
            self._first_kinks.append(self.net.gates if first_kink is None else first_kink)
        return self._numbers[key]

    def _number(self, combination: Combination) -> int:
        combination = {symbol: multiple for symbol, multiple in combination.items() if multiple}
        if list(combination.values()) == [1]:
            return next(iter(combination))
        key = frozenset(combination.items())
        if key not in self._numbers:
            self._numbers[key] = len(self._combinations)
            self._combinations.append(combination)
            self._first_kinks.append(min(self._first_kinks[symbol] for symbol in combination))
        return self._numbers[key]
