"""The mechanisms in the order of credit. Each names sets of parameters, and what a vector there means."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from itertools import chain, combinations, product
from typing import NamedTuple

import numpy as np

from exactfd.core.algebra.lifting import Vector
from exactfd.jacobian.identities import Neuron
from exactfd.jacobian.parameters import columns_by_layer
from exactfd.jacobian.patterns import Cube
from exactfd.network import Network
from exactfd.rank.symmetries.result import Finding
from exactfd.rank.symmetries.sources import Source

Statement = tuple[list[Neuron], str]
"""The neurons concerned, the one at fault first, and the fact about them."""


class Suspect(NamedTuple):
    """`describe` takes the parameters that the vectors found on `columns` really use."""

    mechanism: str
    columns: np.ndarray
    describe: Callable[[np.ndarray], Statement]

    def finding(self, vectors: list[Vector]) -> Finding:
        neurons, sentence = self.describe(np.array(sorted(set().union(*vectors))))
        return Finding(
            self.mechanism, tuple((d + 1, int(u) + 1) for d, u in neurons), sentence, tuple(vectors)
        )


class _Class(NamedTuple):
    """Neurons of one layer that are on together or in turn, and so act as a linear map would."""

    mechanism: str
    depth: int
    members: list[int]
    fact: str


class Catalogue:
    """`impossible` says whether it is proved that no region satisfies a cube."""

    def __init__(self, net: Network, impossible: Callable[[Cube], bool], source: Source) -> None:
        self.net, self.impossible, self.source, self.unused = net, impossible, source, source.unused
        self.columns = columns_by_layer(net)
        self.neurons = [(depth, u) for depth, layer in enumerate(net.layers) for u in range(layer.width)]

    def suspects(self) -> Iterator[Suspect]:
        """Single parameters, then one neuron's or one source's, and last those that span two layers.

        So what is found on a set of parameters cannot be put down to a simpler cause inside it.
        """
        yield from self._never_on()
        yield from self._unused()
        classes = [*self._linear_classes(), *self._repeated_walls()]
        for group in classes:
            yield from self._within_layers(group)
        yield from self._affine_subspaces()
        yield from self._dependent_paths()
        for depth in range(len(self.columns)):
            yield from self._close_walls(depth)
        yield from map(self._across_layers, classes)

    def _never(self, *literals: tuple[Neuron, bool]) -> bool:
        """A neuron without a ReLU is on."""
        cube = []
        for (depth, u), on in literals:
            if self.net.layers[depth].relu:
                cube.append((self.net.gate_offsets[depth] + int(u), on))
            elif not on:
                return True
        return self.impossible(tuple(sorted(cube)))

    def _leaving(self, depth: int, members: list[int]) -> np.ndarray:
        """The next layer's weights from these neurons, and its biases."""
        if depth + 1 == len(self.columns):
            return np.zeros((0, 0), int)
        above = self.net.layers[depth + 1]
        return self.columns[depth + 1][:, members + [above.fan_in] * above.has_bias]

    def _parts(self, depth: int, used: np.ndarray) -> tuple[list[int], list[int]]:
        """The neurons of a layer that own some of these parameters, and the sources that those come from."""
        first, end = self.net.parameter_offsets[depth : depth + 2]
        layer = self.net.layers[depth]
        owners, sources = np.divmod(used[(first <= used) & (used < end)] - first, layer.block)
        return sorted(set(owners.tolist())), sorted(set(sources.tolist()) - {layer.fan_in})

    def _never_on(self) -> Iterator[Suspect]:
        for depth, u in self.neurons:
            if self._never(((depth, u), True)):
                columns = np.append(self.columns[depth][u], self._leaving(depth, [u])[:, :1])
                yield _fixed("never on", columns, [(depth, u)], f"{_one(depth, u)} is never on")

    def _unused(self) -> Iterator[Suspect]:
        hidden = []
        for depth, u in self.neurons:
            row, sources = self.columns[depth][u], self.net.layers[depth].fan_in if depth else 0
            idle = np.flatnonzero(self.unused[row]).tolist()
            apart = [
                v for v in idle if v < sources and self._never(((depth, u), True), ((depth - 1, v), True))
            ]
            if apart:
                yield Suspect("never on together", row[apart], partial(self._say_apart, depth, u))
            if len(apart) < len(idle):
                hidden.append(
                    Suspect("hidden by a later layer", row[idle], partial(self._say_hidden, depth, u))
                )
        yield from hidden

    def _say_apart(self, depth: int, u: int, used: np.ndarray) -> Statement:
        sources = self._parts(depth, used)[1]
        fact = f"{_one(depth, u)} is never on together with {_some(depth - 1, sources, 'or')}"
        return _named(depth, u, sources), fact

    def _say_hidden(self, depth: int, u: int, used: np.ndarray) -> Statement:
        sources = self._parts(depth, used)[1]
        if self.unused[self.columns[depth][u]].all() or not sources:
            return [(depth, u)], f"{_one(depth, u)} never reaches an output: later layers hide it"
        where = f"where {_some(depth - 1, sources, 'or')} is not 0"
        return _named(depth, u, sources), f"{_one(depth, u)} reaches no output {where}"

    def _linear_classes(self) -> Iterator[_Class]:
        for depth, layer in enumerate(self.net.layers[:-1]):
            members = [u for u in range(layer.width) if self._never(((depth, u), False))]
            if not layer.relu:
                yield _Class("no activation", depth, members, f"layer {depth + 1} has no activation")
            elif members:
                verb = "is" if len(members) == 1 else "are"
                yield _Class("always on", depth, members, f"{_some(depth, members)} {verb} always on")

    def _repeated_walls(self) -> Iterator[_Class]:
        for depth, layer in enumerate(self.net.layers[:-1]):
            walls: dict[tuple[Fraction, ...], list[int]] = {}
            for u, row in enumerate(layer.integers[0].tolist() if layer.relu else []):
                if lead := next((entry for entry in row if entry), 0):
                    walls.setdefault(tuple(Fraction(entry, lead) for entry in row), []).append(u)
            for members in walls.values():
                if len(members) > 1:
                    fact = f"{_some(depth, members)} have proportional parameters, so the same wall"
                    yield _Class("repeated walls", depth, members, fact)

    def _within_layers(self, group: _Class) -> Iterator[Suspect]:
        """The class's outputs are dependent, or its effects on the next layer are."""
        for columns in (
            *self._leaving(group.depth, group.members),
            *self.columns[group.depth][group.members].T,
        ):
            yield _of_class(group, columns)

    def _across_layers(self, group: _Class) -> Suspect:
        """A change to the class's neurons that the next layer undoes."""
        own = self.columns[group.depth][group.members]
        return _of_class(group, np.append(own, self.columns[group.depth + 1]))

    def _affine_subspaces(self) -> Iterator[Suspect]:
        for depth, u in self.neurons:
            yield Suspect("affine subspace", self.columns[depth][u], partial(self._say_flat, depth, u))

    def _say_flat(self, depth: int, u: int, used: np.ndarray) -> Statement:
        sources = self._parts(depth, used)[1]
        flat = _flat(depth - 1, sources, self._states((depth, u), depth - 1, sources))
        return _named(depth, u, sources), f"where {_one(depth, u)} is on and reaches an output, {flat}"

    def _dependent_paths(self) -> Iterator[Suspect]:
        for depth, columns in enumerate(self.columns):
            for column in columns.T:
                yield Suspect("dependent paths", column, partial(self._say_dependent, depth))

    def _say_dependent(self, depth: int, used: np.ndarray) -> Statement:
        owners, sources = self._parts(depth, used)
        neurons, effects = [(depth, u) for u in owners], "have linearly dependent effects on the outputs"
        if not (depth and sources):
            return neurons, f"{_some(depth, owners)} {effects}"
        source = depth - 1, sources[0]
        state = self._states(source, depth, owners)
        return [source, *neurons], f"where {_one(*source)} is on, {_some(depth, owners)}{state} {effects}"

    def _say_close(self, depth: int, used: np.ndarray) -> Statement:
        pair, sources = self._parts(depth, used)
        neurons, both = [(depth, u) for u in pair], _some(depth, pair)
        if not sources:
            return neurons, f"changes to the biases of {both} cancel wherever either reaches an output"
        where = f"where just one of {both} is on and reaches an output"
        return neurons, f"{where}, {_flat(depth - 1, sources)}; elsewhere changes to the two cancel"

    def _close_walls(self, depth: int) -> Iterator[Suspect]:
        """Two neurons of a layer whose changes cancel. One of them must be in a vector not yet taken."""
        rows, tried = self.columns[depth], set[tuple[int, ...]]()
        while owners := self._parts(depth, self.source.pending(rows.ravel()))[0]:
            left, due = self.source.left, len(tried) + len(owners) ** 2 // 8  # owners are dear to find
            for pair in chain(combinations(owners, 2), product(owners, range(len(rows)))):
                if (key := tuple(sorted(set(pair)))) not in tried and len(key) == 2:
                    tried.add(key)
                    yield Suspect("close walls", rows[list(key)].ravel(), partial(self._say_close, depth))
                if self.source.left < left and len(tried) >= due:
                    break
            else:
                self.source.set_aside(rows.ravel())
                return

    def _states(self, given: Neuron, depth: int, others: list[int]) -> str:
        always = depth >= 0 and all(self._never((given, True), ((depth, u), False)) for u in others)
        return " (all on there)" if always else ""


def _fixed(mechanism: str, columns: np.ndarray, neurons: list[Neuron], fact: str) -> Suspect:
    return Suspect(mechanism, columns, lambda _: (neurons, fact))


def _of_class(group: _Class, columns: np.ndarray) -> Suspect:
    return _fixed(group.mechanism, columns, [(group.depth, u) for u in group.members], group.fact)


def _named(depth: int, u: int, sources: list[int]) -> list[Neuron]:
    """A neuron, and then its sources unless they are inputs."""
    return [(depth, u), *((depth - 1, v) for v in sources if depth)]


def _flat(depth: int, members: list[int], state: str = "") -> str:
    return f"the values of {_some(depth, members)}{state} lie in a proper affine subspace"


def _one(depth: int, u: int) -> str:
    return f"layer {depth + 1}, neuron {u + 1}"


def _some(depth: int, members: list[int], joint: str = "and") -> str:
    *most, last = [str(u + 1) for u in members]
    numbers = f"{', '.join(most)} {joint} {last}" if most else last
    plural = "s" * (bool(most) and joint == "and")
    return f"input{plural} {numbers}" if depth < 0 else f"neuron{plural} {numbers} of layer {depth + 1}"
