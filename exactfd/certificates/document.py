"""What all certificates share: the header, the spelling of numbers and patterns, and the file."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from flint import fmpz

from exactfd.checker import FORMAT, VERSION
from exactfd.checker.reading import Rejected, check_size
from exactfd.core.box import Box
from exactfd.core.files import PathLike, write_text
from exactfd.errors import InputError

Json = dict[str, Any]

_SHORT = 1 << 53  # many JSON readers round a longer integer, and Python's refuses one of 4,300 digits


def document(kind: str, claim: Json, proof: Json) -> Json:
    return {"format": FORMAT, "version": VERSION, "claim": {"kind": kind} | claim, "proof": proof}


def number(value: Any) -> int | str:
    if isinstance(value, np.integer):
        value = int(value)
    numerator, denominator = value.as_integer_ratio()
    if denominator > 1:
        return f"{fmpz(numerator)}/{fmpz(denominator)}"
    return numerator if abs(numerator) < _SHORT else str(fmpz(numerator))


def numbers(array: Any) -> list[Any]:
    return np.frompyfunc(number, 1, 1)(np.asarray(array, object)).tolist()


def indices(values: Iterable[Any]) -> list[int]:
    return [int(value) for value in values]


def vector(entries: Mapping[int, int]) -> Json:
    places = sorted(place for place, entry in entries.items() if entry)
    return {"places": indices(places), "entries": [number(entries[place]) for place in places]}


def pattern(gates: np.ndarray) -> str:
    return (gates.astype(np.uint8) + ord("0")).tobytes().decode()


def box_field(box: Box) -> Json:
    """A claim's key `box`, which is left out for all inputs."""
    if box.is_whole:
        return {}
    lows, highs = zip(*box.to_json(), strict=True)
    return {"box": {"low": list(lows), "high": list(highs)}}


def write(path: PathLike, certificate: Json, note: str | None = None) -> None:
    """Write atomically, gzipped if the name ends in .gz. `note` is for people, and is not checked."""
    if note:
        certificate = {"note": note} | certificate
    lines = [f'"{key}": {json.dumps(value, separators=(",", ":"))}' for key, value in certificate.items()]
    text = "{" + ",\n ".join(lines) + "}\n"
    try:
        check_size(text.encode())
    except Rejected as error:
        raise InputError(f"cannot write the certificate {path}: {error}") from None
    write_text(path, text)
