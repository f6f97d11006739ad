"""The rows that the crossings of the rule `walls` give, modulo a prime.

Where every gate that differs between two patterns is 0, both have the same activations h. So the difference
of their rows of the Jacobian has, for each entry, h at its source times the *jump* of g at its unit.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from exactfd.checker.algebra import unit_vectors, zeros
from exactfd.checker.gradients import Frozen, Passes
from exactfd.checker.layers import FIXED, DenseLayer
from exactfd.checker.reading import need


class Crossing(NamedTuple):
    """Two points, or one point and an output; and the probes to take there."""

    first: int
    second: int
    output: int | None
    probes: list[int]


class Entries(NamedTuple):
    """Of one layer: each adds its coefficient, times its parameter, times its source, to its unit."""

    units: np.ndarray
    sources: np.ndarray
    parameters: np.ndarray
    coefficients: np.ndarray


def free_entries(frozen: Frozen, depth: int, units: np.ndarray) -> Entries:
    """The entries of these units that hold a parameter."""
    layer = frozen.circuit.layers[depth]
    if isinstance(layer, DenseLayer):
        sources = np.tile(np.arange(layer.block), len(units))
        units = units.repeat(layer.block)
        parameters = layer.first_parameter + units * layer.block + sources
        return Entries(units, sources, parameters, np.ones(len(units), np.int64))
    layer = layer.as_sparse
    matrix = layer.matrix
    entries, _ = matrix.by_row.members(units)
    entries = entries[layer.parameters[matrix.terms[entries]] != FIXED]
    terms, term = np.unique(matrix.terms[entries], return_inverse=True)
    coefficients = frozen.residues(layer, layer.coefficients[terms])[term]
    return Entries(matrix.rows[entries], matrix.columns[entries], layer.parameters[terms][term], coefficients)


class Probes:
    """The probe of each node, the first layer's (z, t) there, and the weights y of the outputs."""

    def __init__(self, frozen: Frozen, nodes: list[int]) -> None:
        self.frozen = frozen
        self.inputs = self.of(nodes)
        self.first_layer = frozen.matrices[0].apply(self.inputs, frozen.p)
        self.y = [pow(nodes[0], k, frozen.p) for k in range(frozen.circuit.outputs)]
        self.ranges = []  # of each layer's parameters
        for layer in frozen.circuit.layers:
            used = layer.used_parameters
            self.ranges.append((used.min(), used.max() + 1) if len(used) else (0, 0))

    def of(self, nodes: list[int]) -> np.ndarray:
        """(c, c^2, ..., c^inputs, 1) for each node c."""
        p = self.frozen.p
        c = np.array([node % p for node in nodes])
        probes = zeros(len(nodes), self.frozen.circuit.inputs + 1, p) + 1
        for i in range(self.frozen.circuit.inputs):
            probes[:, i] = probes[:, i - 1] * c % p
        return probes


class CrossingRows:
    """The rows of some crossings, one for each of their probes."""

    def __init__(self, probes: Probes, patterns: np.ndarray, crossings: list[Crossing]) -> None:
        self._probes = probes
        self._frozen = frozen = probes.frozen
        self._layers = frozen.circuit.layers
        self._p = frozen.p
        self._first = patterns[[crossing.first for crossing in crossings]]
        second = patterns[[crossing.second for crossing in crossings]]
        self.differing = self._first != second
        self._nodes = [node for crossing in crossings for node in crossing.probes]
        self._crossing_of = np.repeat(np.arange(len(crossings)), [len(c.probes) for c in crossings])
        self.count = len(self._nodes)

        y_first = zeros(len(crossings), frozen.circuit.outputs, self._p)
        y_second = y_first.copy()
        for i, crossing in enumerate(crossings):
            if crossing.output is None:
                y_first[i] = y_second[i] = probes.y
            else:
                y_first[i, crossing.output] = 1
        last = len(self._layers) - 1
        both = frozen.backward(np.vstack([self._first, second]), np.vstack([y_first, y_second]), last)
        self.jumps = [(g[: len(crossings)] - g[len(crossings) :]) % self._p for g in both]
        """For each layer, a row for each crossing."""

    def on(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For sorted parameters: the places among them where the rows may not be 0, and the rows there."""
        places = [np.zeros(0, np.int64)]
        products = [zeros(self.count, 0, self._p)]
        for depth, jumps in enumerate(self.jumps):
            low, high = np.searchsorted(columns, self._probes.ranges[depth])
            if low == high or not jumps.any():
                continue
            entries = free_entries(self._frozen, depth, np.flatnonzero(jumps.any(axis=0)))
            found = np.minimum(np.searchsorted(columns, entries.parameters), len(columns) - 1)
            wanted = columns[found] == entries.parameters
            factors = jumps[:, entries.units[wanted]] * entries.coefficients[wanted] % self._p
            sources = self._on_wall(depth, entries.sources[wanted])
            products.append(factors[self._crossing_of] * sources % self._p)
            places.append(found[wanted])
        order = np.argsort(np.concatenate(places), kind="stable")
        distinct, starts = np.unique(np.concatenate(places)[order], return_index=True)
        terms = np.hstack(products)[:, order]
        if len(distinct) == len(order):
            return distinct, terms
        return distinct, np.add.reduceat(terms, starts, axis=1) % self._p

    def _on_wall(self, depth: int, sources: np.ndarray) -> np.ndarray:
        """Some of a layer's inputs, at the v of each row."""
        at_a, at_b = self._passes
        of_a, of_b = self._mixtures
        a = at_a[depth][:, sources][self._crossing_of]
        return (of_a[:, None] * a + of_b[:, None] * at_b[depth][:, sources]) % self._p

    @cached_property
    def _passes(self) -> tuple[Passes, Passes]:
        """At the first probe a for each crossing, and at the probe b of each row; as far as they matter."""
        last = 0
        for depth, layer in enumerate(self._layers):
            if self.jumps[depth].any() or self.differing[:, layer.gates].any():
                last = depth
        at_a = self._forward(self._first, [0] * len(self._first), last)
        return at_a, self._forward(self._first[self._crossing_of], self._nodes, last)

    def _forward(self, patterns: np.ndarray, nodes: list[int], last: int) -> Passes:
        return self._frozen.forward(
            patterns, self._probes.inputs[nodes], last, self._probes.first_layer[nodes]
        )

    @cached_property
    def _mixtures(self) -> tuple[np.ndarray, np.ndarray]:
        """The multiples of a and of b that make each row's v: z(a) b - z(b) a, or b if no gate differs."""
        p = self._p
        of_a = np.zeros(self.count, np.int64)
        of_b = np.ones(self.count, np.int64)
        is_first_gate = np.ones(len(self._first), bool)
        at_a, at_b = self._passes
        for depth, layer in enumerate(self._layers):
            crossings, units = np.nonzero(self.differing[:, layer.gates])
            if not len(units):
                continue
            forms = self._frozen.matrices[depth].pull(unit_vectors(units, layer.width + 1, p), p)
            for crossing, form in zip(crossings, forms, strict=True):
                rows = self._crossing_of == crossing
                sources = np.flatnonzero(form)
                z_a = (at_a[depth][crossing, sources] * form[sources] % p).sum() % p
                z_b = (at_b[depth][rows][:, sources] * form[sources] % p).sum(axis=1) % p
                if is_first_gate[crossing]:
                    of_a[rows] = -z_b % p
                    of_b[rows] = z_a
                    is_first_gate[crossing] = False
                z_v = (of_a[rows] * z_a + of_b[rows] * z_b) % p
                need(not z_v.any(), "the gates that differ at a crossing do not share their wall")
        return of_a, of_b
