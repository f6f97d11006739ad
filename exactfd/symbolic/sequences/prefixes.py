"""The sequence of a network's first few neurons, and how one more neuron extends it.

The *nodes* of a sequence are minus infinity, its breakpoints from left to right, and infinity. Region r lies
between nodes r and r + 1. The next neuron is affine on each region, so its signs at the nodes say
all that it does.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, product

import numpy as np

from exactfd.errors import InputError
from exactfd.network import check_architecture
from exactfd.symbolic.patterns import Pattern, in_layers


def check_one_input(architecture: object) -> tuple[int, ...]:
    """The widths, if they are those of a network that has sequences."""
    widths = check_architecture(architecture)
    if widths[0] != 1:
        raise InputError(
            f"the architecture has {widths[0]} inputs: only with one do patterns form a sequence"
        )
    if len(widths) < 3:
        raise InputError("the architecture has no hidden layer, and so no patterns")
    return widths


@dataclass(frozen=True, eq=False)
class Prefix:
    """`bits` has a row for each region, and a column for each neuron so far, of layers of these `widths`."""

    widths: tuple[int, ...]
    bits: np.ndarray

    @classmethod
    def first_layer(cls, widths: tuple[int, ...]) -> "Prefix":
        """Its neurons come on one after another."""
        return cls(widths, np.tri(widths[0] + 1, widths[0], -1, bool))

    @property
    def neurons(self) -> int:
        return self.bits.shape[1]

    @property
    def is_complete(self) -> bool:
        return self.neurons == sum(self.widths)

    @cached_property
    def layers(self) -> list[slice]:
        """The columns of each layer that has begun."""
        starts = [start for start in (0, *accumulate(self.widths)) if start < self.neurons]
        return [slice(start, min(start + self.widths[i], self.neurons)) for i, start in enumerate(starts)]

    @cached_property
    def next_layer(self) -> int:
        """The layer of the next neuron, from 0."""
        return sum(end <= self.neurons for end in accumulate(self.widths))

    @property
    def ends_a_layer(self) -> bool:
        return self.next_layer == len(self.layers)

    @cached_property
    def switching(self) -> np.ndarray:
        """For each breakpoint, the neuron that changes there."""
        return (self.bits[1:] != self.bits[:-1]).argmax(axis=1)

    @cached_property
    def pieces(self) -> np.ndarray:
        """For each region, the number of its *piece*: its region in the layers before the next neuron's."""
        return np.concatenate([[0], np.cumsum(self.switching < sum(self.widths[: self.next_layer]))])

    def moving(self, layer: int) -> np.ndarray:
        """For each region, whether a path from the input to this layer is open."""
        is_open = np.ones(len(self.bits), bool)
        for columns in self.layers[:layer]:
            is_open &= self.bits[:, columns].any(axis=1)
        return is_open

    def binding(self, layer: int) -> np.ndarray:
        """For each node, whether it puts a condition on this layer: an end with no open path does not."""
        moving = self.moving(layer)
        return np.concatenate([moving[:1], np.ones(len(self.switching), bool), moving[-1:]])

    def name(self, neuron: int) -> str:
        layer = sum(end <= neuron for end in accumulate(self.widths))
        return f"layer {layer + 1}, neuron {neuron - sum(self.widths[:layer]) + 1}"

    def patterns(self) -> tuple[Pattern, ...]:
        return tuple(in_layers(row, self.widths) for row in self.bits.astype(int).tolist())

    def extended(self, on: np.ndarray) -> "Prefix":
        """With one more neuron, which is on at these nodes."""
        splits = on[:-1] != on[1:]
        regions = np.repeat(np.arange(len(splits)), 1 + splits)
        is_second_part = np.diff(regions, prepend=-1) == 0
        return Prefix(self.widths, np.column_stack([self.bits[regions], on[regions + is_second_part]]))

    def without_last(self) -> tuple["Prefix", np.ndarray]:
        """The inverse of `extended`."""
        kept = np.flatnonzero(self.switching != self.neurons - 1) + 1
        regions = np.concatenate([[0], kept])
        on = self.bits[[*regions, -1], -1]
        return Prefix(self.widths, self.bits[regions, :-1]), on

    def negated(self, chosen: np.ndarray) -> "Prefix":
        """With the chosen neurons of the last layer replaced by their negatives."""
        bits = self.bits.copy()
        bits[:, self.layers[-1]] ^= chosen
        return Prefix(self.widths, bits)

    def candidates(self) -> Iterator[np.ndarray]:
        """Where the next neuron may be on: it changes at most once in a piece, and not where it is constant.

        It starts off, as `negations` supplies the rest. To list no sequence under two numberings, a
        layer's neurons come in the order of their first changes, with those that never change last.
        """
        allowed = self.moving(self.next_layer)
        if not self.ends_a_layer:
            allowed &= np.maximum.accumulate(self.bits[:, -1])
        choices = []
        for piece in range(self.pieces[-1] + 1):
            choices.append([None, *np.flatnonzero(allowed & (self.pieces == piece))])
        for regions in product(*choices):
            changes = np.zeros(len(self.bits) + 1, bool)
            changes[[region + 1 for region in regions if region is not None]] = True
            yield np.logical_xor.accumulate(changes)

    def negations(self) -> Iterator[np.ndarray]:
        """The sets of the last layer's neurons whose negation gives the distinct sequences."""
        changes = self.bits[:, self.layers[-1]].any(axis=0)
        constant = int((~changes).sum())
        for chosen in product((False, True), repeat=int(changes.sum())):
            for count in range(constant + 1):
                yield np.array([*chosen, *(i < count for i in range(constant))])
