"""The certain signs of all gates at given points: floats with an error bound, then exact integers."""

from typing import Any

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.circuit import Circuit
from exactfd.core.layer import DenseLayer
from exactfd.core.numbers import fractions
from exactfd.core.passes import exact, floats
from exactfd.geometry.inequalities import frozen_forms
from exactfd.geometry.maxima import region_patterns
from exactfd.geometry.smoothness import kinks
from exactfd.network import Network

_EXACT_COST = 100  # of a product of Python integers, in operations
_ENTRIES = 1 << 20  # numbers held at once


def signs_at(net: Circuit, points: np.ndarray, budget: Budget | None = None) -> np.ndarray:
    """The sign of each gate, as int8, at each row of an exact array in inner coordinates.

    >>> signs_at(Network([([[3]], [-1]), ([[1]], None)]), np.array([[0.0], [1 / 3], [1.0]])).tolist()
    [[-1], [-1], [1]]
    """
    signs = np.empty((len(points), net.gates), np.int8)
    step = max(1, _ENTRIES // max(net.architecture))
    cost = net.products + net.hidden + 1
    exact_step = max(1, 8 * _ENTRIES // (cost * len(net.layers)))  # integers grow with depth
    for start in range(0, len(points), step):
        chunk = points[start : start + step]
        found = signs[start : start + step]
        if budget is not None and start:
            budget.spend(len(chunk) * cost)
        found[:], certain = _float_signs(net, chunk)
        doubtful = np.flatnonzero(~certain)
        for first in range(0, len(doubtful), exact_step):
            rows = doubtful[first : first + exact_step]
            if budget is not None:
                budget.spend(len(rows) * cost * _EXACT_COST)
            found[rows] = _exact_signs(net, chunk[rows])
    return signs


def _float_signs(net: Circuit, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The signs that floats give, and for each point whether its error bounds settle them all."""
    signs = np.zeros((len(points), net.gates), np.int8)
    certain = np.ones(len(points), bool)
    passed = floats.forward(net, points, bound_errors=True)
    for depth, (z, _, error) in zip(_gated_depths(net), passed, strict=False):
        assert error is not None
        count = net.layers[depth].gates
        on = z[:, :count] > error[:, :count]
        off = z[:, :count] < -error[:, :count]
        signs[:, net.gates_of(depth)] = on.view(np.int8) - off.view(np.int8)
        certain &= (on | off | (error[:, :count] == 0)).all(axis=1)
    return signs, certain


def _exact_signs(net: Circuit, points: np.ndarray) -> np.ndarray:
    signs = np.empty((len(points), net.gates), np.int8)
    for depth, z in zip(_gated_depths(net), exact.forward(net, exact.homogeneous(points)), strict=False):
        signs[:, net.gates_of(depth)] = np.sign(z[:, : net.layers[depth].gates])
    return signs


def _gated_depths(net: Circuit) -> range:
    """The layers up to the last that has a gate."""
    return range(net.gate_offsets.index(net.gates))


def first_on_wall(
    net: Network, given: np.ndarray, inner: np.ndarray, signs: np.ndarray
) -> tuple[int, str] | None:
    """The first point of a batch that lies on a wall, and a name for that wall.

    The points are `given` in the user's units, and `inner` after the clamp. An edge of the clamp is a wall.
    Beyond it the input is constant, so only the other inputs can cross a gate's wall.
    """
    on_edge = np.zeros(given.shape, bool)
    varying = np.ones(given.shape, bool)
    for j, (low, high) in enumerate(net.domain().sides if net.clamp else ()):
        for end, outward in ((low, -1), (high, 1)):
            if end is not None:
                beyond = outward * (fractions(given[:, j]) - end)
                on_edge[:, j] |= (beyond == 0) & (low != high)
                varying[:, j] &= beyond < 0
    gates = on_walls(net, inner, signs, varying)
    for i in np.flatnonzero(on_edge.any(axis=1) | (gates >= 0)).tolist():
        if gates[i] >= 0:
            return i, net.gate_name(gates[i])
        return i, f"the clamp of input {on_edge[i].argmax() + 1}"
    return None


def on_walls(
    net: Circuit, points: np.ndarray, signs: np.ndarray, varying: np.ndarray | None = None
) -> np.ndarray:
    """For each point of a batch, a gate that is 0 there but not as the `varying` inputs move; or -1.

    Outside dense chains, a gate that is 0 at the point for all values of the parameters is let pass: the same
    filter on equal patches ties in a maximum, and the Jacobian is the same whichever wins.
    """
    faults = np.full(len(points), -1)
    if signs.all():
        return faults
    if varying is None:
        varying = np.ones((len(points), net.inputs), bool)
    patterns = region_patterns(net, signs)
    suspects = patterns == 0 if net.is_chain else kinks(net, patterns, points)
    known: dict[bytes, int] = {}
    for i in np.flatnonzero(suspects.any(axis=1)):
        key = patterns[i].tobytes() + suspects[i].tobytes() + varying[i].tobytes()
        if key not in known:
            known[key] = first_wall(net, patterns[i], suspects[i], varying[i])
        faults[i] = known[key]
    return faults


def first_wall(net: Circuit, pattern: np.ndarray, suspects: np.ndarray, varying: Any = slice(None)) -> int:
    """The first of the suspect gates whose form depends on a `varying` input, once all are frozen; or -1."""
    suspects = suspects.copy()
    for depth, layer in enumerate(net.layers):
        own = suspects[net.gates_of(depth)]
        if isinstance(layer, DenseLayer) and own.any():  # the neurons of a zeroed layer need no exact form
            own[own] = layer.magnitudes[own, :-1].any(axis=1)
    for gates, forms, _ in frozen_forms(net, pattern > 0, np.flatnonzero(suspects)):
        sloping = gates[(forms[:, :-1][:, varying] != 0).any(axis=1)]
        if len(sloping):
            return int(sloping[0])
    return -1
