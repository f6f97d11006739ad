"""From stages, whose units may read any earlier unit, to layers that read only the layer before."""

import numpy as np

from exactfd.checker.circuit import Circuit
from exactfd.checker.layers import FIXED, DenseLayer, Layer, SparseLayer
from exactfd.checker.matrices import SparseMatrix
from exactfd.checker.model.forms import CONSTANT, Forms
from exactfd.checker.model.stages import Stages, check_products
from exactfd.checker.numbers import Rationals

_NEVER = np.iinfo(np.int64).max


def assemble(stages: Stages) -> Circuit:
    """A layer for each stage: its own units, then a copy of each earlier unit that is still to be read."""
    parameters = _Parameters(stages)
    last_reader = _last_readers(stages)
    before = np.arange(stages.inputs)  # the units of the layer before, in its order
    column = np.zeros(stages.count, np.int32)
    next_unit = stages.inputs
    gates = slice(0, 0)
    products = 0
    layers = []
    for depth, stage in enumerate(stages.made):
        carried = np.sort(before[last_reader[before] > depth])
        forms = Forms.stacked([stage.forms, Forms.of_units(carried)]) if len(carried) else stage.forms
        products += len(forms.units)
        check_products(products)
        column[before] = np.arange(len(before))
        sources = np.where(forms.units == CONSTANT, len(before), column[np.maximum(forms.units, 0)])
        gates = slice(gates.stop, gates.stop + len(stage.forms) * stage.gated)
        layers.append(_layer(forms, sources, len(before), gates, parameters))
        before = np.concatenate([next_unit + np.arange(len(stage.forms)), carried])
        next_unit += len(stage.forms)
    return Circuit(layers, parameters.theta(), stages.parents, stages.sides)


def _last_readers(stages: Stages) -> np.ndarray:
    """For each unit, the last stage that reads it, or -1."""
    last = np.full(stages.count, -1)
    for depth, stage in enumerate(stages.made):
        units = stage.forms.units
        last[units[units != CONSTANT]] = depth
    return last


class _Parameters:
    """By place: each entry's value, its number as a parameter, and how many entries of layers use it.

    One more place at the end, with the value 1, serves as the place `FIXED`.
    """

    def __init__(self, stages: Stages) -> None:
        tensors = stages.tensors.values()
        one = Rationals(np.ones(1, object), 1)
        self.values = Rationals.joined([*(tensor.values for tensor in tensors), one])
        self.free = np.concatenate([*(tensor.free for tensor in tensors), [False]])
        self.numbers = np.full(len(self.free), FIXED)
        self.count = 0
        self.uses = np.zeros(len(self.free), np.int64)
        for stage in stages.made:
            np.add.at(self.uses, stage.forms.places[stage.forms.terms], 1)

    def number(self, places: np.ndarray, positions: np.ndarray) -> None:
        """Number the new ones among these places, by their first positions and then by place."""
        first_position = np.full(len(self.free), _NEVER)
        np.minimum.at(first_position, places, positions)
        new = np.flatnonzero(self.free & (self.numbers == FIXED) & (first_position < _NEVER))
        self._append(new[np.argsort(first_position[new], kind="stable")])

    def theta(self) -> Rationals:
        """The values of all the parameters. Those that no layer uses come last."""
        self._append(np.flatnonzero(self.free & (self.numbers == FIXED)))
        places = np.zeros(self.count, np.int64)
        places[self.numbers[self.free]] = np.flatnonzero(self.free)
        return self.values.at(places)

    def _append(self, places: np.ndarray) -> None:
        self.numbers[places] = self.count + np.arange(len(places))
        self.count += len(places)


def _layer(forms: Forms, sources: np.ndarray, fan_in: int, gates: slice, parameters: _Parameters) -> Layer:
    shape = (len(forms), fan_in + 1)
    places = forms.places[forms.terms]
    positions = forms.owners.astype(np.int64) * shape[1] + sources  # in [W, b], row by row
    first_parameter = parameters.count
    parameters.number(places, positions)
    private = forms.has_coefficient_one & (places != FIXED) & (parameters.uses[places] == 1)
    has_bias = bool((sources == fan_in).any())
    if private.all() and _fill_once(positions, shape, fan_in + has_bias):
        numerators = np.zeros(shape, object)
        numerators.flat[positions] = parameters.values.numerators[places]
        values = Rationals(numerators, parameters.values.denominator)
        return DenseLayer.of(values, gates, has_bias, first_parameter)
    used = np.zeros(len(forms.places), bool)
    used[forms.terms] = True
    terms = (np.cumsum(used, dtype=np.int32) - 1)[forms.terms]
    entries = SparseMatrix(shape, forms.owners, sources, terms, parameters.numbers[forms.places[used]])
    coefficients = forms.coefficients.at(used)
    values = coefficients.times(parameters.values.at(forms.places[used]))
    return SparseLayer.of(entries, coefficients, values, gates)


def _fill_once(positions: np.ndarray, shape: tuple[int, int], columns: int) -> bool:
    """Whether these are the positions of a matrix's first columns, each once."""
    if len(positions) != shape[0] * columns:
        return False
    filled = np.zeros(shape, bool)
    filled.flat[positions] = True
    return bool(filled[:, :columns].all())
