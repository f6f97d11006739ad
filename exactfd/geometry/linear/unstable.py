"""The gates that may change in a box, as a small network of their own.

Bounds in floats settle most gates of a small box. Those are frozen and multiplied out, which leaves each
*unstable* gate's pre-activation as an affine function of the inputs and of earlier unstable gates' outputs.
"""

import math
from typing import NamedTuple

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.core.circuit import Circuit
from exactfd.core.layer import Layer
from exactfd.core.limits import TooLarge
from exactfd.core.numbers import TINY, nearest_floats
from exactfd.core.passes import exact, floats
from exactfd.geometry.affine import pulled_back
from exactfd.geometry.linear.standard import StandardBox, sum_error

MAX_UNSTABLE = 256  # even if half of them prove stable, the regions are past counting

_ENTRIES = 1 << 21  # floats held at once
_EXACT_WORK = 20  # operations, for a product of integers


class UnstableLayer(NamedTuple):
    """Rows over the outputs of earlier unstable gates, the inputs and the constant, over one denominator."""

    gates: np.ndarray
    on_gates: np.ndarray
    on_inputs: np.ndarray
    denominator: int


def settle_gates(net: Circuit, domain: Box, budget: Budget) -> tuple[np.ndarray, np.ndarray]:
    """The sign of each gate that bounds show to keep one on a box, and which gates are left unstable.

    Intervals go forward. Where they fail, the gate is written in the inputs and earlier unstable gates, as
    in Zhang et al., "Efficient Neural Network Robustness Certification with General Activation Functions".
    """
    box = StandardBox(domain)
    inputs = _Intervals.of_box(box)
    signs = np.zeros(net.gates, np.int8)
    unstable = np.zeros(net.gates, bool)
    outputs = _Intervals(np.zeros(net.gates), np.zeros(net.gates))
    values = inputs
    for depth, layer in enumerate(net.layers[: net.gate_offsets.index(net.gates)]):
        budget.spend(layer.products)
        values = values.through(layer)
        own = net.gates_of(depth)
        doubts = np.flatnonzero(values.straddle_zero()[: layer.gates])
        step = max(1, _ENTRIES // max(net.architecture))
        for start in range(0, len(doubts), step):
            units = doubts[start : start + step]
            budget.spend(len(units) * net.products)
            values.tighten(units, _substituted(net, depth, units, signs > 0, unstable, inputs, outputs))
            unstable[own.start + units] = values.straddle_zero()[units]
            if unstable.sum() > MAX_UNSTABLE:
                raise TooLarge(
                    f"cannot enumerate regions: in so many dimensions, or with such large layers, at most "
                    f"{MAX_UNSTABLE} gates may change. Choose a smaller box"
                )
        signs[own] = np.where(unstable[own], 0, np.sign(values.centres[: layer.gates]))
        values.rectify(signs[own], unstable[own])
        outputs.centres[own] = values.centres[: layer.gates]
        outputs.radii[own] = values.radii[: layer.gates]
    return signs, unstable


class _Intervals(NamedTuple):
    """A radius is 0 only for a value that is exactly 0. It is infinite or NaN where nothing is known."""

    centres: np.ndarray
    radii: np.ndarray

    @classmethod
    def of_box(cls, box: StandardBox) -> "_Intervals":
        centres = nearest_floats(box.centres)
        radii = np.where(np.isfinite(box.high), nearest_floats(box.radii), np.inf)
        return cls(centres, radii + (radii + np.abs(centres)) * sum_error(1) + TINY)

    def through(self, layer: Layer) -> "_Intervals":
        slack = sum_error(layer.longest_row)
        with np.errstate(all="ignore"):
            centres = floats.apply(layer.operator, self.centres[None])[0]
            spread = self.radii + slack * np.abs(self.centres)
            radii = floats.apply(layer.magnitudes, spread[None], slack)[0] * (1 + slack)
        return _Intervals(centres, np.where(np.isfinite(centres), radii + TINY * (radii > 0), np.inf))

    def straddle_zero(self) -> np.ndarray:
        return ~(np.abs(self.centres) > self.radii) & (self.radii != 0)

    def tighten(self, units: np.ndarray, others: "_Intervals") -> None:
        better = others.radii < np.nan_to_num(self.radii[units], nan=np.inf)
        self.centres[units[better]] = others.centres[better]
        self.radii[units[better]] = others.radii[better]

    def rectify(self, signs: np.ndarray, unstable: np.ndarray) -> None:
        """Apply the ReLU to the first units."""
        with np.errstate(all="ignore"):
            half = (self.centres + self.radii)[: len(signs)] * (1 + sum_error(1)) / 2 + TINY
        for part in self:
            part[: len(signs)][signs <= 0] = 0
            part[: len(signs)][unstable] = half[unstable]


def _substituted(
    net: Circuit,
    depth: int,
    units: np.ndarray,
    on: np.ndarray,
    unstable: np.ndarray,
    inputs: _Intervals,
    outputs: _Intervals,
) -> _Intervals:
    """Bounds on some pre-activations of a layer, from those of the inputs and of earlier gates' outputs."""
    forms = np.zeros((len(units), net.layers[depth].width + 1))
    forms[np.arange(len(units)), units] = 1
    centres = np.zeros(len(units))
    radii = np.zeros(len(units))
    sizes = np.zeros(len(units))
    terms = net.inputs + MAX_UNSTABLE
    for below, (back, errors) in zip(
        range(depth - 1, -2, -1), pulled_back(net, on, forms, depth), strict=True
    ):
        if below >= 0:
            columns = np.flatnonzero(unstable[net.gates_of(below)])
            sources = _Intervals(*(part[net.gate_offsets[below] + columns] for part in outputs))
        else:
            columns = np.arange(net.inputs + 1)
            sources = _Intervals(np.append(inputs.centres, 1), np.append(inputs.radii, 0))
        with np.errstate(all="ignore"):
            reach = np.abs(sources.centres) + sources.radii
            centres += back[:, columns] @ sources.centres
            radii += np.abs(back[:, columns]) @ sources.radii + errors[:, columns] @ reach
            sizes += np.abs(back[:, columns]) @ reach
    with np.errstate(all="ignore"):
        radii += (radii + sizes) * sum_error(terms) + TINY
    return _Intervals(centres, np.where(np.isfinite(centres), radii, np.inf))


def unstable_layers(
    net: Circuit, signs: np.ndarray, unstable: np.ndarray, budget: Budget
) -> list[UnstableLayer]:
    """The exact rows of the unstable gates, given the `signs` of the others."""
    layers = []
    for depth, layer in enumerate(net.layers):
        units = np.flatnonzero(unstable[net.gates_of(depth)])
        if not len(units):
            continue
        forms = np.zeros((len(units) + 1, layer.width + 1), object)
        forms[np.arange(len(units)), units] = 1
        forms[-1, -1] = 1  # the constant gathers the denominators
        on_gates = np.zeros((len(units), 0), object)
        for below in reversed(range(depth + 1)):
            budget.spend(_EXACT_WORK * len(units) * net.layers[below].products)
            denominator = forms[-1, -1]
            forms = exact.pull_back(net.layers[below], forms)
            on_gates *= forms[-1, -1] // denominator
            if below:
                own = net.gates_of(below - 1)
                on_gates = np.column_stack([forms[:-1, np.flatnonzero(unstable[own])], on_gates])
                forms = exact.activate(net.layers[below - 1], forms, signs[own] > 0)
        common = math.gcd(*forms.flat, *on_gates.flat)
        gates = net.gate_offsets[depth] + units
        layers.append(UnstableLayer(gates, on_gates // common, forms[:-1] // common, forms[-1, -1] // common))
    return layers
