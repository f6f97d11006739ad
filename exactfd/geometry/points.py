"""The certain signs of all gates at given points: floats with an error bound, then exact integers."""

import numpy as np
from flint import fmpz_mat

from exactfd.core.budget import Budget
from exactfd.core.layer import Layer
from exactfd.core.numbers import nearest_floats, over_common_denominator
from exactfd.network import Network

_ROUNDOFF = 2.0**-52  # twice the unit roundoff, which leaves room for the rounding of the bound itself
_TINY = 2.0**-500  # stands in for every underflow; its square is still a normal float
_ENTRIES = 1 << 20  # numbers held at once


def signs_at(net: Network, points: np.ndarray, budget: Budget | None = None) -> np.ndarray:
    """The sign of each gate, as int8, at each row of an exact array in inner coordinates.

    >>> signs_at(Network([([[3]], [-1]), ([[1]], None)]), np.array([[0.0], [1 / 3], [1.0]])).tolist()
    [[-1], [-1], [1]]
    """
    signs = np.empty((len(points), net.gates), np.int8)
    step = max(1, _ENTRIES // max(net.architecture))
    for start in range(0, len(points), step):
        chunk, found = points[start : start + step], signs[start : start + step]
        found[:] = _float_signs(net, nearest_floats(chunk))
        doubtful = np.flatnonzero((found == 0).any(axis=1))
        exact_step = max(1, 8 * _ENTRIES // (net.parameters * len(net.layers)))  # integers grow with depth
        for first in range(0, len(doubtful), exact_step):
            if budget is not None:
                budget.check()
            rows = doubtful[first : first + exact_step]
            found[rows] = _exact_signs(net, chunk[rows])
    return signs


def _float_signs(net: Network, h: np.ndarray) -> np.ndarray:
    """Signs, with 0 wherever the error bound does not settle one. An overflow settles nothing."""
    signs = np.zeros((len(h), net.gates), np.int8)
    error = _TINY
    with np.errstate(all="ignore"):
        for layer, offset in zip(net.layers, net.gate_offsets, strict=False):
            if offset == net.gates:
                break
            size = np.abs(layer.floats) + _TINY
            slack = (layer.fan_in + 4) * _ROUNDOFF
            z = h @ layer.floats[:, :-1].T + layer.floats[:, -1]
            error = (error + slack * np.abs(h)) @ size[:, :-1].T * (1 + slack) + (slack * size[:, -1] + _TINY)
            error[~np.isfinite(z)] = np.inf
            h = z
            if layer.relu:
                on, off = z > error, z < -error
                signs[:, offset : offset + layer.width] = on.view(np.int8) - off.view(np.int8)
                h = np.maximum(z, 0)
                error[off] = _TINY
    return signs


def _exact_signs(net: Network, points: np.ndarray) -> np.ndarray:
    signs = np.empty((len(points), net.gates), np.int8)
    h = homogeneous(points)
    for layer, offset in zip(net.layers, net.gate_offsets, strict=False):
        if offset == net.gates:
            break
        h = apply_exactly(layer, h)
        if layer.relu:
            signs[:, offset : offset + layer.width] = np.sign(h[:, :-1])
            h[h < 0] = 0
    return signs


def homogeneous(points: np.ndarray) -> np.ndarray:
    """An exact array of points as rows of Python integers (x t, t), with t positive."""
    rows = [over_common_denominator(point) for point in points]
    return np.array([[*numerators, t] for numerators, t in rows], dtype=object).reshape(len(points), -1)


def apply_exactly(layer: Layer, h: np.ndarray) -> np.ndarray:
    """The pre-activations, for rows of integers in homogeneous coordinates, in the same form."""
    numerators, denominator = layer.integers
    # For a small or thin product, converting for flint costs more than it saves.
    if len(h) * min(numerators.shape) < 1000 or min(len(h), *numerators.shape) < 3:
        z = h @ numerators.T
    else:
        product = fmpz_mat(h.tolist()) * fmpz_mat(numerators.T.tolist())
        z = np.array([int(entry) for entry in product.entries()], dtype=object).reshape(len(h), -1)
    return np.column_stack([z, h[:, -1] * denominator])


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
