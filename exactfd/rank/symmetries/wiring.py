"""Which parameters belong to which neuron or filter, and what they read."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from exactfd.core.algebra.components import components
from exactfd.core.layer import FIXED, DenseLayer
from exactfd.network import Network


@dataclass(frozen=True, eq=False)
class Channel:
    """Units of one layer that share parameters: a neuron, or a filter at all its positions.

    `columns` are the parameters that first appear in it. It is `plain` if it is one unit, each of whose
    entries with a parameter is the only one with that parameter or on that source.
    """

    depth: int
    units: np.ndarray
    columns: np.ndarray
    plain: bool

    @property
    def first(self) -> int:
        return int(self.units[0])


class Connections:
    """For each parameter, `owners` has the first unit and `sources` the source of its first entry."""

    def __init__(self, net: Network) -> None:
        self.net = net
        self.owners = np.full(net.parameters, -1)
        self.sources = np.full(net.parameters, -1)
        self.layers = [net.sparse(depth) for depth in range(len(net.layers))]
        self._uses = np.zeros(net.parameters + 1, np.int64)
        for layer in self.layers:
            np.add.at(self._uses, layer.parameters, np.bincount(layer.terms, minlength=len(layer.parameters)))
        self.channels = [self._channels(depth) for depth in range(len(net.layers))]
        self.origins = cache(self._origins)

    def columns(self, depth: int) -> np.ndarray:
        return np.arange(*self.net.parameter_offsets[depth : depth + 2])

    def by_source(self, columns: np.ndarray) -> list[np.ndarray]:
        """Some of a layer's parameters, grouped by the source that they read."""
        order = columns[np.argsort(self.sources[columns], kind="stable")]
        return np.split(order, np.flatnonzero(np.diff(self.sources[order])) + 1) if len(order) else []

    def following(self, depth: int) -> int | None:
        """The next layer with weights: one in which some channel reads several units, if there is any."""
        later = [above for above in range(depth + 1, len(self.layers)) if len(self.columns(above))]
        weighted = (above for above in later if not self._is_diagonal(above))
        return next(weighted, later[0] if later else None)

    def gates_of(self, channel: Channel) -> np.ndarray:
        """The gates of its units, or else those that read just one of them, as after a normalisation."""
        depth = channel.depth
        units = channel.units
        while not (units < self.layers[depth].gates).any():
            depth += 1
            if depth == len(self.layers) or isinstance(self.net.layers[depth], DenseLayer):
                return units[:0]
            layer = self.layers[depth]
            variable = layer.sources != layer.fan_in
            single = np.bincount(layer.targets[variable], minlength=layer.width) == 1
            units = np.unique(layer.targets[np.isin(layer.sources, units) & single[layer.targets]])
        return self.net.gate_offsets[depth] + units[units < self.layers[depth].gates]

    def idle(self, off: np.ndarray) -> np.ndarray:
        """The parameters whose entries all read a 0 or feed no output, while these gates are off."""
        net = self.net
        passing = [np.ones(layer.width, bool) for layer in self.layers]
        for depth, own in enumerate(passing):
            own[: self.layers[depth].gates] = ~off[net.gates_of(depth)]
        fed = [np.ones(net.inputs + 1, bool)]
        for layer, own in zip(self.layers, passing, strict=True):
            reached = np.bincount(layer.targets[fed[-1][layer.sources]], minlength=layer.width) > 0
            fed.append(np.append(reached & own, True))
        acts = np.zeros(net.parameters + 1, bool)
        heard = np.ones(net.outputs, bool)
        for depth, layer in reversed(list(enumerate(self.layers))):
            onward = (heard & passing[depth])[layer.targets]
            acts[layer.parameters[layer.terms[onward & fed[depth][layer.sources]]]] = True
            heard = np.bincount(layer.sources[onward], minlength=layer.fan_in + 1)[:-1] > 0
        return np.flatnonzero(~acts[:-1])

    def _origins(self, depth: int) -> np.ndarray:
        """For each unit, the (layer, place) that it is a copy of, or its own. The inputs are layer -1."""
        width = self.net.architecture[depth + 1]
        origins = np.column_stack([np.full(width, depth), np.arange(width)])
        if depth >= 0 and self.net.provenance is not None:
            layer = self.layers[depth]
            new = self.net.provenance.new_units[depth]
            origins[new:] = self.origins(depth - 1)[layer.sources[layer.starts[new] :]]
        return origins

    def _is_diagonal(self, depth: int) -> bool:
        layer = self.layers[depth]
        weights = (layer.parameters != FIXED)[layer.terms] & (layer.sources != layer.fan_in)
        return (
            not self.net.is_chain and np.bincount(layer.targets[weights]).max(initial=0) <= 2 < layer.fan_in
        )

    def _channels(self, depth: int) -> list[Channel]:
        layer = self.layers[depth]
        columns = self.columns(depth)
        if isinstance(self.net.layers[depth], DenseLayer):
            self.owners[columns] = layer.targets
            self.sources[columns] = layer.sources
            rows = columns.reshape(layer.width, -1)
            return [Channel(depth, np.array([unit]), row, plain=True) for unit, row in enumerate(rows)]
        parameters = layer.parameters[layer.terms]
        free = np.flatnonzero(parameters != FIXED)
        new = free[parameters[free] >= self.net.parameter_offsets[depth]][::-1]
        self.owners[parameters[new]] = layer.targets[new]
        self.sources[parameters[new]] = layer.sources[new]
        labels = components(
            layer.width + self.net.parameters, layer.targets[free], layer.width + parameters[free]
        )
        units = np.unique(layer.targets[free])
        channels = []
        for label in np.unique(labels[self.owners[columns]]).tolist():
            own = columns[labels[self.owners[columns]] == label]
            members = units[labels[units] == label]
            plain = len(members) == 1 and (self._uses[own] == 1).all()
            channels.append(Channel(depth, members, own, plain and len(set(self.sources[own])) == len(own)))
        return channels
