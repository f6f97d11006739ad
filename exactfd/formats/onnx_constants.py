"""The constants of an ONNX graph: stored tensors, and what nodes compute from them alone."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from exactfd.core.files import MAX_BYTES
from exactfd.errors import InputError
from exactfd.formats.chain import unsupported
from exactfd.formats.guards import check_size

REARRANGEMENTS = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose")
# What exporters use to work out shapes and deviations. No result outgrows the product of its operands.
_FOLDED = ("Gather", "Concat", "Slice", "Add", "Sub", "Mul", "Div", "Neg", "Sqrt", "Reciprocal", "Max")


def attributes(node: Any) -> dict[str, Any]:
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


def to_array(tensor: Any, folder: Path) -> np.ndarray:
    place = f"tensor {tensor.name!r}"
    check_size(tensor.dims, place)
    if onnx.external_data_helper.uses_external_data(tensor):
        location = {entry.key: entry.value for entry in tensor.external_data}.get("location", "")
        target = (folder / location).resolve()
        if not target.is_relative_to(folder.resolve()):
            raise InputError(f"{place} is stored in {location!r}, outside the model's folder")
        if not target.is_file():
            raise InputError(f"{place} is stored in {location!r}, which is not beside the model")
        if target.stat().st_size > MAX_BYTES:
            raise InputError(f"{location!r} holds more than the limit of {MAX_BYTES >> 20} MB")
    return onnx.numpy_helper.to_array(tensor, str(folder))


def rearrange(node: Any, array: np.ndarray, argument: np.ndarray | None = None) -> np.ndarray:
    """Apply one of `REARRANGEMENTS`. Old opsets give as an attribute what new ones give as `argument`."""
    given = attributes(node)
    listed: Any = given.get("axes", given.get("shape")) if argument is None else argument.ravel().tolist()
    match node.op_type:
        case "Reshape":
            return array.reshape([size or array.shape[axis] for axis, size in enumerate(listed)])
        case "Flatten":
            return array.reshape(math.prod(array.shape[: given.get("axis", 1)]), -1)
        case "Squeeze":
            return array.squeeze(tuple(listed) if listed else None)
        case "Unsqueeze":
            return np.expand_dims(array, tuple(listed))
        case "Transpose":
            return array.transpose(given.get("perm"))
    return array


def evaluate(node: Any, operands: list[Any], opset: int, folder: Path, place: str) -> np.ndarray:
    """The result of a node whose operands are all constant, rounded as a runtime would round it."""
    if node.op_type == "Constant":
        [value] = attributes(node).values()
        return to_array(value, folder) if isinstance(value, onnx.TensorProto) else np.array(value)
    if node.op_type in REARRANGEMENTS:
        return rearrange(node, *operands)
    if node.op_type == "Cast":
        return operands[0].astype(onnx.helper.tensor_dtype_to_np_dtype(attributes(node)["to"]))
    if node.op_type not in _FOLDED:
        raise unsupported(place)
    from onnx.reference import ReferenceEvaluator

    sizes = [operand.size for operand in operands if operand is not None]
    check_size([sum(sizes)] if node.op_type == "Concat" else sizes, place)
    with np.errstate(all="ignore"):  # an infinity is refused where it is used
        feeds = dict(zip(node.input, operands, strict=True))
        return np.asarray(ReferenceEvaluator(node, opsets={"": opset}).run(None, feeds)[0])
