"""Choose the writer for a file's name."""

from pathlib import Path

from exactfd.core.circuit import Circuit
from exactfd.core.files import PathLike, write_bytes
from exactfd.core.graph import Graph
from exactfd.errors import InputError
from exactfd.formats.guards import MAX_TEXT_BYTES, naming
from exactfd.formats.native import writer as native
from exactfd.formats.nnet import writer as nnet
from exactfd.formats.readers import suffix_of

SUFFIXES = (".json", ".onnx", ".nnet")


def check_suffix(path: PathLike) -> str:
    suffix = suffix_of(Path(path))
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: expected a name that ends in one of {' '.join(SUFFIXES)}, or that and .gz")
    return suffix


def write(graph: Graph, circuit: Circuit, path: PathLike, rounding: bool = False) -> bool:
    """In the format that the suffix names. Returns whether it rounded, which ONNX may do if `rounding`."""
    suffix = check_suffix(path)
    rounded = False
    with naming(path):
        if suffix == ".onnx":
            from exactfd.formats.onnx import writer as onnx

            data, rounded = onnx.encode(graph, rounding)
        else:
            data = native.encode(graph) if suffix == ".json" else nnet.encode(graph, circuit)
            if len(data) > MAX_TEXT_BYTES:
                raise InputError(f"as text it is past the limit of {MAX_TEXT_BYTES >> 20} MB; try .onnx")
    write_bytes(path, data)
    return rounded
