"""The strict inequalities that say that parameters have a sequence.

With the gates frozen, a neuron is a *form* (slope, intercept) on each region. A node is a pair (x t, t) of
homogeneous coordinates, so nothing is divided, and the same code serves floats, integers and polynomials.
Parameters come in batches: for each layer an array of [W | b], with a first axis for the networks.
"""

import numpy as np

from exactfd.symbolic.sequences.prefixes import Prefix

Batch = list[np.ndarray]

_CLEARANCE = 1e-9  # of a float against its terms' sizes, for its sign to be worth testing exactly


class Evaluation:
    """`outputs[l]` has the forms of the inputs of layer l and of the constant, by network and region."""

    def __init__(self, prefix: Prefix, batch: Batch) -> None:
        self.prefix = prefix
        self.batch = batch
        shape = len(batch[0]), len(prefix.bits)
        identity = np.identity(2, batch[0].dtype)
        self.outputs = [np.broadcast_to(identity, (*shape, 2, 2))]
        constant = np.broadcast_to(identity[1], (*shape, 1, 2))
        neurons = []
        for matrices, columns in zip(batch, prefix.layers, strict=True):
            z = matrices[:, None] @ self.outputs[-1]
            neurons.append(z)
            gates = prefix.bits[:, columns, None].astype(batch[0].dtype)
            self.outputs.append(np.concatenate([z * gates, constant], axis=2))
        self.nodes = self._nodes(np.concatenate(neurons, axis=2))

    def _nodes(self, neurons: np.ndarray) -> np.ndarray:
        """A breakpoint is the zero of its neuron, whose slope has the sign of its change."""
        after = np.arange(1, len(self.prefix.bits))
        forms = neurons[:, after, self.prefix.switching]
        direction = np.where(self.prefix.bits[after, self.prefix.switching], 1, -1).astype(neurons.dtype)
        nodes = np.zeros((len(neurons), len(after) + 2, 2), neurons.dtype)
        nodes[:, 0, 0] = -1
        nodes[:, -1, 0] = 1
        nodes[:, 1:-1, 0] = -direction * forms[..., 1]
        nodes[:, 1:-1, 1] = direction * forms[..., 0]
        return nodes

    def sources(self, layer: int) -> np.ndarray:
        """By network and node, a positive multiple of the vector (h, 1) that a neuron of this layer reads."""
        regions = np.minimum(np.arange(self.nodes.shape[1]), len(self.prefix.bits) - 1)
        return (self.outputs[layer][:, regions] @ self.nodes[..., None])[..., 0]

    def holds(self) -> np.ndarray:
        """For each network, whether it has the sequence. In floats this only suggests."""
        prefix = self.prefix
        signs = np.where(np.vstack([prefix.bits, prefix.bits[-1:]]), 1, -1)
        signs[np.arange(1, len(prefix.bits)), prefix.switching] = 0
        good = (self.nodes[:, 1:-1, 1] > 0).all(axis=1)
        for layer, (matrices, columns) in enumerate(zip(self.batch, prefix.layers, strict=True)):
            sources = self.sources(layer)
            wanted = signs[:, columns] * prefix.binding(layer)[:, None]
            values = sources @ matrices.transpose(0, 2, 1)
            least: np.ndarray | int = 0
            if values.dtype != object:
                least = _CLEARANCE * (abs(sources) @ abs(matrices).transpose(0, 2, 1))
            good &= ((values * wanted > least) | (wanted == 0)).all(axis=(1, 2))
        return np.asarray(good)


def wanted_signs(prefix: Prefix, on: np.ndarray) -> np.ndarray:
    """The sign that the next neuron must have at each node, or 0 for none."""
    return np.where(on, 1, -1) * prefix.binding(prefix.next_layer)


def with_neuron(prefix: Prefix, batch: Batch, rows: np.ndarray) -> Batch:
    """The batch, with these weights and biases for the next neuron."""
    if prefix.ends_a_layer:
        return [*batch, rows[:, None]]
    return [*batch[:-1], np.concatenate([batch[-1], rows[:, None]], axis=1)]
