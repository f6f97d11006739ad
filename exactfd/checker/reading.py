"""Strict reading. No value is used until one of these functions has seen its type, shape and range."""

import gzip
import json
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from flint import fmpq, fmpz

MAX_BYTES = 1 << 29  # after unpacking: room for 20 million float32 weights
MAX_VALUES = 1 << 26  # commas and opening brackets; each can take 60 bytes once parsed
MAX_BITS = 1 << 33  # of a matrix over one denominator: a gigabyte
_RATIO = re.compile(r"(-?[0-9]{1,1000000})(?:/([1-9][0-9]{0,1000000}))?")
_DECIMAL = re.compile(r"-?[0-9]{1,2000}(\.[0-9]{1,2000})?([eE][-+]?[0-9]{1,3})?")


class Rejected(Exception):
    """The certificate does not prove its claim."""


def need(condition: Any, otherwise: str) -> None:
    if not condition:
        raise Rejected(otherwise)


@contextmanager
def step(name: str) -> Iterator[None]:
    """Put a name before the message of any rejection."""
    try:
        yield
    except Rejected as error:
        raise Rejected(f"{name}: {error}") from None


def load(path: Path) -> Any:
    """The JSON in a file. A decimal stays text, so that nothing rounds it."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as stream:
            data = b"".join(islice(iter(lambda: stream.read(1 << 20), b""), (MAX_BYTES >> 20) + 1))
        check_size(data)
        text = data.decode("utf-8-sig")
        return json.loads(text, parse_float=str, parse_constant=rational, object_pairs_hook=_object)
    except RecursionError:
        raise Rejected("it is nested too deeply") from None
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise Rejected(f"it is not JSON: {error}") from None


def check_size(data: bytes) -> None:
    need(len(data) <= MAX_BYTES, f"it holds more than the limit of {MAX_BYTES >> 20} MB")
    need(sum(map(data.count, b",[{")) <= MAX_VALUES, f"it holds more than the limit of {MAX_VALUES:,} values")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    need(len(dict(pairs)) == len(pairs), "a key is repeated")
    return dict(pairs)


def _expected(wanted: str, value: Any) -> Rejected:
    found = (
        "a list" if type(value) is list else "an object" if type(value) is dict else json.dumps(value)[:40]
    )
    return Rejected(f"expected {wanted}, found {found}")


def fields(value: Any, required: str, optional: str = "") -> list[Any]:
    """The values of an object's keys, in this order, with None for an optional key that is absent."""
    if type(value) is not dict:
        raise _expected("an object", value)
    keys = f"{required} {optional}".split()
    for key in [*required.split(), *value]:
        need(key in value, f"the key {key!a} is missing")
        need(key in keys, f"the key {key!a:.40} is unknown")
    return [value.get(key) for key in keys]


def choice(value: Any, *allowed: Any) -> Any:
    if not any(type(value) is type(option) and value == option for option in allowed):
        raise _expected(" or ".join(map(json.dumps, allowed)), value)
    return value


def tag(value: Any, key: str, *allowed: str) -> str:
    """The word by which an object says what it is."""
    need(type(value) is dict and key in value, f"expected an object with the key {key!a}")
    return choice(value[key], *allowed)


def items(value: Any, length: int | None = None) -> list[Any]:
    if type(value) is not list:
        raise _expected("a list", value)
    if length is not None and len(value) != length:
        raise Rejected(f"expected a list of {length}, found one of {len(value)}")
    return value


def index(value: Any, stop: int = 1 << 62) -> int:
    if type(value) is not int or not 0 <= value < stop:
        raise _expected(f"a whole number below {stop}", value)
    return value


def indices(value: Any, stop: int, length: int | None = None) -> list[int]:
    return [index(entry, stop) for entry in items(value, length)]


def bits(value: Any, length: int | None = None) -> np.ndarray:
    if type(value) is not str or value.strip("01") or length not in (None, len(value)):
        raise _expected("a pattern of 0s and 1s of the right length", value)
    return np.frombuffer(value.encode(), np.uint8) == ord("1")


def rational(value: Any) -> fmpq:
    if type(value) is int:
        return fmpq(value)
    if type(value) is str and (match := _RATIO.fullmatch(value)):
        return fmpq(fmpz(match[1]), fmpz(match[2] or 1))
    if type(value) is str and _DECIMAL.fullmatch(value):
        return fmpq(*Fraction(value).as_integer_ratio())
    raise _expected("an exact number", value)


def rationals(value: Any, length: int | None = None) -> list[fmpq]:
    return [rational(entry) for entry in items(value, length)]


def integer(value: Any) -> int:
    if type(value) is not int and rational(value).q != 1:
        raise _expected("an integer", value)
    return value if type(value) is int else int(rational(value).p)


def sparse(value: Any, stop: int) -> dict[int, int]:
    """A vector, from [place, entry] for each entry that is not 0."""
    vector = {index(items(pair, 2)[0], stop): integer(pair[1]) for pair in items(value)}
    need(
        vector and len(vector) == len(value) and all(vector.values()),
        "a vector is empty, or has a 0 or a repeat",
    )
    return vector


def homogeneous(values: list[fmpq]) -> np.ndarray:
    """(values, 1) times their least common denominator, as Python integers."""
    common = 1
    for denominator in {int(value.q) for value in values}:
        common = math.lcm(common, denominator)
        need(common.bit_length() * len(values) <= MAX_BITS, "a common denominator is past the limit of size")
    scale = fmpz(common)
    return np.array([*(int((value * scale).p) for value in values), common], dtype=object)
