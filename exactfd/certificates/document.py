"""What all certificates share: the header, the spelling of numbers and patterns, and the file."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from flint import fmpz

from exactfd.checker import FORMAT, VERSION
from exactfd.checker.reading import Rejected, check_size
from exactfd.core.files import PathLike, write_text
from exactfd.errors import InputError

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
    return [
        [int(place), number(entry)] for place, entry in sorted(item for item in vector.items() if item[1])
    ]


def pattern(gates: np.ndarray) -> str:
    return (gates.astype(np.uint8) + ord("0")).tobytes().decode()


def write(path: PathLike, certificate: Json, note: str | None = None) -> None:
    """Write atomically, gzipped if the name ends in .gz. `note` is for people, and is not checked."""
    parts = (({"note": note} if note else {}) | certificate).items()
    lines = (f'"{key}": {json.dumps(value, separators=(",", ":"))}' for key, value in parts)
    text = "{" + ",\n ".join(lines) + "}\n"
    try:
        check_size(text.encode())
    except Rejected as error:
        raise InputError(f"cannot write the certificate {path}: {error}") from None
    write_text(path, text)
