"""Where Keras keeps a model's description and its weights: .keras archives and HDF5 files."""

import json
import re
from collections import defaultdict
from pathlib import Path

from exactfd.core.files import read_bytes
from exactfd.errors import InputError
from exactfd.formats.guards import open_zip, parsing, unsupported
from exactfd.formats.keras_models.description import MODELS, Layer
from exactfd.formats.keras_models.hdf5 import Hdf5, strings
from exactfd.formats.keras_models.model import follow
from exactfd.formats.keras_models.variables import Variable, attach, roles
from exactfd.formats.keras_models.weights_alone import read_weights
from exactfd.formats.reading import Options, Reading
from exactfd.formats.weights.names import natural

_Paths = dict[Layer, list[str]]
"""Where the file has each layer's variables."""


def read_archive(path: Path, options: Options) -> Reading:
    data = read_bytes(path)
    if data.startswith(b"\x89HDF"):  # before Keras 2.13 the suffix .keras meant HDF5 too
        return read_h5(path, options)
    with parsing("not a whole .keras file"):
        archive = open_zip(data)
        model = Layer.of(json.loads(archive.read("config.json")))
        file = Hdf5(archive.read("model.weights.h5"))
        metadata = json.loads(archive.read("metadata.json")) if "metadata.json" in archive.namelist() else {}
        version = metadata.get("keras_version", "")
        _attach_stored(model, file, _paths_by_class(model, file, ""), version)
        return follow(model, options)


def read_h5(path: Path, options: Options) -> Reading:
    with parsing("not a whole Keras HDF5 file"):
        file = Hdf5(read_bytes(path))
        if "model_config" not in file.attributes:
            return read_weights(file, options)
        model = Layer.of(json.loads(file.attributes["model_config"]))
        paths: _Paths = {}
        for layer in model.layers:
            paths |= _paths_by_name(layer, file.listed_weights(f"model_weights/{layer.name}"))
        (version,) = strings([file.attributes.get("keras_version", "")])
        _attach_stored(model, file, paths, version)
        _refuse_doubtful_ties(model)
        return follow(model, options)


def _attach_stored(model: Layer, file: Hdf5, paths: _Paths, version: str) -> None:
    if version.startswith("2."):
        model.freeze_nested()
    variables = {}
    for layer in model.innermost():
        variables[layer] = [Variable(path, file.read(path), layer.trainable) for path in paths.get(layer, [])]
    attach(variables)


def _paths_by_name(layer: Layer, paths: list[str]) -> _Paths:
    """In an .h5 model the weights of a nested model lie together, under the names of its layers."""
    if layer.kind not in MODELS:
        return {layer: paths}
    found = {}
    for inner in layer.innermost():
        found[inner] = [path for path in paths if inner.name in path.split("/")[2:-1]]
    return found


def _refuse_doubtful_ties(model: Layer) -> None:
    """An .h5 model may store a layer that nested models share once for each, with no mark."""
    first_places: dict[str, Layer] = {}
    for layer in model.innermost():
        if layer.weights:
            first = first_places.setdefault(layer.name, layer).weights[0]
            own = layer.weights[0]
            if own is not first and own.values.tolist() == first.values.tolist():
                reason = "the file does not say whether its copies are one layer; pass the live model"
                raise unsupported(layer.place, reason)


def _paths_by_class(model: Layer, file: Hdf5, prefix: str) -> _Paths:
    """In an archive a layer's weights go by its class and its rank in that class: dense, dense_1, ..."""
    pattern = re.compile(rf"{re.escape(prefix)}(layers|_layer_checkpoint_dependencies)/(\w+?)(_\d+)?(?=/)")
    groups = defaultdict(set)
    for path in file.arrays:
        if match := pattern.match(path):
            groups[match[2].replace("_", "")].add(match[0])
    queues = {kind: iter(sorted(names, key=natural)) for kind, names in groups.items()}
    found: _Paths = {}
    for layer in dict.fromkeys(model.layers):
        if not any(roles(inner) for inner in layer.innermost()):
            continue
        group = next(queues.get(layer.kind.lower(), iter([])), None)
        if group is None:
            raise InputError(
                "a layer lacks its weights, as when nested models share one: pass the live model"
            )
        found[layer] = sorted(
            (path for path in file.arrays if path.startswith(f"{group}/vars/")), key=natural
        )
        found |= _paths_by_class(layer, file, f"{group}/")
    return found
