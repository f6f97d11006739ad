"""Choose the reader for a file or a live object."""

import os
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from exactfd.errors import InputError
from exactfd.formats.reading import Options, Reading

# Each reader is a function (source, options) -> Reading, imported only when it is needed.
_BY_SUFFIX = {
    ".json": "native.reader.read",
    ".nnet": "nnet.reader.read",
    ".onnx": "onnx.reader.read",
    ".safetensors": "weights.files.read_safetensors",
    ".npz": "weights.files.read_npz",
    ".zip": "weights.stable_baselines.read",
    ".keras": "keras_models.files.read_archive",
    **dict.fromkeys((".h5", ".hdf5"), "keras_models.files.read_h5"),
    **dict.fromkeys((".pt", ".pth", ".ckpt", ".bin", ".tar"), "weights.files.read_torch"),
}
# Keras comes first: on its torch backend a model is a torch module too.
_BY_LIBRARY = {
    "keras": "keras_models.live.from_model",
    "tf_keras": "keras_models.live.from_model",
    "torch": "torch_modules.module.from_module",
    "sklearn": "sklearn_model.from_estimator",
}


def read(source: Any, options: Options) -> Reading:
    if isinstance(source, str | os.PathLike):
        return _call(_file_reader(Path(source)), Path(source), options)
    if isinstance(source, Mapping):
        stored = any(isinstance(source.get(key), list) for key in ("layers", "steps"))
        return _call(
            "native.reader.from_json" if stored else "weights.state_dict.from_mapping", source, options
        )
    libraries = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    for library, reader in _BY_LIBRARY.items():
        if library in libraries:
            return _call(reader, source, options)
    raise InputError(
        f"cannot load an object of type {type(source).__name__}: expected a path, a state dict, "
        "or a PyTorch, Keras or scikit-learn model"
    )


def suffix_of(path: Path) -> str:
    """That which names the format, under any .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _file_reader(path: Path) -> str:
    suffix = suffix_of(path)
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if not os.path.exists(path):
        raise InputError("no such file")
    raise InputError(f"expected a file whose name ends in one of {' '.join(_BY_SUFFIX)}")


def _call(reader: str, source: Any, options: Options) -> Reading:
    module, _, function = reader.rpartition(".")
    return getattr(import_module(f"exactfd.formats.{module}"), function)(source, options)
