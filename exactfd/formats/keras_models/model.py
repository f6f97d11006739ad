"""Following a Keras model's calls from its inputs to its outputs."""

import math
from collections.abc import Callable
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from exactfd.core.window import Shape
from exactfd.errors import InputError
from exactfd.formats.guards import chosen_outputs
from exactfd.formats.keras_models import layers
from exactfd.formats.keras_models.description import MODELS, Layer, LayerCall, Reference, leaves
from exactfd.formats.reading import FLOAT32_PRECISION, Options, Reading
from exactfd.formats.tracing import Trace, Traced
from exactfd.formats.tracing import operations as ops

Predict = Callable[[list[np.ndarray]], list[np.ndarray]]
"""From a batch for each of the model's inputs to one for each of its outputs."""

_SAMPLES = 2  # with more than one, a layer that mixes them shows


def follow(
    model: Layer, options: Options, predict: Predict | None = None, precision: float = FLOAT32_PRECISION
) -> Reading:
    """Several inputs become one flat row, one after the other."""
    options.refuse("activation")
    shapes = _input_shapes(model, options.input_shape)
    if len(shapes) == 1:
        trace = Trace((_SAMPLES, *shapes[0]))
        inputs = [trace.input]
    else:
        trace = Trace((_SAMPLES, sum(map(math.prod, shapes))))
        inputs = [_part(trace.input, shapes, number) for number in range(len(shapes))]
    if _is_functional(model):
        ends = model.ends("output_layers")
        chosen = chosen_outputs(_output_names(ends), options.key)
        outputs = _functional(model, inputs, [ends[number] for number in chosen])
    else:
        options.refuse("key")
        outputs = _apply(model, LayerCall(inputs, {}))
        chosen = list(range(len(outputs)))
    if predict is None:
        return trace.finish(*outputs)

    def run(points: np.ndarray) -> np.ndarray:
        results = predict(_split(points, shapes))
        return np.hstack([np.reshape(results[number], (len(points), -1)) for number in chosen])

    return trace.finish(*outputs, run=run, precision=precision)


def _is_functional(layer: Layer) -> bool:
    return layer.kind in MODELS and layer.kind != "Sequential" and layer.is_standard


def _output_names(ends: list[Reference]) -> list[str]:
    names = [end.layer for end in ends]
    return [name if names.count(name) == 1 else f"{name}:{number}" for number, name in enumerate(names)]


def _split(rows: np.ndarray, shapes: list[Shape]) -> list[np.ndarray]:
    starts = np.cumsum([math.prod(shape) for shape in shapes])[:-1]
    parts = np.split(rows, starts, axis=1)
    return [part.reshape(len(rows), *shape) for part, shape in zip(parts, shapes, strict=True)]


def _part(x: Traced, shapes: list[Shape], number: int) -> Traced:
    return ops.rearrange(x, lambda layout: _split(layout, shapes)[number], "the input")


def _input_shapes(model: Layer, given: Shape | None) -> list[Shape]:
    """Of one sample, for each input."""
    declared = _declared_shapes(model)
    if given is not None:
        if len(declared) > 1 or not all(_admits(shape, given) for shape in declared):
            raise InputError(f"--input-shape is {given}, but the model takes {', '.join(map(str, declared))}")
        return [given]
    if declared and all(None not in shape for shape in declared):
        return declared
    first = next((layer for layer in model.innermost() if layer.weights), None)
    if not declared and first is not None and first.kind == "Dense":
        return [first.weights[0].shape[:1]]
    raise InputError("the model leaves the size of its input open: add --input-shape")


def _admits(declared: tuple[Any, ...], given: Shape) -> bool:
    if len(declared) != len(given):
        return False
    return all(own in (None, size) for own, size in zip(declared, given, strict=True))


def _declared_shapes(layer: Layer) -> list[tuple[Any, ...]]:
    """None is a length that is left open."""
    if _is_functional(layer):
        by_name = {inner.name: inner for inner in layer.layers}
        return [_declared_shapes(by_name[end.layer])[0] for end in layer.ends("input_layers")]
    for setting in ("batch_shape", "batch_input_shape", "build_input_shape"):
        if layer.config.get(setting):
            return [tuple(layer.config[setting][1:])]
    return _declared_shapes(layer.layers[0]) if layer.layers else []


def _apply(layer: Layer, call: LayerCall) -> list[Traced]:
    if _is_functional(layer):
        return _functional(layer, list(leaves(call.args)), layer.ends("output_layers"))
    if layer.kind != "Sequential" or not layer.is_standard:
        return [layers.apply(layer, call)]
    tensors = list(leaves(call.args))
    for inner in layer.layers:
        tensors = _apply(inner, LayerCall(tensors, call.kwargs))
    return tensors


def _functional(model: Layer, inputs: list[Traced], wanted: list[Reference]) -> list[Traced]:
    """Only the calls that the wanted outputs depend on are followed."""
    starts = zip(model.ends("input_layers"), inputs, strict=True)
    results = {(end.layer, end.call): [tensor] for end, tensor in starts}
    calls = _numbered_calls(model)
    sources: dict[tuple[str, int], list[tuple[str, int]]] = {}
    pending = [(end.layer, end.call) for end in wanted]
    while pending:
        node = pending.pop()
        if node not in sources and node not in results:
            sources[node] = [(source.layer, source.call) for source in calls[node].references]
            pending += sources[node]

    def resolved(value: Any) -> Any:
        if isinstance(value, Reference):
            return results[value.layer, value.call][value.output]
        if isinstance(value, list | tuple):
            return type(value)(map(resolved, value))
        if isinstance(value, dict):
            return {key: resolved(member) for key, member in value.items()}
        return value

    by_name = {layer.name: layer for layer in model.layers}
    for node in TopologicalSorter(sources).static_order():
        if node not in results:
            call = LayerCall(resolved(calls[node].args), resolved(calls[node].kwargs))
            results[node] = _apply(by_name[node[0]], call)
    return resolved(wanted)


def _numbered_calls(model: Layer) -> dict[tuple[str, int], LayerCall]:
    """By the layer's name and the number in references.

    Versions differ in the number that they give to a first call, but all number the calls in order.
    """
    references = model.ends("output_layers")
    for layer in model.layers:
        for call in layer.calls:
            references += call.references
    numbers: dict[str, set[int]] = {layer.name: set() for layer in model.layers}
    for reference in references:
        numbers[reference.layer].add(reference.call)
    calls = {}
    for layer in model.layers:
        if layer.calls:
            for number, call in zip(sorted(numbers[layer.name]), layer.calls, strict=True):
                calls[layer.name, number] = call
    return calls
