"""Where each neuron's parameters lie, and the symmetry that every network has: scaling a hidden neuron."""

import numpy as np

from exactfd.core.algebra.sparse import Vector
from exactfd.core.layer import FIXED
from exactfd.jacobian.identities import Neuron
from exactfd.network import Network


def parameters_by_unit(net: Network, depth: int) -> list[np.ndarray]:
    """The distinct sets of parameters that a layer's units have: one for a neuron, and a few for a filter."""
    layer = net.sparse(depth)
    return _distinct_sets(layer.targets, layer.parameters[layer.terms])


def parameters_by_source(net: Network, depth: int) -> list[np.ndarray]:
    """Likewise, of the parameters that read each of the layer's sources."""
    layer = net.sparse(depth)
    return _distinct_sets(layer.sources, layer.parameters[layer.terms])


def _distinct_sets(owners: np.ndarray, parameters: np.ndarray) -> list[np.ndarray]:
    free = np.flatnonzero(parameters != FIXED)
    order = free[np.argsort(owners[free], kind="stable")]
    groups = np.split(parameters[order], np.flatnonzero(np.diff(owners[order])) + 1)
    sets = (np.unique(group) for group in groups if len(group))
    return list({own.tobytes(): own for own in sets}.values())


def columns_by_layer(net: Network) -> list[np.ndarray]:
    """For each layer of a chain, its parameters: a row a neuron and a column a source, the bias last."""
    return [
        first + np.arange(layer.width * layer.block).reshape(layer.width, layer.block)
        for layer, first in zip(net.chain(), net.parameter_offsets, strict=False)
    ]


def scaling(net: Network, columns: list[np.ndarray], depth: int, u: int) -> Vector:
    """The direction in which a neuron's own parameters grow while the weights that leave it shrink."""
    own, own_denominator = net.layers[depth].integers
    above, above_denominator = net.layers[depth + 1].integers
    entries = [
        *zip(columns[depth][u].tolist(), own[u] * above_denominator, strict=False),
        *zip(columns[depth + 1][:, u].tolist(), above[:, u] * -own_denominator, strict=True),
    ]
    return {column: value for column, value in entries if value}


def independent_scalings(net: Network) -> list[Neuron]:
    """Hidden neurons whose scalings are a basis of all scalings.

    Scaling a whole component of the graph of nonzero weights cancels, just if no weight or bias ties it to
    an input, an output or the constant. So one neuron of each such component is left out.
    """
    neurons = [(depth, u) for depth, layer in enumerate(net.layers[:-1]) for u in range(layer.width)]
    if all((layer.matrix != 0).any(axis=1).all() for layer in net.layers[:-1]):
        return neurons
    from networkx.utils import UnionFind

    ground = (-1, 0)
    last = len(net.layers) - 1
    components = UnionFind([ground, *neurons])
    for depth, layer in enumerate(net.layers):
        for u, source in np.argwhere(layer.matrix != 0).tolist():
            hidden_source = depth > 0 and source < layer.fan_in
            components.union(
                (depth, u) if depth < last else ground, (depth - 1, source) if hidden_source else ground
            )
    redundant = {min(component) for component in components.to_sets()}
    return [neuron for neuron in neurons if neuron not in redundant]
