"""A box with fixed inputs is a *slice*. The circuit on it has the same gates and parameters."""

from dataclasses import replace

import numpy as np
from flint import fmpq

from exactfd.checker.box import Box, Side
from exactfd.checker.circuit import Circuit
from exactfd.checker.layers import SparseLayer
from exactfd.checker.matrices import SparseMatrix
from exactfd.checker.numbers import Rationals


def restricted(circuit: Circuit, box: Box) -> tuple[Circuit, Box]:
    """The circuit and the box of the free inputs. If none is free, there is one that nothing reads."""
    if not box.fixed:
        return circuit, box
    sides = [box.sides[i] for i in box.free] or [Side(fmpq(0), fmpq(1))]
    first = _folded(circuit.layers[0].as_sparse, box, len(sides))
    return replace(circuit, layers=[first, *circuit.layers[1:]]), Box(sides)


def restricted_points(points: np.ndarray, box: Box) -> np.ndarray:
    """Rows (t x, t) in the box, as inputs of the restricted circuit."""
    if not box.free:
        return np.tile(np.array([1, 2], object), (len(points), 1))
    return points[:, [*box.free, -1]]


def _folded(layer: SparseLayer, box: Box, fan_in: int) -> SparseLayer:
    """An entry on a fixed input becomes one on t, with the input's value as a factor."""
    matrix = layer.matrix
    own = matrix.rows < layer.width
    sources = matrix.columns[own]
    terms = matrix.terms[own]
    new_source = np.full(layer.fan_in + 1, fan_in, np.int32)
    new_source[box.free] = np.arange(len(box.free))
    factor_of = [side.low if side.is_fixed else fmpq(1) for side in box.sides]
    factors = Rationals.of([*factor_of, fmpq(1)]).at(sources)
    entries = SparseMatrix(
        (layer.width, fan_in + 1),
        rows=matrix.rows[own],
        columns=new_source[sources],
        terms=np.arange(len(terms), dtype=np.int32),
        table=layer.parameters[terms],
    )
    coefficients = Rationals(layer.coefficients[terms], layer.denominator).times(factors)
    values = Rationals(matrix.table[terms], layer.denominator).times(factors)
    return SparseLayer.of(entries, coefficients, values, layer.gates)
