"""The dense chain that named tensors make, with the activations that the user gives."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from exactfd.errors import InputError
from exactfd.formats.guards import listing, parsing, unsupported
from exactfd.formats.reading import Options, Reading
from exactfd.formats.tracing import Trace
from exactfd.formats.tracing import operations as ops
from exactfd.formats.weights.activations import hidden_activations
from exactfd.formats.weights.names import ROLE, chosen_names, home, named_by_position, natural
from exactfd.formats.weights.order import StoredLayer, find_chain
from exactfd.formats.weights.parameters import Parameters

MAX_ENTRIES = 2_000_000  # room for a training log; a pickle can hold one list a billion times over
MAX_DEPTH = 20
# A step with no weights, in a file that numbers its steps: 0000.dense.A, 0000.dense.b, 0001.relu._
_EMPTY_STEP = re.compile(r"\d+\.\w+\._")


def from_mapping(stored: Any, options: Options) -> Reading:
    """A state dict, or a checkpoint that has one somewhere inside it."""
    with parsing("the tensors cannot be read"):
        return from_tensors(tensors_in(stored), options, ordered=True)


def tensors_in(stored: Any) -> dict[str, Any]:
    """Those in nested dicts and lists, named with "/" between the levels."""
    tensors = {}
    stack: list[tuple[tuple[str, ...], Any]] = [((), stored)]
    entries = 0
    while stack:
        path, value = stack.pop()
        name = "/".join(path)
        if hasattr(value, "data_ptr"):
            tensors[name] = value
        elif hasattr(value, "shape") or (_is_written_out(value) and ROLE.fullmatch(name)):
            tensors[name] = np.asarray(value)
        elif members := _members(value):
            entries += len(members)
            if entries > MAX_ENTRIES or len(path) > MAX_DEPTH:
                raise InputError(
                    f"holds more than the limit of {MAX_ENTRIES:,} entries, {MAX_DEPTH} levels deep"
                )
            stack.extend(((*path, str(key)), member) for key, member in reversed(members))
    return tensors


def _is_written_out(value: Any) -> bool:
    """Whether it is a number, a list of numbers, or a table of them that is within the limit."""
    rows = value if isinstance(value, list | tuple) and value else [value]
    entries = rows[0] if isinstance(rows[0], list | tuple) and rows[0] else [rows[0]]
    if len(rows) * len(entries) > MAX_ENTRIES:
        raise InputError(f"holds a list of more than the limit of {MAX_ENTRIES:,} entries")
    return isinstance(entries[0], int | float) and not isinstance(entries[0], bool)


def _members(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, Mapping):
        is_optimiser = "param_groups" in value
        return [] if is_optimiser else list(value.items())
    if isinstance(value, list | tuple) and value and not isinstance(value[0], int | float | str):
        return list(enumerate(value))
    return []


def from_tensors(
    stored: dict[str, Any], options: Options, ordered: bool, recorded: str | None = None
) -> Reading:
    """`ordered` says that the format keeps its writer's order.

    `recorded` is what the file says of the hidden activations, in the words of --activation.
    """
    options.refuse("input_shape")
    if options.key_is_position:
        raise InputError(
            f"weights alone have no outputs to choose by position, so the key {options.key} must be text: "
            f"a part of the names {listing(stored)}"
        )
    empty_steps = [name for name in stored if _EMPTY_STEP.fullmatch(name) and 0 in stored[name].shape]
    tensors = {name: tensor for name, tensor in stored.items() if name not in empty_steps}
    parameters = Parameters(named_by_position(tensors))
    parts = [None] if options.key is None else [part.strip() for part in options.key.split(",")]
    groups = [chosen_names(parameters.tensors, part) for part in parts]
    layers, transposed = find_chain(groups, parameters.tensors, ordered)
    ends_in_relu = False
    if empty_steps:
        *hidden, last = _recorded_by_steps(layers, empty_steps)
        recorded = ",".join(hidden) or None
        ends_in_relu = last == "relu"
    activations = hidden_activations(options.activation, recorded, len(layers) - 1)

    # The name of the dict that holds them all is no part of a tensor's own.
    homes = {home(layer.weights) for layer in layers}
    prefix = homes.pop() if len(homes) == 1 else ""
    trace = Trace((1, layers[0].shape[not transposed]))
    x = trace.input
    for depth, layer in enumerate(layers, 1):
        weights = parameters.weight(layer.weights, layer.weights.removeprefix(prefix))
        biases = None
        if layer.biases is not None:
            biases = parameters.weight(layer.biases, layer.biases.removeprefix(prefix))
        name = layer.name.removeprefix(prefix).strip("_./")
        if layer.biases is not None and layer.bias_count != layer.shape[transposed]:
            raise InputError(
                f"key {layer.biases!r} does not have a bias for each neuron of {layer.weights!r}"
            )
        x = ops.dense(x, weights.T if transposed else weights, biases, f"layer {name!r}")
        if depth < len(layers):
            x = activations[depth - 1].apply(x, f"activation{depth}")
    if ends_in_relu:
        x = ops.relu(x, f"activation{len(layers)}")

    trace.notes += parameters.notes
    if options.key is None and len({layer.family for layer in layers}) > 1:
        trace.notes.append(f"The layers are taken in the order {listing(layer.weights for layer in layers)}.")
    unused = sorted(set(parameters.tensors).difference(*groups)) + parameters.counters
    if unused:
        trace.notes.append(f"Tensors outside this network are not used: {listing(unused)}.")
    return trace.finish(x)


def _recorded_by_steps(layers: list[StoredLayer], empty_steps: list[str]) -> list[str]:
    """The activation after each layer."""
    activations = ["none"] * len(layers)
    for name in empty_steps:
        before = sum(natural(layer.weights) < natural(name) for layer in layers)
        if not name.endswith(".relu._") or not before:
            raise unsupported(f"key {name!r}", "it is no ReLU after a layer")
        activations[before - 1] = "relu"
    return activations
