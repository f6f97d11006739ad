"""Directions in parameter space that change no output, on any pattern and for any values of the parameters.

Let each hidden layer's (z, t) change at the rate A_k (z, t), where the *generator* A_k commutes with the
gates. No output changes if each layer's matrix M_k changes at the rate A_k M_k - M_k A_(k-1).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from exactfd.checker.algebra import reduce
from exactfd.checker.layers import FIXED, Layer, SparseLayer
from exactfd.checker.numbers import Rationals, Vector
from exactfd.checker.reading import Fields, index, indices, indices_or_none, need


class Direction(NamedTuple):
    """For each i, parameter parameters[i] moves at the rate coefficients[i] times the parameter
    multipliers[i], or times 1 if that is `FIXED`."""

    parameters: np.ndarray
    multipliers: np.ndarray
    coefficients: Rationals

    def at(self, theta: np.ndarray, p: int) -> Vector:
        """A multiple of it modulo p, at parameters with these residues."""
        factors = np.where(self.multipliers == FIXED, 1, theta[self.multipliers])
        rates = reduce(self.coefficients.numerators, p) * factors % p
        vector: Vector = {}
        for parameter, rate in zip(self.parameters.tolist(), rates.tolist(), strict=True):
            vector[parameter] = vector.get(parameter, 0) + rate
        return vector


class _Generator(NamedTuple):
    """A_k has rates[i] in row units[i] and column sources[i]."""

    units: np.ndarray
    sources: np.ndarray
    rates: Rationals


class _Change(NamedTuple):
    """Of a layer's matrix: amounts[i] times the parameter multipliers[i], or 1, at (rows[i], columns[i])."""

    rows: np.ndarray
    columns: np.ndarray
    multipliers: np.ndarray
    amounts: Rationals


def unused_parameters(layers: Sequence[Layer], parameters: int) -> np.ndarray:
    used = np.zeros(parameters + 1, bool)  # the last serves `FIXED`
    for layer in layers:
        used[layer.used_parameters] = True
    return np.flatnonzero(~used[:-1])


def verified_direction(value: Any, layers: Sequence[Layer], parameters: int) -> Direction:
    fields = Fields(value, "generators parameters multipliers coefficients")
    moved = fields.read("parameters", indices, parameters)
    direction = Direction(
        np.array(moved, np.int64),
        np.array(fields.read("multipliers", indices_or_none, parameters, len(moved)), np.int64),
        fields.read("coefficients", Rationals.read, len(moved)),
    )
    generators = dict(fields.each("generators", _generator, layers))
    for depth, layer in enumerate(layers):
        changes = [_by_parameters(layer.as_sparse, direction)]
        if depth in generators:
            changes.append(_less_generator_after(layer.as_sparse, generators[depth]))
        if depth - 1 in generators:
            changes.append(_plus_generator_before(layer.as_sparse, generators[depth - 1]))
        need(_cancel(changes, layer.fan_in + 1), f"it does not change layer {depth} as its generators do")
    return direction


def _generator(value: Any, layers: Sequence[Layer]) -> tuple[int, _Generator]:
    fields = Fields(value, "layer units sources rates")
    depth = fields.read("layer", index, len(layers) - 1)
    layer = layers[depth]
    units = np.array(fields.read("units", indices, layer.width), np.int64)
    sources = np.array(fields.read("sources", indices, layer.width + 1, len(units)), np.int64)
    at_a_gate = np.minimum(units, sources) < layer.gated
    need((units == sources)[at_a_gate].all(), "it does more to a gate than scale it")
    return depth, _Generator(units, sources, fields.read("rates", Rationals.read, len(units)))


def _by_parameters(layer: SparseLayer, direction: Direction) -> _Change:
    """dM."""
    entries, which = layer.by_parameter.members(direction.parameters)
    amounts = _amounts(layer, entries, direction.coefficients.at(which))
    return _Change(
        layer.matrix.rows[entries], layer.matrix.columns[entries], direction.multipliers[which], amounts
    )


def _less_generator_after(layer: SparseLayer, generator: _Generator) -> _Change:
    """-A M."""
    entries, which = layer.matrix.by_row.members(generator.sources)
    multipliers = layer.parameters[layer.matrix.terms[entries]]
    amounts = _amounts(layer, entries, generator.rates.negated().at(which))
    return _Change(generator.units[which], layer.matrix.columns[entries], multipliers, amounts)


def _plus_generator_before(layer: SparseLayer, generator: _Generator) -> _Change:
    """M A."""
    entries, which = layer.matrix.by_column.members(generator.units)
    multipliers = layer.parameters[layer.matrix.terms[entries]]
    amounts = _amounts(layer, entries, generator.rates.at(which))
    return _Change(layer.matrix.rows[entries], generator.sources[which], multipliers, amounts)


def _amounts(layer: SparseLayer, entries: np.ndarray, rates: Rationals) -> Rationals:
    """The entries' coefficients times the rates, and all times the layer's denominator."""
    coefficients = layer.coefficients[layer.matrix.terms[entries]]
    return Rationals(coefficients * rates.numerators, rates.denominator)


def _cancel(changes: list[_Change], columns: int) -> bool:
    """Whether the amounts at each position, and with each multiplier, add up to 0."""
    positions = np.concatenate(
        [change.rows.astype(np.int64) * columns + change.columns for change in changes]
    )
    if not len(positions):
        return True
    multipliers = np.concatenate([change.multipliers for change in changes])
    amounts = Rationals.joined([change.amounts for change in changes]).numerators
    order = np.lexsort((multipliers, positions))
    differs = (np.diff(positions[order]) != 0) | (np.diff(multipliers[order]) != 0)
    starts = np.flatnonzero(np.append(True, differs))
    return not np.add.reduceat(amounts[order], starts).any()
