"""Whether the outputs are smooth in the parameters: no gate at 0 passes its kink on to an output."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np
from flint import fmpq

from exactfd.checker.circuit import Circuit
from exactfd.checker.layers import FIXED, SparseLayer

Value = dict[int, Any]
"""A *formal value*, which holds for all parameters: a rational multiple of each symbol."""


def smooth(circuit: Circuit, signs: np.ndarray, points: np.ndarray | None = None) -> np.ndarray:
    """For each row of signs, which are those of a region, or of a batch at these rows (t x, t)."""
    result = np.ones(len(signs), bool)
    for rows in circuit.rows_with_zeros(signs):
        zero = signs[rows] == 0
        on_open_path = _reached(circuit, signs[rows]) & _reaching(circuit, signs[rows])
        result[rows] = ~(zero & on_open_path).any(axis=1)
    # Nothing cancels in a dense chain, so there an open path decides.
    if not circuit.chain:
        for row in np.flatnonzero(~result):
            point = None if points is None else points[row]
            result[row] = not _FormalValues().reach_an_output_with_a_kink(circuit, signs[row], point)
    return result


def _reached(circuit: Circuit, signs: np.ndarray) -> np.ndarray:
    """The gates that an input or t reaches through gates that are not negative."""
    reached = np.zeros(signs.shape, bool)
    units = np.ones((len(signs), circuit.inputs), bool)
    for layer in circuit.gated_layers:
        units = layer.fed_by(np.column_stack([units, np.ones(len(signs), bool)]))
        reached[:, layer.gates] = units[:, : layer.gated]
        units[:, : layer.gated] &= signs[:, layer.gates] >= 0
    return reached


def _reaching(circuit: Circuit, signs: np.ndarray) -> np.ndarray:
    """The gates that reach an output through gates that are not negative."""
    reaching = np.zeros(signs.shape, bool)
    units = np.ones((len(signs), circuit.outputs), bool)
    for layer in reversed(circuit.layers):
        reaching[:, layer.gates] = units[:, : layer.gated]
        units[:, : layer.gated] &= signs[:, layer.gates] >= 0
        units = layer.feeding(units)
    return reaching


class _FormalValues:
    """The symbols are t, each input, a parameter times a value, and the kink that a gate at 0 makes."""

    def __init__(self) -> None:
        self.numbers: dict[Hashable, int] = {}
        self.kinked: set[int] = set()

    def reach_an_output_with_a_kink(self, circuit: Circuit, signs: np.ndarray, point: Any) -> bool:
        t = self._symbol("t")
        if point is None:
            values = [{self._symbol(("input", i)): 1} for i in range(circuit.inputs)]
        else:
            values = [{t: fmpq(x, point[-1])} if x else {} for x in point[:-1]]
        for layer in circuit.layers:
            values = self._pre_activations(layer.as_sparse, [*values, {t: 1}])
            for unit, sign in enumerate(signs[layer.gates].tolist()):
                if sign < 0:
                    values[unit] = {}
                elif sign == 0 and values[unit]:
                    values[unit] = {self._symbol(("kink", layer.gates.start + unit), kinked=True): 1}
        return any(map(self._has_kink, values))

    def _pre_activations(self, layer: SparseLayer, sources: list[Value]) -> list[Value]:
        keys = [frozenset(value.items()) for value in sources]
        kinked = [self._has_kink(value) for value in sources]
        coefficients = [fmpq(numerator, layer.denominator) for numerator in layer.coefficients]
        parameters = layer.parameters.tolist()
        totals: list[Value] = [defaultdict(int) for _ in range(layer.width + 1)]
        matrix = layer.matrix
        for unit, source, term in zip(*map(list, (matrix.rows, matrix.columns, matrix.terms)), strict=True):
            value = sources[source]
            if value and parameters[term] != FIXED:
                value = {self._symbol((parameters[term], keys[source]), kinked[source]): 1}
            for symbol, multiple in value.items():
                totals[unit][symbol] += coefficients[term] * multiple
        return [{symbol: multiple for symbol, multiple in total.items() if multiple} for total in totals[:-1]]

    def _symbol(self, key: Hashable, kinked: bool = False) -> int:
        number = self.numbers.setdefault(key, len(self.numbers))
        if kinked:
            self.kinked.add(number)
        return number

    def _has_kink(self, value: Value) -> bool:
        return not self.kinked.isdisjoint(value)
