"""Class labels, as arrays and as the columns of a table that are no coordinates."""

import unicodedata
from collections import Counter
from contextlib import suppress

import numpy as np

from exactfd.errors import InputError
from exactfd.formats import Table

NAMES = ("label", "labels", "class", "target")
_MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "inf", "-inf")
_MAX_HEADING = 3  # rows above a column of words: a title, a subtitle and a header


def as_labels(labels: object, count: int) -> np.ndarray:
    """A vector of `count` labels; 3.0 is the label 3."""
    array = np.asarray(labels)
    if array.ndim == 2 and array.shape[1] > 1 and is_one_hot(array):
        array = array.argmax(axis=1)
    if array.shape not in ((count,), (count, 1), (1, count)):
        found = f"{len(array):,} labels" if array.ndim == 1 else f"labels of shape {array.shape}"
        raise InputError(f"there are {found}, but the data has {count:,} rows")
    array = array.ravel()
    if array.dtype.kind not in "biuf":
        return array.astype(str)
    if not np.isfinite(array).all():
        raise InputError(f"label {np.argmin(np.isfinite(array)) + 1} is NaN or infinite")
    return array.astype(np.int64) if ((array == np.round(array)) & (abs(array) < 2.0**53)).all() else array


def is_one_hot(array: np.ndarray) -> bool:
    return array.dtype.kind in "biuf" and bool(
        np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all()
    )


def split_table(
    table: Table, label_column: str | None
) -> tuple[np.ndarray, np.ndarray | None, tuple[str, ...]]:
    """The coordinates, the labels if there are any, and a note on each column that was set aside."""
    label = _named(table) if label_column is None else _chosen(table, label_column)
    aside = set() if label is None else {label}
    try:
        points = _coordinates(table, aside)
    except InputError:
        words = {i for i, cells in enumerate(zip(*table.cells(), strict=True)) if all(map(_is_text, cells))}
        if words <= aside or len(words | aside) == table.width:
            raise
        points, aside = _coordinates(table, aside | words), aside | words
        if label is None and len(filled := [i for i in words if all(table.column(i))]) == 1:
            (label,) = filled
    names = {i: repr(name) for i, name in enumerate(table.header or ()) if name}
    held, labels = dict.fromkeys(sorted(aside), "no numbers"), None
    if label is not None:
        try:
            held[label], labels = "labels", _column(table, label)
        except InputError as error:  # the points are still of use
            held[label] = f"labels that cannot be used ({error})"
    notes = (f"column {names.get(i, i + 1)} holds {what}, and is no coordinate" for i, what in held.items())
    return points, labels, tuple(notes)


def _coordinates(table: Table, aside: set[int]) -> np.ndarray:
    if len(aside) == table.width:
        raise InputError("has a column of labels and no other")
    return table.floats([i for i in range(table.width) if i not in aside] if aside else None)


def _is_text(cell: str) -> bool:
    """Whether a cell is empty or a word. NaN is neither: it marks a number that is missing."""
    word = cell.strip().casefold()
    return not word or (word[0].isalpha() and word not in _MISSING)


def _named(table: Table) -> int | None:
    return next((i for i, name in enumerate(table.header or ()) if name.casefold() in NAMES), None)


def _chosen(table: Table, column: str) -> int:
    if not column.isdecimal() or column in (table.header or ()):
        return table.index(column)
    if not 1 <= int(column) <= table.width:
        raise InputError(f"there is no column {column}: they run from 1 to {table.width}")
    return int(column) - 1


def table_labels(table: Table, count: int) -> np.ndarray:
    """The labels in a table of their own, for `count` rows of data."""
    if (column := _named(table)) is not None:
        return _column(table, column)
    # Above words, the table's reader cannot tell a heading from more rows. The count can.
    extra, cells = len(table) - count, table.cells()
    heading = cells[:extra] if table.header is None and 0 < extra <= _MAX_HEADING else []
    if heading and (named := [i for i, cell in enumerate(heading[-1]) if cell.casefold() in NAMES]):
        return _words(table.column(named[0])[extra:])
    if table.width == 1:
        labels = _column(table, 0)
        headed = heading and labels.dtype.kind == "U" and not np.isin(labels[:extra], labels[extra:]).any()
        return labels[extra:] if headed else labels
    with suppress(InputError):  # words
        values = table.floats()
        if len(table) == 1 or is_one_hot(values):
            return values[0] if len(table) == 1 else values
    if len(table) == 1:  # typed along one line
        return _words(cells[0])
    raise InputError(f"has {table.width} columns: keep only the labels, or name their column 'label'")


def _column(table: Table, column: int) -> np.ndarray:
    try:
        return as_labels(table.floats([column]), len(table))
    except InputError:
        return _words(table.column(column))


def _words(cells: list[str]) -> np.ndarray:
    """Cat and cat are one class, under its commonest spelling. A and a, or \\Pi and \\pi, are two."""
    words = [unicodedata.normalize("NFKC", cell.strip()) for cell in cells]
    spelling: dict[str, str] = {}
    classes = {}
    for word, _ in Counter(words).most_common():
        if word.casefold() in _MISSING:
            raise InputError(f"label {words.index(word) + 1} is {word!r}: give each row a class")
        is_word = len(word) > 1 and word[0].isalpha()
        classes[word] = spelling.setdefault(word.casefold() if is_word else word, word)
    return np.array([classes[word] for word in words])
