"""Files of named tensors: PyTorch checkpoints, safetensors and .npz."""

import io
import json
import pickle
import re
import warnings
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from exactfd.core.files import read_bytes
from exactfd.errors import InputError, require
from exactfd.formats.guards import open_zip, parsing
from exactfd.formats.reading import Options, Reading
from exactfd.formats.weights.state_dict import from_mapping, from_tensors

_SAFETENSORS_TYPES = {
    **{"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "bfloat16", "BOOL": "?"},
    **{"I64": "<i8", "I32": "<i4", "I16": "<i2", "I8": "i1"},
    **{"U64": "<u8", "U32": "<u4", "U16": "<u2", "U8": "u1"},
}
_HEADER_START = 8  # a safetensors file begins with the length of its JSON header


def read_torch(path: Path, options: Options) -> Reading:
    return from_mapping(torch_contents(read_bytes(path)), options)


def torch_contents(data: bytes) -> Any:
    """What `torch.save` wrote, if that is only tensors, numbers, text and plain containers."""
    torch = require("torch", "torch", "reading a PyTorch file")
    advice = "save model.state_dict(), or pass the model itself to exactfd.load"
    with parsing("not a whole PyTorch file"), warnings.catch_warnings(action="ignore"):
        if zipfile.is_zipfile(io.BytesIO(data)):
            names = open_zip(data).namelist()
            if any(name.endswith("/constants.pkl") for name in names):
                raise InputError(f"a TorchScript archive holds code, which is never run here: {advice}")
        try:
            with torch.serialization.safe_globals(_numpy_values()):
                return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            if found := re.search(r"GLOBAL (\S+)", str(error)):
                raise InputError(f"holds a pickled {found[1]}, which is never run here: {advice}") from None
            raise InputError("not a whole PyTorch file of tensors and numbers") from None


def _numpy_values() -> list[Any]:
    """What it takes to read numpy's numbers and arrays of them. Arrays of objects stay refused."""
    scalar = np.float64(0).__reduce__()[0]
    array = np.empty(0).__reduce__()[0]
    before_numpy_2 = [(scalar, "numpy.core.multiarray.scalar"), (array, "numpy.core.multiarray._reconstruct")]
    types = [type(np.dtype(code)) for code in "?bBhHiIlLqQefdFDU"]
    return [scalar, array, *before_numpy_2, np.ndarray, np.dtype, *types]


def read_safetensors(path: Path, options: Options) -> Reading:
    data = read_bytes(path)
    safetensors = require("safetensors", "safetensors", "reading a .safetensors file")
    tensors = {}
    with parsing("not a whole safetensors file"):
        for name, entry in safetensors.deserialize(data):
            if entry["dtype"] not in _SAFETENSORS_TYPES:
                raise InputError(f"key {name!r} has the type {entry['dtype']}, which is not supported")
            if entry["dtype"] == "BF16":
                import_module("ml_dtypes")  # teaches numpy the name, but is slow to import
            flat = np.frombuffer(entry["data"], _SAFETENSORS_TYPES[entry["dtype"]])
            tensors[name] = flat.reshape(entry["shape"])
        # A tied tensor is stored once. The metadata lead from each of its other names to that one.
        for name, stored_name in _metadata(data).items():
            if stored_name in tensors:
                tensors.setdefault(name, tensors[stored_name])
        return from_tensors(dict(sorted(tensors.items())), options, ordered=False)


def _metadata(data: bytes) -> dict[str, str]:
    length = int.from_bytes(data[:_HEADER_START], "little")
    header = json.loads(data[_HEADER_START : _HEADER_START + length])
    return header.get("__metadata__") or {}


def read_npz(path: Path, options: Options) -> Reading:
    with parsing("not a whole .npz file of numbers"):
        archive = open_zip(read_bytes(path))
        tensors = {
            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
            for name in archive.namelist()
            if name.endswith(".npy")
        }
        return from_tensors(tensors, options, ordered=True)
