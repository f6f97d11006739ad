"""A network as the cutter sees it: only layers of gates, each within the range of floats.

Linear units are multiplied out. So a gate reads the *sources* of a window that ends just before its own
layer: earlier gates' outputs, and before those perhaps the inputs. In a chain the window is one layer.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from exactfd.core.circuit import Circuit
from exactfd.core.layer import Layer
from exactfd.core.limits import MAX_EXPANDED, TooLarge
from exactfd.core.passes.exact import product
from exactfd.geometry.integers import quotients

INPUTS = -1  # in the place of a layer's number
_RANGE = 2.0**64  # a layer whose largest entry is past this, or its inverse, is rescaled


class Rows:
    """Like a `Layer`: [W | b] as Python integers over one denominator, and rounded."""

    def __init__(self, numerators: np.ndarray, denominator: int) -> None:
        self.integers = numerators, denominator

    @cached_property
    def floats(self) -> np.ndarray:
        return quotients(*self.integers)


@dataclass(frozen=True)
class GatedLayer:
    """A row for each gate, over the sources from layer `first_source` on. In floats, only a zero is zero."""

    rows: Layer | Rows
    width: int
    first_source: int


def gated_layers(net: Circuit) -> list[GatedLayer]:
    """Layers whose gates have the signs of the network's."""
    layers: list[GatedLayer] = []
    linear: Rows | None = None  # the linear units of the layer before, over the sources so far
    first_source = INPUTS
    plain_sources = net.inputs  # the units of the layer before that are sources themselves
    for layer in net.layers[: net.gate_offsets.index(net.gates)]:
        rows: Layer | Rows = layer
        if linear is not None:
            rows = _substituted(layer, linear, plain_sources)
        elif layer.matrix.dtype == object or layer.gates < layer.width:
            rows = Rows(*layer.integers)
        plain_sources = layer.gates
        if layer.gates == layer.width:
            layers.append(GatedLayer(rows, layer.gates, first_source))
            first_source = len(layers) - 1
            linear = None
            continue
        numerators, denominator = rows.integers
        linear = Rows(numerators[layer.gates :], denominator)
        if layer.gates:
            layers.append(
                GatedLayer(_reduced(numerators[: layer.gates], denominator), layer.gates, first_source)
            )
    return _within_range(layers, net.inputs)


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
            layer = replace(layer, rows=Rows(np.insert(numerators, [place] * count, 0, axis=1), denominator))
        widened.append(layer)
    return widened


def _substituted(layer: Layer, linear: Rows, gates: int) -> Rows:
    """A layer over the sources. It reads so many gates, which are the latest sources, and then `linear`."""
    inner, inner_denominator = linear.integers
    if layer.width * (inner.shape[1] + gates) > MAX_EXPANDED:
        raise TooLarge("cannot enumerate regions: the layers with no ReLU are too wide to multiply out")
    outer, outer_denominator = layer.integers
    through = product(outer[:, gates:-1], inner)
    constants = through[:, -1] + outer[:, -1] * inner_denominator
    numerators = np.column_stack([through[:, :-1], outer[:, :gates] * inner_denominator, constants])
    return _reduced(numerators, outer_denominator * inner_denominator)


def _reduced(numerators: np.ndarray, denominator: int) -> Rows:
    common = math.gcd(denominator, *numerators.flat)
    return Rows(numerators // common, denominator // common)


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


def _rescaled(rows: Layer | Rows, column_shifts: np.ndarray) -> tuple[Rows, int]:
    """The rows for sources that are 2^shift too large, times the 2^k that brings them near 1; and k."""
    numerators, denominator = rows.integers
    most = int(column_shifts.max())
    numerators = numerators << (most - column_shifts).astype(object)
    denominator <<= most
    shift = denominator.bit_length() - np.abs(numerators).max().bit_length()
    return Rows(numerators << max(shift, 0), denominator << max(-shift, 0)), shift
