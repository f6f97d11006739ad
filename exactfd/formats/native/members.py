"""Checks on the members of parsed JSON. Each complaint names its place."""

from collections.abc import Sequence
from typing import Any

from exactfd.errors import InputError
from exactfd.formats.guards import listing

MAX_AXES = 16  # numpy takes 32, and lowering adds a few


def check_keys(members: Any, place: str, required: Sequence[str], optional: Sequence[str] = ()) -> None:
    known = (*required, *optional)
    if not isinstance(members, dict):
        raise InputError(f"{place}: expected an object with the key {known[0]!r}")
    unknown = [name for name in members if name not in known]
    if unknown:
        raise InputError(f"{place} has the unknown key {listing(unknown)}: expected {', '.join(known)}")
    missing = [name for name in required if name not in members]
    if missing:
        raise InputError(f"{place} lacks the key {listing(missing)}")


def a_list(value: Any, place: str) -> list[Any]:
    if not isinstance(value, list):
        raise InputError(f"{place}: expected a list")
    return value


def a_flag(value: Any, place: str) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{place} is {value!r:.60}: expected true or false, without quotes")
    return value


def a_name(value: Any, place: str) -> str:
    if not isinstance(value, str) or not value or not value.isprintable():
        raise InputError(f"{place} is {value!r:.60}: expected a name")
    return value


def a_whole_number(value: Any, place: str) -> int:
    if type(value) is not int or abs(value) >= 1 << 31:
        raise InputError(f"{place} is {value!r:.60}: expected a whole number, below 2^31")
    return value


def a_shape(value: Any, place: str) -> tuple[int, ...]:
    """A list of lengths, or one length."""
    lengths = value if isinstance(value, list) else [value]
    if len(lengths) > MAX_AXES:
        raise InputError(f"{place} has more than the limit of {MAX_AXES} axes")
    return tuple(a_whole_number(length, f"a length in {place}") for length in lengths)


def numbers(value: Any, place: str, depth: int = 0) -> Any:
    """A number, or nested lists of them. Python would take true for 1."""
    kinds = set(map(type, value)) if isinstance(value, list) else {type(value)}
    if bool in kinds:
        raise InputError(f"{place}: true and false are not numbers")
    if dict in kinds:
        raise InputError(f"{place}: expected numbers, not an object")
    if list in kinds:
        if depth + 1 == MAX_AXES:
            raise InputError(f"{place} has more than the limit of {MAX_AXES} axes")
        for row in value:
            numbers(row, place, depth + 1)
    return value
