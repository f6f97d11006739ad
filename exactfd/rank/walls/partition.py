"""The parameters, cut into blocks and ordered so that the rows of a wall vanish on all later blocks.

Parameters that meet in one unit form a *group*: those of a neuron, or of a filter with all its positions.
A group's *first wall* is the first gate or output that it reaches through linear units. Groups with the same
first wall form a block, such as a filter and its normalisation, or two filters that are added.

Any partition gives a true bound, since each witness is tested against it. This one gives a high bound.
"""

from itertools import accumulate

import numpy as np

from exactfd.core.layer import FIXED, DenseLayer, SparseLayer
from exactfd.network import Network

NO_BLOCK = -1  # of a unit that has no parameter
LEFT_OUT = 0  # the block of the parameters that get no rows of their own
MAX_BLOCK = 1 << 14  # parameters: the block's echelon form then peaks at 270 MB
_MAX_MERGED = 1 << 12  # parameters of a block that takes in a whole linear layer: some five seconds of work
_NEVER = np.iinfo(np.int64).max


class Partition:
    """Units are numbered from 0 through all the layers. Block b has columns[starts[b] : starts[b + 1]]."""

    def __init__(self, net: Network) -> None:
        self.net = net
        self.unit_offsets = np.array([0, *accumulate(layer.width for layer in net.layers)])
        self.gate_units = np.concatenate(
            [self.unit_offsets[depth] + np.arange(layer.gates) for depth, layer in enumerate(net.layers)]
        )
        self.first_wall = self._first_walls()
        """For each unit, the first gated or output unit that it reaches; a gated unit is its own."""
        held = np.concatenate([_one_parameter(net, depth) for depth in range(len(net.layers))])
        plain = self._plain_units(held)
        self.block_of = self._blocks(held, plain)
        self.sizes = np.bincount(self.block_of, minlength=1)
        self.starts = np.concatenate([[0], np.cumsum(self.sizes)])
        self.columns = np.argsort(self.block_of, kind="stable")
        self.places = np.empty(net.parameters, np.int64)
        """Where each parameter lies in its block."""
        self.places[self.columns] = np.arange(net.parameters) - np.repeat(self.starts[:-1], self.sizes)

        self.unit_block = np.append(self.block_of, NO_BLOCK)[held]
        latest = self._latest_upstream()
        self.gate_block = np.maximum(latest[self.gate_units], LEFT_OUT)
        """The block that each gate's wall gives rows to."""
        self.output_block = np.maximum(latest[self.unit_offsets[-2] :], LEFT_OUT)
        self.floors = self._floors()
        """For each block, the first layer that uses it or a later one."""
        holders = np.bincount(self.unit_block[self.unit_block >= 0], minlength=len(self))
        self.is_plain = np.zeros(len(self), bool)
        """Whether a block is one first-layer neuron, with each parameter on a source of its own."""
        self.is_plain[self.unit_block[plain]] = True
        self.is_plain &= holders == 1
        self.is_plain[LEFT_OUT] = False
        self.bottleneck = int(self.unit_block[0]) if _starts_with_a_bottleneck(net) else NO_BLOCK
        """The block that is a whole first layer with no gates, if it is too large for any but plain rows."""

    def __len__(self) -> int:
        return len(self.sizes)

    def parameters(self, block: int) -> np.ndarray:
        return self.columns[self.starts[block] : self.starts[block + 1]]

    def units_of(self, depth: int) -> slice:
        return slice(self.unit_offsets[depth], self.unit_offsets[depth + 1])

    def _first_walls(self) -> np.ndarray:
        walls = np.arange(self.unit_offsets[-1])
        for depth in range(len(self.net.layers) - 1, 0, -1):
            layer = self.net.layers[depth]
            linear = slice(self.net.layers[depth - 1].gates, layer.fan_in)
            if linear.start == linear.stop:
                continue
            readers = walls[self.units_of(depth)]
            if isinstance(layer, DenseLayer):
                reached = np.full(layer.fan_in + 1, readers.min())
            else:
                reached = np.full(layer.fan_in + 1, _NEVER)
                np.minimum.at(reached, layer.sources, readers[layer.targets])
            walls[self.units_of(depth - 1)][linear] = reached[linear]
        return walls

    def _plain_units(self, held: np.ndarray) -> np.ndarray:
        """The first-layer units on whose parameters a row is just a multiple of the input."""
        layer = self.net.layers[0]
        if isinstance(layer, DenseLayer):
            return np.arange(layer.width)
        entries = _free_entries(layer)
        terms = layer.terms[entries]
        targets = layer.targets[entries]
        uses = np.bincount(layer.parameters[terms], minlength=self.net.parameters)
        if not (uses == 1).any():
            return np.zeros(0, np.int64)
        pairs = targets.astype(np.int64) * (layer.fan_in + 1) + layer.sources[entries]
        _, pair, repeats = np.unique(pairs, return_inverse=True, return_counts=True)
        spoilt = (uses[layer.parameters[terms]] > 1) | (repeats[pair] > 1) | (layer.coefficients[terms] == 0)
        return np.setdiff1d(np.flatnonzero(held[: layer.width] != FIXED), targets[spoilt])

    def _blocks(self, held: np.ndarray, plain: np.ndarray) -> np.ndarray:
        """The block of each parameter."""
        net = self.net
        groups = _groups(net, np.split(held, self.unit_offsets[1:-1]))
        holders = np.flatnonzero(held != FIXED)
        walls = np.full(net.parameters, _NEVER)
        np.minimum.at(walls, groups[held[holders]], self.first_wall[holders])
        walls = walls[groups]

        mixed = _in_shared_layer(net, groups, walls) if _sizes(walls).max(initial=0) > _MAX_MERGED else False
        walls[mixed & (_sizes(walls) > _MAX_MERGED)] = _NEVER
        sizes = _sizes(walls)
        is_one_plain_unit = np.isin(groups, groups[held[plain]]) & (sizes == _sizes(groups))
        walls[(sizes > MAX_BLOCK) & ~is_one_plain_unit] = _NEVER

        if _starts_with_a_bottleneck(net):
            # As many neurons of the second layer as the first has serve the first, and have no block.
            first, second = net.layers[:2]
            assert isinstance(second, DenseLayer)
            walls[: first.products] = 0
            walls[first.products :][: min(first.width, second.width) * second.block] = _NEVER

        kept = walls != _NEVER
        blocks = np.full(net.parameters, LEFT_OUT)
        is_used = np.bincount(walls[kept]) > 0
        blocks[kept] = np.cumsum(is_used)[walls[kept]]
        return blocks

    def _latest_upstream(self) -> np.ndarray:
        """For each unit, the last block that its value depends on."""
        latest = self.unit_block.copy()
        for depth, layer in enumerate(self.net.layers[1:], 1):
            own = latest[self.units_of(depth)]
            sources = np.append(latest[self.units_of(depth - 1)], NO_BLOCK)
            if isinstance(layer, DenseLayer):
                np.maximum(own, sources.max(), out=own)
            else:
                np.maximum.at(own, layer.targets, sources[layer.sources])
        return latest

    def _floors(self) -> np.ndarray:
        latest_by_layer = np.maximum.reduceat(self.unit_block, self.unit_offsets[:-1])
        return np.searchsorted(np.maximum.accumulate(latest_by_layer), np.arange(len(self)))


def _starts_with_a_bottleneck(net: Network) -> bool:
    """Whether a large dense layer with no gates narrows the input for a dense one with walls or outputs."""
    if len(net.layers) < 2 or not all(isinstance(layer, DenseLayer) for layer in net.layers[:2]):
        return False
    first, second = net.layers[:2]
    narrows = not first.gates and first.width < first.fan_in
    return narrows and first.products > _MAX_MERGED and (second.gates > 0 or len(net.layers) == 2)


def _free_entries(layer: SparseLayer) -> np.ndarray:
    return np.flatnonzero((layer.parameters != FIXED)[layer.terms])


def _one_parameter(net: Network, depth: int) -> np.ndarray:
    """For each unit of a layer, one of its parameters, or `FIXED`."""
    layer = net.layers[depth]
    if isinstance(layer, DenseLayer):
        return net.parameter_offsets[depth] + layer.block * np.arange(layer.width)
    held = np.full(layer.width, FIXED)
    np.maximum.at(held, layer.targets, layer.parameters[layer.terms])
    return held


def _groups(net: Network, held: list[np.ndarray]) -> np.ndarray:
    """For each parameter a label below their number, which is the same for those that meet in a unit."""
    groups = np.arange(net.parameters)
    links = None
    for depth, layer in enumerate(net.layers):
        if isinstance(layer, DenseLayer):
            groups[slice(*net.parameter_offsets[depth : depth + 2])] = held[depth].repeat(layer.block)
            continue
        from scipy.sparse import csr_array  # dense networks start sooner without it

        entries = _free_entries(layer)
        ends = held[depth][layer.targets[entries]], layer.parameters[layer.terms[entries]]
        own = csr_array((np.ones(len(entries), bool), ends), shape=(net.parameters, net.parameters))
        links = own if links is None else links + own
    if links is None:
        return groups
    from scipy.sparse.csgraph import connected_components

    return connected_components(links, directed=False)[1][groups]


def _sizes(labels: np.ndarray) -> np.ndarray:
    """For each entry, how many have its label; 0 for `_NEVER`."""
    known = labels != _NEVER
    sizes = np.zeros(len(labels), np.int64)
    sizes[known] = np.bincount(labels[known])[labels[known]]
    return sizes


def _in_shared_layer(net: Network, groups: np.ndarray, walls: np.ndarray) -> np.ndarray:
    """For each parameter, whether another group that enters in the same layer has the same first wall."""
    _, firsts, group = np.unique(groups, return_index=True, return_inverse=True)
    depths = np.searchsorted(net.parameter_offsets, firsts, side="right")
    pairs = np.column_stack([depths, walls[firsts]])
    _, pair, counts = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    return counts[pair.ravel()][group] > 1
