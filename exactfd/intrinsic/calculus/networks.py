"""The exact weighted ID of a piecewise linear network at a point."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from exactfd.core.numbers import exact_array, fractions, over_common_denominator
from exactfd.core.passes import exact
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
        lines = []
        for i, ratio in enumerate(self.id):
            shown = "undefined" if ratio is None else ratio
            line = f"output {i + 1}: value {self.value[i]}, weighted ID {self.weighted[i]}, ID {shown}"
            if self.weighted[i] != self.inward[i]:
                line += f" (a kink: the weighted ID from inside is {self.inward[i]})"
            lines.append(line)
        return "\n".join(lines)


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

    value, outward, inward = _one_sided_slopes(net, net.inner_points([x])[0], velocities.T)
    if net.output_map is not None:
        scales = np.array(net.output_map.scale)
        value = net.output_map(value)
        outward = outward * scales
        inward = inward * scales
    return NetworkID(tuple(value), tuple(outward), tuple(-inward))


def _one_sided_slopes(net: Network, point: np.ndarray, velocities: np.ndarray) -> np.ndarray:
    """A row with the outputs at the point, then one with their derivatives along each velocity."""
    numerators, denominator = over_common_denominator(np.vstack([fractions(point), velocities]))
    # In homogeneous coordinates a velocity has t = 0, so that the biases leave it alone.
    t = np.array([denominator] + [0] * len(velocities), dtype=object)
    h = np.column_stack([numerators, t])
    for layer in net.layers:
        z = exact.apply(layer, h)
        own = z[:, : layer.gates]
        on = (own[0] > 0) | ((own[0] == 0) & (own > 0))  # at its kink, a gate follows the velocity
        h = exact.activate(layer, z, on)
    return h[:, :-1] * Fraction(1, h[0, -1])


def _clamped(a: Fraction, velocity: Fraction, low: Fraction | None, high: Fraction | None) -> bool:
    return (low is not None and (a, velocity) < (low, 0)) or (high is not None and (a, velocity) > (high, 0))
