"""One rule for each kind of step: from the blocks that it reads, to the block that it writes."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from exactfd.checker.model.forms import CONSTANT, NOTHING, Forms
from exactfd.checker.model.stages import Stages
from exactfd.checker.model.tensors import Shape, Tensor, check_block, flattened, read_name, read_shape
from exactfd.checker.model.windows import Window
from exactfd.checker.numbers import Rationals, rational
from exactfd.checker.reading import Fields, flag, index, indices_or_none, need, step, tag, text

MAX_STEPS = 5000


class Block(NamedTuple):
    """A form for each value, with the last axis running fastest."""

    shape: Shape
    forms: Forms


def run_steps(network: Fields, input_shape: Shape, tensors: dict[str, Tensor]) -> Stages:
    """The stages that compute the last step's block from the input."""
    listed = network.each("steps", _read_step)
    need(len(listed) <= MAX_STEPS, f"the network has more than the limit of {MAX_STEPS:,} steps")
    readers = Counter(source for fields in listed for source in fields["sources"])
    stages = Stages(math.prod(input_shape), tensors)
    block = Block(input_shape, Forms.of_units(np.arange(stages.inputs)))
    blocks = {"input": block}
    for number, fields in enumerate(listed):
        with step(f"steps[{number}]"):
            name = fields["name"]
            need(name not in blocks, "its name is taken")
            need(all(source in blocks for source in fields["sources"]), "it reads what is not computed yet")
            sources = [blocks[source] for source in fields["sources"]]
            stages.reserve(sum(len(source.forms) for source in sources))
            block = _KINDS[fields["kind"]].rule(stages, fields, *sources)
            check_block(block.shape)
            if readers[name] > 1:
                block = Block(block.shape, Forms.of_units(stages.units(block.forms)))
            blocks[name] = block
    need(not stages.idle_tensors, "no step holds one of the tensors")
    stages.end_with(block.forms)
    return stages


def _read_step(value: Any) -> Fields:
    kind = _KINDS[tag(value, "kind", *_KINDS)]
    fields = Fields(value, f"kind name sources {kind.required}", kind.optional)
    fields.read("name", read_name)
    sources = fields.each("sources", text)
    need(sources, "it has no source")
    need(kind.joins or len(sources) == 1, "it has more than one source")
    return fields


def _dense(stages: Stages, fields: Fields, x: Block) -> Block:
    weights = fields.read("weights", stages.tensor)
    need(len(weights.shape) == 2 and weights.shape[1:] == x.shape[-1:], "the weights do not fit the source")
    width, fan_in = weights.shape
    shape = (*x.shape[:-1], width)
    stages.reserve(math.prod(shape) * fan_in)
    units = stages.units(x.forms).reshape(-1, 1, fan_in)
    forms = Forms.weighted(units, weights, np.arange(weights.size).reshape(width, fan_in))
    neurons = np.tile(np.arange(width), len(units))
    return Block(shape, _with_biases(stages, fields, forms, width, neurons))


def _convolution(stages: Stages, fields: Fields, x: Block) -> Block:
    weights = fields.read("weights", stages.tensor)
    window = fields.read("window", Window.read, x.shape)
    groups = fields.read("groups", index, default=1)
    need(weights.shape[2:] == window.size, "the weights do not fit the window")
    filters, channels = weights.shape[:2]
    need(channels * groups == x.shape[0] and filters % groups == 0, "the weights do not fit the groups")
    shape = (filters, *window.positions(x.shape))
    positions = math.prod(shape[1:])
    stages.reserve(positions * weights.size)
    units = _units_at(stages, x, window.taps(x.shape))
    # Both arrays get the axes (group, filter of the group, position, entry of the patch).
    patches = units.reshape(groups, channels, positions, -1).swapaxes(1, 2).reshape(groups, 1, positions, -1)
    indices = np.arange(weights.size).reshape(groups, filters // groups, 1, -1)
    forms = Forms.weighted(patches, weights, indices)
    neurons = np.repeat(np.arange(filters), positions)
    return Block(shape, _with_biases(stages, fields, forms, filters, neurons))


def _with_biases(stages: Stages, fields: Fields, forms: Forms, width: int, neurons: np.ndarray) -> Forms:
    """Form i gets the bias of neurons[i], if the step has biases."""
    biases = fields.read("biases", stages.tensor)
    if biases is None:
        return forms
    need(biases.shape == (width,), "the biases do not fit the weights")
    return forms + Forms.weighted(np.array(CONSTANT), biases, neurons[:, None])


def _units_at(stages: Stages, x: Block, taps: np.ndarray) -> np.ndarray:
    return np.where(taps == NOTHING, NOTHING, stages.units(x.forms)[taps])


def _pooling_taps(stages: Stages, fields: Fields, x: Block) -> tuple[Shape, np.ndarray]:
    """The shape that a pooling step writes, and a row of taps for each value."""
    window = fields.read("window", Window.read, x.shape)
    shape = (x.shape[0], *window.positions(x.shape))
    stages.reserve(math.prod(shape) * math.prod(window.size))
    taps = window.taps(x.shape).reshape(math.prod(shape), -1)
    need((taps != NOTHING).any(axis=1).all(), "a window holds nothing but padding")
    return shape, taps


def _average_pool(stages: Stages, fields: Fields, x: Block) -> Block:
    shape, taps = _pooling_taps(stages, fields, x)
    sums = Forms.sums(_units_at(stages, x, taps), fmpq(1))
    counted = (taps != NOTHING) | fields.read("count_padding", flag, default=True)
    counts, which = np.unique(np.count_nonzero(counted, axis=1), return_inverse=True)
    factors = Rationals.of([fmpq(1, count) for count in counts.tolist()])
    return Block(shape, sums.times(factors, which))


def _max_pool(stages: Stages, fields: Fields, x: Block) -> Block:
    shape, taps = _pooling_taps(stages, fields, x)
    padding_last = np.argsort(taps == NOTHING, axis=1, kind="stable")
    return Block(shape, _tournament(stages, x.forms, np.take_along_axis(taps, padding_last, axis=1)))


def _maximum(stages: Stages, fields: Fields, *sources: Block) -> Block:
    shape = _common_shape(sources)
    rivals = Forms.stacked([source.forms for source in sources])
    table = np.arange(len(rivals)).reshape(len(sources), -1).T
    return Block(shape, _tournament(stages, rivals, table))


def _tournament(stages: Stages, rivals: Forms, table: np.ndarray) -> Forms:
    """The maximum of the rivals in each row of a table, which may end in `NOTHING`.

    Neighbours meet in rounds, by max(a, b) = a + relu(b - a). The last of an odd number sits a round out.
    """
    rivals = Forms.of_units(stages.units(rivals))
    last_match = np.full(len(rivals), -1)  # the gate at which each rival last won
    while table.shape[1] > 1:
        if table.shape[1] % 2:
            table = np.column_stack([table, np.full(len(table), NOTHING)])
        first = table[:, 0::2].ravel()
        second = table[:, 1::2].ravel()
        met = second != NOTHING
        match = np.where(met, np.cumsum(met) - 1, NOTHING)
        gates = len(stages.parents) + match[met]
        winners = rivals.take(first)
        if met.any():
            gains = stages.relu(rivals.take(second[met]) - rivals.take(first[met]))
            winners += gains.take(match)
        for side, players in ((False, first[met]), (True, second[met])):
            children = last_match[players]
            stages.parents[children[children >= 0]] = gates[children >= 0]
            stages.sides[children[children >= 0]] = side
        rivals = winners
        last_match = last_match[first]
        last_match[met] = gates
        table = np.where(first == NOTHING, NOTHING, np.arange(len(first))).reshape(len(table), -1)
    return rivals.take(table)


def _broadcast(stages: Stages, fields: Fields, key: str, shape: Shape) -> tuple[Tensor, np.ndarray]:
    """A step's tensor, and the flat index of the entry that goes with each value of a block."""
    tensor = fields.read(key, stages.tensor)
    lengths = zip(reversed(tensor.shape), reversed(shape), strict=False)
    fits = len(tensor.shape) <= len(shape) and all(own in (1, wanted) for own, wanted in lengths)
    need(fits, f"the {key} do not broadcast to the source")
    return tensor, np.broadcast_to(np.arange(tensor.size).reshape(tensor.shape), shape).ravel()


def _scale(stages: Stages, fields: Fields, x: Block) -> Block:
    factors, which = _broadcast(stages, fields, "factors", x.shape)
    if not factors.free.any():
        return Block(x.shape, x.forms.times(factors.values, which))
    return Block(x.shape, Forms.weighted(stages.units(x.forms)[:, None], factors, which[:, None]))


def _shift(stages: Stages, fields: Fields, x: Block) -> Block:
    offsets, which = _broadcast(stages, fields, "offsets", x.shape)
    return Block(x.shape, x.forms + Forms.weighted(np.array(CONSTANT), offsets, which[:, None]))


def _common_shape(sources: tuple[Block, ...]) -> Shape:
    need(len({source.shape for source in sources}) == 1, "its sources have different shapes")
    return sources[0].shape


def _sum(stages: Stages, fields: Fields, *sources: Block) -> Block:
    shape = _common_shape(sources)
    return Block(shape, sum((source.forms for source in sources[1:]), sources[0].forms))


def _concatenate(stages: Stages, fields: Fields, *sources: Block) -> Block:
    axis = fields.read("axis", index, default=0)
    need(all(axis < len(source.shape) for source in sources), "a source has no such axis")
    other_axes = {source.shape[:axis] + source.shape[axis + 1 :] for source in sources}
    need(len(other_axes) == 1, "its sources differ along another axis")
    parts = []
    start = 0
    for source in sources:
        parts.append(start + np.arange(len(source.forms)).reshape(source.shape))
        start += len(source.forms)
    indices = np.concatenate(parts, axis)
    return Block(indices.shape, Forms.stacked([source.forms for source in sources]).take(indices))


def _reshape(stages: Stages, fields: Fields, x: Block) -> Block:
    shape = fields.read("to", read_shape)
    need(math.prod(shape) == len(x.forms), "the new shape has another size")
    return Block(shape, x.forms)


def _select(stages: Stages, fields: Fields, x: Block) -> Block:
    shape, listed = fields.read("indices", flattened)
    indices = np.array(indices_or_none(listed, len(x.forms)))
    taken = indices[indices != NOTHING]
    forms = x.forms
    if len(np.unique(taken)) < len(taken):
        forms = Forms.of_units(stages.units(forms))
    return Block(shape, forms.take(indices))


def _relu(stages: Stages, fields: Fields, x: Block) -> Block:
    return Block(x.shape, stages.relu(x.forms))


def _leaky_relu(stages: Stages, fields: Fields, x: Block) -> Block:
    """relu(z) + slope z - slope relu(z)."""
    slopes, which = _broadcast(stages, fields, "slopes", x.shape)
    z = stages.units(x.forms)
    positive = stages.relu(Forms.of_units(z))
    sloped = Forms.weighted(z[:, None], slopes, which[:, None])
    sloped_positive = Forms.weighted(stages.units(positive)[:, None], slopes, which[:, None])
    return Block(x.shape, positive + sloped - sloped_positive)


def _clip(stages: Stages, fields: Fields, x: Block) -> Block:
    """First low + relu(z - low), and then high - relu(high - z)."""
    low = fields.read("low", rational)
    high = fields.read("high", rational)
    need(low is None or high is None or low < high, "its range is empty")
    forms = x.forms
    constants = np.full((len(forms), 1), CONSTANT)
    if low is not None:
        end = Forms.sums(constants, low)
        forms = end + stages.relu(forms - end)
    if high is not None:
        end = Forms.sums(constants, high)
        forms = end - stages.relu(end - forms)
    return Block(x.shape, forms)


class _Kind(NamedTuple):
    """A rule, the keys that it reads, and whether it may join several sources."""

    rule: Callable[..., Block]
    required: str = ""
    optional: str = ""
    joins: bool = False


_KINDS = {
    "dense": _Kind(_dense, "weights", "biases"),
    "convolution": _Kind(_convolution, "weights window", "biases groups"),
    "average_pool": _Kind(_average_pool, "window", "count_padding"),
    "max_pool": _Kind(_max_pool, "window"),
    "maximum": _Kind(_maximum, joins=True),
    "scale": _Kind(_scale, "factors"),
    "shift": _Kind(_shift, "offsets"),
    "sum": _Kind(_sum, joins=True),
    "concatenate": _Kind(_concatenate, optional="axis", joins=True),
    "reshape": _Kind(_reshape, "to"),
    "select": _Kind(_select, "indices"),
    "relu": _Kind(_relu),
    "leaky_relu": _Kind(_leaky_relu, "slopes"),
    "clip": _Kind(_clip, optional="low high"),
}
