"""The hidden mechanisms in the order of credit: sets of parameters, and what a vector there means."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import chain, combinations, product
from typing import NamedTuple

import numpy as np

from exactfd.core import steps
from exactfd.core.algebra.sparse import Vector
from exactfd.core.layer import DenseLayer
from exactfd.jacobian.identities import Neuron
from exactfd.jacobian.patterns import Cube
from exactfd.jacobian.variation import integer_row
from exactfd.rank.symmetries.result import Symmetry
from exactfd.rank.symmetries.sources import Source
from exactfd.rank.symmetries.wiring import Channel, Connections
from exactfd.rank.symmetries.wording import Nouns

Statement = tuple[list[Neuron], str]
"""The neurons concerned, the one at fault first, and the fact about them."""


class Suspect(NamedTuple):
    """`describe` takes the parameters that the vectors found on `columns` really use."""

    mechanism: str
    columns: np.ndarray
    describe: Callable[[np.ndarray], Statement]

    def finding(self, vectors: list[Vector]) -> Symmetry:
        neurons, sentence = self.describe(np.array(sorted(set().union(*vectors))))
        return Symmetry.of(self.mechanism, neurons, sentence, vectors)


class _Linear(NamedTuple):
    """Channels of one layer that are on together or in turn, and so act as a linear map would."""

    mechanism: str
    members: list[Channel]
    fact: str

    def suspect(self, columns: np.ndarray) -> Suspect:
        return _stated(self.mechanism, columns, _firsts(self.members), self.fact)


class Catalogue:
    """`impossible` says whether it is proved that no region satisfies a cube.

    `model_steps` are those that the layers came from; a chain needs none.
    """

    def __init__(
        self,
        wiring: Connections,
        impossible: Callable[[Cube], bool],
        source: Source,
        model_steps: Sequence[steps.Step],
    ) -> None:
        self.net = wiring.net
        self.wiring = wiring
        self.words = Nouns(wiring)
        self.impossible = impossible
        self.source = source
        self.channels = list(chain.from_iterable(wiring.channels))
        self.depths = [depth for depth, own in enumerate(wiring.channels) if own]
        self._steps = {step.name: step for step in model_steps}

    def suspects(self) -> Iterator[Suspect]:
        """Single parameters, then one neuron's or one source's, and last those that span two layers.

        So what is found on a set of parameters cannot be put down to a simpler cause inside it.
        """
        yield from self._disconnected()
        yield from self._never_on()
        yield from self._unused()
        groups = [*self._linear_groups(), *self._repeated_walls()]
        for group in groups:
            yield from self._within_layers(group)
        yield from self._affine_subspaces()
        yield from self._dependent_paths()
        for depth in self.depths:
            yield from self._close_walls(depth)
        yield from map(self._across_layers, groups)
        yield from self._shared_weights()

    def _never(self, *literals: tuple[Neuron, bool]) -> bool:
        """A unit without a ReLU is on."""
        cube = []
        for (depth, u), on in literals:
            if depth >= 0 and u < self.net.layers[depth].gates:
                cube.append((self.net.gate_offsets[depth] + int(u), on))
            elif not on:
                return True
        return self.impossible(tuple(sorted(cube)))

    def _all_gates_never(self, gates: np.ndarray, on: bool) -> bool:
        return len(gates) > 0 and all(self.impossible(((gate, on),)) for gate in gates.tolist())

    def _owners(self, depth: int, used: np.ndarray) -> list[Channel]:
        """The channels of a layer that own some of these parameters."""
        owners = set(self.wiring.owners[self._in_layer(depth, used)].tolist())
        return [channel for channel in self.wiring.channels[depth] if not owners.isdisjoint(channel.units)]

    def _sources(self, depth: int, used: np.ndarray) -> list[Neuron]:
        """The neurons that some of a layer's parameters read."""
        sources = np.unique(self.wiring.sources[self._in_layer(depth, used)])
        sources = sources[sources < self.net.layers[depth].fan_in]
        return [(below, place) for below, place in self.wiring.origins(depth - 1)[sources].tolist()]

    def _in_layer(self, depth: int, used: np.ndarray) -> np.ndarray:
        first, end = self.net.parameter_offsets[depth : depth + 2]
        return used[(first <= used) & (used < end)]

    def _disconnected(self) -> Iterator[Suspect]:
        """Every parameter of a chain is on a path from an input to an output."""
        idle = np.zeros(0, int) if self.net.is_chain else self.wiring.idle(np.zeros(self.net.gates, bool))
        for channel in self.channels:
            fact = f"{self.words.channel(channel)} has parameters that read only zeros or feed no output"
            yield _stated("disconnected", np.intersect1d(channel.columns, idle), _firsts([channel]), fact)
        yield _stated("disconnected", idle, [], "no output uses these parameters")

    def _never_on(self) -> Iterator[Suspect]:
        for channel in self.channels:
            gates = self.wiring.gates_of(channel)
            if self._all_gates_never(gates, True):
                fact = f"{self.words.channel(channel)} is never on"
                yield _stated("never on", self._lost_with(channel, gates), _firsts([channel]), fact)
        if not self.net.is_chain and self.source.left:
            all_off = np.array([self.impossible(((gate, True),)) for gate in range(self.net.gates)], bool)
            idle = self.wiring.idle(all_off)
            for channel in self.channels:
                fact = f"{self.words.channel(channel)} reads or feeds units that are never on"
                yield _stated("never on", np.intersect1d(channel.columns, idle), _firsts([channel]), fact)

    def _lost_with(self, channel: Channel, gates: np.ndarray) -> np.ndarray:
        """The parameters that cannot act while these gates of a channel are off."""
        if not self.net.is_chain:
            return self.wiring.idle(np.isin(np.arange(self.net.gates), gates))
        if channel.depth + 1 == len(self.net.layers):
            return channel.columns
        above = self.wiring.columns(channel.depth + 1)
        return np.append(channel.columns, above[self.wiring.sources[above] == channel.first])

    def _unused(self) -> Iterator[Suspect]:
        hidden = []
        for channel in self.channels:
            idle = channel.columns[self.source.unused[channel.columns]]
            apart = [column for column in idle.tolist() if channel.plain and self._is_apart(channel, column)]
            if apart:
                yield Suspect("never on together", np.array(apart), partial(self._say_apart, channel))
            if len(apart) < len(idle):
                hidden.append(Suspect("hidden by a later layer", idle, partial(self._say_hidden, channel)))
        yield from hidden

    def _is_apart(self, channel: Channel, column: int) -> bool:
        source = self.wiring.sources[column]
        if source == self.net.layers[channel.depth].fan_in:
            return False
        depth, place = self.wiring.origins(channel.depth - 1)[source].tolist()
        return depth >= 0 and self._never(((channel.depth, channel.first), True), ((depth, place), True))

    def _say_apart(self, channel: Channel, used: np.ndarray) -> Statement:
        sources = self._sources(channel.depth, used)
        fact = f"{self.words.channel(channel)} is never on together with {self.words.some(sources, 'or')}"
        return _with_sources(channel, sources), fact

    def _say_hidden(self, channel: Channel, used: np.ndarray) -> Statement:
        name = self.words.channel(channel)
        sources = self._sources(channel.depth, used)
        if not channel.plain:
            return _firsts(
                [channel]
            ), f"{name} reaches no output where some of its weights read anything but 0"
        if not sources or (self.net.is_chain and self.source.unused[channel.columns].all()):
            return _firsts([channel]), f"{name} never reaches an output: later layers hide it"
        where = f"where {self.words.some(sources, 'or')} is not 0"
        return _with_sources(channel, sources), f"{name} reaches no output {where}"

    def _linear_groups(self) -> Iterator[_Linear]:
        for depth in self.depths[:-1]:
            channels = self.wiring.channels[depth]
            if self._has_no_activation(depth):
                yield _Linear("no activation", channels, f"{self.words.layer(depth)} has no activation")
            elif members := [
                own for own in channels if self._all_gates_never(self.wiring.gates_of(own), False)
            ]:
                verb = "is" if len(members) == 1 else "are"
                yield _Linear("always on", members, f"{self.words.channels(members)} {verb} always on")

    def _has_no_activation(self, depth: int) -> bool:
        """The values before a leaky gate or a maximum are units with no ReLU too, but not of this kind."""
        if self.net.layers[depth].gates:
            return False
        if self.net.is_chain or self.net.provenance is None:
            return True
        return isinstance(self._steps.get(self.net.provenance.steps[depth]), steps.Dense | steps.Convolution)

    def _repeated_walls(self) -> Iterator[_Linear]:
        for depth in self.depths[:-1]:
            walls: dict[frozenset[tuple[int, Fraction]], list[Channel]] = {}
            for channel in self.wiring.channels[depth]:
                if len(channel.units) == 1 and len(self.wiring.gates_of(channel)):
                    walls.setdefault(self._wall(depth, channel.first), []).append(channel)
            for wall, members in walls.items():
                if wall and len(members) > 1:
                    fact = f"{self.words.channels(members)} have proportional parameters, so the same wall"
                    yield _Linear("repeated walls", members, fact)

    def _wall(self, depth: int, unit: int) -> frozenset[tuple[int, Fraction]]:
        """A unit's row, divided by its first entry that is not 0."""
        layer = self.net.layers[depth]
        if isinstance(layer, DenseLayer):
            row = dict(enumerate(layer.integers[0][unit]))
        else:
            row = integer_row(layer, unit)
        entries = sorted((source, entry) for source, entry in row.items() if entry)
        return frozenset((source, Fraction(entry, entries[0][1])) for source, entry in entries)

    def _within_layers(self, group: _Linear) -> Iterator[Suspect]:
        """The group's outputs are dependent, or its effects on the next layer are."""
        depth = group.members[0].depth
        if depth + 1 in self.depths:
            units = np.concatenate([channel.units for channel in group.members])
            read = np.append(units, self.net.layers[depth].width)
            for reader in self.wiring.channels[depth + 1]:
                yield group.suspect(reader.columns[np.isin(self.wiring.sources[reader.columns], read)])
        yield from map(group.suspect, self.wiring.by_source(_columns(group.members)))

    def _across_layers(self, group: _Linear) -> Suspect:
        """A change to the group's channels that the next weights undo."""
        depth = group.members[0].depth
        end = self.wiring.following(depth) or depth
        later = np.arange(self.net.parameter_offsets[depth + 1], self.net.parameter_offsets[end + 1])
        return group.suspect(np.append(_columns(group.members), later))

    def _affine_subspaces(self) -> Iterator[Suspect]:
        for channel in self.channels:
            if channel.plain:
                yield Suspect("affine subspace", channel.columns, partial(self._say_flat, channel))

    def _say_flat(self, channel: Channel, used: np.ndarray) -> Statement:
        sources = self._sources(channel.depth, used)
        flat = self._flat(sources, self._states((channel.depth, channel.first), sources))
        state = "is on and reaches" if channel.first < self.net.layers[channel.depth].gates else "reaches"
        return _with_sources(
            channel, sources
        ), f"where {self.words.channel(channel)} {state} an output, {flat}"

    def _dependent_paths(self) -> Iterator[Suspect]:
        for depth in self.depths:
            plain = [channel for channel in self.wiring.channels[depth] if channel.plain]
            for columns in self.wiring.by_source(_columns(plain)):
                yield Suspect("dependent paths", columns, partial(self._say_dependent, depth))

    def _say_dependent(self, depth: int, used: np.ndarray) -> Statement:
        owners = _firsts(self._owners(depth, used))
        sources = [source for source in self._sources(depth, used) if source[0] >= 0]
        effects = "have linearly dependent effects on the outputs"
        if not sources:
            return owners, f"{self.words.some(owners)} {effects}"
        source = sources[0]
        state = "on" if source[1] < self.net.layers[source[0]].gates else "not 0"
        those = self.words.some(owners) + self._states(source, owners)
        return [source, *owners], f"where {self.words.one(source)} is {state}, {those} {effects}"

    def _close_walls(self, depth: int) -> Iterator[Suspect]:
        """Two neurons of a layer whose changes cancel. One of them must be in a vector not yet taken."""
        neurons = [channel for channel in self.wiring.channels[depth] if channel.plain]
        columns = _columns(neurons)
        tried: set[frozenset[Channel]] = set()
        while neurons and (owners := self._owners(depth, self.source.pending(columns))):
            left = self.source.left
            due = len(tried) + len(owners) ** 2 // 8  # owners are dear to find
            for pair in chain(combinations(owners, 2), product(owners, neurons)):
                if frozenset(pair) not in tried and pair[0] is not pair[1]:
                    tried.add(frozenset(pair))
                    yield Suspect("close walls", np.sort(_columns(pair)), partial(self._say_close, depth))
                if self.source.left < left and len(tried) >= due:
                    break
            else:
                self.source.set_aside(columns)
                return

    def _say_close(self, depth: int, used: np.ndarray) -> Statement:
        pair = _firsts(self._owners(depth, used))
        sources = self._sources(depth, used)
        both = self.words.some(pair)
        if not sources:
            return pair, f"changes to the biases of {both} cancel wherever either reaches an output"
        if not self.net.layers[depth].gates:
            return pair, f"changes to the weights of {both} from {self.words.some(sources)} cancel"
        where = f"where just one of {both} is on and reaches an output"
        return pair, f"{where}, {self._flat(sources)}; elsewhere changes to the two cancel"

    def _shared_weights(self) -> Iterator[Suspect]:
        for channel in self.channels:
            if not channel.plain:
                fact = f"changes to the weights of {self.words.channel(channel)} cancel over all their uses"
                yield _stated("shared weights", channel.columns, _firsts([channel]), fact)

    def _states(self, given: Neuron, others: list[Neuron]) -> str:
        gated = all(depth >= 0 and self.net.layers[depth].gates for depth, _ in others)
        always = gated and all(self._never((given, True), (other, False)) for other in others)
        return " (all on there)" if always else ""

    def _flat(self, sources: list[Neuron], state: str = "") -> str:
        return f"the values of {self.words.some(sources)}{state} lie in a proper affine subspace"


def _stated(mechanism: str, columns: np.ndarray, neurons: list[Neuron], fact: str) -> Suspect:
    return Suspect(mechanism, columns, lambda _: (neurons, fact))


def _columns(channels: Sequence[Channel]) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.int64), *(channel.columns for channel in channels)])


def _firsts(channels: Sequence[Channel]) -> list[Neuron]:
    return [(channel.depth, channel.first) for channel in channels]


def _with_sources(channel: Channel, sources: list[Neuron]) -> list[Neuron]:
    """A neuron, and then its sources unless they are inputs."""
    return [(channel.depth, channel.first), *(source for source in sources if source[0] >= 0)]
