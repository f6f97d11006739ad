"""The rule `walls` of version 1."""

from typing import Any

from exactfd.checker.migration.lists import Json, named
from exactfd.checker.reading import Fields, items


def walls_to_version_2(value: Any) -> Json:
    old = Fields(value, "rule prime nodes bases points blocks columns rows")
    return value | {
        "points": old.each("points", named, "start end fraction"),
        "blocks": old.each("blocks", _block),
        "rows": old.each("rows", named, "point output node"),
    }


def _block(value: Any) -> Json:
    block = named(value, "layer neuron crossings omitted")
    return block | {"crossings": [named(crossing, "on off probes") for crossing in items(block["crossings"])]}
