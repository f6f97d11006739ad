"""Which sign patterns are parametrically smooth: a gate at 0 is a fault if its kink reaches an output."""

from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from exactfd.core.circuit import Circuit
from exactfd.core.layer import DenseLayer, SparseLayer
from exactfd.geometry.formal import FormalValues
from exactfd.geometry.maxima import region_patterns

_ENTRIES = 1 << 22  # of the layers, over all the patterns that are worked on at once
_KNOWN_LINKS: WeakKeyDictionary[SparseLayer, tuple[Any, np.ndarray, Any]] = WeakKeyDictionary()


def nonsmooth(net: Circuit, signs: np.ndarray, points: np.ndarray | None = None) -> np.ndarray:
    """For each row of signs, the first gate whose kink reaches an output, or -1.

    The signs are those of regions, or of a batch at these `points` in inner coordinates. In a dense chain,
    that is a gate at 0 with no layer at or after its own that puts out zero for all nearby parameters.

    >>> from exactfd import Network
    >>> net = Network([([[1]], [0]), ([[1]], [0]), ([[1]], [0])])
    >>> nonsmooth(net, np.array([[1, 1], [-1, 0], [0, -1]]))
    array([-1,  1, -1])
    """
    if signs.all():
        return np.full(len(signs), -1)
    if net.is_chain:
        return _faults_in_chain(net, signs)
    return _faults_in_graph(net, region_patterns(net, signs), points)


def _faults_in_graph(net: Circuit, signs: np.ndarray, points: np.ndarray | None) -> np.ndarray:
    faults = np.full(len(signs), -1)
    for rows in _chunks(net, kinks(net, signs, points)):
        formal = FormalValues(net)
        inputs = formal.inputs(len(rows), None if points is None else points[rows])
        wanted = _upstream(net, signs[rows], np.zeros(signs[rows].shape, bool), outputs=True)
        *_, (_, outputs) = formal.forward(inputs, signs[rows], wanted)
        first = formal.first_kinks(outputs).min(axis=1)
        faults[rows] = np.where(first < net.gates, first, -1)
    return faults


def kinks(net: Circuit, patterns: np.ndarray, points: np.ndarray | None) -> np.ndarray:
    """Which gates are 0, but not for all values of the parameters."""
    zero = (patterns == 0) & fed_gates(net, patterns)
    found = np.zeros(patterns.shape, bool)
    for rows in _chunks(net, zero):
        formal = FormalValues(net)
        inputs = formal.inputs(len(rows), None if points is None else points[rows])
        wanted = _upstream(net, patterns[rows], zero[rows], outputs=False)
        found[rows] = np.hstack([kinked for kinked, _ in formal.forward(inputs, patterns[rows], wanted)])
    return found


def fed_gates(net: Circuit, signs: np.ndarray) -> np.ndarray:
    """Which gates an input or the constant reaches. That rules out most zeros at little cost."""
    fed = np.empty(signs.shape, bool)
    step = max(1, _ENTRIES // max(net.architecture))
    for start in range(0, len(signs), step):
        rows = slice(start, start + step)
        units = np.ones((net.inputs, len(signs[rows])), bool)
        for depth, layer in enumerate(net.layers):
            if isinstance(layer, DenseLayer):
                units = np.repeat([units.any(axis=0) | layer.has_bias], layer.width, axis=0)
            else:
                _, has_constant, other_links = _links(layer)
                units = other_links @ units | has_constant[:, None]
            own = net.gates_of(depth)
            fed[rows, own] = units[: layer.gates].T
            units[: layer.gates] &= signs[rows, own].T >= 0
    return fed


def _links(layer: SparseLayer) -> tuple[Any, np.ndarray, Any]:
    """In booleans: which units read which, which read the constant, and what the other units read."""
    if layer not in _KNOWN_LINKS:
        links = layer.with_terms(np.ones(len(layer.values), bool))
        has_constant = links[:, [-1]].toarray().ravel()
        other_links = links[:, :-1].multiply(~has_constant[:, None]).tocsr()
        other_links.eliminate_zeros()
        _KNOWN_LINKS[layer] = links[:, :-1], has_constant, other_links
    return _KNOWN_LINKS[layer]


def _chunks(net: Circuit, gates: np.ndarray) -> Iterator[np.ndarray]:
    """The numbers of the rows in which some gate is chosen, a few at a time."""
    rows = np.flatnonzero(gates.any(axis=1))
    step = max(1, _ENTRIES // (net.products + net.hidden + net.inputs))
    for start in range(0, len(rows), step):
        yield rows[start : start + step]


def _upstream(net: Circuit, signs: np.ndarray, gates: np.ndarray, outputs: bool) -> list[np.ndarray]:
    """For each layer, the units that feed the chosen gates, or the outputs, through no gate that is off."""
    wanted = []
    units = np.full((len(signs), net.outputs), outputs)
    for depth, layer in reversed(list(enumerate(net.layers))):
        own = net.gates_of(depth)
        units[:, : layer.gates] |= gates[:, own]
        units[:, : layer.gates] &= signs[:, own] >= 0
        wanted.append(units)
        if isinstance(layer, DenseLayer):
            units = np.repeat(units.any(axis=1, keepdims=True), layer.fan_in, axis=1)
        else:
            units = units @ _links(layer)[0]
    return wanted[::-1]


def _faults_in_chain(net: Circuit, signs: np.ndarray) -> np.ndarray:
    faults = np.full(len(signs), -1)
    vanishes = np.zeros(len(signs), bool)  # whether the layer puts out zero for all nearby parameters
    for depth, layer in enumerate(net.chain()):
        if layer.has_bias:
            vanishes[:] = False
        if layer.relu:
            own = signs[:, net.gates_of(depth)]
            vanishes |= (own < 0).all(axis=1)
            zero = own == 0
            first = net.gate_offsets[depth] + zero.argmax(axis=1)
            faults = np.where((faults < 0) & zero.any(axis=1), first, faults)
        faults[vanishes] = -1
    return faults
