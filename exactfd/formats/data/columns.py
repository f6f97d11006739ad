"""Which columns of a table are coordinates. What surely is none is set aside; what may be none is asked."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from exactfd.errors import InputError
from exactfd.formats.data.labels import MISSING, label_column_of
from exactfd.formats.data.table import Table

_IDENTIFIER = re.compile(r"(?i:id|idx|index|level_0|row|row[ _]?(id|num|number)|#|.*[ _.-]id)|.*[a-z]I[dD]")
_INTEGER = re.compile(r"[-+]?\d{1,18}([.,]0*)?")
_SAMPLE_ROWS = 10  # fewer rows show no pattern, and only a column that shows one in these is read whole
_MAX_CLASSES = 100  # as CIFAR-100 has


class Roles(NamedTuple):
    """Positions from 0. `aside` says what each column that is no coordinate holds."""

    coordinates: list[int]
    label: int | None
    aside: dict[int, str]


def assign_roles(
    table: Table,
    label_column: str | None = None,
    ignore: Iterable[str] = (),
    keep: Iterable[str] = (),
    inputs: int | None = None,
) -> Roles:
    """The role of each column. Those that the user names are given by name, or by position from 1.

    A network's number of `inputs`, if the columns fit it, settles that the doubtful ones are coordinates.
    """
    kept = {_position(table, name) for name in keep}
    ignored = {_position(table, name) for name in ignore}
    decided = kept | ignored
    if label_column is not None:
        label: int | None = _position(table, label_column)
    else:
        label = label_column_of(table, decided)
    if both := kept & {label, *ignored}:
        raise InputError(f"column {column_name(table, min(both))} cannot be both kept and set aside")
    undecided = [i for i in range(table.width) if i not in decided and i != label]

    aside = _surely_no_coordinates(table, undecided)
    if len(aside) == table.width:  # nothing but words: reading them as numbers will name the first
        aside = {}
    if label is None:
        label = _only_column_of_words(table, aside)
    if label is not None:
        aside[label] = "labels"

    coordinates = [i for i in range(table.width) if i not in aside and i not in ignored]
    if not coordinates:
        raise InputError("has no column of coordinates")
    if len(coordinates) not in (1, inputs) and len(table) >= _SAMPLE_ROWS:
        _ask_about_integers(table, coordinates, kept, label is None)
    return Roles(coordinates, label, dict(sorted(aside.items())))


def column_name(table: Table, column: int) -> str:
    """As a message shows it, and as an option takes it."""
    name = _heading(table, column)
    return f"{name!r:.60}" if name else str(column + 1)


def _heading(table: Table, column: int) -> str:
    names = table.header or ()
    return names[column] if column < len(names) else ""


def _position(table: Table, column: str) -> int:
    column = str(column)
    if not column.isdecimal() or column in (table.header or ()):
        return table.index(column)
    if not 1 <= int(column) <= table.width:
        raise InputError(f"there is no column {column}: they run from 1 to {table.width}")
    return int(column) - 1


def _surely_no_coordinates(table: Table, columns: list[int]) -> dict[int, str]:
    (first_row,) = table.cells(1)
    aside = {}
    for column in columns:
        if _IDENTIFIER.fullmatch(_heading(table, column)) and not _has_fractions(table.column(column)):
            aside[column] = "identifiers"
        elif _is_text(first_row[column]) and all(map(_is_text, table.column(column))):
            aside[column] = "no numbers"
    return aside


def _has_fractions(cells: list[str]) -> bool:
    """A refractive index is a coordinate."""
    return any(re.fullmatch(r"[-+]?\d*[.,]\d*[1-9]\d*([eE].*)?", cell) for cell in cells)


def _is_text(cell: str) -> bool:
    """Whether a cell is empty, a word or a date. NaN is none: it marks a number that is missing."""
    word = cell.casefold()
    if not word or re.match(r"\d{4}-\d\d-\d\d", word):
        return True
    return word[0].isalpha() and word not in MISSING


def _only_column_of_words(table: Table, aside: dict[int, str]) -> int | None:
    words = [i for i, holds in aside.items() if holds == "no numbers"]
    filled = [i for i in words if all(cell[:1].isalpha() for cell in table.column(i))]
    return filled[0] if len(filled) == 1 else None


def _ask_about_integers(table: Table, coordinates: list[int], kept: set[int], lacks_labels: bool) -> None:
    """Refuse a column that may number the rows or hold their classes. Either would change every distance."""
    sample = list(zip(*table.cells(_SAMPLE_ROWS), strict=True))
    whole = [i for i in coordinates if all(map(_INTEGER.fullmatch, sample[i]))]
    for column in whole:
        if column in kept:
            continue
        name = column_name(table, column)
        is_lone_edge = whole == [column] and column in (coordinates[0], coordinates[-1])
        if is_lone_edge or _ascend(_integers(sample[column])):
            values = _integers(table.column(column))
            if _ascend(values) or _are_a_shuffled_range(values):
                raise InputError(
                    f"column {name} may number the rows, or be a coordinate: "
                    f"add --ignore-column {name} or --keep-column {name}"
                )
        may_be_labels = is_lone_edge or _is_y_without_x(table, column, whole)
        if lacks_labels and may_be_labels and _are_classes(_integers(table.column(column))):
            raise InputError(
                f"column {name} holds a few small integers, which may be labels or a coordinate: "
                f"add --label-column {name} or --keep-column {name}"
            )


def _integers(cells: Iterable[str]) -> list[int]:
    """Empty unless all the cells are integers."""
    matches = [_INTEGER.fullmatch(cell) for cell in cells]
    if not all(matches):
        return []
    return [int(match[0].removesuffix(match[1] or "")) for match in matches if match]


def _ascend(values: list[int]) -> bool:
    return bool(values) and all(earlier < later for earlier, later in pairwise(values))


def _are_a_shuffled_range(values: list[int]) -> bool:
    return bool(values) and len(set(values)) == len(values) == max(values) - min(values) + 1


def _are_classes(values: list[int]) -> bool:
    classes = set(values)
    if not 2 <= len(classes) <= len(values) / 2:
        return False
    return max(map(abs, classes)) <= _MAX_CLASSES


def _is_y_without_x(table: Table, column: int, whole: list[int]) -> bool:
    """A `y` beside an `x` of integers is a place on a grid."""
    if _heading(table, column).casefold() != "y":
        return False
    return all(_heading(table, other).casefold() != "x" for other in whole)
