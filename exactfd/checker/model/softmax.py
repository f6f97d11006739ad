"""A softmax forgets just the sum direction of its inputs, so it has the dimension of their differences."""

from dataclasses import replace

import numpy as np
from flint import fmpq

from exactfd.checker.circuit import Circuit
from exactfd.checker.layers import FIXED, DenseLayer, SparseLayer
from exactfd.checker.matrices import SparseMatrix
from exactfd.checker.numbers import Rationals


def contrasts(circuit: Circuit, groups: list[list[int]], scale: list[fmpq]) -> Circuit:
    """A circuit with the same gates, whose Jacobian has the rank of that of the softmax of each group.

    `scale` holds the fixed factor between each output and the softmax.
    """
    if not groups:
        return circuit
    last = circuit.layers[-1]
    over_all_alike = groups == [list(range(circuit.outputs))] and len(set(scale)) == 1
    if over_all_alike and isinstance(last, DenseLayer) and not last.gated and last.width > 1:
        return _without_first_row(circuit, last)
    return _with_differences(circuit, groups, scale)


def _without_first_row(circuit: Circuit, last: DenseLayer) -> Circuit:
    """The rows W_i - W_0 of a dense last layer become its parameters. W_0 then has no effect, and goes."""
    rows = last.matrix.array[:-1]
    differences = Rationals(rows[1:] - rows[0], last.denominator)
    layer = DenseLayer.of(differences, last.gates, last.has_bias, last.first_parameter)
    earlier = circuit.theta.at(slice(last.parameters.start))
    own = Rationals(differences.numerators[:, : last.block].ravel(), last.denominator)
    unused = circuit.theta.at(slice(last.parameters.stop, None))
    return replace(
        circuit, layers=[*circuit.layers[:-1], layer], theta=Rationals.joined([earlier, own, unused])
    )


def _with_differences(circuit: Circuit, groups: list[list[int]], scale: list[fmpq]) -> Circuit:
    """Add a fixed layer: each output, less the first of its group. Those first ones are left out."""
    first_of = {output: group[0] for group in groups for output in group}
    kept = [output for output in range(circuit.outputs) if first_of.get(output) != output]
    rows = list(range(len(kept)))
    columns = list(kept)
    factors = [scale[output] for output in kept]
    for row, output in enumerate(kept):
        if output in first_of:
            rows.append(row)
            columns.append(first_of[output])
            factors.append(-scale[first_of[output]])
    entries = SparseMatrix(
        (max(len(kept), 1), circuit.outputs + 1),  # a constant function keeps one unit, with no entry
        rows=np.array(rows, np.int32),
        columns=np.array(columns, np.int32),
        terms=np.arange(len(rows), dtype=np.int32),
        table=np.full(len(rows), FIXED),
    )
    values = Rationals.of(factors)
    layer = SparseLayer.of(entries, values, values, slice(circuit.gates, circuit.gates))
    return replace(circuit, layers=[*circuit.layers, layer])
