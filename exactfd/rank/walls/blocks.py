"""One small rank for each neuron: that of its wall rows on its own parameters. Their sum is a lower bound."""

from copy import copy
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from exactfd.core.algebra import Echelon
from exactfd.core.budget import Budget
from exactfd.rank.walls.atlas import Atlas
from exactfd.rank.walls.gradients import MAX_BLOCK, Gradients, dots
from exactfd.rank.walls.lines import Pieces

_WITNESSES = 8  # tried at once for a neuron: with half the gates on at each, they leave out 1 source in 256
_ENTRIES = 1 << 21  # of the rows held at once, which also sets the time between two looks at the clock
_ROWS = 1024  # the most that one neuron is offered at once


class Span(NamedTuple):
    """What one neuron has so far. It is replaced whole, so that an interrupt leaves the old one."""

    rank: int
    witnesses: tuple[tuple[int, int, np.ndarray], ...]  # two regions, and the nodes of their rows
    echelon: Echelon | None  # None in layer 0


class Blocks:
    """Takes from the pieces of segments those witnesses that raise a rank."""

    def __init__(self, gradients: Gradients, atlas: Atlas, rng: np.random.Generator) -> None:
        self.gradients, self.atlas, self.net, self._rng = gradients, atlas, atlas.net, rng
        self.spans: list[dict[int, Span]] = [{} for _ in self.net.layers]
        self.full = [layer.block - (layer is not self.net.layers[-1]) for layer in self.net.layers]
        self._tests: list[dict[int, np.ndarray]] = [{} for _ in self.net.layers]

    @property
    def rank(self) -> int:
        return sum(span.rank for spans in self.spans for span in spans.values())

    def shortfall(self, depth: int) -> np.ndarray:
        """How far each neuron of a layer is from its full rank."""
        missing = np.full(self.net.layers[depth].width, self.full[depth])
        missing[list(self.spans[depth])] -= np.array([span.rank for span in self.spans[depth].values()], int)
        return missing

    def absorb(self, pieces: Pieces, budget: Budget, once: bool = False) -> None:
        """Try a few witnesses for each neuron; and unless `once`, a few more for as long as that gains."""
        for depth in reversed(range(len(self.net.layers))):
            if depth and self.net.layers[depth].block > MAX_BLOCK:
                continue
            neurons, on, off = self._candidates(pieces, depth)
            left = np.ones(len(neurons), np.bool_)
            while left.any():
                missing = self.shortfall(depth)
                left &= missing[neurons] > 0
                open_ = np.flatnonzero(left)
                if depth and self.spans[depth]:
                    left[open_] = self._promising(depth, neurons[open_], pieces.gates, on[open_], budget)
                    open_ = np.flatnonzero(left)
                quota = np.maximum(_WITNESSES, 3 * np.minimum(missing, _ROWS) // (2 * self.net.inputs))
                chosen = open_[_ranks(neurons[open_]) < (quota[neurons[open_]] if depth else 1)]
                self._try(depth, pieces, neurons[chosen], on[chosen], off[chosen], missing, budget)
                if once or (self.shortfall(depth) == missing).all():
                    break
                left[chosen] = depth > 0  # a witness may have more rows to give

    def _candidates(self, pieces: Pieces, depth: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Neurons that are short, in order, each with the pieces that seem to be a witness for it."""
        first, last = self.net.gate_offsets[depth : depth + 2]
        short = self.shortfall(depth) > 0
        if depth == len(self.net.layers) - 1:
            outputs = np.flatnonzero(short)
            count = min(len(pieces.step), _ENTRIES // (self.full[depth] + 32) // max(1, len(outputs)) + 64)
            sample = np.argsort(self._rng.random(len(pieces.step)) - pieces.novel / 2)[:count]
            neurons, on = np.repeat(outputs, count), np.tile(sample, len(outputs))
            alive = pieces.gates[on, first + neurons] if last > first else slice(None)
            return neurons[alive], on[alive], on[alive]
        after = np.flatnonzero((pieces.wall >= first) & (pieces.wall < last))[::-1]
        after = after[short[pieces.wall[after] - first]]
        # The novel ones come first, and of those the latest, which have the rarest gates on.
        novel = pieces.novel[after] & pieces.novel[after - 1]
        after = after[np.argsort(2 * pieces.wall[after] - novel, kind="stable")]
        if not depth:
            after = after[_ranks(pieces.wall[after]) < _WITNESSES]
        neurons, rises = pieces.wall[after] - first, pieces.gates[after, pieces.wall[after]]
        on, off = after - ~rises, after - rises
        heard = np.ones(len(on), np.bool_)
        for above, layer in enumerate(self.net.layers):
            if above > depth and layer.relu:
                heard &= pieces.gates[on, slice(*self.net.gate_offsets[above : above + 2])].any(axis=1)
        return neurons[heard], on[heard], off[heard]

    def _promising(
        self, depth: int, neurons: np.ndarray, gates: np.ndarray, on: np.ndarray, budget: Budget
    ) -> np.ndarray:
        """Whether one row of each would-be witness is new: it is, if a random kernel vector sees it."""
        layer, p, tests = self.net.layers[depth], self.gradients.p, self._tests[depth]
        present, which = np.unique(neurons, return_inverse=True)
        for neuron in present.tolist():
            if neuron not in tests:
                echelon = self._echelon(depth, neuron)
                tests[neuron] = echelon.kernel(self._rng.integers(1, p, (1, len(echelon.free)), np.uint32))[0]
        table = np.array([tests[neuron] for neuron in present.tolist()], np.uint32).reshape(-1, layer.block)
        pieces, piece = np.unique(on, return_inverse=True)  # the outputs share theirs
        seen, size = np.zeros(len(on), np.bool_), _ENTRIES // max(self.net.architecture[1 : depth + 1]) + 1
        for start in range(0, len(pieces), size):
            budget.check()
            frozen = gates[pieces[start : start + size]]
            nodes = self._rng.integers(1, len(self.gradients.nodes), len(frozen))
            part = np.flatnonzero((piece >= start) & (piece < start + size))
            rows = self._rows(
                depth, neurons[part], frozen, np.arange(len(frozen)), nodes, piece[part] - start
            )
            seen[part] = dots(rows, table, which[part], p) != 0
        return seen

    def _try(
        self,
        depth: int,
        pieces: Pieces,
        neurons: np.ndarray,
        on: np.ndarray,
        off: np.ndarray,
        missing: np.ndarray,
        budget: Budget,
    ) -> None:
        """Prove the witnesses, and offer each neuron a few more rows than it lacks."""
        if not len(neurons):
            return
        on, off = self.atlas.add_pieces(pieces, np.concatenate([on, off]), budget).reshape(2, -1)
        proved = (on >= 0) & (off >= 0)
        neurons, on, off = neurons[proved], on[proved], off[proved]
        valid = self._witness(depth, neurons, self.atlas.gates[on], self.atlas.gates[off])
        neurons, on, off = neurons[valid], on[valid], off[valid]
        if not depth:
            for neuron, *pair in zip(neurons.tolist(), on.tolist(), off.tolist(), strict=True):
                self.spans[0][neuron] = Span(self.full[0], ((pair[0], pair[1], neurons[:0]),), None)
            return
        wanted = np.minimum(missing[neurons], _ROWS)
        counts = np.minimum(9 * wanted // (8 * np.bincount(neurons)[neurons]) + 2, self.net.inputs + 1)
        starts = np.flatnonzero(_ranks(neurons) == 0)
        groups = np.cumsum(wanted[starts] * self.net.layers[depth].block * depth) // _ENTRIES
        cuts = [*starts[_ranks(groups) == 0].tolist(), len(neurons)]
        for part in map(slice, cuts[:-1], cuts[1:]):
            self._offer(depth, neurons[part], on[part], off[part], counts[part], budget)

    def _witness(self, depth: int, neurons: np.ndarray, on: np.ndarray, off: np.ndarray) -> np.ndarray:
        """Whether these proved patterns meet the conditions of `evidence.Block`."""
        own = np.arange(len(on)), self.net.gate_offsets[depth] + neurons
        if depth == len(self.net.layers) - 1:
            return on[own] if self.net.output_relu else np.ones(len(on), np.bool_)
        alone = on[own] & ~off[own] & ((on != off).sum(axis=1) == 1)
        return alone & (self.gradients.gains(on, depth, neurons) != 0)

    def _offer(
        self,
        depth: int,
        neurons: np.ndarray,
        on: np.ndarray,
        off: np.ndarray,
        counts: np.ndarray,
        budget: Budget,
    ) -> None:
        witness, choices = np.repeat(np.arange(len(neurons)), counts), len(self.gradients.nodes) - 1
        nodes = (np.arange(len(witness)) + self._rng.integers(choices)) % choices + 1
        rows = self._rows(depth, neurons[witness], self.atlas.gates[on], witness, nodes)
        edges = [0, *np.cumsum(counts).tolist()]
        cuts = [*np.flatnonzero(_ranks(neurons) == 0).tolist(), len(neurons)]
        pairs = list(zip(on.tolist(), off.tolist(), strict=True))
        for first, last in pairwise(cuts):
            neuron, base = int(neurons[first]), edges[first]
            echelon = copy(self._echelon(depth, neuron))
            fresh = echelon.add(rows[base : edges[last], : echelon.columns], budget)
            witnesses = list(self.spans[depth][neuron].witnesses if neuron in self.spans[depth] else ())
            for k in range(first, last):
                kept = nodes[edges[k] : edges[k + 1]][fresh[edges[k] - base : edges[k + 1] - base]]
                if len(kept):
                    witnesses.append((*pairs[k], kept))
            if witnesses:
                self._tests[depth].pop(neuron, None)
                self.spans[depth][neuron] = Span(echelon.rank, tuple(witnesses), echelon)

    def _rows(
        self,
        depth: int,
        neurons: np.ndarray,
        gates: np.ndarray,
        pattern: np.ndarray,
        nodes: np.ndarray,
        pick: np.ndarray | slice = slice(None),
    ) -> np.ndarray:
        """Rows on a neuron's own parameters. Several may `pick` the sources of one pattern and node."""
        b = self.gradients.sources(gates[pattern], nodes, depth)[-1][pick]
        if depth == len(self.net.layers) - 1:
            return b
        a = self.gradients.sources(gates, np.zeros(len(gates), np.int64), depth)[-1][pattern[pick]]
        return self.gradients.along_wall(depth, neurons, [a], [b])[0]

    def _echelon(self, depth: int, neuron: int) -> Echelon:
        span = self.spans[depth].get(neuron)
        if span is None or span.echelon is None:
            return Echelon(self.net.layers[depth].block, self.gradients.p)
        return span.echelon


def _ranks(keys: np.ndarray) -> np.ndarray:
    """For sorted keys, how many equal ones come before each."""
    return np.arange(len(keys)) - np.searchsorted(keys, keys)
