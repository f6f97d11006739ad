"""Exact proofs that a vector is in the kernel on every pattern, by cases on the few gates that matter."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exactfd.core.algebra.sparse import Vector
from exactfd.core.budget import Budget
from exactfd.core.layer import DenseLayer, SparseLayer
from exactfd.core.numbers import over_common_denominator
from exactfd.jacobian.patterns import Cube, Patterns
from exactfd.jacobian.variation import Variation, integer_row, readers, variation
from exactfd.network import Network

Neuron = tuple[int, int]
_STEP_WORK = 10_000  # operations, of one step back or one branch, besides its products
_PRODUCT_WORK = 60  # of one product of Python integers, in an array
_ENTRY_WORK = 200  # and in a dictionary


@dataclass(frozen=True)
class Identity:
    """Moving the parameters along `vector` changes no output, to first order, on any possible pattern.

    `cases` holds (cube, stationary) once with the empty cube, or twice with the two literals of one gate.
    `stationary` lists units (layer, index), from 0 and in order, whose values do not vary in that case. A
    unit *varies* if it is not stationary, and the vector changes one of its entries or it reads a unit that
    varies. No output may vary.

    A stationary unit w is checked on the patterns of its case in which its gate, if it has one, is on. The
    variation of its pre-activation is written backward, a layer at a time, as g . dz + c . z + k, where z
    are the layer's pre-activations and dz their variations. At w's layer g is the unit vector of w, and c
    and k are 0. With [W | b] a layer's matrix and [dW | db] the vector's change to it, one step is

        k += c . b + g . db,    c = c W + g dW,    g = g W on the varying units of the layer before, else 0.

    If c and g are now 0, k must be 0. Otherwise, at the inputs, c . x + k must be 0 at each point of the
    batch that satisfies the cube so far, and without a batch the check fails. At any other layer, branch
    on each gate where g or c is not 0, in increasing order, adding the literal to the cube and dropping a
    branch once its cube is impossible. Set g and c to 0 at the gates that are off, and go on.
    """

    vector: Vector
    cases: tuple[tuple[Cube, tuple[Neuron, ...]], ...]


class _Form(NamedTuple):
    """g . dz + c . z + k at one layer, on the set of patterns `chosen`, which are those of `cube`."""

    depth: int
    g: Vector
    c: Vector
    k: int
    chosen: int
    cube: Cube


def prove_identity(
    net: Network, vector: Vector, patterns: Patterns, budget: Budget, facts: set[Cube] | None = None
) -> Identity | None:
    """The proof that `vector` is in the kernel on all `patterns`, or None if it is not.

    If they are only a sample, pass `facts`: it receives the cubes, none of them in the sample, that the
    proof takes to be impossible.
    """
    changes = variation(net, vector)
    cancellation = _Cancellation(net, changes, patterns, budget, record=facts is not None)
    cases = []
    for cube in _cases(net, changes, patterns):
        stationary = cancellation.stationary_units(cube)
        if stationary is None:
            return None
        cases.append((cube, stationary))
    if facts is not None:
        for cube in set(cancellation.dropped):
            budget.spend(_STEP_WORK)
            consistent = len(dict(cube)) == len(set(cube))
            if consistent:
                facts.add(patterns.reduce(tuple(dict(cube).items())))
    return Identity(vector, tuple(cases))


def _cases(net: Network, changes: Variation, patterns: Patterns) -> list[Cube]:
    """Where several units all change by one source's value, it pays to ask first whether that is on."""
    depth = next((depth for depth, rows in enumerate(changes) if rows), 0)
    sources = {source for row in changes[depth].values() for source in row}
    if depth and len(changes[depth]) > 1 and len(sources) == 1 and min(sources) < net.layers[depth - 1].gates:
        gate = net.gate_offsets[depth - 1] + min(sources)
        if 0 != patterns.on[gate] != patterns.all:
            return [((gate, False),), ((gate, True),)]
    return [()]


class _Cancellation:
    """The rule of `Identity`, which also finds the stationary units, by trying each."""

    def __init__(
        self, net: Network, changes: Variation, patterns: Patterns, budget: Budget, record: bool
    ) -> None:
        self.net = net
        self.changes = changes
        self.patterns = patterns
        self.budget = budget
        self.record = record
        self.varying: list[list[int]] = []  # by layer, as far as it is known
        self.dropped: list[Cube] = []
        self._integer_rows: dict[int, dict[int, Vector]] = {}  # by depth and unit

    def stationary_units(self, cube: Cube) -> tuple[Neuron, ...] | None:
        """None if an output varies."""
        stationary = []
        self.varying = []
        case = self.patterns.where(cube)
        for depth, layer in enumerate(self.net.layers):
            varying = []
            for w in self._candidates(depth):
                self.budget.spend(_STEP_WORK)
                mark = len(self.dropped)
                form = _Form(depth, {w: 1}, {}, 0, case, cube)
                if w < layer.gates:
                    gate = self.net.gate_offsets[depth] + w
                    form = form._replace(chosen=case & self.patterns.on[gate], cube=(*cube, (gate, True)))
                if not form.chosen:
                    self.dropped.append(form.cube)
                if not form.chosen or self._vanishes(form):
                    stationary.append((depth, w))
                elif depth == len(self.net.layers) - 1:
                    return None
                else:
                    varying.append(w)
                    del self.dropped[mark:]
            self.varying.append(varying)
        return tuple(stationary)

    def _candidates(self, depth: int) -> list[int]:
        """The units of a layer that may vary."""
        if not depth or not self.varying[-1]:
            return sorted(self.changes[depth])
        return sorted(self.changes[depth].keys() | readers(self.net.layers[depth], self.varying[-1]))

    def _vanishes(self, start: _Form) -> bool:
        pending: list[Iterator[_Form]] = [iter([start])]
        while pending:
            form = next(pending[-1], None)
            if form is None:
                pending.pop()
                continue
            form = self._step(form)
            if not form.g and not form.c:
                if form.k:
                    return False
            elif form.depth < 0:
                if not self._vanishes_at_points(form):
                    return False
            elif self._has_few_points(form):
                if not self._vanishes_at_values(form):
                    return False
            else:
                pending.append(self._branches(form))
        return True

    def _has_few_points(self, form: _Form) -> bool:
        """Such a form is made to fit its points, and would not cancel before the inputs."""
        return self.patterns.points is not None and not form.g and form.chosen.bit_count() <= len(form.c)

    def _vanishes_at_values(self, form: _Form) -> bool:
        """What branching down to the inputs would find, from the layer's own values at each point."""
        for point in self.patterns.members(form.chosen).tolist():
            self.budget.spend(_STEP_WORK + _ENTRY_WORK * len(form.c))
            values = self.patterns.values(self.net, point, form.depth, self.budget)
            if sum(factor * values[u] for u, factor in form.c.items()) + form.k * values[-1]:
                return False
        return True

    def _vanishes_at_points(self, form: _Form) -> bool:
        if self.patterns.points is None:
            return False
        coefficients = {**form.c, self.net.inputs: form.k} if form.k else form.c
        members = self.patterns.members(form.chosen)
        points = self.patterns.points[members][:, list(coefficients)]
        factors = np.array([*coefficients.values()], dtype=object)
        for point in points[(points != 0).any(axis=1)]:
            self.budget.spend(_STEP_WORK + _ENTRY_WORK * len(factors))
            numerators, _ = over_common_denominator(np.asarray(point))
            if numerators @ factors:
                return False
        return True

    def _step(self, form: _Form) -> _Form:
        """One layer back, with everything multiplied by the layer's denominator."""
        depth, g, c, k, chosen, cube = form
        layer = self.net.layers[depth]
        varying = self.varying[depth - 1] if depth and g else []
        if isinstance(layer, DenseLayer):
            self.budget.spend(
                _STEP_WORK + _PRODUCT_WORK * (len(c) * layer.longest_row + len(g) * len(varying))
            )
            weights, denominator = layer.integers
            back = dict(enumerate(np.array([*c.values()], dtype=object).dot(weights[[*c]]))) if c else {}
            gains = {v: sum(factor * weights[u, v] for u, factor in g.items()) for v in varying}
        else:
            denominator = layer.integer_values[1]
            back = self._combination(c, depth, layer)
            whole = self._combination(g, depth, layer) if varying else {}
            gains = {v: whole[v] for v in varying if v in whole}
        for u, factor in g.items():
            change = self.changes[depth].get(u, {})
            self.budget.count(_ENTRY_WORK * len(change))
            scaled = factor * denominator
            for source, value in change.items():
                back[source] = back.get(source, 0) + scaled * value
        k = k * denominator + back.pop(layer.fan_in, 0)
        return _Form(depth - 1, _nonzero(gains), _nonzero(back), k, chosen, cube)

    def _combination(self, factors: Vector, depth: int, layer: SparseLayer) -> Vector:
        """Of the layer's rows, in integers."""
        rows = self._integer_rows.setdefault(depth, {})
        total: Vector = {}
        entries = 0
        for u, factor in factors.items():
            if u not in rows:
                rows[u] = integer_row(layer, u)
            entries += len(rows[u]) + 1
            for source, value in rows[u].items():
                total[source] = total.get(source, 0) + factor * value
        self.budget.spend(_STEP_WORK + _ENTRY_WORK * entries)
        return total

    def _branches(self, form: _Form) -> Iterator[_Form]:
        """The form for each way in which the patterns set the gates that g and c involve."""
        gates = self.net.layers[form.depth].gates
        involved = sorted(u for u in form.g.keys() | form.c.keys() if u < gates)
        offset = self.net.gate_offsets[form.depth]
        stack = [(0, form.chosen, form.cube, 0)]  # the next place, a set of patterns, its cube, the units off
        while stack:
            self.budget.spend(_STEP_WORK)
            start, chosen, cube, off = stack.pop()
            for position in range(start, len(involved)):
                u = involved[position]
                gate = offset + u
                on = chosen & self.patterns.on[gate]
                if on and on != chosen:
                    stack.append((position + 1, chosen ^ on, (*cube, (gate, False)), off | 1 << u))
                    chosen = on
                    cube = (*cube, (gate, True))
                    continue
                if not on:
                    off |= 1 << u
                if self.record:
                    self.dropped.append((*cube, (gate, not on)))
            g = {u: x for u, x in form.g.items() if not off >> u & 1}
            c = {u: x for u, x in form.c.items() if not off >> u & 1}
            yield _Form(form.depth, g, c, form.k, chosen, cube)


def _nonzero(vector: Vector) -> Vector:
    return {column: value for column, value in vector.items() if value}
