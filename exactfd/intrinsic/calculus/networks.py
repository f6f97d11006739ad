"""The exact weighted ID of a ReLU network at a point."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from exactfd.core.numbers import exact_array, fractions, over_common_denominator
from exactfd.errors import InputError
from exactfd.network import Network


@dataclass(frozen=True)
class NetworkID:
    """For each output: its `value`, and the slope of f(s x) at s = 1, from each side.

    `weighted` is the slope from above, as in Definition 1. `inward` differs from it only at a kink.
    """

    value: tuple[Fraction, ...]
    weighted: tuple[Fraction, ...]
    inward: tuple[Fraction, ...]

    @property
    def id(self) -> tuple[Fraction | None, ...]:
        """The weighted ID over the value, or None for an output that is 0."""
        return tuple(slope / y if y else None for slope, y in zip(self.weighted, self.value, strict=True))

    def __str__(self) -> str:
        return "\n".join(
            f"output {i}: value {y}, weighted ID {slope}, ID {'undefined' if ratio is None else ratio}"
            + ("" if slope == inward else f" (a kink: the weighted ID from inside is {inward})")
            for i, (y, slope, inward, ratio) in enumerate(
                zip(self.value, self.weighted, self.inward, self.id, strict=True), 1
            )
        )


def network_id(net: Network, point: Any, *, along: int | None = None) -> NetworkID:
    """The ID of each output at a point in the user's units; with `along`, in that input alone (from 0).

    >>> print(network_id(Network([([[1]], [-1]), ([[3]], [2])]), [1]))
    output 1: value 2, weighted ID 3, ID 3/2 (a kink: the weighted ID from inside is 0)
    """
    if not isinstance(net, Network):
        raise InputError(f"expected a Network, not {type(net).__name__}: exactfd.load reads one")
    x = fractions(exact_array(point, "the point").reshape(-1))
    if len(x) != net.inputs:
        raise InputError(f"the point has {len(x)} coordinates but the network has {net.inputs} inputs")
    if along is not None and along not in range(net.inputs):
        raise InputError(f"along is {along!r}: expected an input from 0 to {net.inputs - 1}")
    ray = x if along is None else x * (np.arange(net.inputs) == along)
    velocities = np.column_stack([ray, -ray])
    for row, a, (low, high) in zip(velocities, x, net.domain().sides, strict=True):
        row[:] = [0 if _clamped(a, v, low, high) else v for v in row]
    if net.input_map is not None:
        velocities = velocities * np.array(net.input_map.scale)[:, None]

    # A row is a neuron: its value, then its one-sided derivatives outward and inward.
    state, denominator = over_common_denominator(np.column_stack([net.inner_points([x])[0], velocities]))
    for layer in net.layers:
        numerators, scale = layer.integers
        state = numerators @ np.vstack([state, np.array([denominator, 0, 0], dtype=object)])
        denominator *= scale
        if layer.relu:
            state[state[:, 0] == 0] = np.maximum(state[state[:, 0] == 0], 0)
            state[state[:, 0] < 0] = 0
    value, outward, inward = (state * Fraction(1, denominator)).T
    if net.output_map is not None:
        scales = np.array(net.output_map.scale)
        value, outward, inward = net.output_map(value), outward * scales, inward * scales
    return NetworkID(tuple(value), tuple(outward), tuple(-inward))


def _clamped(a: Fraction, velocity: Fraction, low: Fraction | None, high: Fraction | None) -> bool:
    return (low is not None and (a, velocity) < (low, 0)) or (high is not None and (a, velocity) > (high, 0))
