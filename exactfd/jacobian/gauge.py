"""A gauge: parameters to hold still, one for each direction of the architecture, so that none is left."""

from itertools import pairwise
from typing import cast

import numpy as np

from exactfd.core.algebra.modular import u64
from exactfd.core.algebra.sparse import SparseEchelon, Vector
from exactfd.core.passes.modular import Frozen
from exactfd.jacobian.parameters import columns_by_layer, scaling
from exactfd.network import Network


def choose_gauge(
    frozen: Frozen, gates: np.ndarray | None = None, used: np.ndarray | None = None, biases: bool = True
) -> np.ndarray:
    """As many of the `used` parameters as the directions can set freely, each as early as it can be.

    In a chain the directions are the neurons' scalings, and the patterns `gates` guide the choice. In any
    other network each layer's `biases` come first, or else last. A bias is used whenever its unit is, so few
    kernel vectors move it, except those that shift a unit that is always on.
    """
    net = _network(frozen)
    if net.is_chain:
        return _by_neuron(frozen, np.ones((1, net.gates), bool) if gates is None else gates, used)
    is_bias = np.zeros(net.parameters + 1, bool)
    for depth in range(len(net.layers)):
        layer = net.sparse(depth)
        is_bias[layer.parameters[layer.terms[layer.sources == layer.fan_in]]] = True
    allowed = np.arange(net.parameters) if used is None else used
    depths = np.searchsorted(net.parameter_offsets, allowed, side="right")
    order = allowed[np.lexsort((is_bias[allowed] != biases, depths))]
    return order[_restricted(frozen, order).pivots]


def is_gauge(frozen: Frozen, held: np.ndarray) -> bool:
    """Whether a gauge that was chosen modulo another prime is one modulo this one too."""
    if _network(frozen).is_chain:
        return bool(frozen.theta[held].all())
    return _restricted(frozen, held).rank == len(held)


def fix_gauge(frozen: Frozen, gauge: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """A vector of residues, plus the directions that make it 0 on `gauge`."""
    if _network(frozen).is_chain:
        return _fix_by_neuron(frozen, gauge, vector)
    order = np.concatenate([gauge, np.setdiff1d(np.arange(len(vector)), gauge)])
    rest = _restricted(frozen, order).remainder(dict(enumerate(vector[order].tolist())), wholly=True)
    fixed = np.zeros(len(vector), u64)
    fixed[order[list(rest)]] = list(rest.values())
    return fixed


def gauge_directions(frozen: Frozen, gauge: np.ndarray) -> list[Vector]:
    """Independent directions, modulo the prime, that can set the parameters of a gauge freely."""
    net = _network(frozen)
    if net.is_chain:
        layers = columns_by_layer(net)
        holds = [np.isin(rows, gauge).any(axis=1) for rows in layers]
        return [
            scaling(net, layers, depth, u)
            for depth, own in enumerate(holds)
            for u in np.flatnonzero(own).tolist()
        ]
    held = set(gauge.tolist())
    span = SparseEchelon(frozen.p)
    vectors = net.invariances.vectors(frozen.theta, frozen.p)
    return [vector for vector in vectors if span.add({i: vector[i] for i in held & vector.keys()})]


def _network(frozen: Frozen) -> Network:
    """The passes take any circuit, but only a network has directions."""
    return cast(Network, frozen.net)


def _restricted(frozen: Frozen, columns: np.ndarray) -> SparseEchelon:
    """The span of the directions on just these parameters, which are numbered in this order."""
    place = dict(zip(columns.tolist(), range(len(columns)), strict=True))
    span = SparseEchelon(frozen.p)
    for vector in _network(frozen).invariances.vectors(frozen.theta, frozen.p):
        span.add({place[i]: entry for i, entry in vector.items() if i in place})
    return span


def _by_neuron(frozen: Frozen, gates: np.ndarray, used: np.ndarray | None) -> np.ndarray:
    """For each hidden neuron that has one, a `used` parameter of its own that is not 0: scaling clears it.

    By default a parameter is used if both its ends are on in one of the patterns. Kernel vectors stay short
    if they have no need of it, so it is the weight from the least settled source.
    """
    net = _network(frozen)
    states = gates.astype(np.float32)
    always = np.ones((len(states), 1), np.float32)
    sources = always
    is_used = np.zeros(net.parameters, bool)
    is_used[[] if used is None else used] = True
    chosen = [np.zeros(0, np.int64)]
    for depth, (layer, columns) in enumerate(zip(net.chain()[:-1], columns_by_layer(net), strict=False)):
        own = states[:, net.gates_of(depth)] if layer.relu else always
        together = np.empty((layer.width, layer.block), np.float32)
        together[:] = own.sum(axis=0)[:, None]
        together[:, : layer.fan_in] = own.T @ sources
        apart = np.zeros_like(together)
        apart[:, : layer.fan_in] = own.T @ (1 - sources)
        score = (1 + np.minimum(together, apart)) * (frozen.theta[columns] != 0)
        score *= together > 0 if used is None else is_used[columns]
        best = columns[np.arange(layer.width), score.argmax(axis=1)]
        chosen.append(best[score.any(axis=1)])
        sources = own
    return np.concatenate(chosen)


def _fix_by_neuron(frozen: Frozen, gauge: np.ndarray, vector: np.ndarray) -> np.ndarray:
    p = frozen.p
    theta = frozen.theta.astype(u64)
    vector = vector.astype(u64)
    for own, above in pairwise(columns_by_layer(_network(frozen))):
        for u, j in np.argwhere(np.isin(own, gauge)).tolist():
            scale = int(vector[own[u, j]]) * pow(int(theta[own[u, j]]), -1, p) % p
            for columns, factor in ((own[u], p - scale), (above[:, u], scale)):
                vector[columns] = (vector[columns] + u64(factor) * theta[columns]) % u64(p)
    return vector
