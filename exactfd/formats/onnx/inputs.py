"""The shapes of a graph's inputs. A file does not say which axis is a batch, so there may be several ways."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from exactfd.core.window import Shape
from exactfd.errors import InputError
from exactfd.formats.guards import listing
from exactfd.formats.onnx.model import Model
from exactfd.formats.tracing import Traced
from exactfd.formats.tracing.batch import mixes

TRACED_BATCH = 2  # the least that shows whether samples are mixed
_LARGEST_BATCH = 8  # that is traced as it is declared


@dataclass(frozen=True)
class Start:
    """The shape of each input as it is traced. `declared` is the file's own batch, where that is larger."""

    shapes: tuple[Shape, ...]
    batch_axis: int | None
    declared: int | None = None
    open_batch: bool = False

    @property
    def samples(self) -> int:
        return 1 if self.batch_axis is None else self.shapes[0][self.batch_axis]

    @property
    def joined_shape(self) -> Shape:
        """Several inputs are flattened, and joined in the file's order."""
        if len(self.shapes) == 1:
            return self.shapes[0]
        return self.samples, sum(map(math.prod, self.shapes)) // self.samples

    def split(self, joined: np.ndarray) -> list[np.ndarray]:
        if len(self.shapes) == 1:
            return [joined]
        ends = np.cumsum([math.prod(shape) // self.samples for shape in self.shapes])
        parts = np.split(joined, ends[:-1], axis=1)
        return [part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def declared_shape(self, x: Traced) -> Shape:
        """As the file's own nodes expect it."""
        shape = list(x.shape)
        if self.declared and x.batch:
            shape[x.batch.axis] = shape[x.batch.axis] // TRACED_BATCH * self.declared
        return tuple(shape)

    def traced_target(self, x: Traced, target: list[int], place: str) -> np.ndarray:
        """The shape that a Reshape asks of the declared batch, for the traced one."""
        assert self.declared and x.batch
        shape = self.declared_shape(x)
        target = [length or shape[axis] for axis, length in enumerate(target)]
        if -1 in target:
            target[target.index(-1)] = math.prod(shape) // -math.prod(target)
        for axis, length in enumerate(target):
            if length % self.declared == 0 and math.prod(target[:axis]) == math.prod(shape[: x.batch.axis]):
                target[axis] = length // self.declared * TRACED_BATCH
                return np.array(target)
        raise mixes(place)


def starts(model: Model, input_shape: Shape | None) -> list[Start]:
    """The likeliest first."""
    declared = [_lengths(value) for value in model.inputs]
    if input_shape is not None:
        declared = [_completed(declared, input_shape)]
    if any(not lengths or 0 in lengths[1:] for lengths in declared):
        return _guessed(model, declared)
    if any(lengths[0] == 0 for lengths in declared):
        # Some exporters call the batch open, and then reshape it to 1.
        found = []
        for samples in (TRACED_BATCH, 1):
            shapes = tuple((lengths[0] or samples, *lengths[1:]) for lengths in declared)
            if {shape[0] for shape in shapes} == {samples}:
                found.append(Start(shapes, 0, open_batch=True))
        return found or _guessed(model, declared)
    found = []
    for axis in (0, -1) if len(declared) == 1 and len(declared[0]) == 2 else (0,):
        if min(map(len, declared)) > 1 and len({lengths[axis] for lengths in declared}) == 1:
            found.append(_with_batch(declared, axis))
    return [*found, Start(tuple(declared), None)]


def _lengths(value: Any) -> Shape:
    """0 is a length that the file leaves open."""
    return tuple(max(axis.dim_value, 0) for axis in value.type.tensor_type.shape.dim)


def _completed(declared: list[Shape], input_shape: Shape) -> Shape:
    if len(declared) > 1:
        raise InputError("--input-shape is for a model with one input")
    lengths = declared[0] or (0,) * (len(input_shape) + 1)
    leading = len(lengths) - len(input_shape)
    pairs = zip(lengths[leading:], input_shape, strict=False)
    if leading not in (0, 1) or any(own not in (0, given) for own, given in pairs):
        shown = ", ".join(str(length or "any") for length in lengths)
        raise InputError(f"--input-shape {input_shape} does not fit the model's input, of shape ({shown})")
    return lengths[:leading] + input_shape


def _with_batch(declared: list[Shape], axis: int) -> Start:
    samples = declared[0][axis]
    if samples <= _LARGEST_BATCH:
        return Start(tuple(declared), axis)
    shapes = []
    for lengths in declared:
        shape = list(lengths)
        shape[axis] = TRACED_BATCH
        shapes.append(tuple(shape))
    return Start(tuple(shapes), axis, samples)


def _guessed(model: Model, declared: list[Shape]) -> list[Start]:
    """If the input is a row or a column, and meets a matrix first, that tells its length."""
    node = next((node for node in model.nodes if node.op_type in ("Gemm", "MatMul")), None)
    matrices = [] if node is None else [model.stored[name] for name in node.input[:2] if name in model.stored]
    if len(declared) > 1 or len(declared[0]) > 2 or not matrices:
        names = listing(value.name for value in model.inputs)
        raise InputError(f"the file leaves the shape of {names} open: give it with --input-shape")
    found = []
    for length in matrices[0].shape[:2]:
        found += [Start(((1, length),), 0), Start(((length, 1),), -1)]
    if declared[0] and declared[0][0]:
        found.insert(0, Start(((declared[0][0], 1),), -1))
    return found
