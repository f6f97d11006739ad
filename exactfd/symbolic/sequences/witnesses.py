"""From floats that seem to have a sequence to a short rational network that is proved to have it."""

from collections.abc import Iterator

import numpy as np

from exactfd.network import Network
from exactfd.symbolic.genericity import generic
from exactfd.symbolic.sequences.conditions import Batch, Evaluation
from exactfd.symbolic.sequences.prefixes import Prefix

_PRECISIONS = np.array([5, 6, 7, 8, 10, 12, 15, 18, 22, 28, 36, 44])  # binary places, tried in turn
_MEMBERS = 3  # networks of the pool that are rounded to each
_MOST_OUTPUT_BITS = 20


def witnesses(prefix: Prefix, pool: Batch, outputs: int, rng: np.random.Generator) -> Iterator[Network]:
    """Generic, transversal networks with a complete sequence, those with the shortest numbers first.

    With no `outputs`, the sequence's last layer is the output. Others have positive weights and biases, so
    that the sequence is the same under an output ReLU.
    """
    places = np.repeat(_PRECISIONS, _MEMBERS)
    members = np.arange(len(places)) % len(pool[0])
    unit = 2.0 ** -places[:, None, None]
    rounded = []
    for layer, matrices in enumerate(pool):
        steps = matrices[members] / unit
        if layer:  # a fit, or a solver's solution, often has coincidences
            steps += rng.uniform(-1, 1, steps.shape)
        rounded.append(np.rint(steps) * unit + 0.0)
    for i in np.flatnonzero(Evaluation(prefix, rounded).holds()):
        layers = [matrices[i] for matrices in rounded]
        if not Evaluation(prefix, _in_integers(layers, int(places[i]))).holds()[0]:
            continue
        if outputs:
            largest = 1 << min(places[i], _MOST_OUTPUT_BITS)
            layers.append(rng.integers(1, largest, (outputs, prefix.widths[-1] + 1)).astype(float))
        net = network_of(layers, output_relu=not outputs)
        if generic(net, budget=None).holds is not False:
            yield net


def network_of(layers: list[np.ndarray], output_relu: bool = False) -> Network:
    """From the arrays [W | b]."""
    return Network([(layer[:, :-1], layer[:, -1]) for layer in layers], output_relu)


def _in_integers(layers: list[np.ndarray], places: int) -> Batch:
    """A batch of one network with the same signs: each layer multiplies the values by 2^places."""
    batch = []
    for depth, layer in enumerate(layers):
        integers = np.frompyfunc(int, 1, 1)(layer * 2.0**places)
        integers[:, -1] *= 1 << places * depth
        batch.append(integers[None])
    return batch
