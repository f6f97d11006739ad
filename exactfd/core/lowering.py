"""From steps to layers: one rule for each kind of step.

Every block is held as affine forms in the units made so far. Most steps only rearrange forms. New units are
made where there is a gate, and where a step needs plain units to multiply. Every gate becomes ReLUs, so
nothing after this file knows of convolutions, pooling, slopes or clips.
"""

import math
from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from exactfd.core import steps
from exactfd.core.circuit import Circuit, Tournaments
from exactfd.core.forms import CONSTANT, Forms, stack
from exactfd.core.graph import Graph
from exactfd.core.layer import FIXED
from exactfd.core.layering import Stage, assemble
from exactfd.core.limits import MAX_LAYERS, MAX_PRODUCTS
from exactfd.core.numbers import exact_array
from exactfd.core.tensor import Tensor
from exactfd.core.window import OUTSIDE, Shape
from exactfd.errors import InputError


def lower(graph: Graph) -> Circuit:
    """The circuit that computes a graph's last block from its first."""
    readers = Counter(source for step in graph.steps for source in step.sources)
    state = _Lowering(graph)
    blocks = {0: Forms.of_units(np.arange(graph.inputs))}
    for number, step in enumerate(graph.steps):
        state.step = number
        forms = _RULES[type(step)](state, step, *(blocks[source] for source in step.sources))
        if readers[number + 1] > 1:
            forms = Forms.of_units(state.units(forms))
        blocks[number + 1] = forms
        for source in step.sources:
            readers[source] -= 1
            if not readers[source]:
                del blocks[source]
    state.end_with(blocks[len(graph.steps)])
    tournaments = Tournaments(np.array(state.parents, np.int64), np.array(state.sides, bool))
    return assemble(graph, state.stages, tournaments)


class _Lowering:
    """The units made so far. The inputs are the first."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.step = 0
        self.stages: list[Stage] = []
        self.parents: list[int] = []
        self.sides: list[bool] = []
        self._count = graph.inputs
        self._products = 0
        self._first_place: dict[str, int] = {}
        place = 0
        for name, tensor in graph.tensors.items():
            self._first_place[name] = place
            place += tensor.values.size

    @property
    def shape(self) -> Shape:
        """That which the present step writes."""
        return self.graph.shapes[self.step + 1]

    @property
    def source_shapes(self) -> list[Shape]:
        return [self.graph.shapes[source] for source in self.graph.steps[self.step].sources]

    def units(self, forms: Forms) -> np.ndarray:
        """Units with these values: those that the forms already are, or else a new layer with no gates."""
        units = forms.as_units()
        return self._new_units(forms, gated=False) if units is None else units

    def relu(self, forms: Forms) -> Forms:
        self.parents += [-1] * len(forms)
        self.sides += [False] * len(forms)
        return Forms.of_units(self._new_units(forms, gated=True))

    def end_with(self, forms: Forms) -> None:
        """Make the last layer's units the outputs."""
        units = forms.as_units()
        if self.stages and units is not None:
            last = np.arange(self._count - len(self.stages[-1].forms), self._count)
            if np.array_equal(units, last):
                return
        self._new_units(forms, gated=False)

    def weighted(self, units: np.ndarray, tensor: Tensor, indices: np.ndarray) -> Forms:
        """A form for each row: the sum of these units, times the tensor's entries at these flat indices."""
        free = tensor.free_entries.ravel()
        values = tensor.values.ravel()
        one = np.array(Fraction(1) if values.dtype == object else 1.0)
        coefficients = np.where(free, one, values)
        places = np.where(free, self._first_place[tensor.name] + np.arange(len(values)), FIXED)
        units, indices = np.broadcast_arrays(units, indices)
        length = units.shape[-1]
        return Forms.of_table(units.reshape(-1, length), indices.reshape(-1, length), coefficients, places)

    def offsets(self, tensor: Tensor, indices: np.ndarray) -> Forms:
        """A constant form for each index."""
        return self.weighted(np.array(CONSTANT), tensor, indices.reshape(-1, 1))

    def spread(self, tensor: Tensor) -> np.ndarray:
        """For each value that the present step writes, the flat index of the entry broadcast to it."""
        indices = np.arange(tensor.values.size).reshape(tensor.shape)
        return np.broadcast_to(indices, self.shape).ravel()

    def _new_units(self, forms: Forms, gated: bool) -> np.ndarray:
        self._products += len(forms.units)
        if self._products > 2 * MAX_PRODUCTS:
            raise InputError(f"a forward pass takes more than the limit of {MAX_PRODUCTS:,} products")
        if len(self.stages) == MAX_LAYERS:
            raise InputError(f"the network has more than the limit of {MAX_LAYERS} layers")
        self.stages.append(Stage(forms, gated, self.step))
        self._count += len(forms)
        return np.arange(self._count - len(forms), self._count, dtype=np.int32)


def _dense(state: _Lowering, step: steps.Dense, x: Forms) -> Forms:
    width, fan_in = step.weights.shape
    units = state.units(x).reshape(-1, 1, fan_in)
    indices = np.arange(width * fan_in, dtype=np.int32).reshape(width, fan_in)
    forms = state.weighted(units, step.weights, indices)
    if step.biases is None:
        return forms
    return forms + state.offsets(step.biases, state.spread(step.biases))


def _convolution(state: _Lowering, step: steps.Convolution, x: Forms) -> Forms:
    filters = step.weights.shape[0]
    positions = math.prod(state.shape[1:])
    taps = step.window.taps_by_channel(state.source_shapes[0])
    units = np.where(taps == OUTSIDE, OUTSIDE, state.units(x)[taps])
    # Both arrays get the axes (group, filter of the group, position, entry of the patch).
    patches = units.reshape(step.groups, -1, positions, units.shape[-1]).swapaxes(1, 2)
    patches = patches.reshape(step.groups, 1, positions, -1)
    flat = np.arange(step.weights.values.size, dtype=np.int32)
    indices = flat.reshape(step.groups, filters // step.groups, 1, -1)
    forms = state.weighted(patches, step.weights, indices)
    if step.biases is None:
        return forms
    return forms + state.offsets(step.biases, np.repeat(np.arange(filters), positions))


def _average_pool(state: _Lowering, step: steps.AveragePool, x: Forms) -> Forms:
    taps = _pooled_taps(state, step)
    units = np.where(taps == OUTSIDE, OUTSIDE, state.units(x)[taps])
    sums = Forms.of_table(units, np.zeros_like(units), np.ones(1), np.array([FIXED]))
    counts = np.count_nonzero((taps != OUTSIDE) | step.count_padding, axis=1)
    distinct, choice = np.unique(counts, return_inverse=True)
    return sums.times(exact_array([Fraction(1, count) for count in distinct.tolist()], step.name), choice)


def _max_pool(state: _Lowering, step: steps.MaxPool, x: Forms) -> Forms:
    taps = _pooled_taps(state, step)
    padding_last = np.argsort(taps == OUTSIDE, axis=1, kind="stable")
    return _tournament(state, x, np.take_along_axis(taps, padding_last, axis=1))


def _pooled_taps(state: _Lowering, step: steps.Pool) -> np.ndarray:
    """A row for each value that the step writes."""
    taps = step.window.taps_by_channel(state.source_shapes[0])
    if (taps == OUTSIDE).all(axis=-1).any():
        raise InputError(f"{step.name}: a window holds nothing but padding")
    return taps.reshape(-1, taps.shape[-1])


def _maximum(state: _Lowering, step: steps.Maximum, *sources: Forms) -> Forms:
    rivals = stack(sources)
    return _tournament(state, rivals, np.arange(len(rivals)).reshape(len(sources), -1).T)


def _tournament(state: _Lowering, rivals: Forms, table: np.ndarray) -> Forms:
    """The maximum of the rivals in each row of a table, which may end in `OUTSIDE`.

    Neighbours meet in rounds, by max(a, b) = a + relu(b - a). The last of an odd number sits a round out.
    """
    rivals = Forms.of_units(state.units(rivals))
    last_gate = np.full(len(rivals), -1)  # of the match that each rival won
    while table.shape[1] > 1:
        if table.shape[1] % 2:
            table = np.column_stack([table, np.full(len(table), OUTSIDE)])
        first = table[:, 0::2].ravel()
        second = table[:, 1::2].ravel()
        matches = np.flatnonzero(second != OUTSIDE)
        winners = rivals.take(first)
        winners_gate = last_gate[first]
        if len(matches):
            gates = len(state.parents) + np.arange(len(matches))
            gains = state.relu(rivals.take(second[matches]) - rivals.take(first[matches]))
            for side, players in ((False, first[matches]), (True, second[matches])):
                for child, gate in zip(last_gate[players].tolist(), gates.tolist(), strict=True):
                    if child >= 0:
                        state.parents[child] = gate
                        state.sides[child] = side
            match_of = np.full(len(first), OUTSIDE)
            match_of[matches] = np.arange(len(matches))
            winners += gains.take(match_of)
            winners_gate[matches] = gates
        rivals = winners
        last_gate = winners_gate
        table = np.where(first == OUTSIDE, OUTSIDE, np.arange(len(first))).reshape(len(table), -1)
    return rivals.take(table)


def _scale(state: _Lowering, step: steps.Scale, x: Forms) -> Forms:
    choice = state.spread(step.factors)
    if not step.factors.parameters:
        return x.times(step.factors.values.ravel(), choice)
    return state.weighted(state.units(x)[:, None], step.factors, choice[:, None])


def _shift(state: _Lowering, step: steps.Shift, x: Forms) -> Forms:
    return x + state.offsets(step.offsets, state.spread(step.offsets))


def _sum(state: _Lowering, step: steps.Sum, first: Forms, *others: Forms) -> Forms:
    return sum(others, first)


def _concatenate(state: _Lowering, step: steps.Concatenate, *sources: Forms) -> Forms:
    indices = []
    start = 0
    for forms, shape in zip(sources, state.source_shapes, strict=True):
        indices.append(start + np.arange(len(forms)).reshape(shape))
        start += len(forms)
    return stack(sources).take(np.concatenate(indices, step.axis))


def _reshape(state: _Lowering, step: steps.Reshape, x: Forms) -> Forms:
    return x


def _select(state: _Lowering, step: steps.Select, x: Forms) -> Forms:
    taken = step.indices[step.indices != OUTSIDE]
    if len(np.unique(taken)) < len(taken):  # a form that is read twice is computed once
        x = Forms.of_units(state.units(x))
    return x.take(step.indices)


def _relu(state: _Lowering, step: steps.Relu, x: Forms) -> Forms:
    return state.relu(x)


def _leaky_relu(state: _Lowering, step: steps.LeakyRelu, x: Forms) -> Forms:
    """relu(z) + slope z - slope relu(z)."""
    z = state.units(x)
    positive = state.relu(Forms.of_units(z))
    slopes = state.spread(step.slopes)[:, None]
    leak = state.weighted(z[:, None], step.slopes, slopes)
    return positive + leak - state.weighted(state.units(positive)[:, None], step.slopes, slopes)


def _clip(state: _Lowering, step: steps.Clip, x: Forms) -> Forms:
    """First low + relu(z - low), and then high - relu(high - z). So a gate is off where the clip holds."""
    if step.low is not None:
        low = _constants(step.low, len(x))
        x = low + state.relu(x - low)
    if step.high is not None:
        high = _constants(step.high, len(x))
        x = high - state.relu(high - x)
    return x


def _constants(value: Fraction, count: int) -> Forms:
    units = np.full((count, 1), CONSTANT)
    return Forms.of_table(units, np.zeros_like(units), exact_array([value], "a clip"), np.array([FIXED]))


_RULES: dict[type[Any], Callable[..., Forms]] = {
    steps.Dense: _dense,
    steps.Convolution: _convolution,
    steps.AveragePool: _average_pool,
    steps.MaxPool: _max_pool,
    steps.Maximum: _maximum,
    steps.Scale: _scale,
    steps.Shift: _shift,
    steps.Sum: _sum,
    steps.Concatenate: _concatenate,
    steps.Reshape: _reshape,
    steps.Select: _select,
    steps.Relu: _relu,
    steps.LeakyRelu: _leaky_relu,
    steps.Clip: _clip,
}
