"""A Keras model in memory. It knows more than its file would: reused layers, ties and adapters."""

import json
import warnings
from typing import Any

import ml_dtypes
import numpy as np

from exactfd.errors import InputError
from exactfd.formats.guards import parsing, unsupported
from exactfd.formats.keras_models.description import MODELS, Layer, leaves
from exactfd.formats.keras_models.model import follow
from exactfd.formats.keras_models.variables import Variable, attach
from exactfd.formats.reading import FLOAT32_PRECISION, Options, Reading


def from_model(model: Any, options: Options) -> Reading:
    if not hasattr(model, "to_json"):
        raise InputError(f"expected a Keras model, not a {type(model).__name__}")
    with parsing("the Keras model cannot be followed"), warnings.catch_warnings(action="ignore"):
        description = Layer.of(json.loads(model.to_json()))
        if description.kind not in MODELS:
            raise unsupported(description.place, "it is neither a Sequential nor a functional model")
        live_layers = _live_layers(description, model)
        trainable = {id(variable) for variable in model.trainable_weights}
        variables = {}
        for layer, live in live_layers.items():
            weights = getattr(live, "weights", [])
            variables[layer] = [Variable(id(w), w.numpy(), id(w) in trainable) for w in weights]
        attach(variables)
        precision = max(map(_precision, live_layers.values()), default=FLOAT32_PRECISION)
        return follow(description, options, lambda inputs: _predict(model, inputs), precision)


def _live_layers(described: Layer, live: Any) -> dict[Layer, Any]:
    """The live layer for each innermost described one. Layers that a description omits are put back."""
    if described.kind not in MODELS:
        return {described: live}
    if described.kind == "Sequential" and hasattr(live, "_layers"):
        # A Sequential describes a layer once, however often it holds it.
        by_name = {layer.name: layer for layer in described.layers}
        described.layers = [by_name[layer.name] for layer in live._layers]
    live_by_name = {layer.name: layer for layer in live.layers}
    found: dict[Layer, Any] = {}
    for layer in described.layers:
        if layer.name in live_by_name:
            found |= _live_layers(layer, live_by_name[layer.name])
    return found


def _precision(layer: Any) -> float:
    """Never below float32's, since Keras rounds inputs and settings to that."""
    return max(float(ml_dtypes.finfo(layer.compute_dtype or "float32").eps), FLOAT32_PRECISION)


def _predict(model: Any, inputs: list[np.ndarray]) -> list[np.ndarray]:
    given: Any = inputs[0] if len(inputs) == 1 else inputs
    if isinstance(getattr(model, "input", None), dict):
        given = dict(zip(sorted(model.input), inputs, strict=True))
    with warnings.catch_warnings(action="ignore"):
        outputs = model(given, training=False)
    return [_as_array(output) for output in leaves(outputs)]


def _as_array(tensor: Any) -> np.ndarray:
    """From a tensor of any backend."""
    return np.array(tensor.tolist() if hasattr(tensor, "tolist") else tensor.numpy(), float)
