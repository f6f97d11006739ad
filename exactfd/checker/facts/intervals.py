"""Exact interval arithmetic over the whole domain, entry by entry."""

from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactfd.checker.algebra import to_mask
from exactfd.checker.box import Box
from exactfd.checker.circuit import Circuit
from exactfd.checker.facts.cubes import Signs
from exactfd.checker.layers import Layer
from exactfd.checker.numbers import Rationals


class _Intervals(NamedTuple):
    """Of the values (h, t), over one positive denominator. Row 0 has the low ends, and row 1 the high ones.

    An end that is flagged as `infinite` is held as 0.
    """

    ends: np.ndarray
    infinite: np.ndarray


def possible_signs(circuit: Circuit, domain: Box) -> Signs:
    """The signs of the numbers in each gate's interval."""
    negative = zero = positive = 0
    values = _of_domain(domain)
    for layer in circuit.gated_layers:
        values = _affine_step(layer, values)
        low, high = values.ends[:, : layer.gated]
        no_low, no_high = values.infinite[:, : layer.gated]
        negative |= to_mask(no_low | (low < 0)) << layer.gates.start
        zero |= to_mask((no_low | (low <= 0)) & (no_high | (high >= 0))) << layer.gates.start
        positive |= to_mask(no_high | (high > 0)) << layer.gates.start
        # The ReLU raises both ends to 0.
        values.ends[:, : layer.gated] = np.maximum(values.ends[:, : layer.gated], 0)
        values.infinite[0, : layer.gated] = False
    return Signs(negative, zero, positive)


def _of_domain(domain: Box) -> _Intervals:
    ends = [end for side in [*domain.sides, (fmpq(1), fmpq(1))] for end in side]
    numerators = Rationals.of([end or fmpq(0) for end in ends]).numerators
    infinite = np.array([end is None for end in ends])
    return _Intervals(numerators.reshape(-1, 2).T, infinite.reshape(-1, 2).T)


def _affine_step(layer: Layer, values: _Intervals) -> _Intervals:
    """A positive entry takes each end from the same end of its source, and a negative one from the other."""
    rising = layer.matrix.map(lambda entries: np.maximum(entries, 0))
    falling = layer.matrix.map(lambda entries: np.minimum(entries, 0))
    ends = rising.apply(values.ends) + falling.apply(values.ends[::-1])
    flags = values.infinite.astype(np.int64)
    infinite = rising.map(_flagged).apply(flags) + falling.map(_flagged).apply(flags[::-1]) > 0
    ends[infinite] = 0
    return _Intervals(ends, infinite)


def _flagged(entries: np.ndarray) -> np.ndarray:
    return (entries != 0).astype(np.int64)
