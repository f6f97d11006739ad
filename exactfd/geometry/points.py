"""The certain signs of all gates at given points: floats with an error bound, then exact integers."""

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.passes import exact, floats
from exactfd.network import Network

_EXACT_COST = 100  # of a product of Python integers, in operations
_ENTRIES = 1 << 20  # numbers held at once


def signs_at(net: Network, points: np.ndarray, budget: Budget | None = None) -> np.ndarray:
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


def _float_signs(net: Network, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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


def _exact_signs(net: Network, points: np.ndarray) -> np.ndarray:
    signs = np.empty((len(points), net.gates), np.int8)
    for depth, z in zip(_gated_depths(net), exact.forward(net, exact.homogeneous(points)), strict=False):
        signs[:, net.gates_of(depth)] = np.sign(z[:, : net.layers[depth].gates])
    return signs


def _gated_depths(net: Network) -> range:
    """The layers up to the last that has a gate."""
    return range(net.gate_offsets.index(net.gates))


def on_walls(net: Network, points: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """For each point, a gate that is 0 there but not on a neighbourhood; -1 if it is inside a region.

    That depends on the signs alone: with the gates frozen, the first such gate's form is not constant.
    """
    faults = np.full(len(points), -1)
    known: dict[bytes, int] = {}
    for i in np.flatnonzero((signs == 0).any(axis=1)):
        key = signs[i].tobytes()
        if key not in known:
            known[key] = _first_wall(net, signs[i])
        faults[i] = known[key]
    return faults


def _first_wall(net: Network, signs: np.ndarray) -> int:
    for gate in np.flatnonzero(signs == 0).tolist():
        depth, index = net.neuron(gate)
        slope = net.layers[depth].integers[0][index, :-1]
        for below in reversed(range(depth)):
            layer, passing = net.layers[below], slope != 0
            if layer.relu:
                passing &= signs[net.gate_offsets[below] : net.gate_offsets[below + 1]] > 0
            slope = slope[passing] @ layer.integers[0][passing, :-1]
        if slope.any():
            return gate
    return -1
