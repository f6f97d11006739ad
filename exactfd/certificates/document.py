"""What all certificates share: the header, the spelling of numbers and patterns, and the file."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from flint import fmpz

from exactfd.checker import FORMAT, VERSION
from exactfd.checker.reading import MAX_BYTES
from exactfd.errors import InputError
from exactfd.files import PathLike, write_text

Json = dict[str, Any]

_SHORT = 1 << 53  # many JSON readers round a longer integer, and Python's refuses one of 4,300 digits


def document(kind: str, claim: Json, proof: Json) -> Json:
    return {"format": FORMAT, "version": VERSION, "claim": {"kind": kind} | claim, "proof": proof}


def number(value: Any) -> int | str:
    p, q = (int(value), 1) if isinstance(value, np.integer) else value.as_integer_ratio()
    return f"{fmpz(p)}/{fmpz(q)}" if q > 1 else p if abs(p) < _SHORT else str(fmpz(p))


def numbers(array: Any) -> list[Any]:
    return np.frompyfunc(number, 1, 1)(np.asarray(array, object)).tolist()


def sparse(vector: Mapping[int, int]) -> list[list[int | str]]:
    return [[int(place), number(entry)] for place, entry in sorted(vector.items()) if entry]


def pattern(gates: np.ndarray) -> str:
    return (gates.astype(np.uint8) + ord("0")).tobytes().decode()


def check_writable(path: PathLike) -> None:
    """Refuse, before the long work, a path that could not be written after it."""
    if Path(path).is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    try:
        tempfile.TemporaryFile(dir=Path(path).parent).close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def write(path: PathLike, certificate: Json, note: str | None = None) -> None:
    """Write atomically, gzipped if the name ends in .gz. `note` is for people, and is not checked."""
    parts = (({"note": note} if note else {}) | certificate).items()
    lines = (f'"{key}": {json.dumps(value, separators=(",", ":"))}' for key, value in parts)
    text = "{" + ",\n ".join(lines) + "}\n"
    if len(text) > MAX_BYTES:
        raise InputError(f"the certificate would hold more than the limit of {MAX_BYTES >> 20} MB")
    write_text(path, text)
