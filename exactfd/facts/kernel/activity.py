"""On which patterns each unit is active, and on which it has an open path to an output.

A set of patterns is a row of 64-bit words, with a bit for each pattern.
"""

from functools import cached_property
from typing import Any

import numpy as np

from exactfd.core.circuit import Circuit
from exactfd.core.jit import jit
from exactfd.core.layer import FIXED

_WORD = 64


class Wiring:
    """A circuit entry by entry. Arrays over the parameters have a last place for `FIXED`."""

    def __init__(self, net: Circuit) -> None:
        self.net = net
        self.layers = [net.sparse(depth) for depth in range(len(net.layers))]
        self.targets = [layer.targets for layer in self.layers]
        self.nonzero = [(layer.values != 0)[layer.terms] for layer in self.layers]
        self.parameters = [layer.parameters.astype(np.int32)[layer.terms] for layer in self.layers]

    @cached_property
    def uses(self) -> np.ndarray:
        """The number of entries that each parameter is in."""
        uses = np.zeros(self.net.parameters + 1, np.int64)
        for parameters in self.parameters:
            uses[:-1] += np.bincount(parameters[parameters != FIXED], minlength=self.net.parameters)
        return uses

    def gates_before(self, depth: int) -> int:
        """How many of a layer's sources are gates."""
        return self.layers[depth - 1].gates if depth else 0

    def support(self, depth: int) -> Any:
        """A scipy matrix of the shape of W, with 1 for each entry that is not 0."""
        layer = self.layers[depth]
        return layer.with_terms((layer.values != 0).astype(float))[:, :-1]

    def only_in(self, entries: list[np.ndarray]) -> np.ndarray:
        """Which parameters have all their entries among these, given as a mask for each layer."""
        elsewhere = np.zeros(self.net.parameters + 1, bool)
        for parameters, chosen in zip(self.parameters, entries, strict=True):
            elsewhere[parameters[~chosen]] = True
        elsewhere[FIXED] = True
        return ~elsewhere


class Activity:
    """Three sets for each unit, by layer.

    - `on`: where its gate is on. A unit with no gate is always on.
    - `active`, for the layer's sources and t: where the value may be other than 0. A gate is active where it
      is on, and a unit with no gate where it has a nonzero weight from an active source.
    - `open`: where it is on, and is an output or has a nonzero weight to an open unit.
    """

    def __init__(self, wiring: Wiring, gates: np.ndarray) -> None:
        self.wiring = wiring
        net = wiring.net
        (self.everywhere,) = _packed(np.ones((len(gates), 1), bool))
        on = _packed(gates)
        self.on = [
            np.vstack([on[net.gates_of(depth)], self._all(layer.width - layer.gates)])
            for depth, layer in enumerate(net.layers)
        ]
        self.active = [self._all(net.inputs + 1)]
        for depth, layer in enumerate(wiring.layers[:-1]):
            active = np.vstack([self.on[depth], self.everywhere])
            active[layer.gates : -1] = 0
            linear = slice(layer.starts[layer.gates], None)
            targets = wiring.targets[depth][linear]
            _unite(self.active[depth], layer.sources[linear], wiring.nonzero[depth][linear], active, targets)
            self.active.append(active)
        self.open = [self.on[-1]]
        for depth in range(len(net.layers) - 1, 0, -1):
            reached = np.zeros_like(self.active[depth])
            sources = wiring.layers[depth].sources
            _unite(self.open[0], wiring.targets[depth], wiring.nonzero[depth], reached, sources)
            self.open.insert(0, reached[:-1] & self.on[depth - 1])

    def apart(self, depth: int, of_sources: np.ndarray, of_targets: np.ndarray) -> np.ndarray:
        """For each entry of a layer, whether its source's set and its target's have no pattern in common."""
        apart = np.ones(len(self.wiring.targets[depth]), bool)
        _clear_met(
            of_sources, self.wiring.layers[depth].sources, of_targets, self.wiring.targets[depth], apart
        )
        return apart

    def idle(self) -> list[np.ndarray]:
        """For each entry of each layer, whether its source is never active while its target is open."""
        return [self.apart(depth, self.active[depth], own) for depth, own in enumerate(self.open)]

    def _all(self, count: int) -> np.ndarray:
        return np.tile(self.everywhere, (count, 1))


def as_integers(sets: np.ndarray) -> list[int]:
    """Each set as the bits of one integer."""
    return [int.from_bytes(row, "little") for row in map(np.ndarray.tobytes, sets)]


def _packed(table: np.ndarray) -> np.ndarray:
    """The set of rows at which each column is True."""
    octets = np.zeros((table.shape[1], -(-len(table) // _WORD) * 8), np.uint8)
    packed = np.packbits(table, axis=0, bitorder="little").T
    octets[:, : packed.shape[1]] = packed
    return octets.view(np.uint64)


@jit()
def _unite(
    sets: np.ndarray, reads: np.ndarray, chosen: np.ndarray, unions: np.ndarray, writes: np.ndarray
) -> None:
    """Each chosen entry e adds sets[reads[e]] to unions[writes[e]]."""
    for e in range(len(reads)):
        if chosen[e]:
            for word in range(sets.shape[1]):
                unions[writes[e], word] |= sets[reads[e], word]


@jit()
def _clear_met(
    of_sources: np.ndarray,
    sources: np.ndarray,
    of_targets: np.ndarray,
    targets: np.ndarray,
    apart: np.ndarray,
) -> None:
    for e in range(len(sources)):
        for word in range(of_sources.shape[1]):
            if of_sources[sources[e], word] & of_targets[targets[e], word]:
                apart[e] = False
                break
