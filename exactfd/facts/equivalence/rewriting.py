"""Rewriting a graph into a smaller one that is exactly equal, given its stable gates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from exactfd.core import steps
from exactfd.core.graph import Graph
from exactfd.core.numbers import fractions, over_common_denominator
from exactfd.core.passes import exact
from exactfd.core.tensor import Tensor
from exactfd.core.trimming import without_unread
from exactfd.core.window import OUTSIDE
from exactfd.facts.equivalence.segments import Segment, raised, segments, with_values
from exactfd.facts.equivalence.stability import OFF, ON, UNSTABLE

States = dict[str, np.ndarray]
"""For each ReLU and leaky step, by name, the state of each gate, in the shape of its block."""


class Rewriter:
    """Each method makes one change if it can, and says whether it did."""

    def __init__(self, graph: Graph, states: States) -> None:
        self.graph = graph
        self.states = dict(states)

    def run(self) -> Graph:
        """The changes that keep segments whole come first."""
        while self.drop_channels() or self.drop_open_step() or self.fuse():
            pass
        while self.add_shortcut():
            pass
        while self.bypass_stable_gates():
            pass
        return self.graph

    def drop_channels(self) -> bool:
        """Those that are constant, unread, or positive multiples of another."""
        never_on = {name: (own == OFF).reshape(len(own), -1).all(axis=1) for name, own in self.states.items()}
        for segment in segments(self.graph):
            constants = segment.constants(never_on)
            if len(constants) == segment.channels:
                del constants[0]  # a block cannot be empty
            multiples = segment.multiples(set(constants))
            if constants or multiples:
                self._drop(segment, constants, multiples)
                return True
        return False

    def drop_open_step(self) -> bool:
        """A step whose gates are all always on does nothing."""
        for block, step in enumerate(self.graph.steps, 1):
            if step.name in self.states and (self.states[step.name] == ON).all():
                self._substitute({block: []})
                return True
        return False

    def fuse(self) -> bool:
        """Two dense layers with nothing between them are one, where that has no more weights."""
        for segment in segments(self.graph):
            if len(segment.blocks) == 2 and _fusing_pays(segment, np.arange(segment.channels)):
                weights, added = _product(segment, np.arange(segment.channels))
                tensor = with_values(replace(segment.reader.weights, mask=None), weights)
                fused = replace(segment.reader, weights=tensor, biases=raised(segment.reader, added))
                self._substitute({segment.blocks[0]: [], segment.blocks[1]: [fused]})
                return True
        return False

    def add_shortcut(self) -> bool:
        """Neurons always on become one matrix from their sources to their readers, if it pays."""
        for segment in segments(self.graph):
            name = self.graph.steps[segment.blocks[1] - 1].name
            if len(segment.blocks) != 3 or name not in self.states:
                continue
            channels = np.flatnonzero(self.states[name] == ON)
            if not len(channels) or not _fusing_pays(segment, channels):
                continue
            weights, added = _product(segment, channels)
            self._drop(segment, dict.fromkeys(channels.tolist(), Fraction(0)), {})
            block = segment.blocks[-1]
            reader = self.graph.steps[block - 1]
            assert isinstance(reader, steps.Dense)
            name = self._fresh(f"{reader.name}.shortcut")
            tensor = Tensor.of(f"{name}.weights", weights, reader.weights.free)
            shortcut = [
                replace(reader, biases=raised(reader, added)),
                steps.Dense(name, segment.writer.sources, tensor),
                steps.Sum(f"{name}.sum", (-2, -1)),
            ]
            self._substitute({block: shortcut})
            return True
        return False

    def bypass_stable_gates(self) -> bool:
        """Only the gates that can change keep their ReLU. The others pass on z, 0, or z times the slope."""
        for block, step in enumerate(self.graph.steps, 1):
            states = self.states.pop(step.name, None)
            if states is not None and (states != UNSTABLE).any():
                self._substitute({block: self._bypass(step, states)})
                return True
        return False

    def _bypass(self, step: steps.Step, states: np.ndarray) -> list[steps.Step]:
        name = self._fresh(f"{step.name}.bypass")
        unstable = np.flatnonzero(states == UNSTABLE)
        places = np.arange(states.size).reshape(states.shape)
        indices = np.where(states == ON, places, OUTSIDE)
        new: list[steps.Step] = [steps.Reshape(f"{name}.flat", step.sources, (states.size,))]
        parts = [0]  # the new steps whose values are joined
        if isinstance(step, steps.LeakyRelu):
            slopes = np.broadcast_to(step.slopes.values, states.shape).ravel()
            if (states == OFF).any():
                new.append(steps.Scale(f"{name}.leak", (-1,), _slopes(step, slopes, f"{name}.leak")))
                parts.append(1)
                indices = np.where(states == OFF, states.size + places, indices)
            if len(unstable):
                step = replace(step, slopes=_slopes(step, slopes[unstable], name))
        if len(unstable):
            indices.flat[unstable] = states.size * len(parts) + np.arange(len(unstable))
            new.append(steps.Select(f"{name}.unstable", (-len(new),), unstable))
            new.append(replace(step, sources=(-1,)))
            parts.append(len(new) - 1)
        new.append(steps.Concatenate(f"{name}.join", tuple(part - len(new) for part in parts)))
        return [*new, steps.Select(name, (-1,), indices)]

    def _drop(
        self, segment: Segment, constants: dict[int, Fraction], multiples: dict[int, tuple[int, Fraction]]
    ) -> None:
        for step in segment.between:
            if step.name in self.states:
                states = self.states[step.name].copy()
                # A gate that counted as off, since it reached no output, may now reach one.
                for channel, (first, _) in multiples.items():
                    states[first] = np.maximum(states[first], states[channel])
                self.states[step.name] = np.delete(states, [*constants, *multiples], axis=0)
        new = segment.without(constants, multiples)
        self._substitute({block: [] if step is None else [step] for block, step in new.items()})

    def _substitute(self, new: Mapping[int, Sequence[steps.Step]]) -> None:
        """Replace the steps that write some blocks. A negative source counts back from its own step."""
        renumbered = [0]
        written: list[steps.Step] = []
        for block, old in enumerate(self.graph.steps, 1):
            own = new.get(block, [old])
            for step in map(self._untied, own) if block in new else own:
                sources = (renumbered[i] if i >= 0 else len(written) + 1 + i for i in step.sources)
                written.append(replace(step, sources=tuple(sources)))
            renumbered.append(len(written) if own else renumbered[old.sources[0]])
        self.graph = replace(self.graph, steps=without_unread(written, renumbered[-1]))

    def _untied(self, step: steps.Step) -> steps.Step:
        """Biases that were changed get a name of their own, if another step has the old ones."""
        biases = step.tensors.get("biases")
        if biases is None or self.graph.tensors.get(biases.name, biases) is biases:
            return step
        if sum(own.name == biases.name for old in self.graph.steps for own in old.tensors.values()) == 1:
            return step
        name = self._fresh(f"{step.name}.own_biases")
        return replace(step, biases=replace(biases, name=name))  # type: ignore[call-arg]

    def _fresh(self, name: str) -> str:
        """A name that those of the steps and tensors do not start with."""
        taken = [*self.graph.tensors, *(step.name for step in self.graph.steps)]
        while any(other.startswith(name) for other in taken):
            name += "'"
        return name


def _slopes(step: steps.LeakyRelu, values: np.ndarray, name: str) -> Tensor:
    """One slope stays the tensor that it is. Others are written out for each gate, and frozen."""
    if step.slopes.values.size == 1 and step.slopes.values.ndim <= 1:
        return step.slopes
    return Tensor.fixed(f"{name}.slopes", values)


def _fusing_pays(segment: Segment, channels: np.ndarray) -> bool:
    """Whether one matrix has no more entries than two dense layers have, unpruned, on these channels."""
    writer = segment.writer
    reader = segment.reader
    if not isinstance(writer, steps.Dense):
        return False
    needs_biases = reader.biases is None and writer.biases is not None
    fused = reader.weights.shape[0] * (writer.weights.shape[1] + needs_biases)
    held = [_unpruned(tensor)[channels] for tensor in writer.tensors.values()]
    return fused <= sum(map(np.count_nonzero, [*held, _unpruned(reader.weights)[:, channels]]))


def _unpruned(tensor: Tensor) -> np.ndarray:
    return np.ones(tensor.shape, bool) if tensor.mask is None else tensor.mask


def _product(segment: Segment, channels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights and the biases of the map through some channels of two dense layers."""
    writer = segment.writer
    biases = np.zeros(segment.channels) if writer.biases is None else writer.biases.values
    incoming = np.column_stack([fractions(writer.weights.values[channels]), fractions(biases[channels])])
    right, right_denominator = over_common_denominator(incoming)
    left, left_denominator = over_common_denominator(segment.reader.weights.values[:, channels])
    product = exact.product(left, right) * Fraction(1, left_denominator * right_denominator)
    return product[:, :-1], product[:, -1]
