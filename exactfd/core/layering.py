"""From units that may read any earlier unit, to layers that read only the layer before."""

from typing import NamedTuple

import numpy as np

from exactfd.core.circuit import Circuit, Provenance, Tournaments
from exactfd.core.forms import CONSTANT, Forms, stack
from exactfd.core.graph import Graph
from exactfd.core.layer import FIXED, DenseLayer, Layer, SparseLayer
from exactfd.core.limits import MAX_PRODUCTS
from exactfd.core.numbers import exact_array, exact_concatenation, exact_product
from exactfd.errors import InputError

_NEVER = np.iinfo(np.int64).max


class Stage(NamedTuple):
    """New units, all with a ReLU or none, and the number of the step that made them."""

    forms: Forms
    gated: bool
    step: int


def assemble(graph: Graph, stages: list[Stage], tournaments: Tournaments) -> Circuit:
    """A layer for each stage: its own units, then a copy of each earlier unit that is still to be read."""
    numbering = _Numbering(graph, stages)
    last_reader = _last_readers(graph.inputs, stages)
    before = np.arange(graph.inputs)  # the units of the layer before, in its order
    count = graph.inputs
    column = np.zeros(len(last_reader), np.int32)
    layers: list[Layer] = []
    offsets = [0]
    for depth, stage in enumerate(stages):
        carried = np.sort(before[last_reader[before] > depth])
        forms = stack([stage.forms, Forms.of_units(carried)]) if len(carried) else stage.forms
        column[before] = np.arange(len(before))
        sources = np.where(forms.units == CONSTANT, len(before), column[np.maximum(forms.units, 0)])
        gates = len(stage.forms) if stage.gated else 0
        layers.append(numbering.layer(forms, sources.astype(np.int32), len(before), gates))
        offsets.append(numbering.count)
        if sum(layer.products for layer in layers) > 2 * MAX_PRODUCTS:
            raise InputError(f"a forward pass takes more than the limit of {MAX_PRODUCTS:,} products")
        before = np.concatenate([count + np.arange(len(stage.forms)), carried])
        count += len(stage.forms)
    places = numbering.places()
    provenance = Provenance(
        places,
        {name: tensor.shape for name, tensor in graph.tensors.items()},
        tuple(graph.steps[stage.step].name if graph.steps else "input" for stage in stages),
        tuple(len(stage.forms) for stage in stages),
    )
    return Circuit(layers, numbering.values[places], offsets, provenance, tournaments)


def _last_readers(inputs: int, stages: list[Stage]) -> np.ndarray:
    """For each unit, the last stage that reads it, or -1."""
    last = np.full(inputs + sum(len(stage.forms) for stage in stages), -1)
    for depth, stage in enumerate(stages):
        last[stage.forms.units[stage.forms.units != CONSTANT]] = depth
    return last


class _Numbering:
    """Numbers the parameters as they first appear: by layer, by unit, by source, and then by place."""

    def __init__(self, graph: Graph, stages: list[Stage]) -> None:
        tensors = graph.tensors.values()
        self.values = exact_concatenation([np.zeros(0), *(tensor.values.ravel() for tensor in tensors)])
        self.count = 0
        self._free = np.concatenate([np.zeros(0, bool), *(tensor.free_entries.ravel() for tensor in tensors)])
        self._numbers = np.full(len(self.values) + 1, FIXED)  # the extra one serves the place FIXED
        self._uses = np.zeros(len(self.values) + 1, np.int64)
        for stage in stages:
            uses = np.bincount(stage.forms.terms, minlength=len(stage.forms.places))
            np.add.at(self._uses, stage.forms.places, uses)

    def layer(self, forms: Forms, sources: np.ndarray, fan_in: int, gates: int) -> Layer:
        positions = np.repeat(np.arange(len(forms)) * (fan_in + 1), forms.lengths) + sources
        first_position = np.full(len(forms.places), _NEVER)
        np.minimum.at(first_position, forms.terms, positions)
        used = first_position < _NEVER
        self._number(forms.places[used], first_position[used])
        coefficients = forms.coefficients[used]
        places = forms.places[used]
        own = (coefficients == 1) & (places != FIXED) & (self._uses[places] == 1)
        if own.all() and len(own):
            dense = _as_dense(self.values[places], first_position[used], len(forms), fan_in, gates > 0)
            if dense is not None:
                return dense
        factors = np.ones(len(places), self.values.dtype)
        factors[places != FIXED] = self.values[places[places != FIXED]]
        return SparseLayer(
            fan_in,
            gates,
            forms.starts,
            sources,
            terms=(np.cumsum(used, dtype=np.int32) - 1)[forms.terms],
            coefficients=coefficients,
            parameters=self._numbers[places],
            values=exact_product(coefficients, exact_array(factors, "a weight")),
        )

    def places(self) -> np.ndarray:
        """The place of each parameter. Those that no layer uses come last."""
        numbers = self._numbers[:-1]
        numbered = np.flatnonzero(numbers != FIXED)
        places = np.empty(self.count, np.int64)
        places[numbers[numbered]] = numbered
        return np.concatenate([places, np.flatnonzero(self._free & (numbers == FIXED))])

    def _number(self, places: np.ndarray, positions: np.ndarray) -> None:
        new = (places != FIXED) & (self._numbers[places] == FIXED)
        in_order = places[new][np.lexsort((places[new], positions[new]))]
        _, first = np.unique(in_order, return_index=True)
        distinct = in_order[np.sort(first)]
        self._numbers[distinct] = self.count + np.arange(len(distinct))
        self.count += len(distinct)


def _as_dense(
    values: np.ndarray, positions: np.ndarray, width: int, fan_in: int, relu: bool
) -> DenseLayer | None:
    """The layer with these values at these flat positions of [W | b], if they fill it or W just once."""
    if len(values) not in (width * fan_in, width * (fan_in + 1)):
        return None
    has_bias = len(values) > width * fan_in
    filled = np.zeros((width, fan_in + 1), bool)
    filled.flat[positions] = True
    if not filled[:, : fan_in + has_bias].all():
        return None
    matrix = np.zeros(filled.shape, values.dtype)
    matrix.flat[positions] = values
    return DenseLayer.of(matrix[:, :-1], matrix[:, -1] if has_bias else None, relu)
