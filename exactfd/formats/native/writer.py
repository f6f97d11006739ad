"""Writing the stored form. Every field is written in full, and no number is rounded."""

import base64
import json
from dataclasses import asdict, fields
from fractions import Fraction
from typing import Any

import numpy as np

from exactfd.core import numbers
from exactfd.core.graph import Graph
from exactfd.core.steps import Step
from exactfd.core.tensor import Tensor
from exactfd.core.window import Window
from exactfd.formats.native.schema import ENCODINGS, FORMAT, INPUT, KIND_OF, VERSION

MAX_SPELT = 4096  # entries; nobody reads more, and base64 is a quarter as long and far quicker


def encode(graph: Graph) -> bytes:
    return json.dumps(to_json(graph)).encode() + b"\n"


def to_json(graph: Graph) -> dict[str, Any]:
    names = block_names(graph)
    stored: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "input_shape": list(graph.input_shape),
        "tensors": [_tensor(tensor) for tensor in graph.tensors.values()],
        "steps": [_step(step, name, names) for step, name in zip(graph.steps, names[1:], strict=True)],
    }
    if graph.softmax:
        stored["softmax"] = _plain(graph.softmax)
    for key, fixed in (("input_map", graph.input_map), ("output_map", graph.output_map)):
        if fixed is not None:
            stored[key] = {"scale": _plain(fixed.scale), "shift": _plain(fixed.shift)}
    if graph.clamp is not None:
        stored["clamp"] = graph.clamp.to_json()
    if graph.notes:
        stored["notes"] = list(graph.notes)
    return stored


def block_names(graph: Graph) -> list[str]:
    """A different name for each block."""
    names = {INPUT: None}
    for step in graph.steps:
        name = step.name
        while name in names:
            name += "'"
        names[name] = None
    return list(names)


def _tensor(tensor: Tensor) -> dict[str, Any]:
    stored: dict[str, Any] = {"name": tensor.name}
    if tensor.values.size > MAX_SPELT and tensor.values.dtype != object:
        stored |= _encoded(tensor.values)
    else:
        stored["values"] = np.asarray(np.frompyfunc(numbers.to_json, 1, 1)(tensor.values), object).tolist()
    if tensor.constant:
        stored["constant"] = True
    elif not tensor.free:
        stored["free"] = False
    if tensor.mask is not None:
        stored["mask"] = tensor.mask.astype(int).tolist()
    return stored


def _encoded(floats: np.ndarray) -> dict[str, Any]:
    with np.errstate(all="ignore"):
        narrow = floats.astype(np.float32)
    encoding = "float32" if np.array_equal(narrow, floats) else "float64"
    data = floats.astype(ENCODINGS[encoding]).tobytes()
    return {"shape": list(floats.shape), encoding: base64.b64encode(data).decode()}


def _step(step: Step, name: str, names: list[str]) -> dict[str, Any]:
    stored = {"kind": KIND_OF[type(step)], "name": name, "sources": [names[block] for block in step.sources]}
    for field in fields(step):
        value = getattr(step, field.name)
        if field.name not in stored and not (field.name == "biases" and value is None):
            stored[field.name] = _plain(value)
    return stored


def _plain(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.name
    if isinstance(value, Window):
        return {name: _plain(setting) for name, setting in asdict(value).items()}
    if isinstance(value, tuple):
        return [_plain(entry) for entry in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Fraction):
        return numbers.to_json(value)
    return value
