"""The gradient of any neuron's pre-activation modulo a prime, for many frozen patterns at once."""

import numpy as np

from exactfd.core.algebra import matmul, primes
from exactfd.core.algebra.modular import u64
from exactfd.core.jit import jit
from exactfd.core.passes.compiled import dot
from exactfd.core.passes.modular import Frozen
from exactfd.network import Network

MAX_BLOCK = 1 << 14  # parameters of a neuron past layer 0: its echelon form then peaks at 270 MB


class Gradients:
    """The rows of `walls.evidence`, in its notation. A layer's *sources* are its inputs h and then t."""

    def __init__(self, net: Network, rng: np.random.Generator) -> None:
        # A prime at which a parameter vanishes would give a true bound, but a poor one.
        nonzero = sum(np.count_nonzero(layer.matrix) for layer in net.layers)
        reductions = (Frozen(net, p) for p in primes(net.denominator))
        self.frozen = next(frozen for frozen in reductions if np.count_nonzero(frozen.theta) == nonzero)
        self.net, self.p = net, (p := self.frozen.p)
        self.matrices, self._onward = [], []
        for layer, offset in zip(net.layers, net.parameter_offsets, strict=False):
            own = self.frozen.theta[offset : offset + layer.width * layer.block]
            carrying = np.zeros((layer.width + 1, layer.fan_in + 1), np.uint32)
            carrying[:-1, : layer.block], carrying[-1, -1] = own.reshape(layer.width, -1), 1
            self.matrices.append(carrying)
            self._onward.append(np.ascontiguousarray(carrying.T))
        widest = max((layer.block for layer in net.layers[1:] if layer.block <= MAX_BLOCK), default=0)
        self.nodes = rng.integers(2, p, widest + widest // 2 + 32)  # no batch of a block's rows needs more
        self.probes = probes(self.nodes, net.inputs, p)
        self._first = matmul(self.probes, self._onward[0], p)
        self._outputs = np.roll(probes(self.nodes[:1], net.outputs, p), 1)

    def sources(self, gates: np.ndarray, nodes: np.ndarray, depth: int) -> list[np.ndarray]:
        """The sources of layers 1 to `depth` at the probes of these nodes."""
        found = [self._mask(self._first[nodes], gates, 0)]
        for below in range(1, depth):
            found.append(self._mask(matmul(found[-1], self._onward[below], self.p), gates, below))
        return found

    def along_wall(
        self, depth: int, neurons: np.ndarray, a: list[np.ndarray], b: list[np.ndarray]
    ) -> list[np.ndarray]:
        """From the sources at two probes, those at z(a) b - z(b) a; for outputs, those at b."""
        if depth == len(self.net.layers) - 1:
            return b
        za, zb = (dots(sources[-1], self.matrices[depth], neurons, self.p) for sources in (a, b))
        return [_cancel(za, at_b, zb, at_a, self.p) for at_a, at_b in zip(a, b, strict=True)]

    def derivatives(self, gates: np.ndarray, top: np.ndarray, depth: int, low: int = 0) -> list[np.ndarray]:
        """Of `top` . (the outputs of layer `depth`), by the pre-activations of layers `low` to `depth`.

        Each has one entry more than its layer has neurons, to line up with the next layer's sources.
        """
        found = [self._mask(top, gates, depth)]
        for above in range(depth, low, -1):
            back = matmul(found[-1], self.matrices[above], self.p)
            found.append(self._mask(back, gates, above - 1))
        return found[::-1]

    def gains(self, gates: np.ndarray, depth: int, neurons: np.ndarray) -> np.ndarray:
        """The gain of one neuron for each pattern, or 0 where it is off."""
        top = np.repeat(self._outputs, len(gates), axis=0)
        return self.derivatives(gates, top, len(self.net.layers) - 1, depth)[0][
            np.arange(len(gates)), neurons
        ]

    def _mask(self, values: np.ndarray, gates: np.ndarray, depth: int) -> np.ndarray:
        first, last = self.net.gate_offsets[depth : depth + 2]
        values[:, : last - first] *= gates[:, first:last]
        return values


@jit()
def probes(nodes: np.ndarray, inputs: int, p: int) -> np.ndarray:
    """v(c) for each node c."""
    vectors = np.ones((len(nodes), inputs + 1), np.uint32)
    for j in range(inputs):
        for i in range(len(nodes)):
            vectors[i, j] = u64(vectors[i, j - 1]) * u64(nodes[i]) % u64(p)
    return vectors


@jit()
def dots(rows: np.ndarray, table: np.ndarray, chosen: np.ndarray, p: int) -> np.ndarray:
    """rows[i] . table[chosen[i]], over the columns of `table`."""
    products, zero = np.empty(len(rows), np.uint32), np.int64(0)
    for i in range(len(rows)):
        products[i] = dot(rows[i], zero, table[chosen[i]], zero, table.shape[1], p)  # type: ignore[arg-type]
    return products


@jit()
def _cancel(s: np.ndarray, a: np.ndarray, t: np.ndarray, b: np.ndarray, p: int) -> np.ndarray:
    """s[i] a[i] - t[i] b[i], for each row."""
    rows = np.zeros(a.shape, np.uint32)
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            if a[i, j] | b[i, j]:
                rows[i, j] = (u64(s[i]) * u64(a[i, j]) + u64(p - t[i]) * u64(b[i, j])) % u64(p)
    return rows
