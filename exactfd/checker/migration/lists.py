"""Version 1 gave the parts of a thing by their order in a list."""

from typing import Any

from exactfd.checker.reading import items

Json = dict[str, Any]


def named(value: Any, names: str) -> Json:
    keys = names.split()
    return dict(zip(keys, items(value, len(keys)), strict=True))


def columns(pairs: Any, first: str, second: str) -> Json:
    """A list of pairs, as two named lists."""
    checked = [items(pair, 2) for pair in items(pairs)]
    return {first: [pair[0] for pair in checked], second: [pair[1] for pair in checked]}
