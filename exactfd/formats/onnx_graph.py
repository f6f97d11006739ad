"""Follow an ONNX graph from its input to one output."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx

from exactfd.core.files import read_bytes
from exactfd.errors import InputError
from exactfd.formats.chain import Chain, joins, shares, unsupported
from exactfd.formats.guards import check_size, choose_output, listing, parsing
from exactfd.formats.onnx_constants import REARRANGEMENTS, attributes, evaluate, to_array
from exactfd.formats.onnx_operators import DENSE, apply
from exactfd.network import Network

MAX_NODES = 10_000  # twenty for each layer of the deepest network allowed
_STANDARD = ("", "ai.onnx")


def read(path: Path, key: str | None) -> Network:
    with parsing("not a whole ONNX file"):
        graph = _Graph(onnx.load_model_from_string(read_bytes(path)), path.parent, key)
        failures = []
        for shape, batch_axis in graph.starts():
            layers = []
            try:
                chain = Chain(shape, batch_axis)
                layers = chain.layers
                return graph.follow(chain)
            except InputError as error:
                failures.append((len(layers), error))
        raise max(failures, key=lambda failure: failure[0])[1]  # the reading that got furthest


class _Graph:
    """The nodes that one output depends on, with the tensors stored for them."""

    def __init__(self, model: Any, folder: Path, key: str | None) -> None:
        graph = model.graph
        if not 0 < len(graph.node) <= MAX_NODES:
            raise InputError(f"the ONNX graph has {len(graph.node):,} nodes: expected 1 to {MAX_NODES:,}")
        self.folder = folder
        self.opset = max(
            (entry.version for entry in model.opset_import if entry.domain in _STANDARD), default=1
        )
        self.output = choose_output([value.name for value in graph.output], key)
        needed = {self.output}
        self.nodes: list[Any] = []
        for node in reversed(graph.node):
            if needed.intersection(node.output):
                needed.update(filter(None, node.input))
                self.nodes.insert(0, node)
        tensors = [tensor for tensor in graph.initializer if tensor.name in needed]
        check_size([sum(int(np.prod(tensor.dims, dtype=object)) for tensor in tensors)], "the graph")
        self.stored = {tensor.name: to_array(tensor, folder) for tensor in tensors}
        inputs = [value for value in graph.input if value.name in needed and value.name not in self.stored]
        if len(inputs) != 1:
            raise InputError(f"expected one input, but found {listing(v.name for v in inputs) or 'none'}")
        self.input = inputs[0]
        self._check_single_path()

    def _check_single_path(self) -> None:
        varying = {self.input.name}
        for node in self.nodes:
            count = 0 if node.op_type == "Shape" else sum(name in varying for name in node.input)
            if count > 1:
                raise joins(_place(node))
            if count:
                varying.update(node.output)

    def starts(self) -> list[tuple[tuple[int, ...], int | None]]:
        """The ways to read the input: a file does not say whether an axis of fixed size is a batch."""
        sizes = [max(axis.dim_value, 0) for axis in self.input.type.tensor_type.shape.dim]
        shape = tuple(size or 1 for size in sizes)
        if not any(sizes) or 0 in sizes[1:]:
            # Open sizes: the first weights tell the number of inputs.
            names = (name for node in self.nodes if node.op_type in DENSE for name in node.input)
            first = next((self.stored[name].shape for name in names if name in self.stored), ())
            guesses = [form for size in first[:2] for form in ((1, size), (size, 1))]
            return [(form, None) for form in ([shape] if any(sizes) else []) + guesses or [(1, 1)]]
        axes = [axis for axis in ((0, -1) if len(shape) == 2 else (0,)) if len(shape) > 1 and shape[axis] > 1]
        return [(shape, axis) for axis in (*axes, None)]

    def follow(self, chain: Chain) -> Network:
        constants = dict(self.stored)
        origins: dict[str, str] = {}  # the stored tensor that a constant is a copy of
        used: set[str] = set()
        current, folded = self.input.name, 0
        shapes = {current: chain.layout.shape}
        for node in self.nodes:
            place, result = _place(node), node.output[0]
            if node.domain not in _STANDARD:
                raise unsupported(place)
            if missing := [
                name for name in node.input if name and name not in constants and name not in shapes
            ]:
                raise InputError(f"{place} reads {missing[0]!r}, which nothing before it provides")
            operands = [constants.get(name) for name in node.input]
            with parsing(f"{place} is malformed"):
                if node.op_type == "Shape":
                    shape = shapes.get(node.input[0]) or constants[node.input[0]].shape
                    span = attributes(node)
                    constants[result] = np.array(shape[span.get("start") : span.get("end")], np.int64)
                elif current in node.input:
                    if node.op_type in DENSE:
                        name = node.input[1 if node.input[0] == current else 0]
                        if origins.get(name, name) in used:
                            raise shares(place)
                        used.add(origins.get(name, name))
                    apply(chain, node, operands, list(node.input).index(current), place)
                    current, shapes[result] = result, chain.layout.shape
                elif shapes.keys() & node.input:
                    raise unsupported(place, "the graph branches there")
                else:
                    constants[result] = evaluate(node, operands, self.opset, self.folder, place)
                    folded += constants[result].size
                    check_size([folded], "the graph")
                    if node.op_type in (*REARRANGEMENTS, "Cast"):
                        origins[result] = origins.get(node.input[0], node.input[0])
        if current != self.output:
            raise InputError(f"the output {self.output!r} is not computed from the input by dense layers")
        return chain.network()


def _place(node: Any) -> str:
    return f"node {node.name or node.output[0]!r} ({node.op_type})"
