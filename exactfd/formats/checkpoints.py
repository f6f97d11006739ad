"""Files of named tensors: PyTorch checkpoints, safetensors and .npz."""

import io
import pickle
import re
import warnings
import zipfile
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from exactfd.core.files import read_bytes
from exactfd.errors import InputError, require
from exactfd.formats.guards import open_zip, parsing
from exactfd.formats.state_dict import from_tensors
from exactfd.network import Network

MAX_ENTRIES = 2_000_000  # room for a training log; a pickle can hold one list a billion times over
_DEPTH = 20
_SAFETENSORS = {
    "F64": "<f8",
    "F32": "<f4",
    "F16": "<f2",
    "BF16": "bfloat16",
    "BOOL": "?",
} | {f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)}


def read_torch(path: Path, key: str | None) -> Network:
    data = read_bytes(path)
    torch = require("torch", "torch", "reading a PyTorch file")
    advice = "save model.state_dict(), or pass the model itself to exactfd.load"
    with parsing("not a whole PyTorch file"), warnings.catch_warnings(action="ignore"):
        if zipfile.is_zipfile(io.BytesIO(data)):
            names = open_zip(data).namelist()
            if any(name.endswith("/constants.pkl") for name in names):
                raise InputError(f"a TorchScript archive holds code, which is never run here: {advice}")
        try:
            with torch.serialization.safe_globals(_numpy_numbers()):
                stored = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            if found := re.search(r"GLOBAL (\S+)", str(error)):
                raise InputError(f"holds a pickled {found[1]}, which is never run here: {advice}") from None
            raise InputError("not a whole PyTorch file of tensors") from None
    return from_mapping(stored, key)


def _numpy_numbers() -> list[Any]:
    """What it takes to read a loss or a score that was stored as a numpy number, and nothing more."""
    scalar = np.float64(0).__reduce__()[0]
    kinds = [type(np.dtype(code)) for code in ("f4", "f8", "i4", "i8", "?")]
    return [scalar, (scalar, "numpy.core.multiarray.scalar"), np.dtype, *kinds]


def from_mapping(stored: Any, key: str | None) -> Network:
    """A state dict, or a checkpoint that has one somewhere inside it."""
    tensors = {}
    stack: list[tuple[tuple[str, ...], Any]] = [((), stored)]
    entries = 0
    while stack:
        names, value = stack.pop()
        if hasattr(value, "shape"):
            tensors["/".join(names)] = value
        elif members := _members(value):
            entries += len(members)
            if entries > MAX_ENTRIES or len(names) > _DEPTH:
                raise InputError(
                    f"holds more than the limit of {MAX_ENTRIES:,} entries, {_DEPTH} levels deep"
                )
            stack.extend(((*names, str(name)), member) for name, member in reversed(members))
    with parsing("the tensors cannot be read"):
        return from_tensors(tensors, key, ordered=True)


def _members(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, Mapping):
        return [] if "param_groups" in value else list(value.items())  # an optimiser's state is no network
    if isinstance(value, list | tuple) and value and not isinstance(value[0], int | float | str):
        return list(enumerate(value))
    return []


def read_safetensors(path: Path, key: str | None) -> Network:
    data = read_bytes(path)
    safetensors = require("safetensors", "safetensors", "reading a .safetensors file")
    tensors = {}
    with parsing("not a whole safetensors file"):
        for name, entry in sorted(safetensors.deserialize(data), key=lambda pair: pair[0]):
            if entry["dtype"] not in _SAFETENSORS:
                raise InputError(f"key {name!r} has the type {entry['dtype']}, which is not supported")
            if entry["dtype"] == "BF16":
                import_module("ml_dtypes")  # teaches numpy the name, but is slow to import
            tensors[name] = np.frombuffer(entry["data"], _SAFETENSORS[entry["dtype"]]).reshape(entry["shape"])
        return from_tensors(tensors, key, ordered=False)


def read_npz(path: Path, key: str | None) -> Network:
    with parsing("not a whole .npz file of numbers"):
        archive = open_zip(read_bytes(path))
        tensors = {
            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
            for name in archive.namelist()
            if name.endswith(".npy")
        }
        return from_tensors(tensors, key, ordered=True)
