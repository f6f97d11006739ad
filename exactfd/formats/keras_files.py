"""Where Keras keeps a model's description and its weights: .keras archives and HDF5 files."""

import io
import json
import math
import re
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from exactfd.core.files import read_bytes
from exactfd.errors import InputError, require
from exactfd.formats.guards import check_size, open_zip, parsing
from exactfd.formats.keras_model import MODELS, from_config
from exactfd.formats.state_dict import from_tensors, natural
from exactfd.network import Network

_Arrays = dict[str, np.ndarray]


def read_archive(path: Path, key: str | None) -> Network:
    data = read_bytes(path)
    if data.startswith(b"\x89HDF"):  # before Keras 2.13 the suffix .keras meant HDF5 too
        return read_h5(path, key)
    with parsing("not a whole .keras file"):
        archive = open_zip(data)
        config = json.loads(archive.read("config.json"))
        with _open_h5(archive.read("model.weights.h5")) as file:
            _attach_by_class(config, _arrays(file), "")
        return from_config(config, key)


def read_h5(path: Path, key: str | None) -> Network:
    with parsing("not a whole Keras HDF5 file"), _open_h5(read_bytes(path)) as file:
        arrays = _arrays(file)
        if "model_config" in file.attrs:
            config = json.loads(file.attrs["model_config"])
            for layer in _layers(config):
                _attach_by_name(
                    layer, _saved_weights(file, arrays, f"model_weights/{layer['config']['name']}")
                )
            return from_config(config, key)
        if "layer_names" in file.attrs:  # weights alone, from Keras 2
            saved = (_saved_weights(file, arrays, layer) for layer in _strings(file.attrs["layer_names"]))
            arrays = {f"{i}/{name}": a for i, weights in enumerate(saved) for name, a in weights.items()}
        else:  # from Keras 3, which numbers a layer's variables
            arrays = {
                re.sub(r"/vars/0$", "/kernel", re.sub(r"/vars/1$", "/bias", n)): a for n, a in arrays.items()
            }
        dotted = {name.replace("/", "."): array for name, array in arrays.items()}
        return from_tensors(dotted, key, ordered="layer_names" in file.attrs)


def from_model(model: Any, key: str | None) -> Network:
    with TemporaryDirectory() as folder, parsing("the Keras model cannot be saved"):
        model.save(path := Path(folder) / "model.keras")
        return read_archive(path, key)


def _open_h5(data: bytes) -> Any:
    return require("h5py", "keras", "reading a Keras file").File(io.BytesIO(data))


def _arrays(file: Any) -> _Arrays:
    """All data sets but the optimiser's. Links are not followed, so no other file is opened."""
    found = {}

    def visit(name: str, item: Any) -> None:
        if hasattr(item, "shape") and not name.startswith(("optimizer", "metrics")):
            if item.external or item.is_virtual or item.dtype.itemsize > 8:
                raise InputError(f"{name!r} is not an array of numbers inside this file")
            found[name.replace("\\", "/")] = item  # some versions wrote Windows's separators

    file.visititems(visit)
    check_size([sum(math.prod(item.shape) for item in found.values())], "the model")
    return {name: _read(item) for name, item in found.items()}


def _read(item: Any) -> np.ndarray:
    array = np.asarray(item[()])
    if item.attrs.get("dtype") == "bfloat16":  # stored as opaque pairs of bytes
        import ml_dtypes  # slow to import

        return array.view(ml_dtypes.bfloat16).astype(np.float32)
    return array


def _layers(model: dict[str, Any]) -> list[dict[str, Any]]:
    if model["class_name"] not in MODELS:
        return []
    if isinstance(model["config"], list):  # before Keras 2.2.3
        model["config"] = {"name": "sequential", "layers": model["config"]}
    return model["config"]["layers"]


def _strings(values: Any) -> list[str]:
    return [value.decode() if isinstance(value, bytes) else str(value) for value in values]


def _saved_weights(file: Any, arrays: _Arrays, group: str) -> _Arrays:
    if not any(name.startswith(f"{group}/") for name in arrays):
        return {}
    return {name: arrays[f"{group}/{name}"] for name in _strings(file[group].attrs["weight_names"])}


def _attach_by_name(layer: dict[str, Any], weights: _Arrays) -> None:
    """In an .h5 model the weights of a nested model lie together, under the names of its layers."""
    layer["weights"] = list(weights.values())
    for inner in _layers(layer):
        name = inner["config"]["name"]
        own = {path: array for path, array in weights.items() if name in path.split("/")[:-1]}
        _attach_by_name(inner, weights if inner["class_name"] in MODELS else own)


def _attach_by_class(model: dict[str, Any], arrays: _Arrays, prefix: str) -> None:
    """In an archive a layer's weights go by its class and its rank in that class: dense, dense_1, ..."""
    folder = re.compile(rf"{re.escape(prefix)}(layers|_layer_checkpoint_dependencies)/(\w+?)(_\d+)?/")
    matches = [match for name in arrays if (match := folder.match(name))]
    counts: Counter[str] = Counter()
    for layer in filter(_has_weights, _layers(model)):
        kind = layer["class_name"].lower()
        groups = sorted({m[0].rstrip("/") for m in matches if m[2] == kind}, key=natural)
        group = groups[counts[kind]] if counts[kind] < len(groups) else ""
        counts[kind] += 1
        names = [name for name in arrays if name.startswith(f"{group}/vars/")]
        layer["weights"] = [arrays[name] for name in sorted(names, key=natural)]
        _attach_by_class(layer, arrays, f"{group}/")


def _has_weights(layer: dict[str, Any]) -> bool:
    """Among the layers that can be analysed."""
    if layer["class_name"] == "Normalization":
        return layer["config"].get("mean") is None
    return layer["class_name"] == "Dense" or any(map(_has_weights, _layers(layer)))
