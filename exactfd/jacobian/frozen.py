"""Forward and backward passes modulo a prime, with the gates frozen.

A row of the Jacobian is the gradient of y . f(x) for one pattern of gates, with x = (inputs, t) in
homogeneous coordinates. It is linear in x and in y, so x need not lie in the pattern's region.
"""

import numpy as np

from exactfd.core.algebra.modular import TERMS, matmul, reduce_into, residues, u64
from exactfd.core.budget import Budget
from exactfd.core.jit import jit
from exactfd.network import Network

# The columns of a layout, which has a row for each layer. GATE is -1 where there is no ReLU.
FAN_IN, WIDTH, BLOCK, PARAMETER, GATE, SOURCE = range(6)
WORK = 1 << 26  # products between two looks at the clock


class Frozen:
    """A network modulo p. Activations lie in one array: each layer's inputs and t, and last the outputs."""

    def __init__(self, net: Network, p: int) -> None:
        self.net, self.p = net, p
        self.theta = np.concatenate([residues(a.matrix[:, : a.block], p).ravel() for a in net.layers])
        layout, source = [], 0
        for a, parameter, gate in zip(net.layers, net.parameter_offsets, net.gate_offsets, strict=False):
            layout.append((a.fan_in, a.width, a.block, parameter, gate if a.relu else -1, source))
            source += a.fan_in + 1
        self.layout = np.array(layout, np.int64)
        self.size = source + net.outputs + 1

    def passes(
        self, gates: np.ndarray, x: np.ndarray, y: np.ndarray, budget: Budget | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each row (gates, x, y), the activations h and the derivatives g by the pre-activations."""
        h, g = np.zeros((2, len(gates), self.size), np.uint32)
        gates = np.require(gates, np.bool_, ["C", "W"])
        x, y = (np.require(part, np.uint32, ["C", "W"]) for part in (x, y))
        step = WORK // self.net.parameters + 1
        for start in range(0, len(gates), step):
            if budget is not None:
                budget.check()
            _all_passes(
                self.theta, self.layout, self.p, *(a[start : start + step] for a in (gates, x, y, h, g))
            )
        return h, g

    def rows(self, gates: np.ndarray, x: np.ndarray, y: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The chosen columns of these rows."""
        return self.entries(*self.passes(gates, x, y), columns)

    def entries(self, h: np.ndarray, g: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Rows from their passes: the entry of a weight is its source's h times its target's g."""
        layer = self.layout[np.searchsorted(self.layout[:, PARAMETER], columns, side="right") - 1].T
        neuron, source = np.divmod(columns - layer[PARAMETER], layer[BLOCK])
        out = np.empty((len(h), len(columns)), np.uint32)
        _entries(out, h, g, layer[SOURCE] + source, layer[SOURCE] + layer[FAN_IN] + 1 + neuron, self.p)
        return out

    def gram(self, h: np.ndarray, g: np.ndarray, other_h: np.ndarray, other_g: np.ndarray) -> np.ndarray:
        """The inner products between two lists of rows, from their `passes`, the second's transposed."""
        total = np.zeros((len(h), other_h.shape[1]), np.uint64)
        for depth, (sources, targets) in enumerate(self.ends(), 1):
            inner = matmul(h[:, sources], other_h[sources], self.p).astype(np.uint64)
            total += inner * matmul(g[:, targets], other_g[targets], self.p)
            if depth % TERMS == 0:
                total %= np.uint64(self.p)
        out = np.empty(total.shape, np.uint32)
        reduce_into(out.ravel(), total.ravel(), self.p)
        return out

    def squares(self, h: np.ndarray, g: np.ndarray) -> np.ndarray:
        """The inner product of each row with itself, as uint64."""
        p = np.uint64(self.p)
        h, g = (part.astype(np.uint64) ** 2 % p for part in (h, g))
        parts = [h[:, a].sum(axis=1) % p * (g[:, b].sum(axis=1) % p) % p for a, b in self.ends()]
        return np.sum(parts, axis=0) % p

    def ends(self) -> list[tuple[slice, slice]]:
        """Where each layer's sources and neurons lie among the activations."""
        return [
            (slice(source, source + block), slice(source + fan_in + 1, source + fan_in + 1 + width))
            for fan_in, width, block, _, _, source in self.layout.tolist()
        ]


@jit()
def dot(a: np.ndarray, i: int, b: np.ndarray, j: int, count: int, p: int) -> np.uint64:
    """The inner product of `count` entries, from a[i] and b[j] on."""
    total = u64(0)
    for first in range(0, count, TERMS):
        for k in range(first, min(first + TERMS, count)):
            total += u64(a[u64(i + k)]) * u64(b[u64(j + k)])
        total %= u64(p)
    return total


@jit()
def vary(
    theta: np.ndarray,
    layout: np.ndarray,
    p: int,
    gates: np.ndarray,
    first: int,
    h: np.ndarray,
    vector: np.ndarray,
    dh: np.ndarray,
) -> None:
    """From layer `first` on, fill in the activations h, and their derivatives dh along `vector`, if any."""
    for depth in range(first, len(layout)):
        fan_in, width, block, parameter, gate, source = layout[depth]
        target = source + fan_in + 1
        for u in range(width):
            h[target + u] = dh[target + u] = 0
            if gate < 0 or gates[gate + u]:
                start = parameter + u * block
                h[target + u] = dot(theta, start, h, source, block, p)
                if len(vector):
                    change = dot(theta, start, dh, source, fan_in, p) + dot(
                        vector, start, h, source, block, p
                    )
                    dh[target + u] = change - u64(p) if change >= u64(p) else change
        h[target + width], dh[target + width] = h[source + fan_in], 0


@jit()
def both_passes(
    theta: np.ndarray,
    layout: np.ndarray,
    p: int,
    gates: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    h: np.ndarray,
    g: np.ndarray,
) -> None:
    for j in range(len(x)):
        h[j] = x[j]
    vary(theta, layout, p, gates, np.int64(0), h, theta[:0], g)  # type: ignore[arg-type]
    for j in range(len(y)):
        g[len(g) - 1 - len(y) + j] = y[j]
    for depth in range(len(layout) - 1, -1, -1):
        fan_in, width, block, parameter, gate, source = layout[depth]
        target = source + fan_in + 1
        total, back = (
            np.zeros(fan_in if depth else 0, np.uint64),
            g[source : source + (fan_in if depth else 0)],
        )
        for u in range(width):
            if gate >= 0 and not gates[gate + u]:
                g[target + u] = 0
            if g[target + u]:
                factor, weights = u64(g[target + u]), theta[parameter + u * block :]
                for j in range(len(total)):
                    total[j] += factor * u64(weights[j])
            if u % TERMS == TERMS - 1:
                for j in range(len(total)):
                    total[j] %= u64(p)
        reduce_into(back, total, p)


@jit()
def _all_passes(
    theta: np.ndarray,
    layout: np.ndarray,
    p: int,
    gates: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    h: np.ndarray,
    g: np.ndarray,
) -> None:
    for i in range(len(gates)):
        both_passes(theta, layout, p, gates[i], x[i], y[i], h[i], g[i])


@jit()
def _entries(
    out: np.ndarray, h: np.ndarray, g: np.ndarray, source: np.ndarray, target: np.ndarray, p: int
) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            product = u64(h[i, source[j]]) * u64(g[i, target[j]])
            out[i, j] = product % u64(p) if product else 0
