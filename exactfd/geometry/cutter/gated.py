"""A network as the cutter sees it: only layers of gates, each within the range of floats.

Linear units are multiplied out. So a gate reads the *sources* of a window that ends just before its own
layer: earlier gates' outputs, and before those perhaps the inputs. In a chain the window is one layer.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.circuit import Circuit
from exactfd.core.layer import DenseLayer, Layer
from exactfd.core.limits import TooLarge
from exactfd.core.passes import exact
from exactfd.geometry.integers import quotients

MAX_WRITTEN = 1 << 24  # entries of a layer written out; with their exact copies they take some 50 bytes each
INPUTS = -1  # in the place of a layer's number
_RANGE = 2.0**64  # a layer whose largest entry is past this, or its inverse, is rescaled


class IntegerRows:
    """Like a `Layer`: [W | b] as Python integers over one denominator, and rounded."""

    def __init__(self, numerators: np.ndarray, denominator: int) -> None:
        self.integers = numerators, denominator

    @cached_property
    def floats(self) -> np.ndarray:
        return quotients(*self.integers)


@dataclass(frozen=True)
class GatedLayer:
    """A row for each gate, over the sources from layer `first_source` on. In floats, only a zero is zero."""

    rows: DenseLayer | IntegerRows
    width: int
    first_source: int


def gated_layers(net: Circuit, budget: Budget) -> list[GatedLayer]:
    """Layers whose gates have the signs of the network's."""
    if written_entries(net) > MAX_WRITTEN:
        raise TooLarge(f"cannot cut by a layer that has more than {MAX_WRITTEN:,} entries when written out")
    layers: list[GatedLayer] = []
    linear: IntegerRows | None = None  # the linear units of the layer before, over the sources so far
    first_source = INPUTS
    for layer in net.layers[: net.gate_offsets.index(net.gates)]:
        budget.check()
        rows: DenseLayer | IntegerRows
        if linear is not None:
            rows = _substituted(layer, linear)
        elif isinstance(layer, DenseLayer) and layer.matrix.dtype != object:
            rows = layer
        else:
            rows = IntegerRows(*_first_columns(layer, layer.fan_in + 1))
        if layer.gates == layer.width:
            layers.append(GatedLayer(rows, layer.gates, first_source))
            first_source = len(layers) - 1
            linear = None
            continue
        numerators, denominator = rows.integers
        linear = IntegerRows(numerators[layer.gates :], denominator)
        if layer.gates:
            layers.append(
                GatedLayer(_reduced(numerators[: layer.gates], denominator), layer.gates, first_source)
            )
    return _within_range(layers, net.inputs)


def written_entries(net: Circuit) -> int:
    """The size of the largest matrix that `gated_layers` has to make."""
    largest = 0
    sources = net.inputs
    is_substituted = False
    for layer in net.layers[: net.gate_offsets.index(net.gates)]:
        if is_substituted:
            largest = max(largest, layer.fan_in * sources)
        if is_substituted or not isinstance(layer, DenseLayer):
            largest = max(largest, layer.width * sources)
        is_substituted = layer.gates < layer.width
        sources = sources + layer.gates if is_substituted else layer.gates
    return largest


def source_widths(layers: list[GatedLayer], depth: int, inputs: int) -> list[int]:
    """How many columns each layer of a window takes."""
    window = range(layers[depth].first_source, depth)
    return [inputs if source == INPUTS else layers[source].width for source in window]


def with_gates_in_front(layers: list[GatedLayer], weights: np.ndarray) -> list[GatedLayer]:
    """The layers, with gates that nothing reads put first in the first. Their weights are integers."""
    count, inputs = weights.shape
    numerators, denominator = layers[0].rows.integers
    largest = np.abs(weights).max(axis=1, keepdims=True)
    scale = 1 << int(largest.max()).bit_length()  # brings each new row's largest entry near 1
    front = np.column_stack([weights * (scale // largest) * denominator, np.zeros(count, object)])
    first = _reduced(np.vstack([front, numerators * scale]), denominator * scale)
    widened = [GatedLayer(first, layers[0].width + count, INPUTS)]
    for layer in layers[1:]:
        if layer.first_source <= 0:
            numerators, denominator = layer.rows.integers
            place = inputs if layer.first_source == INPUTS else 0
            layer = replace(
                layer, rows=IntegerRows(np.insert(numerators, [place] * count, 0, axis=1), denominator)
            )
        widened.append(layer)
    return widened


def _first_columns(layer: Layer, count: int) -> tuple[np.ndarray, int]:
    """So many columns of a layer's [W | b], as integers over the layer's denominator."""
    if isinstance(layer, DenseLayer):
        numerators, denominator = layer.integers
        return numerators[:, :count], denominator
    values, denominator = layer.integer_values
    entries = np.flatnonzero(layer.sources < count)
    numerators = np.zeros((layer.width, count), object)
    np.add.at(numerators, (layer.targets[entries], layer.sources[entries]), values[layer.terms[entries]])
    return numerators, denominator


def _substituted(layer: Layer, linear: IntegerRows) -> IntegerRows:
    """A layer over the sources. It reads some gates, which are the latest sources, and then `linear`."""
    inner, inner_denominator = linear.integers
    gates = layer.fan_in - len(inner)
    columns = np.zeros((inner.shape[1], layer.fan_in + 1), object)  # what each source puts into the layer
    columns[:, gates:-1] = inner.T
    columns[-1, -1] = inner_denominator
    through = exact.apply(layer, columns)
    on_gates, _ = _first_columns(layer, gates)
    numerators = np.column_stack([through[:-1, :-1].T, on_gates * inner_denominator, through[-1, :-1]])
    return _reduced(numerators, through[-1, -1])


def _reduced(numerators: np.ndarray, denominator: int) -> IntegerRows:
    common = math.gcd(denominator, *numerators[numerators.nonzero()])
    return IntegerRows(numerators // common if common > 1 else numerators, denominator // common)


def _within_range(layers: list[GatedLayer], inputs: int) -> list[GatedLayer]:
    """Scale layers by powers of two where they are near the ends of the floats' range."""
    shifts = {INPUTS: 0}  # a layer's outputs are 2^shift times the network's
    scaled = []
    for depth, layer in enumerate(layers):
        source_shifts = [shifts[source] for source in range(layer.first_source, depth)]
        largest = np.abs(layer.rows.floats).max()
        shifts[depth] = 0
        if any(source_shifts) or largest > _RANGE or 0 < largest < 1 / _RANGE:
            column_shifts = np.repeat([*source_shifts, 0], [*source_widths(layers, depth, inputs), 1])
            rows, shifts[depth] = _rescaled(layer.rows, column_shifts)
            layer = replace(layer, rows=rows)
        scaled.append(layer)
    return scaled


def _rescaled(rows: DenseLayer | IntegerRows, column_shifts: np.ndarray) -> tuple[IntegerRows, int]:
    """The rows for sources that are 2^shift too large, times the 2^k that brings them near 1; and k."""
    numerators, denominator = rows.integers
    most = int(column_shifts.max())
    numerators = numerators << (most - column_shifts).astype(object)
    denominator <<= most
    shift = denominator.bit_length() - np.abs(numerators).max().bit_length()
    return IntegerRows(numerators << max(shift, 0), denominator << max(-shift, 0)), shift
