"""The operators that only move, drop or repeat entries. ONNX's evaluator applies them to indices."""

from typing import Any

import numpy as np

from exactfd.core.window import OUTSIDE
from exactfd.formats.onnx.evaluation import Operands, check_result_size, evaluate
from exactfd.formats.onnx.model import attributes

_ALWAYS = (
    *("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "DepthToSpace", "SpaceToDepth"),
    *("Slice", "Split", "Gather", "GatherElements", "GatherND", "ArrayFeatureExtractor"),
    *("Expand", "Tile", "Pad"),
)


def rearranges(node: Any) -> bool:
    if node.op_type in ("Resize", "Upsample"):
        settings = attributes(node)
        crops = settings.get("coordinate_transformation_mode") == b"tf_crop_and_resize"
        return settings.get("mode", b"nearest") == b"nearest" and not crops
    return node.op_type in _ALWAYS


def moved(node: Any, indices: np.ndarray, arguments: Operands, opsets: dict[str, int]) -> list[np.ndarray]:
    """Each result of the node on an array of indices, with `OUTSIDE` where it pads."""
    floats = indices.astype(float)  # every version of every operator takes these
    if node.op_type == "Pad":
        arguments = [
            array.astype(float) if i == 1 and array is not None else array
            for i, array in enumerate(arguments)
        ]
    check_result_size(node, [floats, *arguments], opsets)
    results = evaluate(node, [floats, *arguments], opsets)
    if node.op_type == "Pad":
        (other,) = evaluate(node, [floats + 1, *arguments], opsets)
        results = [np.where(results[0] == other, OUTSIDE, results[0])]
    return [result.astype(np.int64) for result in results]
