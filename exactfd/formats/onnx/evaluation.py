"""Running one node on arrays, with ONNX's reference evaluator."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from exactfd.formats.guards import check_size
from exactfd.formats.onnx.model import STANDARD, attributes, place_of

Operands = Sequence[Any]
"""None stands for an optional operand that is left out."""

_MAX_SHAPE_ARGUMENT = 64  # entries; a longer operand is data, whose values decide no shape


def evaluate(node: Any, operands: Operands, opsets: dict[str, int]) -> list[np.ndarray]:
    """Each of the node's results, rounded as a runtime would round it."""
    with np.errstate(all="ignore"):  # an infinity is refused where it is used
        if node.op_type in _CORRECTIONS:
            return [_CORRECTIONS[node.op_type](node, operands, opsets)]
        return _by_reference(node, operands, opsets)


def check_result_size(node: Any, operands: Operands, opsets: dict[str, int]) -> None:
    """A few bytes can ask for a vast tensor, so infer its shape before it is made."""
    given = {name: array for name, array in zip(node.input, operands, strict=True) if array is not None}
    results = {}
    with suppress(onnx.defs.SchemaError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        domain = "" if node.domain in STANDARD else node.domain
        schema = onnx.defs.get_schema(node.op_type, opsets[domain], domain)
        types = {}
        arguments = {}
        for name, array in given.items():
            types[name] = helper.make_tensor_type_proto(
                helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            if array.size <= _MAX_SHAPE_ARGUMENT:
                arguments[name] = numpy_helper.from_array(array)
        results = onnx.shape_inference.infer_node_outputs(schema, node, types, arguments)
    for result in results.values():
        check_size([axis.dim_value or 1 for axis in result.tensor_type.shape.dim], place_of(node))


def _by_reference(node: Any, operands: Operands, opsets: dict[str, int]) -> list[np.ndarray]:
    feeds = dict(zip(node.input, operands, strict=True))
    # Given a bare node, the evaluator would take the newest opset.
    inputs = [helper.make_empty_tensor_value_info(name) for name in feeds if name]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    evaluator = ReferenceEvaluator(helper.make_graph([node], "node", inputs, outputs), opsets=opsets)
    return [np.asarray(result) for result in evaluator.run(None, feeds)]


def _modern(kind: str, operands: Operands, opset: int, **settings: Any) -> np.ndarray:
    node = helper.make_node(kind, [f"operand{i}" for i in range(len(operands))], ["result"], **settings)
    return _by_reference(node, operands, {"": opset})[0]


def _unchanged(node: Any, operands: Operands, opsets: dict[str, int]) -> np.ndarray:
    return operands[0]


def _softmax(node: Any, operands: Operands, opsets: dict[str, int]) -> np.ndarray:
    """Before opset 13 it ran over all the axes from `axis` on."""
    (x,) = operands
    if opsets[""] >= 13:
        return _by_reference(node, operands, opsets)[0]
    rows = x.reshape(math.prod(x.shape[: attributes(node).get("axis", 1)]), -1)
    return _modern(node.op_type, [rows], 13).reshape(x.shape)


def _batch_normalisation(node: Any, operands: Operands, opsets: dict[str, int]) -> np.ndarray:
    """For old opsets the evaluator would take the batch's own statistics."""
    return _modern(node.op_type, operands, 15, epsilon=attributes(node).get("epsilon", 1e-5))


def _dequantise(node: Any, operands: Operands, opsets: dict[str, int]) -> np.ndarray:
    """The evaluator starts at opset 19, which only added types."""
    return _by_reference(node, operands, {"": max(opsets[""], 19)})[0]


def _gemm(node: Any, operands: Operands, opsets: dict[str, int]) -> np.ndarray:
    """Old exporters leave the flattening to Gemm."""
    matrices = [array.reshape(len(array), -1) for array in operands[:2]]
    settings = attributes(node)
    settings.pop("broadcast", None)
    return _modern("Gemm", matrices + [array for array in operands[2:] if array is not None], 13, **settings)


def _arithmetic(node: Any, operands: Operands, opsets: dict[str, int]) -> np.ndarray:
    a, b = operands
    return _modern(node.op_type, [a, b.reshape(aligned_shape(node, a.ndim, b.shape))], 14)


def _pool(node: Any, operands: Operands, opsets: dict[str, int]) -> np.ndarray:
    """By the specification, an axis at a time. With padding, the evaluator departs from it."""
    (x,) = operands
    settings = attributes(node)
    axes = x.ndim - 2
    pooled = x.astype(float)
    for axis, size in enumerate(settings["kernel_shape"]):
        length = x.shape[2 + axis]
        stride = settings.get("strides", [1] * axes)[axis]
        offsets = np.arange(size) * settings.get("dilations", [1] * axes)[axis]
        before, after = settings.get("pads", [0] * 2 * axes)[axis::axes]
        if settings.get("auto_pad", b"").startswith(b"SAME"):
            total = max((math.ceil(length / stride) - 1) * stride + offsets[-1] + 1 - length, 0)
            after = total // 2 if settings["auto_pad"] == b"SAME_LOWER" else total - total // 2
            before = total - after
        starts = np.arange(-before, length + after - offsets[-1], stride)
        following = starts[-1] + stride if len(starts) else -before
        partial = following + offsets[-1] < length + after + stride - 1
        if settings.get("ceil_mode") and partial and following < length:
            starts = np.append(starts, following)
        places = starts[:, None] + offsets
        inside = (places >= 0) & (places < length)
        windows = np.moveaxis(pooled, 2 + axis, -1)[..., places.clip(0, length - 1)]
        if node.op_type == "MaxPool":
            pooled = np.where(inside, windows, -np.inf).max(axis=-1)
        else:
            counted = places < length + after if settings.get("count_include_pad") else inside
            pooled = np.where(inside, windows, 0).sum(axis=-1) / counted.sum(axis=-1)
        pooled = np.moveaxis(pooled, -1, 2 + axis)
    return pooled.astype(x.dtype)


def aligned_shape(node: Any, axes: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Before opset 7, the second operand of an arithmetic node could be aligned at any axis of the first."""
    settings = attributes(node)
    if not settings.get("broadcast") or "axis" not in settings:
        return shape
    return shape + (1,) * (axes - settings["axis"] % axes - len(shape))


# Where the evaluator has no operator, a wrong one, or only today's meaning of an old one.
_CORRECTIONS: dict[str, Callable[[Any, Operands, dict[str, int]], np.ndarray]] = {
    "ZipMap": _unchanged,
    "Dropout": _unchanged,
    "Softmax": _softmax,
    "LogSoftmax": _softmax,
    "BatchNormalization": _batch_normalisation,
    "DequantizeLinear": _dequantise,
    "Gemm": _gemm,
    "MaxPool": _pool,
    "AveragePool": _pool,
    **dict.fromkeys(("Add", "Sub", "Mul", "Div"), _arithmetic),
}
