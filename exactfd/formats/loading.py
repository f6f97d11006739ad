"""Choose the reader for a file or a live object."""

import os
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from exactfd.errors import InputError
from exactfd.formats.guards import naming
from exactfd.network import Network

# Each reader is a function (source, key) -> Network, imported only when it is needed.
_BY_SUFFIX = {
    ".json": "native.read",
    ".nnet": "nnet.read",
    ".onnx": "onnx_graph.read",
    ".safetensors": "checkpoints.read_safetensors",
    ".npz": "checkpoints.read_npz",
    ".keras": "keras_files.read_archive",
    **dict.fromkeys((".h5", ".hdf5"), "keras_files.read_h5"),
    **dict.fromkeys((".pt", ".pth", ".ckpt", ".bin", ".tar"), "checkpoints.read_torch"),
}
# Keras comes first: on its torch backend a model is a torch module too.
_BY_LIBRARY = {
    "keras": "keras_files.from_model",
    "torch": "torch_module.from_module",
    "sklearn": "sklearn_model.from_estimator",
}


def load(source: Any, key: str | None = None) -> Network:
    """The network in a file, a state dict, or a PyTorch, Keras or scikit-learn model.

    The suffix gives a file's format, and any file may be gzipped. `key` chooses among several networks
    or outputs. Each step taken on the way is stated in the result's `notes`.

    >>> load({"layers": [{"weights": [[1], [-1]], "biases": [0, "1/3"]}, {"weights": [[1, "0.1"]]}]})
    <Network 1-2-1, 6 parameters>
    """
    if isinstance(source, Network):
        return source
    if isinstance(source, str | os.PathLike):
        with naming(source):
            return _call(_file_reader(Path(source)), Path(source), key)
    if isinstance(source, Mapping):
        stored = isinstance(source.get("layers"), list)
        return _call("native.from_json" if stored else "checkpoints.from_mapping", source, key)
    libraries = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    for library, reader in _BY_LIBRARY.items():
        if library in libraries:
            return _call(reader, source, key)
    raise InputError(
        f"cannot load an object of type {type(source).__name__}: expected a path, a state dict, "
        "or a PyTorch, Keras or scikit-learn model"
    )


def _file_reader(path: Path) -> str:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if not os.path.exists(path):
        raise InputError("no such file")
    raise InputError(f"expected a file whose name ends in one of {' '.join(_BY_SUFFIX)}")


def _call(reader: str, source: Any, key: str | None) -> Network:
    module, function = reader.split(".")
    return getattr(import_module(f"exactfd.formats.{module}"), function)(source, key)
