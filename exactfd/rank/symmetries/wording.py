"""Naming neurons and filters in the sentences of a report."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from exactfd.jacobian.identities import Neuron
from exactfd.rank.symmetries.wiring import Channel, Connections

_LISTED = 60  # numbers in one list; a convolution can have thousands


class Nouns:
    """A `Neuron` is (layer, place) from 0, with the inputs as layer -1. Users count from 1."""

    def __init__(self, wiring: Connections) -> None:
        self._wiring = wiring
        self._net = wiring.net

    def layer(self, depth: int) -> str:
        if self._net.is_chain or self._net.provenance is None:
            return f"layer {depth + 1}"
        return f"layer {depth + 1} ({self._net.provenance.steps[depth]})"

    def one(self, neuron: Neuron) -> str:
        depth, place = neuron
        return f"input {place + 1}" if depth < 0 else f"{self.layer(depth)}, neuron {place + 1}"

    def some(self, neurons: Sequence[Neuron], joint: str = "and") -> str:
        parts = []
        for depth, own in groupby(sorted(neurons), itemgetter(0)):
            places = [place for _, place in own]
            plural = "s" if len(places) > 1 and joint == "and" else ""
            noun = "input" if depth < 0 else "neuron"
            where = "" if depth < 0 else f" of {self.layer(depth)}"
            parts.append(f"{noun}{plural} {_numbers(places, joint)}{where}")
        return f" {joint} ".join(parts)

    def channel(self, channel: Channel) -> str:
        if len(channel.units) == 1:
            return self.one((channel.depth, channel.first))
        return f"{self.layer(channel.depth)}, channel {self._number(channel) + 1}"

    def channels(self, channels: Sequence[Channel]) -> str:
        """Of one layer."""
        if all(len(channel.units) == 1 for channel in channels):
            return self.some([(channel.depth, channel.first) for channel in channels])
        numbers = _numbers([self._number(channel) for channel in channels], "and")
        return f"channel{'s' * (len(channels) > 1)} {numbers} of {self.layer(channels[0].depth)}"

    def _number(self, channel: Channel) -> int:
        return self._wiring.channels[channel.depth].index(channel)


def _numbers(places: Sequence[int], joint: str) -> str:
    *most, last = [str(place + 1) for place in places]
    if len(places) > _LISTED:
        return f"{', '.join(most[:_LISTED])} {joint} {len(places) - _LISTED:,} more"
    return f"{', '.join(most)} {joint} {last}" if most else last
