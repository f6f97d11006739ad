"""The Jacobian of a batch modulo a prime, any block of which is written out on demand."""

from functools import cached_property

import numpy as np

from exactfd.core.algebra import residues
from exactfd.core.algebra.modular import reduce_into
from exactfd.core.budget import Budget
from exactfd.core.jit import jit
from exactfd.core.layer import DenseLayer
from exactfd.core.passes import compiled
from exactfd.core.passes.compiled import FAN_IN, SOURCE, WIDTH, Sparse
from exactfd.core.passes.modular import WORK, Frozen
from exactfd.network import Network

ENTRY_WORK = 4  # operations for each entry that is written out
_MOST_KEPT = 1 << 28  # entries outside the dense layers, which take 1 GB. Others are found again each time


class BatchJacobian:
    """A row for each point, given as an exact row (x, 1), and each output.

    On a dense layer a row is the outer product of the point's activations `h[depth][point]` and the
    derivatives `g[depth][point, output]`. The other parameters need whole passes, which wait until asked for.
    """

    def __init__(self, net: Network, gates: np.ndarray, points: np.ndarray, p: int, budget: Budget) -> None:
        self.net = net
        self.p = p
        self.points = len(gates)
        self._gates = np.require(gates, np.bool_, ["C", "W"])
        self._budget = budget
        self._frozen = Frozen(net, p)
        self.written_out = self._frozen.written_out
        self._x = residues(points, p)
        self._kept: dict[int, np.ndarray] = {}
        self.h: dict[int, np.ndarray] = {}
        self.g: dict[int, np.ndarray] = {}
        for depth, layer in enumerate(net.layers):
            if isinstance(layer, DenseLayer):
                self.h[depth] = np.empty((len(gates), layer.block), np.uint32)
                self.g[depth] = np.empty((len(gates), net.outputs, layer.width), np.uint32)
        if self.h:
            self._find_factors()

    @cached_property
    def columns(self) -> np.ndarray:
        """The parameters, less those of dense layers on which every row is 0. Dense layers come first."""
        offsets = self.net.parameter_offsets
        dense = [offsets[depth] + np.flatnonzero(used(self.g[depth], h)) for depth, h in self.h.items()]
        return np.concatenate([*dense, self.written_out])

    def block(self, points: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The entries by point, output and column."""
        offsets = self.net.parameter_offsets
        block = np.empty((len(points), self.net.outputs, len(columns)), np.uint32)
        self._budget.spend(block.size * ENTRY_WORK)
        depths = np.searchsorted(offsets, columns, side="right") - 1
        for depth, h in self.h.items():
            places = np.flatnonzero(depths == depth)
            units, sources = np.divmod(columns[places] - offsets[depth], h.shape[1])
            _outer_entries(block, places, self.g[depth], units, h, sources, points, self.p)
        places = np.flatnonzero(~np.isin(depths, list(self.h)))
        if len(places):
            own = np.searchsorted(self.written_out, columns[places])
            for entries, point in zip(block, points.tolist(), strict=True):
                entries[:, places] = self._written_out(point)[:, own]
        return block

    def _find_factors(self) -> None:
        frozen = self._frozen
        net = self.net
        lowest = min(self.h)
        backward_work = sum(layer.products for layer in net.layers[lowest + 1 :]) + frozen.size
        work = net.products + net.outputs * backward_work
        step = WORK // work // net.outputs + 1
        for start in range(0, len(self._x), step):
            some = slice(start, start + step)
            self._budget.spend(len(self._x[some]) * work)
            h, g = self._passes(some, lowest)
            for depth in self.h:
                self.h[depth][some] = h[:, frozen.sources_of(depth)][:, : self.h[depth].shape[1]]
                self.g[depth][some] = g[:, :, frozen.units_of(depth)]

    def _passes(self, points: slice, lowest: int) -> tuple[np.ndarray, np.ndarray]:
        """The activations of each point, and each output's derivatives down to the layer `lowest`."""
        frozen = self._frozen
        x = self._x[points]
        h = np.zeros((len(x), frozen.size), np.uint32)
        g = np.zeros((len(x), self.net.outputs, frozen.size), np.uint32)
        h[:, : x.shape[1]] = x
        _all_outputs(frozen.theta, frozen.layout, frozen.sparse, self.p, self._gates[points], lowest, h, g)
        return h, g

    def _written_out(self, point: int) -> np.ndarray:
        """A point's rows on the parameters that are in no dense layer."""
        if point in self._kept:
            return self._kept[point]
        self._budget.spend(2 * self.net.outputs * self.net.products)
        h, g = self._passes(slice(point, point + 1), 0)
        rows = self._frozen.written_out_entries(np.broadcast_to(h, g[0].shape).copy(), g[0])
        if (len(self._kept) + 1) * rows.size <= _MOST_KEPT:
            self._kept[point] = rows
        return rows


def entries_held(net: Network) -> int:
    """The residues that are kept for each point, with its coordinates in a basis."""
    dense = [layer for layer in net.layers if isinstance(layer, DenseLayer)]
    return net.inputs + 1 + sum(3 * layer.block + net.outputs * layer.width for layer in dense)


def used(g: np.ndarray, h: np.ndarray) -> np.ndarray:
    """For each unit and source, whether some point has a derivative at the one and a value at the other."""
    return g.any(axis=1).T.astype(np.float32) @ (h != 0).astype(np.float32) > 0


@jit()
def _all_outputs(
    theta: np.ndarray,
    layout: np.ndarray,
    sparse: Sparse,
    p: int,
    gates: np.ndarray,
    lowest: int,
    h: np.ndarray,
    g: np.ndarray,
) -> None:
    nothing = theta[:0]
    outputs = layout[-1, SOURCE] + layout[-1, FAN_IN] + 1
    for i in range(len(gates)):
        compiled.forward(theta, layout, sparse, p, gates[i], np.int64(0), h[i], nothing, nothing, g[i, 0])  # type: ignore[arg-type]
        for k in range(layout[-1, WIDTH]):
            g[i, k, outputs + k] = 1
            compiled.backward(theta, layout[lowest:], sparse, p, gates[i], g[i, k])


@jit()
def _outer_entries(
    block: np.ndarray,
    places: np.ndarray,
    g: np.ndarray,
    units: np.ndarray,
    h: np.ndarray,
    sources: np.ndarray,
    points: np.ndarray,
    p: int,
) -> None:
    """block[i, k, places[j]] = g[points[i], k, units[j]] h[points[i], sources[j]]."""
    products = np.empty(len(places), np.uint64)
    reduced = np.empty(len(places), np.uint32)
    for i in range(len(points)):
        values = h[points[i]]
        for k in range(block.shape[1]):
            derivatives = g[points[i], k]
            for j in range(len(places)):
                products[j] = np.uint64(derivatives[np.uint64(units[j])]) * values[np.uint64(sources[j])]
            reduce_into(reduced, products, p)
            for j in range(len(places)):
                block[i, k, np.uint64(places[j])] = reduced[j]
