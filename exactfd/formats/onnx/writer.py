"""Writing a graph as ONNX: float32 if that holds every number, and else float64."""

import json
from collections import defaultdict
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from onnx import helper, numpy_helper

from exactfd.core import steps
from exactfd.core.box import Box
from exactfd.core.graph import Graph
from exactfd.core.normalisation import Normalisation
from exactfd.core.numbers import exact_array, fractions, nearest_floats
from exactfd.core.tensor import Tensor
from exactfd.core.window import OUTSIDE, Window
from exactfd.formats.guards import cannot_hold
from exactfd.formats.onnx.model import ROLES_KEY

OPSET = 19  # the first with a dilated average pool
IR_VERSION = 9  # that of this opset; a later one would shut out older runtimes


class Encoded(NamedTuple):
    data: bytes
    rounded: bool


def encode(graph: Graph, rounding: bool = False) -> Encoded:
    """With `rounding`, a number that is no float64 is taken to the nearest, and a clamp becomes nodes."""
    if graph.clamp is not None and not rounding:
        raise cannot_hold("ONNX", "the box to which the inputs are clamped")
    writer = _Writer(graph)
    x = writer.normalised(writer.clamped("input", graph.clamp), graph.input_map, graph.input_shape)
    blocks = [x]
    for step in graph.steps:
        writer.step = step
        blocks.append(_RULES[type(step)](writer, step, *(blocks[source] for source in step.sources)))
    writer.step = None
    y = writer.node("Flatten", blocks[-1])
    y = writer.softmax(writer.normalised(y, graph.output_map, (graph.outputs,)))
    inexact = [name for name, values in writer.numbers.items() if not _are_floats(values)]
    if inexact and not rounding:
        raise cannot_hold("ONNX", f"{inexact[0]}, which has a number that is no float64")
    return Encoded(writer.model(y).SerializeToString(), bool(inexact))


class _Writer:
    """The nodes and the stored tensors so far. Every value has the batch as its first axis."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.step: steps.Step | None = None
        self.numbers: dict[str, np.ndarray] = {}
        self._nodes: list[Any] = []
        self._integers: list[Any] = []
        self._roles: dict[str, str] = {}
        self._written: dict[str, str] = {}
        self._names = {"input", "output"}

    def node(self, kind: str, *operands: str, **settings: Any) -> str:
        stem = kind if self.step is None else self.step.name
        result = self._unused(f"{stem}/{kind}")
        self._nodes.append(helper.make_node(kind, operands, [result], self._unused(stem), **settings))
        return result

    def tensor(self, tensor: Tensor) -> str:
        if tensor.name not in self._written:
            name = self.constant(tensor.values, tensor.name)
            if not tensor.constant:
                self._roles[name] = "free" if tensor.free else "frozen"
            if tensor.mask is not None:
                name = self.node("Mul", name, self.constant(tensor.mask.astype(float), f"{name}.mask"))
            self._written[tensor.name] = name
        return self._written[tensor.name]

    def constant(self, values: Any, name: str = "constant") -> str:
        name = self._unused(name)
        self.numbers[name] = exact_array(values, name)
        self._roles[name] = "constant"
        return name

    def integers(self, values: Any) -> str:
        name = self._unused(f"integers{len(self._integers) + 1}")
        self._integers.append(numpy_helper.from_array(np.asarray(values, np.int64), name))
        return name

    def scaled(self, x: str, factors: np.ndarray, name: str) -> str:
        """A third is no float, but three is."""
        if not _are_floats(factors) and factors.all() and _are_floats(1 / factors):
            return self.node("Div", x, self.constant(1 / factors, name))
        return self.node("Mul", x, self.constant(factors, name))

    def normalised(self, x: str, fixed: Normalisation | None, shape: tuple[int, ...]) -> str:
        if fixed is None:
            return x
        scale = np.reshape(np.array(fixed.scale), shape)
        shift = np.reshape(np.array(fixed.shift), shape)
        if not _are_floats(shift) and _are_floats(shift / scale):
            return self.scaled(self.node("Add", x, self.constant(shift / scale, "shift")), scale, "scale")
        return self.node("Add", self.scaled(x, scale, "scale"), self.constant(shift, "shift"))

    def clamped(self, x: str, box: Box | None) -> str:
        if box is None:
            return x
        far = Fraction(float(np.finfo(np.float32).max))
        lows = [-far if low is None else low for low, _ in box.sides]
        highs = [far if high is None else high for _, high in box.sides]
        x = self.node("Max", x, self.constant(np.reshape(np.array(lows), self.graph.input_shape), "low"))
        return self.node("Min", x, self.constant(np.reshape(np.array(highs), self.graph.input_shape), "high"))

    def softmax(self, y: str) -> str:
        groups = self.graph.softmax
        everything = range(self.graph.outputs)
        if not groups:
            return y
        if groups == (tuple(everything),):
            return self.node("Softmax", y)
        by_size = defaultdict(list)
        for group in groups:
            by_size[len(group)].append(group)
        parts = []
        order: list[int] = []
        for table in by_size.values():
            logits = self.node("Gather", y, self.integers(table), axis=1)
            parts.append(self.node("Flatten", self.node("Softmax", logits)))
            order += np.ravel(table).tolist()
        rest = sorted(set(everything) - set(order))
        if rest:
            parts.append(self.node("Gather", y, self.integers(rest), axis=1))
        joined = self.node("Concat", *parts, axis=1)
        return self.node("Gather", joined, self.integers(np.argsort(order + rest)), axis=1)

    def model(self, y: str) -> Any:
        floats = {name: nearest_floats(values) for name, values in self.numbers.items()}
        if not all(np.isfinite(values).all() for values in floats.values()):
            raise cannot_hold("ONNX", "a number beyond the range of float64")
        with np.errstate(all="ignore"):
            narrow = all(np.array_equal(values.astype(np.float32), values) for values in floats.values())
        dtype = np.dtype(np.float32 if narrow else np.float64)
        kind = helper.np_dtype_to_tensor_dtype(dtype)
        stored = [numpy_helper.from_array(values.astype(dtype), name) for name, values in floats.items()]
        graph = helper.make_graph(
            [*self._nodes, helper.make_node("Identity", [y], ["output"])],
            "network",
            [helper.make_tensor_value_info("input", kind, ["batch", *self.graph.input_shape])],
            [helper.make_tensor_value_info("output", kind, ["batch", self.graph.outputs])],
            stored + self._integers,
        )
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="exactfd")
        helper.set_model_props(model, {ROLES_KEY: json.dumps(self._roles)})
        return model

    def _unused(self, name: str) -> str:
        while name in self._names:
            name += "'"
        self._names.add(name)
        return name


def _are_floats(values: Any) -> bool:
    values = np.asarray(values)
    if values.dtype != object:
        return True
    floats = nearest_floats(values)
    return bool(np.isfinite(floats).all() and (fractions(floats) == values).all())


def _dense(writer: _Writer, step: steps.Dense, x: str) -> str:
    weights, *biases = map(writer.tensor, step.tensors.values())
    if len(writer.graph.shapes[step.sources[0]]) == 1:
        return writer.node("Gemm", x, weights, *biases, transB=1)
    product = writer.node("MatMul", x, writer.node("Transpose", weights))
    return writer.node("Add", product, *biases) if biases else product


def _convolution(writer: _Writer, step: steps.Convolution, x: str) -> str:
    tensors = map(writer.tensor, step.tensors.values())
    return writer.node("Conv", x, *tensors, group=step.groups, **_window(step.window))


def _average_pool(writer: _Writer, step: steps.AveragePool, x: str) -> str:
    return writer.node("AveragePool", x, count_include_pad=int(step.count_padding), **_window(step.window))


def _window(window: Window) -> dict[str, Any]:
    return {
        "kernel_shape": window.size,
        "strides": window.stride,
        "pads": np.transpose(window.padding).ravel().tolist(),
        "dilations": window.dilation,
    }


def _scale(writer: _Writer, step: steps.Scale, x: str) -> str:
    if step.factors.constant:
        return writer.scaled(x, step.factors.values, step.factors.name)
    return writer.node("Mul", x, writer.tensor(step.factors))


def _select(writer: _Writer, step: steps.Select, x: str) -> str:
    x = writer.node("Flatten", x)
    if (step.indices == OUTSIDE).any():  # to ONNX too, -1 is the last entry
        x = writer.node("Pad", x, writer.integers([0, 0, 0, 1]))
    return writer.node("Gather", x, writer.integers(step.indices), axis=1)


def _leaky_relu(writer: _Writer, step: steps.LeakyRelu, x: str) -> str:
    slopes = step.slopes
    if slopes.constant and slopes.values.size == 1:
        slope = nearest_floats(slopes.values).item()
        if slopes.values.item() == -1:
            return writer.node("Abs", x)
        if abs(slope) <= 1 and float(np.float32(slope)) == slopes.values.item():  # an attribute is a float32
            return writer.node("LeakyRelu", x, alpha=slope)
    return writer.node("PRelu", x, writer.tensor(slopes))


def _clip(writer: _Writer, step: steps.Clip, x: str) -> str:
    low = "" if step.low is None else writer.constant(step.low, f"{step.name}.low")
    high = "" if step.high is None else writer.constant(step.high, f"{step.name}.high")
    return writer.node("Clip", x, low, high)


_RULES: dict[type[Any], Callable[..., str]] = {
    steps.Dense: _dense,
    steps.Convolution: _convolution,
    steps.AveragePool: _average_pool,
    steps.MaxPool: lambda writer, step, x: writer.node("MaxPool", x, **_window(step.window)),
    steps.Scale: _scale,
    steps.Shift: lambda writer, step, x: writer.node("Add", x, writer.tensor(step.offsets)),
    steps.Sum: lambda writer, step, *sources: writer.node("Sum", *sources),
    steps.Maximum: lambda writer, step, *sources: writer.node("Max", *sources),
    steps.Concatenate: lambda writer, step, *sources: writer.node("Concat", *sources, axis=step.axis + 1),
    steps.Reshape: lambda writer, step, x: writer.node("Reshape", x, writer.integers([0, *step.to])),
    steps.Select: _select,
    steps.Relu: lambda writer, step, x: writer.node("Relu", x),
    steps.LeakyRelu: _leaky_relu,
    steps.Clip: _clip,
}
