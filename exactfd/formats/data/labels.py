"""Class labels, from an array, a table's column, or a table of their own."""

import unicodedata
from collections import Counter
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace

import numpy as np

from exactfd.errors import InputError
from exactfd.formats.data.header import numbers_the_columns
from exactfd.formats.data.table import Table

NAMES = ("label", "labels", "class", "target")
MISSING = ("", "nan", "na", "n/a", "#n/a", "<na>", "null", "inf", "-inf")
_MAX_HEADING = 3  # rows above a column of words: a title, a subtitle and a header


def as_labels(labels: object, count: int) -> np.ndarray:
    """A vector of `count` labels; 3.0 is the label 3."""
    array = np.asarray(labels)
    if array.ndim == 2 and array.shape[1] > 1 and _is_one_hot(array):
        array = array.argmax(axis=1)
    if array.shape not in ((count,), (count, 1), (1, count)):
        found = f"{len(array):,} labels" if array.ndim == 1 else f"labels of shape {array.shape}"
        raise InputError(f"there are {found}, but the data has {count:,} rows")
    array = array.ravel()
    if array.dtype.kind not in "biuf":
        words = ["" if label is None else str(label) for label in array.astype(object).tolist()]
        _refuse_missing(words)
        return array.astype(str)
    if not np.isfinite(array).all():
        raise InputError(f"label {np.argmin(np.isfinite(array)) + 1} is NaN or infinite")
    are_integers = (array == np.round(array)) & (abs(array) < 2.0**53)
    return array.astype(np.int64) if are_integers.all() else array


def label_column_of(table: Table, other_than: Container[int] = ()) -> int | None:
    """The first column with one of the `NAMES`."""
    for column, name in enumerate(table.header or ()):
        if name.casefold() in NAMES and column not in other_than:
            return column
    return None


def column_labels(table: Table, column: int) -> np.ndarray:
    """A column's labels: numbers if all are numbers, and otherwise words."""
    try:
        return as_labels(table.floats([column]), len(table))
    except InputError:
        return _words(table.column(column))


def table_labels(table: Table, count: int) -> np.ndarray:
    """The labels in a table of their own, for `count` rows of data.

    A heading above words, or pandas's 0 above numbers, looks like more labels. The count tells them apart.
    """
    if (column := label_column_of(table)) is not None:
        return column_labels(table, column)
    extra = len(table) - count
    if table.header is None and 0 < extra <= _MAX_HEADING:
        heading = table.rows[extra - 1]
        headed = replace(table, header=tuple(heading.cells), rows=table.rows[extra:])
        if label_column_of(headed) is not None or (extra == 1 and numbers_the_columns(heading)):
            return table_labels(headed, count)
        if table.width == 1 and _begins_with_other_words(column_labels(table, 0), extra):
            return column_labels(headed, 0)
    if table.width == 1:
        return column_labels(table, 0)
    return _labels_across(table)


def _begins_with_other_words(labels: np.ndarray, extra: int) -> bool:
    return labels.dtype.kind == "U" and not np.isin(labels[:extra], labels[extra:]).any()


def _labels_across(table: Table) -> np.ndarray:
    """Labels typed along one line, or one-hot rows."""
    with suppress(InputError):  # words
        values = table.floats()
        if len(table) == 1:
            return values[0]
        if _is_one_hot(values):
            return values
    if len(table) == 1:
        return _words(table.cells()[0])
    raise InputError(f"has {table.width} columns: keep only the labels, or name their column 'label'")


def _is_one_hot(array: np.ndarray) -> bool:
    if array.dtype.kind not in "biuf":
        return False
    return bool(np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all())


def _refuse_missing(words: list[str]) -> None:
    for word in dict.fromkeys(words):
        if word.strip().casefold() in MISSING:
            raise InputError(f"label {words.index(word) + 1} is {word!r}: give each row a class")


def _words(cells: list[str]) -> np.ndarray:
    """Cat and cat are one class, under its commonest spelling. A and a, or \\Pi and \\pi, are two."""
    words = [unicodedata.normalize("NFKC", cell) for cell in cells]
    _refuse_missing(words)
    spellings: dict[str, str] = {}
    classes = {}
    for word, _ in Counter(words).most_common():
        is_word = len(word) > 1 and word[0].isalpha()
        key = word.casefold() if is_word else word
        classes[word] = spellings.setdefault(key, word)
    return np.array([classes[word] for word in words])
