"""What a move of the parameters does to the layers' matrices, and their rows in integers."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from exactfd.core.algebra.sparse import Vector
from exactfd.core.layer import DenseLayer, Layer, SparseLayer
from exactfd.network import Network

Variation = list[dict[int, Vector]]
"""A change to each layer's [W | b], by unit and source, up to one positive factor."""


def variation(net: Network, vector: Vector) -> Variation:
    """The change as the parameters move along an integer vector."""
    changes: Variation = [{} for _ in net.layers]
    elsewhere = []
    for column, value in vector.items():
        depth = bisect_right(net.parameter_offsets, column) - 1
        layer = net.layers[depth] if depth < len(net.layers) else None
        if isinstance(layer, DenseLayer):
            neuron, source = divmod(column - net.parameter_offsets[depth], layer.block)
            changes[depth].setdefault(neuron, {})[source] = value
        else:
            elsewhere.append(column)
    if not elsewhere:
        return changes
    rates: list[tuple[int, int, int, Fraction]] = []
    for depth, layer in enumerate(net.layers):
        if isinstance(layer, SparseLayer):
            rates += [(depth, *rate) for rate in _entry_rates(layer, vector, elsewhere)]
    denominator = math.lcm(*{rate.denominator for *_, rate in rates})
    for rows in changes:
        for row in rows.values():
            row.update({source: value * denominator for source, value in row.items()})
    for depth, unit, source, rate in rates:
        row = changes[depth].setdefault(unit, {})
        row[source] = row.get(source, 0) + rate.numerator * (denominator // rate.denominator)
    return changes


def integer_row(layer: SparseLayer, unit: int) -> Vector:
    """A row of [W | b], times the denominator of the layer's `integer_values`."""
    own = slice(layer.starts[unit], layer.starts[unit + 1])
    row: Vector = {}
    for source, value in zip(
        layer.sources[own].tolist(), layer.integer_values[0][layer.terms[own]], strict=True
    ):
        row[source] = row.get(source, 0) + value
    return row


def readers(layer: Layer, sources: list[int]) -> Iterable[int]:
    """The units that have an entry on one of these sources."""
    if isinstance(layer, DenseLayer):
        return range(layer.width)
    read = np.zeros(layer.fan_in + 1, bool)
    read[sources] = True
    return np.unique(layer.targets[read[layer.sources]]).tolist()


def _entry_rates(layer: SparseLayer, vector: Vector, columns: list[int]) -> list[tuple[int, int, Fraction]]:
    """The unit, the source and the rate of each entry that holds one of these parameters."""
    moved = np.isin(layer.parameters, columns)
    if not moved.any():
        return []
    rates = {
        term: Fraction(layer.coefficients[term]) * vector[int(layer.parameters[term])]
        for term in np.flatnonzero(moved).tolist()
    }
    entries = np.flatnonzero(moved[layer.terms])
    parts = (part[entries].tolist() for part in (layer.targets, layer.sources, layer.terms))
    return [(unit, source, rates[term]) for unit, source, term in zip(*parts, strict=True)]
