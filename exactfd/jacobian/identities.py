"""Exact proofs that a vector is in the kernel on every pattern, by cases on the few gates that matter."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from exactfd.core.algebra.lifting import Vector
from exactfd.core.budget import Budget
from exactfd.core.numbers import fractions
from exactfd.jacobian.patterns import Cube, Patterns
from exactfd.network import Network

Neuron = tuple[int, int]
Sparse = dict[int, int]
State = tuple[int, Sparse, Sparse, int, int, Cube]  # a layer, g, c, k, a set of patterns, and its cube


@dataclass(frozen=True)
class Identity:
    """Moving the parameters along `vector` changes no output, to first order, on any possible pattern.

    `cases` holds (cube, silent) once with the empty cube, or twice with the two literals of one gate.
    `silent` lists neurons (layer, index), from 0 and in order, whose outputs do not vary in that case. A
    neuron is *live* if it is not silent, and the vector has an entry on its parameters or the layer before
    has a live neuron. No output neuron may be live.

    A silent neuron w is checked on the patterns of its case in which its gate, if it has one, is on. The
    variation of its pre-activation is written backward, a layer at a time, as g . dz + c . z + k, where z
    are the layer's pre-activations and dz their variations. At w's layer g is the unit vector of w, and c
    and k are 0. With (W, b) a layer's parameters and (dW, db) the vector's entries there, one step is

        k += c . b + g . db,    c = c W + g dW,    g = g W on the live neurons of the layer before, else 0.

    If c and g are now 0, k must be 0. Otherwise, at the inputs, c . x + k must be 0 at each point of the
    batch that satisfies the cube so far, and without a batch the check fails. At any other layer, branch
    on each gate where g or c is not 0, in increasing order, adding the literal to the cube and dropping a
    branch once its cube is impossible. Set g and c to 0 at the gates that are off, and go on.
    """

    vector: Vector
    cases: tuple[tuple[Cube, tuple[Neuron, ...]], ...]


def prove_identity(
    net: Network, vector: Vector, patterns: Patterns, budget: Budget, facts: set[Cube] | None = None
) -> Identity | None:
    """The proof that `vector` is in the kernel on all `patterns`, or None if it is not.

    If they are only a sample, pass `facts`: it receives the cubes, none of them in the sample, that the
    proof takes to be impossible.
    """
    entries: list[dict[int, Sparse]] = [{} for _ in net.layers]
    for column, value in vector.items():
        depth = bisect_right(net.parameter_offsets, column) - 1
        neuron, source = divmod(column - net.parameter_offsets[depth], net.layers[depth].block)
        entries[depth].setdefault(neuron, {})[source] = value
    checker = _Cancellation(net, entries, patterns, budget, facts is not None)
    cases = []
    for cube in _cases(net, entries, patterns):
        silent = checker.silent_neurons(cube)
        if silent is None:
            return None
        cases.append((cube, silent))
    if facts is not None:
        for cube in set(checker.dropped):
            budget.check()
            if len(dict(cube)) == len(set(cube)):
                facts.add(patterns.reduce(tuple(dict(cube).items())))
    return Identity(vector, tuple(cases))


def _cases(net: Network, entries: list[dict[int, Sparse]], patterns: Patterns) -> list[Cube]:
    """Where several neurons all change by one source's output, it pays to ask first whether that is on."""
    depth, rows = next((depth, rows) for depth, rows in enumerate(entries) if rows)
    source, *others = {source for row in rows.values() for source in row}
    if (
        len(rows) > 1
        and not others
        and depth
        and net.layers[depth - 1].relu
        and source < net.layers[depth].fan_in
    ):
        gate = net.gate_offsets[depth - 1] + source
        if 0 != patterns.on[gate] != patterns.all:
            return [((gate, False),), ((gate, True),)]
    return [()]


class _Cancellation:
    """The rule of `Identity`, which also finds the silent neurons, by trying each."""

    def __init__(
        self, net: Network, entries: list[dict[int, Sparse]], patterns: Patterns, budget: Budget, record: bool
    ) -> None:
        self.net, self.entries, self.patterns, self.budget, self.record = (
            net,
            entries,
            patterns,
            budget,
            record,
        )
        self.live: list[list[int]] = []
        self.dropped: list[Cube] = []

    def silent_neurons(self, cube: Cube) -> tuple[Neuron, ...] | None:
        silent, self.live = [], []
        case = self.patterns.where(cube)
        for depth, layer in enumerate(self.net.layers):
            live = []
            for w in range(layer.width) if depth and self.live[-1] else sorted(self.entries[depth]):
                self.budget.check()
                mark, chosen, within = len(self.dropped), case, cube
                if layer.relu:
                    gate = self.net.gate_offsets[depth] + w
                    chosen, within = case & self.patterns.on[gate], (*cube, (gate, True))
                if not chosen:
                    self.dropped.append(within)
                if not chosen or self._vanishes(depth, w, chosen, within):
                    silent.append((depth, w))
                elif depth == len(self.net.layers) - 1:
                    return None
                else:
                    live.append(w)
                    del self.dropped[mark:]
            self.live.append(live)
        return tuple(silent)

    def _vanishes(self, depth: int, w: int, chosen: int, cube: Cube) -> bool:
        pending: list[Iterator[State]] = [iter([(depth, {w: 1}, {}, 0, chosen, cube)])]
        while pending:
            state = next(pending[-1], None)
            if state is None:
                pending.pop()
                continue
            depth, g, c, k, chosen, cube = state
            g, c, k = self._step(depth, g, c, k)
            if not g and not c:
                if k:
                    return False
            elif depth:
                pending.append(self._branches(depth - 1, g, c, k, chosen, cube))
            elif self.patterns.points is None:
                return False
            else:
                form = {**c, self.net.inputs: k} if k else c
                points = self.patterns.points[self.patterns.members(chosen)][:, list(form)]
                factors = np.array([*form.values()], dtype=object)
                if any(fractions(point) @ factors for point in points[(points != 0).any(axis=1)]):
                    return False
        return True

    def _step(self, depth: int, g: Sparse, c: Sparse, k: int) -> tuple[Sparse, Sparse, int]:
        """One layer back, with everything multiplied by the layer's denominator."""
        layer = self.net.layers[depth]
        weights, denominator = layer.integers
        back = dict(enumerate(np.array([*c.values()], dtype=object).dot(weights[[*c]]))) if c else {}
        for u, factor in g.items():
            for source, value in self.entries[depth].get(u, {}).items():
                back[source] = back.get(source, 0) + factor * denominator * value
        k = k * denominator + back.pop(layer.fan_in, 0)
        live = self.live[depth - 1] if depth and g else ()
        gains = {v: sum(factor * weights[u, v] for u, factor in g.items()) for v in live}
        return {v: x for v, x in gains.items() if x}, {v: x for v, x in back.items() if x}, k

    def _branches(self, depth: int, g: Sparse, c: Sparse, k: int, chosen: int, cube: Cube) -> Iterator[State]:
        """The states for each way in which the patterns set the gates that g and c involve."""
        involved = sorted(g.keys() | c.keys()) if self.net.layers[depth].relu else []
        offset, on_sets = self.net.gate_offsets[depth], self.patterns.on
        stack = [(0, chosen, cube, 0)]
        while stack:
            self.budget.check()
            start, chosen, cube, off = stack.pop()
            for position in range(start, len(involved)):
                u = involved[position]
                gate = offset + u
                on = chosen & on_sets[gate]
                if on and on != chosen:
                    stack.append((position + 1, chosen ^ on, (*cube, (gate, False)), off | 1 << u))
                    chosen, cube = on, (*cube, (gate, True))
                    continue
                if not on:
                    off |= 1 << u
                if self.record:
                    self.dropped.append((*cube, (gate, not on)))
            g_on, c_on = ({u: x for u, x in part.items() if not off >> u & 1} for part in (g, c))
            yield depth, g_on, c_on, k, chosen, cube
