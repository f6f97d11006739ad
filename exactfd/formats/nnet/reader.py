"""Reading .nnet, in the spellings that real files have."""

import re
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import dropwhile, pairwise
from pathlib import Path

import numpy as np

from exactfd.core.box import Box
from exactfd.core.builder import Builder
from exactfd.core.files import read_text
from exactfd.core.graph import checked_shape
from exactfd.core.limits import MAX_LAYERS
from exactfd.core.normalisation import Normalisation
from exactfd.core.numbers import exact_array, rational
from exactfd.errors import InputError
from exactfd.formats.guards import MAX_TEXT_BYTES, check_size
from exactfd.formats.reading import Options, Reading, normalisation_notes

_Lines = Iterator[tuple[int, list[str]]]


def read(path: Path, options: Options) -> Reading:
    options.refuse("key", "activation", "input_shape")
    lines = _lines(read_text(path, MAX_TEXT_BYTES))
    widths = _widths(lines)
    _take(lines, "the unused flag", 1)
    clamp = _clamp(lines, widths[0])
    input_map, output_map = _normalisations(lines, widths[0], widths[-1])
    builder = Builder(widths[0])
    value = builder.input
    for number, (fan_in, width) in enumerate(pairwise(widths), 1):
        if number > 1:
            value = builder.relu(value, f"relu{number - 1}")
        value = builder.dense(value, *_layer(lines, f"layer {number}", fan_in, width), f"layer{number}")
    if extra := next(lines, None):
        raise InputError(f"line {extra[0]}: the file goes on after the last layer's biases")
    graph = replace(builder.finish(value), input_map=input_map, output_map=output_map, clamp=clamp)
    notes = [] if clamp is None else [f"The file clamps its inputs to {clamp}."]
    return Reading(replace(graph, notes=(*notes, *normalisation_notes(graph))))


def _lines(text: str) -> _Lines:
    """The numbered lines that hold anything, as cells, from the first that begins with a count."""
    numbered = enumerate(map(_cells, text.splitlines()), 1)
    filled = ((number, cells) for number, cells in numbered if cells)
    return dropwhile(lambda line: not line[1][0].isdecimal(), filled)


def _cells(line: str) -> list[str]:
    line = line.partition("//")[0].partition("#")[0].replace('"', "")
    if ";" in line:  # saved by a spreadsheet, where the comma is the decimal mark
        line = line.replace(",", ".").replace(";", ",")
    line = line.strip().rstrip(", \t")
    return re.split(r"\s*,\s*|\s+", line) if line else []


def _take(lines: _Lines, what: str, *counts: int) -> tuple[str, list[str]]:
    """The next line's place and cells, of which there must be one of `counts`, if any is given."""
    number, cells = next(lines, (0, []))
    if not cells:
        raise InputError(f"the file ends before {what}")
    if counts and len(cells) not in counts:
        raise InputError(f"line {number}: expected {counts[0]} entries for {what}, not {len(cells)}")
    return f"line {number} ({what})", cells


def _counts(lines: _Lines, what: str) -> tuple[str, list[int]]:
    place, cells = _take(lines, what)
    counts = [rational(cell, f"an entry of {place}") for cell in cells]
    if any(count.denominator > 1 or count < 0 for count in counts):
        raise InputError(f"{place}: expected whole numbers")
    return place, [int(count) for count in counts]


def _widths(lines: _Lines) -> tuple[int, ...]:
    first, (depth, *ends) = _counts(lines, "the number of layers")
    second, sizes = _counts(lines, "the layer sizes")
    if len(sizes) not in (depth + 1, depth + 2):  # some writers repeat the number of outputs
        raise InputError(f"{second} has {len(sizes)} entries, which does not fit {first}")
    widths = tuple(sizes[: depth + 1])
    if not 1 <= depth <= MAX_LAYERS or min(widths) < 1:
        raise InputError(f"{second}: expected positive sizes, for 1 to the limit of {MAX_LAYERS} layers")
    check_size([sum((fan_in + 1) * width for fan_in, width in pairwise(widths))], "the network")
    checked_shape((max(widths),), "a layer")
    if any(stated != width for stated, width in zip(ends, (widths[0], widths[-1]), strict=False)):
        raise InputError(f"{first} and {second} differ on the number of inputs or outputs")
    return widths


def _clamp(lines: _Lines, inputs: int) -> Box | None:
    ends = [_take(lines, f"the input {name}", inputs, 1) for name in ("minima", "maxima")]
    if all(re.fullmatch(r"[+-]?0\.?0*(e[+-]?0+)?", cell, re.I) for _, cells in ends for cell in cells):
        return None
    lows, highs = (cells * (inputs // len(cells)) for _, cells in ends)
    try:
        box = Box.of(list(zip(lows, highs, strict=True)), inputs)
    except InputError as error:
        raise InputError(f"{ends[0][0]} and {ends[1][0]}: {error}") from None
    return None if box.is_whole else box


def _normalisations(lines: _Lines, inputs: int, outputs: int) -> tuple[Normalisation | None, ...]:
    _, means = _statistics(lines, "the means", inputs, outputs, Fraction(0))
    place, ranges = _statistics(lines, "the ranges", inputs, outputs, Fraction(1))
    return (
        _unless_identity(Normalisation.of(ranges[:inputs], means[:inputs], place).inverse()),
        _unless_identity(Normalisation.of(ranges[inputs:], means[inputs:], place)),
    )


def _unless_identity(fixed: Normalisation) -> Normalisation | None:
    return fixed if any(fixed.shift) or set(fixed.scale) != {1} else None


def _statistics(
    lines: _Lines, what: str, inputs: int, outputs: int, neutral: Fraction
) -> tuple[str, list[Fraction]]:
    """A value for each input and each output. A line of zeros stands for no normalisation."""
    place, cells = _take(lines, what, inputs + 1, inputs, inputs + outputs, 1)
    values = [rational(cell, f"an entry of {place}") for cell in cells]
    if not any(values) or values == [neutral]:
        return place, [neutral] * (inputs + outputs)
    if len(values) < inputs:
        raise InputError(f"{place} has 1 entry: expected {inputs + 1}")
    rest = values[inputs:] or [neutral]
    return place, values[:inputs] + rest * (outputs // len(rest))


def _layer(lines: _Lines, place: str, fan_in: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    rows = [_take(lines, f"the weights of {place}, neuron {i + 1}", fan_in)[1] for i in range(width)]
    biases = [_take(lines, f"the bias of {place}, neuron {i + 1}", 1)[1][0] for i in range(width)]
    return exact_array(rows, f"{place} weights"), exact_array(biases, f"{place} biases")
