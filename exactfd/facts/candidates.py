"""Vectors that are in the kernel on a sample of patterns, found neuron by neuron with no dense Jacobian."""

import math
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import permutations
from operator import or_

import numpy as np
from flint import fmpz_mat

from exactfd.core.algebra import rank, residues
from exactfd.core.algebra.lifting import Vector
from exactfd.facts.evidence import Cube
from exactfd.jacobian.patterns import Patterns
from exactfd.network import Network

_MAX_TIED = 64  # neurons in one exact nullspace, which cannot be interrupted


class Candidates:
    """Sets of patterns are bit sets. A neuron without a ReLU is always on, and so is an input.

    Each method yields often, with None when it has nothing new.
    """

    def __init__(self, net: Network, patterns: Patterns, p: int) -> None:
        self.net, self.all, self.p = net, patterns.all, p
        self.on = [
            patterns.on[first : first + layer.width] if layer.relu else [self.all] * layer.width
            for layer, first in zip(net.layers, net.gate_offsets, strict=False)
        ]
        # Where a neuron is on and has an open path to an output.
        self.heard = [self.on[-1]]
        for on, above in zip(self.on[-2::-1], net.layers[:0:-1], strict=True):
            links = [column.tobytes() for column in (above.weights != 0).T]
            sets = {link: _union(self.heard[0], link) for link in set(links)}
            self.heard.insert(0, [own & sets[link] for own, link in zip(on, links, strict=True)])

    def _sources(self, depth: int) -> list[int]:
        """Where each source of a layer's neurons is on, the bias's 1 included."""
        layer = self.net.layers[depth]
        return (self.on[depth - 1] if depth else [self.all] * layer.fan_in) + [self.all] * layer.has_bias

    def _neurons(self) -> Iterator[tuple[int, int, int]]:
        """Each neuron's layer, place and first parameter."""
        for depth, (layer, first) in enumerate(
            zip(self.net.layers, self.net.parameter_offsets, strict=False)
        ):
            for u in range(layer.width):
                yield depth, u, first + u * layer.block

    def unused(self) -> Iterator[list[tuple[Cube, int]]]:
        """The parameters whose two ends are never on together, each with the cube that says so."""
        offsets = self.net.gate_offsets
        for depth, u, first in self._neurons():
            layer, on = self.net.layers[depth], self.on[depth][u]
            own = ((offsets[depth] + u, True),) if layer.relu else ()
            if not on:
                yield [(own, first + v) for v in range(layer.block)]
            elif depth:
                yield [
                    (((offsets[depth - 1] + v, True), *(own if source else ())), first + v)
                    for v, source in enumerate(self.on[depth - 1])
                    if not on & source
                ]

    def vectors(self) -> Iterator[Vector | None]:
        """The other kinds, which need a case analysis."""
        for depth, u, first in self._neurons():
            on, heard = self.on[depth][u], self.heard[depth][u]
            if heard != on:
                sources = enumerate(self._sources(depth))
                yield from ({first + v: 1} for v, source in sources if on & source and not heard & source)
            for vector in self._tied_sources(depth, heard):
                yield {first + v: entry for v, entry in vector.items()}
            yield None
        for depth, layer in enumerate(self.net.layers[:-1]):
            first, found = self.net.parameter_offsets[depth], dict[int, list[Vector]]()
            for v, source in enumerate(self._sources(depth)):
                if source not in found:
                    found[source] = self._tied_targets(depth, source)
                for vector in found[source]:
                    yield {first + u * layer.block + v: entry for u, entry in vector.items()}
                yield None
            yield from self._mixings(depth)

    def _tied_sources(self, depth: int, chosen: int) -> list[Vector]:
        """Combinations of the sources that are always on in `chosen` that vanish there."""
        layers = self.net.layers
        if not depth or not chosen:
            return []
        always = _always(self.on[depth - 1], chosen)
        if not always or not self._dependent(layers[depth - 1].weights[always], depth - 2, chosen):
            return []
        places = always + [layers[depth].fan_in] * layers[depth].has_bias
        forms, symbols = np.eye(len(always) + 1, dtype=object)[: len(places)], []
        for below in range(depth - 1, -1, -1):
            matrix, denominator = layers[below].integers
            one = np.array([0] * layers[below].fan_in + [denominator], dtype=object)
            forms = forms @ np.vstack([matrix[always], one])
            symbols.append(forms[:, self._varying(below - 1, chosen)])
            always = _always(self.on[below - 1], chosen) if below else []
            forms = forms[:, [*always, -1]]
        return _relations(np.hstack([*symbols, forms]), places)

    def _tied_targets(self, depth: int, chosen: int) -> list[Vector]:
        """Changes to the neurons that are always on in `chosen` that cancel before an output."""
        layers = self.net.layers
        places = always = _always(self.on[depth], chosen) if chosen else []
        if not always or not self._dependent(layers[depth + 1].weights.T[always], depth + 1, chosen):
            return []
        forms, symbols = np.eye(len(always), dtype=object), []
        for above in range(depth + 1, len(layers)):
            forms = forms @ layers[above].integers[0].T[always]
            symbols.append(forms[:, self._varying(above, chosen)])
            always = _always(self.on[above], chosen)
            forms = forms[:, always]
        return _relations(np.hstack(symbols), places)

    def _varying(self, depth: int, chosen: int) -> list[int]:
        """The neurons that are on in `chosen` but cannot be expanded further. Layer -1 holds the inputs."""
        if depth < 0:
            return list(range(self.net.inputs))
        last = depth == len(self.on) - 1
        return [u for u, on in enumerate(self.on[depth]) if on & chosen and (last or chosen & ~on)]

    def _dependent(self, rows: np.ndarray, depth: int, chosen: int) -> bool:
        """A quick test that nearly always spares the exact work."""
        if len(rows) > _MAX_TIED:
            return False
        varying = self._varying(depth, chosen)
        return len(rows) > len(varying) or rank(residues(rows[:, varying], self.p), self.p) < len(rows)

    def _mixings(self, depth: int) -> Iterator[Vector | None]:
        """Add one neuron, or 1, to another that is on just when it is, and undo that in the next layer."""
        layer, above = self.net.layers[depth : depth + 2]
        first, next_first = self.net.parameter_offsets[depth : depth + 2]
        alike: dict[int, list[int]] = {}
        for u, on in enumerate(self.on[depth] + [self.all] * (layer.has_bias and above.has_bias)):
            alike.setdefault(on, []).append(u)
        alike.pop(0, None)
        for u, v in (pair for group in alike.values() for pair in permutations(group, 2)):
            if u < layer.width:
                (matrix, d), (outgoing, next_d) = layer.integers, above.integers
                row = matrix[v, : layer.block] if v < layer.width else [0] * layer.fan_in + [d]
                entries = [(first + u * layer.block + j, entry * next_d) for j, entry in enumerate(row)]
                entries += [(next_first + w * above.block + v, -x * d) for w, x in enumerate(outgoing[:, u])]
                yield _primitive(entries) or None


def _union(sets: list[int], chosen: bytes) -> int:
    return reduce(or_, (members for members, wanted in zip(sets, chosen, strict=True) if wanted), 0)


def _always(sets: list[int], chosen: int) -> list[int]:
    return [u for u, on in enumerate(sets) if on & chosen == chosen]


def _relations(rows: np.ndarray, places: list[int]) -> list[Vector]:
    """A basis of the combinations of integer rows that vanish, with row i at places[i]."""
    basis, nullity = fmpz_mat(rows.shape[1], len(rows), rows.T.ravel().tolist()).nullspace()
    return [_primitive((place, int(basis[i, k])) for i, place in enumerate(places)) for k in range(nullity)]


def _primitive(entries: Iterable[tuple[int, int]]) -> Vector:
    vector = {column: entry for column, entry in entries if entry}
    common = math.gcd(*vector.values())
    return {column: entry // common for column, entry in vector.items()}
