"""Segments, out of which a channel can be taken without touching the rest of the network.

A *segment* is a dense layer or a convolution, then steps that treat each of its channels alone, and then the
one dense layer or convolution that reads the result.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from exactfd.core import steps
from exactfd.core.graph import Graph
from exactfd.core.numbers import exact_array, fractions, over_common_denominator
from exactfd.core.tensor import Tensor

Weighted = steps.Dense | steps.Convolution

_AFFINE = steps.Scale | steps.Shift
_BY_CHANNEL = steps.Scale | steps.Shift | steps.Relu | steps.LeakyRelu | steps.Clip | steps.Pool


class Segment:
    """`blocks` are those that its steps write. The reader takes the channels' flat entries in `order`.

    The reader's weights are held with the axes (unit or filter, channel, position).
    """

    def __init__(self, graph: Graph, blocks: list[int], order: np.ndarray) -> None:
        self.graph = graph
        self.blocks = blocks
        own = [graph.steps[block - 1] for block in blocks]
        self.writer: Weighted = own[0]  # type: ignore[assignment]
        self.reader: Weighted = own[-1]  # type: ignore[assignment]
        self.between = [step for step in own if isinstance(step, _BY_CHANNEL)]
        self.channels = self.writer.weights.shape[0]
        self._order = order

    @cached_property
    def outgoing(self) -> np.ndarray:
        return self._by_channel(self.reader.weights.values)

    def constants(self, never_on: dict[str, np.ndarray]) -> dict[int, Fraction]:
        """The channels that the reader can do without, each with its value, which may go into its biases.

        `never_on` says for each ReLU step which of its channels are so at every position.
        """
        rows = self.writer.weights.values.reshape(self.channels, -1)
        biases = self._per_channel(self.writer.biases)
        values = {int(c): biases[c] for c in np.flatnonzero(~(rows != 0).any(axis=1))}
        for step in self.between:
            values = self._after(step, values)
            if isinstance(step, steps.Relu):
                values |= dict.fromkeys(np.flatnonzero(never_on[step.name]).tolist(), Fraction(0))
        if isinstance(self.reader, steps.Convolution) and _is_padded(self.reader):
            values = {channel: value for channel, value in values.items() if not value}
        unread = np.flatnonzero(~(self.outgoing != 0).any(axis=(0, 2)))
        return values | dict.fromkeys(unread.tolist(), Fraction(0))

    def _after(self, step: steps.Step, values: dict[int, Fraction]) -> dict[int, Fraction]:
        """The channels that are still constant after a step."""
        own = self._per_channel(next(iter(step.tensors.values()), None))
        if isinstance(step, steps.Scale):
            zeroed = dict.fromkeys(np.flatnonzero(own == 0).tolist(), Fraction(0))
            return {c: value * own[c] for c, value in values.items()} | zeroed
        if isinstance(step, steps.Shift):
            return {c: value + own[c] for c, value in values.items()}
        if isinstance(step, steps.Relu | steps.LeakyRelu):
            return {c: value if value > 0 else value * own[c] for c, value in values.items()}
        if isinstance(step, steps.Clip):
            low = -math.inf if step.low is None else step.low
            high = math.inf if step.high is None else step.high
            return {c: Fraction(min(max(value, low), high)) for c, value in values.items()}
        if isinstance(step, steps.AveragePool) and step.count_padding and _is_padded(step):
            return {c: value for c, value in values.items() if not value}
        return values

    def multiples(self, ignored: set[int]) -> dict[int, tuple[int, Fraction]]:
        """Each channel that is a positive multiple of an earlier one, with that one and the factor."""
        scale = np.full(self.channels, Fraction(1))
        offset = self._per_channel(self.writer.biases)
        later = list(self.between)
        while later and isinstance(later[0], _AFFINE):
            step = later.pop(0)
            if isinstance(step, steps.Scale):
                scale = scale * self._per_channel(step.factors)
                offset = offset * self._per_channel(step.factors)
            elif isinstance(step, steps.Shift):
                offset = offset + self._per_channel(step.offsets)
        if not all(map(_is_homogeneous, later)):
            return {}
        rows, _ = over_common_denominator(self.writer.weights.values.reshape(self.channels, -1))
        firsts: dict[tuple[object, ...], tuple[int, Fraction]] = {}
        found = {}
        for channel in sorted(set(range(self.channels)) - ignored):
            divisor = math.gcd(*rows[channel]) * (1 if scale[channel] > 0 else -1)
            size = divisor * scale[channel]
            if size:
                key = (*(rows[channel] // divisor), offset[channel] / size)
                first, first_size = firsts.setdefault(key, (channel, size))
                if first != channel:
                    found[channel] = first, size / first_size
        return found

    def without(
        self, constants: dict[int, Fraction], multiples: dict[int, tuple[int, Fraction]]
    ) -> dict[int, steps.Step | None]:
        """The new step for each block, or None for no step, with these channels made up for by the reader."""
        kept = np.setdiff1d(np.arange(self.channels), [*constants, *multiples])
        new: dict[int, steps.Step | None] = dict.fromkeys(self.blocks)
        for block, step in zip(self.blocks, [self.writer, *self.between], strict=False):
            shared = step is not self.writer
            tensors = {role: own for role, own in step.tensors.items() if not shared or own.values.size > 1}
            new[block] = replace(step, **{role: _rows(own, kept) for role, own in tensors.items()})  # type: ignore[arg-type]
        reader = self._reader(kept, constants, multiples)
        new[self.blocks[-1]] = reader
        if len(self.blocks) > len(self.between) + 2:
            last = self.graph.steps[self.blocks[-2] - 1]
            new[self.blocks[-2]] = steps.Reshape(last.name, last.sources, reader.weights.shape[1:])
        return new

    def _reader(
        self, kept: np.ndarray, constants: dict[int, Fraction], multiples: dict[int, tuple[int, Fraction]]
    ) -> Weighted:
        reader = self.reader
        outgoing = fractions(self.outgoing).copy() if multiples else self.outgoing
        for channel, (first, factor) in multiples.items():
            outgoing[:, first] += factor * outgoing[:, channel]
        shape = (len(outgoing), -1, *reader.weights.shape[2:])
        mask = (
            None
            if reader.weights.mask is None
            else self._by_channel(reader.weights.mask)[:, kept].reshape(shape)
        )
        weights = with_values(replace(reader.weights, mask=mask), outgoing[:, kept].reshape(shape))
        added = sum(value * fractions(outgoing[:, c]).sum(axis=1) for c, value in constants.items() if value)
        return replace(reader, weights=weights, biases=raised(reader, added))

    def _by_channel(self, weights: np.ndarray) -> np.ndarray:
        if isinstance(self.reader, steps.Dense):
            weights = weights[:, np.argsort(self._order)]
        return weights.reshape(len(weights), self.channels, -1)

    def _per_channel(self, tensor: Tensor | None) -> np.ndarray:
        values = np.zeros(1) if tensor is None else tensor.values.ravel()
        return np.broadcast_to(fractions(values), self.channels)


def segments(graph: Graph) -> Iterator[Segment]:
    """Those with no tied weights, in order. Biases may be tied, since exporters merge equal ones."""
    readers = defaultdict(list)
    for block, step in enumerate(graph.steps, 1):
        for source in step.sources:
            readers[source].append(block)
    uses = Counter(tensor.name for step in graph.steps for tensor in step.tensors.values())

    def follower(block: int) -> steps.Step | None:
        return graph.steps[readers[block][0] - 1] if len(readers[block]) == 1 else None

    def is_weighted(block: int) -> bool:
        step = graph.steps[block - 1]
        if isinstance(step, Weighted) and uses[step.weights.name] > 1:
            return False
        if isinstance(step, steps.Convolution):
            return step.groups == 1
        return isinstance(step, steps.Dense) and len(graph.shapes[block]) == 1

    def is_by_channel(step: steps.Step | None, shape: tuple[int, ...]) -> bool:
        per_channel = (shape[0],) + (1,) * (len(shape) - 1)
        return isinstance(step, _BY_CHANNEL) and all(
            own.values.size == 1 or (own.shape == per_channel and uses[own.name] == 1)
            for own in step.tensors.values()
        )

    for first in filter(is_weighted, range(1, len(graph.shapes))):
        blocks = [first]
        while is_by_channel(follower(blocks[-1]), graph.shapes[blocks[-1]]):
            blocks += readers[blocks[-1]]
        last_channels = blocks[-1]
        order = np.arange(math.prod(graph.shapes[last_channels]))
        while isinstance(step := follower(blocks[-1]), steps.Reshape | steps.Select):  # type: ignore[assignment]
            if isinstance(step, steps.Select):
                order = np.append(order, -1)[step.indices.ravel()]
            blocks += readers[blocks[-1]]
        if follower(blocks[-1]) is None or not is_weighted(readers[blocks[-1]][0]):
            continue
        is_dense = isinstance(follower(blocks[-1]), steps.Dense)
        reads_each_once = np.array_equal(np.sort(order), np.arange(math.prod(graph.shapes[last_channels])))
        if reads_each_once and (is_dense or blocks[-1] == last_channels):
            yield Segment(graph, blocks + readers[blocks[-1]], order)


def with_values(tensor: Tensor, values: np.ndarray) -> Tensor:
    """An entry that is no longer 0 is no longer pruned."""
    exact = exact_array(values, tensor.name)
    exact.setflags(write=False)
    return replace(tensor, values=exact, mask=None if tensor.mask is None else tensor.mask | (exact != 0))


def raised(step: Weighted, added: np.ndarray | int) -> Tensor | None:
    """A step's biases plus some numbers. It gets biases if it needs them."""
    if not np.any(added):
        return step.biases
    if step.biases is None:
        return Tensor.of(f"{step.weights.name}.biases", added, step.weights.free)
    return with_values(step.biases, fractions(step.biases.values) + added)


def _rows(tensor: Tensor, kept: np.ndarray) -> Tensor:
    mask = None if tensor.mask is None else tensor.mask[kept]
    return with_values(replace(tensor, mask=mask), tensor.values[kept])


def _is_padded(step: steps.Convolution | steps.Pool) -> bool:
    return any(map(any, step.window.padding))


def _is_homogeneous(step: steps.Step) -> bool:
    """Whether it commutes with a positive factor, and treats all channels alike."""
    if isinstance(step, steps.LeakyRelu):
        return len(set(step.slopes.values.ravel().tolist())) == 1
    return isinstance(step, steps.Relu | steps.Pool)
