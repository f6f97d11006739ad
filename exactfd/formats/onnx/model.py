"""The parts of an ONNX file that its outputs depend on."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from exactfd.core.files import MAX_BYTES, read_bytes
from exactfd.errors import InputError
from exactfd.formats.guards import check_size, listing
from exactfd.formats.onnx.torch_export import TorchExport

MAX_NODES = 20_000  # a few for each step of the longest network allowed
STANDARD = ("", "ai.onnx")
MACHINE_LEARNING = "ai.onnx.ml"
ROLES_KEY = "exactfd.tensors"  # in the metadata: for each stored tensor, "free", "frozen" or "constant"


class Model:
    """`key` names one output. With none, all are taken, except a predicted label beside its scores."""

    def __init__(self, path: Path, key: str | None) -> None:
        proto = onnx.load_model_from_string(read_bytes(path))
        if proto.functions:
            from onnx.inliner import inline_local_functions

            proto = inline_local_functions(proto)
        graph = proto.graph
        if not 0 < len(graph.node) <= MAX_NODES:
            raise InputError(f"the ONNX graph has {len(graph.node):,} nodes: expected 1 to {MAX_NODES:,}")
        self.folder = path.parent
        self.from_torch = proto.producer_name == "pytorch"
        self.torch_export = TorchExport(graph) if self.from_torch else None
        self.roles = _roles(proto) if self.torch_export is None else self.torch_export.roles
        self.opsets = {"": 1}
        for entry in proto.opset_import:
            self.opsets["" if entry.domain in STANDARD else entry.domain] = entry.version
        declared = [value.name for value in graph.output]
        self.outputs = _chosen(declared, graph.node, key)
        self.outputs_left_out = [name for name in declared if name not in self.outputs]
        self.nodes, needed = _needed(graph.node, self.outputs)
        tensors = [tensor for tensor in graph.initializer if tensor.name in needed]
        self.weights_left_out = [
            t.name for t in graph.initializer if t.name not in needed and len(t.dims) > 1
        ]
        check_size([sum(math.prod(tensor.dims) for tensor in tensors)], "the graph")
        self.stored = {tensor.name: self.to_array(tensor) for tensor in tensors}
        self.inputs = [value for value in graph.input if value.name in needed - self.stored.keys()]
        if not self.inputs:
            raise InputError(f"the outputs, {listing(self.outputs)}, are not computed from any input")

    def to_array(self, tensor: Any) -> np.ndarray:
        place = f"tensor {tensor.name!r}"
        check_size(tensor.dims, place)
        if onnx.external_data_helper.uses_external_data(tensor):
            location = {entry.key: entry.value for entry in tensor.external_data}.get("location", "")
            target = (self.folder / location).resolve()
            if not target.is_relative_to(self.folder.resolve()):
                raise InputError(f"{place} is stored in {location!r}, outside the model's folder")
            if not target.is_file():
                raise InputError(f"{place} is stored in {location!r}, which is not beside the model")
            if target.stat().st_size > MAX_BYTES:
                raise InputError(f"{location!r} holds more than the limit of {MAX_BYTES >> 20} MB")
        return onnx.numpy_helper.to_array(tensor, str(self.folder))


def attributes(node: Any) -> dict[str, Any]:
    return {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}


def place_of(node: Any) -> str:
    return f"node {node.name or node.output[0]!r} ({node.op_type})"


def _roles(proto: Any) -> dict[str, str]:
    """What the file says of its stored tensors, if anything."""
    if proto.producer_name == "skl2onnx":
        # A pipeline's other matrices, such as PCA's, only prepare the input.
        names = [tensor.name for tensor in proto.graph.initializer]
        return {name: "constant" for name in names if not name.startswith(("coef", "intercept"))}
    metadata = {entry.key: entry.value for entry in proto.metadata_props}
    return dict(json.loads(metadata.get(ROLES_KEY, "{}")))


def _chosen(outputs: list[str], nodes: Sequence[Any], key: str | None) -> list[str]:
    if key is not None and key not in outputs:
        raise InputError(f"the outputs are {listing(outputs) or 'missing'}: choose one with --key")
    if key is not None:
        return [key]
    labels: set[str] = set()
    for node in nodes:
        if node.op_type in ("ArgMax", "ArgMin", "Binarizer") or labels.intersection(node.input):
            labels.update(node.output)
    return [name for name in outputs if name not in labels] or outputs


def _needed(nodes: Sequence[Any], outputs: Iterable[str]) -> tuple[list[Any], set[str]]:
    needed = set(outputs)
    kept = []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(_names_read(node))
            kept.append(node)
    return kept[::-1], needed


def _names_read(node: Any) -> Iterator[str]:
    """Also by the branches of an If."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _names_read(inner)
