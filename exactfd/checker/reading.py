"""Strict reading. No value is used until one of these functions has seen its type, shape and range."""

import gzip
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

MAX_BYTES = 1 << 29  # after unpacking: room for 50 million weights
MAX_VALUES = 1 << 26  # commas and opening brackets; each can take 60 bytes once parsed
_CHUNK = 1 << 20  # bytes read at once, so that a small file takes little memory

T = TypeVar("T")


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
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    data = bytearray()
    try:
        with opener(path, "rb") as stream:
            while len(data) <= MAX_BYTES and (chunk := stream.read(_CHUNK)):
                data += chunk
        check_size(data)
        text = data.decode("utf-8-sig")
        return json.loads(text, parse_float=str, parse_constant=_refuse_constant, object_pairs_hook=_object)
    except RecursionError:
        raise Rejected("it is nested too deeply") from None
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise Rejected(f"it is not JSON: {error}") from None


def check_size(data: bytes | bytearray) -> None:
    need(len(data) <= MAX_BYTES, f"it holds more than the limit of {MAX_BYTES >> 20} MB")
    values = sum(map(data.count, b",[{"))
    need(values <= MAX_VALUES, f"it holds more than the limit of {MAX_VALUES:,} values")


def _refuse_constant(name: str) -> None:
    raise Rejected(f"{name} is not a number")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    need(len(members) == len(pairs), "a key is repeated")
    return members


def expected(wanted: str, value: Any) -> Rejected:
    if type(value) is list:
        return Rejected(f"expected {wanted}, found a list")
    if type(value) is dict:
        return Rejected(f"expected {wanted}, found an object")
    return Rejected(f"expected {wanted}, found {json.dumps(value)[:40]}")


class Fields:
    """An object with these keys and no others. An optional key that is null counts as absent."""

    def __init__(self, value: Any, required: str, optional: str = "") -> None:
        self._members = members(value)
        self._optional = optional.split()
        needed = required.split()
        for key in needed:
            if key not in value:
                raise Rejected(f"the key {key!a} is missing")
        for key in value:
            if key not in needed and key not in self._optional:
                raise Rejected(f"the key {key!a:.40} is unknown")

    def __contains__(self, key: str) -> bool:
        return self._members.get(key) is not None

    def __getitem__(self, key: str) -> Any:
        """A value that has yet to be read."""
        return self._members.get(key)

    def read(self, key: str, reader: Callable[..., Any], *arguments: Any, default: Any = None) -> Any:
        """`reader(value, *arguments)`, or the default if the key is optional and absent."""
        value = self._members.get(key)
        if value is None and key in self._optional:
            return default
        try:
            return reader(value, *arguments)
        except Rejected as error:
            raise Rejected(f"{key}: {error}") from None

    def each(self, key: str, reader: Callable[..., T], *arguments: Any) -> list[T]:
        """`reader(item, *arguments)` for each item of a list. An absent list is empty."""
        results: list[T] = []
        for item in self.read(key, items, default=[]):
            try:
                results.append(reader(item, *arguments))
            except Rejected as error:
                raise Rejected(f"{key}[{len(results)}]: {error}") from None
        return results


def members(value: Any) -> dict[str, Any]:
    if type(value) is not dict:
        raise expected("an object", value)
    return value


def items(value: Any, length: int | None = None) -> list[Any]:
    if type(value) is not list:
        raise expected("a list", value)
    if length is not None and len(value) != length:
        raise Rejected(f"expected a list of {length}, found one of {len(value)}")
    return value


def choice(value: Any, *allowed: Any) -> Any:
    for option in allowed:
        if type(value) is type(option) and value == option:
            return value
    raise expected(" or ".join(map(json.dumps, allowed)), value)


def tag(value: Any, key: str, *allowed: str) -> str:
    """The word by which an object says what it is."""
    if type(value) is not dict or key not in value:
        raise Rejected(f"expected an object with the key {key!a}")
    return choice(value[key], *allowed)


def flag(value: Any) -> bool:
    return choice(value, True, False)


def text(value: Any) -> str:
    if type(value) is not str:
        raise expected("a string", value)
    return value


def index(value: Any, stop: int = 1 << 62) -> int:
    if type(value) is not int or not 0 <= value < stop:
        raise expected(f"a whole number below {stop}", value)
    return value


def indices(value: Any, stop: int, length: int | None = None) -> list[int]:
    return [index(entry, stop) for entry in items(value, length)]


def indices_or_none(value: Any, stop: int, length: int | None = None) -> list[int]:
    """Each is below `stop`, or is -1 for none."""
    return [choice(entry, -1) if entry == -1 else index(entry, stop) for entry in items(value, length)]


def bits(value: Any, length: int | None = None) -> np.ndarray:
    if type(value) is not str or value.strip("01") or length not in (None, len(value)):
        raise expected("a pattern of 0s and 1s of the right length", value)
    return np.frombuffer(value.encode(), np.uint8) == ord("1")
