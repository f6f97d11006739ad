"""A trace, and the tensors in it that depend on the input."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from exactfd.core.builder import Builder, Value
from exactfd.core.window import OUTSIDE, Shape
from exactfd.formats.guards import unsupported
from exactfd.formats.reading import FLOAT32_PRECISION, Reading, Rows, normalisation_notes
from exactfd.formats.tracing.batch import Batch, mixes
from exactfd.formats.tracing.biases import with_biases_joined
from exactfd.formats.tracing.endings import FinalActivation, side_by_side
from exactfd.formats.tracing.weights import TensorTable, is_in_order, is_permutation


@dataclass(frozen=True, eq=False)
class Traced:
    """A tensor of the model. For one sample, `indices` says which entry of a block each of its entries is.

    Reshapes, transpositions, slices and padding change only the indices. They become a step when an
    operation needs the entries in place, so a change of layout that is undone leaves none.
    After a softmax or a sigmoid, the indices are into the result of the `ending`.
    """

    trace: "Trace"
    value: Value
    indices: np.ndarray
    batch: Batch | None
    ending: FinalActivation | None = None
    lacks_biases: int = 0
    """How many biases the layer that has just been applied could have had, if it has none."""

    @property
    def shape(self) -> Shape:
        """As the model has it, with the whole batch."""
        shape = list(self.indices.shape)
        if self.batch is not None:
            shape[self.batch.axis] = len(self.batch.owners)
        return tuple(shape)

    @property
    def ndim(self) -> int:
        return self.indices.ndim

    @property
    def size(self) -> int:
        """The number of entries that the indices are into."""
        return math.prod(self.value.shape) if self.ending is None else len(self.ending.reads)

    @property
    def layout(self) -> np.ndarray:
        """The indices of the whole batch: sample * size + index."""
        return self.indices.copy() if self.batch is None else self.batch.spread(self.indices, self.size)

    def by_sample(self, array: np.ndarray) -> np.ndarray:
        """The model's own value of this tensor, with a flat row for each sample."""
        if self.batch is None:
            return array.reshape(1, -1)
        owners = np.array(self.batch.owners)
        return np.array(
            [array.compress(owners == i, self.batch.axis).ravel() for i in range(self.batch.samples)]
        )

    def axes(self, axes: int | Sequence[int], place: str) -> tuple[int, ...]:
        """Axes to work along, counted from the end. None may hold the batch."""
        listed = np.atleast_1d(axes).tolist()
        if not all(-self.ndim <= axis < self.ndim for axis in listed):
            raise unsupported(place, f"its input has shape {self.shape}, which has no axis {axes}")
        counted = tuple(axis % self.ndim - self.ndim for axis in listed)
        if self.batch is not None and self.batch.axis in counted:
            raise mixes(place)
        return counted

    def block(self, indices: np.ndarray, axes: int = 1) -> Value:
        """A block that has these entries in place. Leading axes of length 1 go, until `axes` are left."""
        self.check_open()
        while indices.ndim > axes and len(indices) == 1:
            indices = indices[0]
        return self.trace.builder.select(self.value, indices.reshape(indices.shape or (1,)))

    def whole(self) -> "Traced":
        """The same tensor, on a block with just its entries: what an entrywise operation needs."""
        self.check_open()
        if is_permutation(self.indices, self.size):
            return self
        return self.holding(self.block(self.indices))

    def holding(self, value: Value, shape: Shape | None = None) -> "Traced":
        """A tensor with this one's batch, and a block's entries in order."""
        indices = value.indices.reshape(self.indices.shape if shape is None else shape)
        return Traced(self.trace, value, indices, self.batch)

    def mapped(self, value: Value) -> "Traced":
        """The same layout, on the result of an entrywise step."""
        return Traced(self.trace, value, self.indices, self.batch)

    def check_open(self) -> None:
        if self.ending is not None:
            raise unsupported(self.ending.place, "it is not piecewise linear, so it may only come last")


class Trace:
    """`shape` is that of the input, batch included. With two samples or more, mixing them is refused."""

    def __init__(self, shape: Sequence[int], batch_axis: int | None = 0) -> None:
        self.tensors = TensorTable()
        self.notes: list[str] = []
        sample = list(shape)
        one = list(shape)
        batch = None
        if batch_axis is not None:
            samples = sample.pop(batch_axis)
            one[batch_axis] = 1
            if samples > 1:
                batch = Batch(batch_axis % len(shape) - len(shape), tuple(range(samples)))
        self.builder = Builder(sample or 1)
        self.input = Traced(self, self.builder.input, self.builder.input.indices.reshape(one), batch)

    def joined(self, parts: Sequence[Traced], name: str = "") -> tuple[Traced, list[np.ndarray]]:
        """A flat tensor with all the entries of these, endings included, and where each part lies in it."""
        spans: dict[tuple[int, object], slice] = {}
        blocks: list[Value] = []
        endings = []
        own_spans = []
        places = []
        shown = 0
        for part in parts:
            if part.ending is None:
                part = part.holding(part.block(part.indices.ravel()))
            size = math.prod(part.value.shape)
            ending = part.ending or FinalActivation.none(size)
            # Logits that are output beside their softmax must stay apart from it.
            key = (part.value.block, ending.groups)
            if key not in spans:
                start = sum(block.shape[0] for block in blocks)
                spans[key] = slice(start, start + size)
                blocks.append(self.builder.reshape(part.value, -1))
            endings.append(ending)
            own_spans.append(spans[key])
            places.append(np.where(part.indices == OUTSIDE, OUTSIDE, shown + part.indices))
            shown += part.size
        value = self.builder.concatenate(*blocks, name=name)
        return Traced(self, value, np.arange(shown), None, side_by_side(endings, own_spans)), places

    def finish(
        self, *outputs: Traced, run: Rows | None = None, precision: float = FLOAT32_PRECISION
    ) -> Reading:
        """The graph of these outputs, each flattened, one after the other."""
        if all(output.ending is None for output in outputs):
            ending = None
            graph = self.builder.finish(*(self._flat(output.value, output.indices) for output in outputs))
        else:
            value, ending = self._before_ending(outputs)
            graph = self.builder.finish(value, softmax=ending.groups)
        graph = with_biases_joined(graph)
        notes = dict.fromkeys([*normalisation_notes(graph), *self.notes])
        graph = replace(graph, notes=tuple(notes))
        return Reading(graph, run, None if ending is None else ending.function, precision)

    def _before_ending(self, outputs: Sequence[Traced]) -> tuple[Value, FinalActivation]:
        joined, places = self.joined(outputs)
        assert joined.ending is not None
        ending = joined.ending.selected(np.concatenate([place.ravel() for place in places]))
        entries = ending.needed()
        if ending.groups and len(entries) > len(set(ending.reads.tolist())):
            entries = np.sort(entries)  # the logit of the probability that was left out keeps its place
        return self._flat(joined.value, entries), ending.on_entries(entries, joined.value.shape[0])

    def _flat(self, value: Value, indices: np.ndarray) -> Value:
        if is_in_order(indices, math.prod(value.shape)):
            return value
        return self.builder.select(value, indices.ravel())


def step_name(place: str) -> str:
    """Messages say "node 'fc1' (Gemm)", and the step is called fc1."""
    quoted = re.search(r"'(.+)'", place)
    return quoted[1] if quoted else place
