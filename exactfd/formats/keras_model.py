"""Follow the description of a Keras model, of version 2 or 3, from its input to one output."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from exactfd.errors import InputError
from exactfd.formats.chain import DROPOUT_NOTE, Chain, joins, shares, unsupported
from exactfd.formats.guards import choose_output, refuse_key
from exactfd.network import Network

MODELS = ("Sequential", "Functional", "Model")
_NOISE = ("Dropout", "GaussianNoise", "GaussianDropout", "AlphaDropout")
_IDENTITIES = ("InputLayer", "Identity", "ActivityRegularization")
_LEAST_DEVIATION = 1e-7  # keras.backend.epsilon()

_Config = dict[str, Any]


def from_config(model: _Config, key: str | None) -> Network:
    """Each layer's description carries its arrays under "weights"."""
    layers = list(_path(model, key))
    chain = Chain(_input_shape(model, layers))
    for layer in layers:
        _apply(chain, layer)
    return chain.network()


def _place(layer: _Config) -> str:
    return f"layer {layer['config'].get('name')!r} ({layer['class_name']})"


def _path(layer: _Config, key: str | None = None) -> Iterator[_Config]:
    """The layers that the input passes through, with nested models opened."""
    # A user's own class may have a standard name, and compute anything.
    if not (layer.get("module") or "keras").startswith(("keras", "tf_keras", "tensorflow")):
        raise unsupported(_place(layer), "its code is not in the file")
    if layer["class_name"] not in MODELS:
        yield layer
    elif layer["class_name"] == "Sequential":
        refuse_key(key)
        names = set()
        for inner in layer["config"]["layers"]:
            if inner["config"]["name"] in names:
                raise shares(_place(inner))
            names.add(inner["config"]["name"])
            yield from _path(inner)
    else:
        for inner in _ancestors(layer["config"], key):
            yield from _path(inner)


def _ancestors(graph: _Config, key: str | None) -> list[_Config]:
    by_name = {layer["name"]: layer for layer in graph["layers"]}
    sources = [choose_output(list(_references(graph["output_layers"])), key)]
    path: dict[str, _Config] = {}
    while sources:
        layer = by_name[sources[0]]
        if len(layer["inbound_nodes"]) > 1 or sources[0] in path:
            raise shares(_place(layer))
        path[sources[0]] = layer
        if len(sources := list(_references(layer["inbound_nodes"]))) > 1:
            raise joins(_place(layer))
    return list(path.values())[::-1]


def _references(value: Any) -> Iterator[str]:
    """Every version refers to a tensor as [layer's name, call, output], however deeply it nests that."""
    if isinstance(value, list) and len(value) > 2 and isinstance(value[0], str) and isinstance(value[1], int):
        yield value[0]
        value = value[3:]
    if isinstance(value, list | dict):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _references(member)


def _input_shape(model: _Config, layers: list[_Config]) -> tuple[int, ...]:
    first = layers[0]["config"] if layers else {}
    shape = first.get("batch_shape") or first.get("batch_input_shape")
    shape = shape or (isinstance(model["config"], dict) and model["config"].get("build_input_shape"))
    if shape and all(shape[1:]):
        return (1, *shape[1:])
    kernels = (layer["weights"][0] for layer in layers if layer["class_name"] == "Dense" and layer["weights"])
    return (1, len(next(kernels, [0])))


def _apply(chain: Chain, layer: _Config) -> None:
    kind, config, place = layer["class_name"], layer["config"], _place(layer)
    if kind == "Dense":
        arrays = layer["weights"]
        if len(arrays) != 1 + config.get("use_bias", True) or arrays[0].dtype.kind != "f":
            raise InputError(f"{place} lacks its weights, or is quantised")
        chain.dense(arrays[0].T, arrays[1] if len(arrays) > 1 else None, place)
    if kind in ("Dense", "Activation"):
        activation = config.get("activation") or "linear"
        chain.activation(activation if isinstance(activation, str) else "a function of its own", place)
    elif kind == "ReLU":
        if config.get("max_value") is not None or config.get("negative_slope") or config.get("threshold"):
            raise unsupported(place, "it has a cap, a slope or a threshold")
        chain.activation("relu", place)
    elif kind == "Softmax":
        chain.activation("softmax", place)
    elif kind == "Flatten":
        channels_first = config.get("data_format") == "channels_first"
        chain.layout = (np.moveaxis(chain.layout, 1, -1) if channels_first else chain.layout).reshape(1, -1)
    elif kind == "Reshape":
        chain.layout = chain.layout.reshape(1, *config["target_shape"])
    elif kind == "Rescaling":
        chain.affine(config["scale"], config.get("offset", 0), place)
    elif kind == "Normalization":
        _normalise(chain, layer, place)
    elif kind in _NOISE:
        chain.notes.append(DROPOUT_NOTE)
    elif kind not in _IDENTITIES:
        raise unsupported(place)


def _normalise(chain: Chain, layer: _Config, place: str) -> None:
    config, shape = layer["config"], chain.layout.shape
    stored = layer["weights"][:2] if config.get("mean") is None else (config["mean"], config["variance"])
    axes = {axis % len(shape) for axis in np.ravel(config.get("axis") or []).tolist()}
    kept = [size if axis in axes else 1 for axis, size in enumerate(shape)]
    mean, variance = (np.asarray(part, getattr(part, "dtype", np.float32)).ravel() for part in stored)
    mean, variance = (part.reshape(kept) if part.size > 1 else part for part in (mean, variance))
    deviation = np.maximum(np.sqrt(variance), _LEAST_DEVIATION)  # rounded, as Keras rounds it
    if config.get("invert"):
        chain.affine(deviation, mean, place)
    else:
        chain.affine(1, -mean, place)
        chain.arithmetic("div", deviation, place)
