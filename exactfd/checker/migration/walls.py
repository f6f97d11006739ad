"""The rule `walls` of version 1, in which a block was one neuron of a dense chain."""

from typing import Any, NamedTuple

from exactfd.checker.migration.lists import Json, named
from exactfd.checker.reading import Fields, index, indices, items, members, need


class _Shape(NamedTuple):
    first_parameter: int
    width: int
    block: int


def walls_to_version_2(value: Any, network: Any) -> Json:
    """`network` is the claim's, of version 1."""
    old = Fields(value, "rule prime nodes bases points blocks columns rows")
    shapes = _shapes(network)
    claimed: set[tuple[int, int]] = set()
    return value | {
        "points": old.each("points", named, "start end fraction"),
        "blocks": old.each("blocks", _block, shapes, claimed),
        "rows": old.each("rows", named, "point output node"),
    }


def _shapes(network: Any) -> list[_Shape]:
    shapes = []
    first_parameter = 0
    for layer in items(members(network).get("layers")):
        weights = items(members(layer).get("weights"))
        need(weights, "a layer has no neuron")
        block = len(items(weights[0])) + (layer.get("biases") is not None)
        shapes.append(_Shape(first_parameter, len(weights), block))
        first_parameter += len(weights) * block
    return shapes


def _block(value: Any, shapes: list[_Shape], claimed: set[tuple[int, int]]) -> Json:
    depth, neuron, crossings, omitted = items(value, 4)
    shape = shapes[index(depth, len(shapes))]
    first = shape.first_parameter + index(neuron, shape.width) * shape.block
    need((depth, neuron) not in claimed, "a neuron has two blocks")
    claimed.add((depth, neuron))
    omitted = sorted(set(indices(omitted, shape.block)))
    spelled = [_crossing(crossing, neuron, depth == len(shapes) - 1) for crossing in items(crossings)]
    if depth == 0:
        columns = {"starts": [first], "stops": [first + shape.block]}
        return {"columns": columns, "crossings": spelled[:1], "plain": True}
    columns = {"starts": [], "stops": []}
    for before, after in zip([-1, *omitted], [*omitted, shape.block], strict=True):
        if before + 1 < after:
            columns["starts"].append(first + before + 1)
            columns["stops"].append(first + after)
    return {"columns": columns, "crossings": spelled}


def _crossing(value: Any, neuron: int, is_output: bool) -> Json:
    on, off, probes = items(value, 3)
    other = {"output": neuron} if is_output else {"second": off}
    return {"first": on, "probes": probes} | other
