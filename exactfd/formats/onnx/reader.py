"""Following an ONNX graph from its inputs to its outputs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from exactfd.core.graph import Graph
from exactfd.errors import InputError
from exactfd.formats.guards import listing, parsing, unsupported
from exactfd.formats.onnx.constants import Constant, Folder, Weights
from exactfd.formats.onnx.evaluation import evaluate
from exactfd.formats.onnx.inputs import Start, starts
from exactfd.formats.onnx.model import MACHINE_LEARNING, STANDARD, Model, attributes, place_of
from exactfd.formats.onnx.operators import PRECISIONS, NodeCall, apply
from exactfd.formats.onnx.torch_export import tied_names
from exactfd.formats.reading import Options, Reading
from exactfd.formats.tracing import Trace, Traced
from exactfd.formats.tracing import operations as ops
from exactfd.formats.tracing.batch import MixesSamples


def read(path: Path, options: Options) -> Reading:
    options.refuse("activation")
    with parsing("not a whole ONNX file"):
        model = Model(path, options.key)
        failures = []
        for start in starts(model, options.input_shape):
            walk = _Walk(model, start, options)
            try:
                return walk.reading()
            except InputError as error:
                if start.open_batch and isinstance(error, MixesSamples):
                    raise
                failures.append((walk.progress, error))
        raise max(failures, key=lambda failure: failure[0])[1]


class _Walk:
    """One pass over the nodes, for one way of reading the inputs."""

    def __init__(self, model: Model, start: Start, options: Options) -> None:
        self.model = model
        self.start = start
        self.values: dict[str, Any] = {}
        for name, array in model.stored.items():
            self.values[name] = Constant.stored(name, array, free=model.roles.get(name, "free") == "free")
        self._folder = Folder(model)
        self._weights = Weights(model.roles, options.free or ())
        self._free_is_given = options.free is not None
        self._calls: list[NodeCall] = []
        self._input_types = [_float_type(value) for value in model.inputs]

    @property
    def progress(self) -> int:
        return len(self._calls)

    def reading(self) -> Reading:
        model = self.model
        trace = Trace(self.start.joined_shape, self.start.batch_axis)
        for value, layout in zip(model.inputs, self.start.split(trace.input.layout), strict=True):
            self.values[value.name] = ops.with_layout(trace.input, layout, "the input")
        self._follow(model.nodes)
        for name in model.outputs:
            if not isinstance(self.values.get(name), Traced):
                raise InputError(f"the output {name!r} is not computed from the input")
        outputs = [self.values[name] for name in model.outputs]
        casts = [call.settings["to"] for call in self._calls if call.kind == "Cast"]
        precision = max(PRECISIONS[kind] for kind in self._input_types + casts)
        reading = trace.finish(*outputs, run=self._run, precision=precision)
        if model.torch_export is not None and not self._free_is_given:
            model.torch_export.check(reading.graph, dict.fromkeys(self._weights.kept_fixed))
        return reading.with_notes(_choices(model) + _ties(model, reading.graph))

    def _follow(self, nodes: Iterable[Any]) -> None:
        for node in nodes:
            place = place_of(node)
            if node.domain not in (*STANDARD, MACHINE_LEARNING):
                raise unsupported(place)
            missing = [name for name in node.input if name and name not in self.values]
            if missing:
                raise InputError(f"{place} reads {missing[0]!r}, which nothing before it provides")
            if self.values.keys() & node.output:
                raise InputError(f"{place} writes a value that is already there")
            with parsing(f"{place} is malformed"):
                results = self._results(node, [self.values.get(name) for name in node.input])
            self.values.update(zip(node.output, results, strict=False))
            self.values.pop("", None)

    def _results(self, node: Any, operands: list[Any]) -> list[Any]:
        if node.op_type == "If" and isinstance(operands[0], Constant):
            return self._branch(node, operands[0])
        if node.op_type == "CastLike" and isinstance(operands[1], Traced):
            node = helper.make_node("Cast", node.input[:1], node.output, node.name, to=self._input_types[0])
            operands = operands[:1]
        if not any(isinstance(operand, Traced) for operand in operands):
            return self._folder.fold(node, operands)
        if node.op_type in ("Shape", "Size"):
            hollow = np.broadcast_to(0, self.start.declared_shape(operands[0]))
            return [Constant(result) for result in evaluate(node, [hollow], self.model.opsets)]
        if node.op_type == "Reshape" and self.start.declared:
            target = self.start.traced_target(operands[0], operands[1].values.tolist(), place_of(node))
            operands = [operands[0], Constant(target)]
        return self._apply(node, operands)

    def _apply(self, node: Any, operands: list[Any]) -> list[Traced]:
        call = NodeCall(node, operands, self.model.opsets, self._weights)
        results = apply(call)
        self._calls.append(call)
        return results

    def _branch(self, node: Any, condition: Constant) -> list[Any]:
        """Exporters ask whether an axis has length 1 before they squeeze it."""
        branch = attributes(node)["then_branch" if condition.values.item() else "else_branch"]
        for tensor in branch.initializer:
            self.values[tensor.name] = Constant.stored(tensor.name, self.model.to_array(tensor))
        self._follow(branch.node)
        results = []
        for inner, outer in zip(branch.output, node.output, strict=True):
            results += self._results(
                helper.make_node("Identity", [inner.name], [outer]), [self.values[inner.name]]
            )
        return results

    def _run(self, points: np.ndarray) -> np.ndarray:
        """The file's own outputs. The points fill as many batches as it takes, the last with repeats."""
        samples = self.start.samples
        rows = []
        for first in range(0, len(points), samples):
            rows.append(self._run_batch(points.take(range(first, first + samples), axis=0, mode="wrap")))
        return np.vstack(rows)[: len(points)]

    def _run_batch(self, points: np.ndarray) -> np.ndarray:
        arrays = {}
        for value, kind in zip(self.model.inputs, self._input_types, strict=True):
            layout = self.values[value.name].layout
            arrays[value.name] = points.ravel()[layout].astype(helper.tensor_dtype_to_np_dtype(kind))
        for call in self._calls:
            operands = []
            for name, operand in zip(call.node.input, call.operands, strict=True):
                operands.append(operand.values if isinstance(operand, Constant) else arrays.get(name))
            arrays.update(
                zip(call.node.output, evaluate(call.node, operands, self.model.opsets), strict=False)
            )
        return np.hstack(
            [self.values[name].by_sample(arrays[name].astype(float)) for name in self.model.outputs]
        )


def _float_type(value: Any) -> int:
    """An input of bytes or integers is cast before anything is computed, so floats do as well."""
    kind = value.type.tensor_type.elem_type
    return kind if kind in PRECISIONS else TensorProto.FLOAT


def _choices(model: Model) -> list[str]:
    notes = []
    if len(model.inputs) > 1:
        notes.append(f"The inputs are joined: {listing(value.name for value in model.inputs)}.")
    if len(model.outputs) > 1:
        notes.append(f"The outputs are taken together: {listing(model.outputs)}.")
    if model.outputs_left_out:
        notes.append(f"Outputs that are left out: {listing(model.outputs_left_out)}.")
    if model.weights_left_out:
        notes.append(f"Left out, since no output needs them: {listing(model.weights_left_out)}.")
    return notes


def _ties(model: Model, graph: Graph) -> list[str]:
    tied = tied_names(graph)
    if not tied or model.roles:
        return []
    return [
        f"Used more than once, and so tied: {listing(tied)}. Exporters also merge weights that are "
        "merely equal: if these were, load the live model."
    ]
