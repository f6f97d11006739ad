"""A table of text, and its columns as words, floats or exact numbers."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from exactfd.core.files import PathLike
from exactfd.core.numbers import exact_array, fractions, nearest_floats, rational
from exactfd.errors import InputError
from exactfd.formats.data.decimals import are_short, exact_decimals
from exactfd.formats.data.dialect import BREAK, TableRow, is_number, read_rows
from exactfd.formats.data.header import split_header, without_totals
from exactfd.formats.guards import listing, naming

MAX_EXACT_CELLS = 10_000_000  # a gigabyte as fractions
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
_SPLIT_DECIMAL = re.compile(rf"[-+]?\d+({BREAK}\d+([eE][-+]?\d+)?)?")
_UNNAMED = re.compile(r"(Unnamed: 0(\.\d+)*)?")  # pandas's and R's row numbers, saved once or more often

Columns = Sequence[int | str] | None


@dataclass(frozen=True, repr=False)
class Table:
    """The rows of data in a file. `header` is None if no row of names stands above a column of numbers."""

    path: PathLike
    header: tuple[str, ...] | None
    width: int
    rows: list[TableRow]
    delimiter: str

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows and {self.width:,} columns from {self.path}>"

    def cells(self, limit: int | None = None) -> list[list[str]]:
        """Every cell as text, a list for each row, or for each of the first `limit`."""
        return [row.cells + [""] * (self.width - row.width) for row in self.rows[:limit]]

    def column(self, which: int | str) -> list[str]:
        """One column as text, by its position from 0 or by its name in any letter case."""
        index = self.index(which)
        padding = BREAK * index
        return [(row.text + padding).split(BREAK, index + 1)[index].strip() for row in self.rows]

    def index(self, which: int | str) -> int:
        """The position of a column."""
        if isinstance(which, str):
            names = [name.casefold() for name in self.header or ()]
            if which.strip().casefold() in names:
                return names.index(which.strip().casefold())
        elif -self.width <= which < self.width:
            return which % self.width
        known = listing(self.header) if self.header else f"{self.width} without names"
        raise InputError(f"{self.path}: there is no column {which!r}; the columns are {known}")

    def exact(self, columns: Columns = None) -> np.ndarray:
        """All columns, or those given, as an exact array: a decimal means its decimal value."""
        with naming(self.path):
            indices = self._indices(columns)
            if len(self) * len(indices) > MAX_EXACT_CELLS:
                raise InputError(f"holds more than the limit of {MAX_EXACT_CELLS:,} exact numbers")
            rows = self._numbers(indices)
            if are_short(row.text for row in rows) and (floats := _plain_floats(rows)) is not None:
                return exact_decimals(floats)
            exact_rows = [_exact_row(row, indices) for row in rows]
            if any(row.dtype == object for row in exact_rows):
                exact_rows = [fractions(row) for row in exact_rows]
            return np.array(exact_rows)

    def floats(self, columns: Columns = None) -> np.ndarray:
        """All columns, or those given, rounded to finite float64 numbers."""
        with naming(self.path):
            indices = self._indices(columns)
            rows = self._numbers(indices)
            if (floats := _plain_floats(rows)) is not None:
                return floats
            return np.array([_float_row(row, indices) for row in rows])

    def may_be_one_column(self) -> bool:
        """Whether rows such as 1,5 could be single numbers with a decimal comma."""
        return self.delimiter == "," and all(_SPLIT_DECIMAL.fullmatch(row.text) for row in self.rows)

    def _indices(self, columns: Columns) -> list[int]:
        if columns is None:
            return list(range(self.width))
        return [self.index(which) for which in columns]

    def _numbers(self, indices: list[int]) -> list[TableRow]:
        """The rows, cut down to the columns `indices`, with points for decimal commas."""
        needed = max(indices) + 1
        for row in self.rows:
            if row.width < needed:
                complaint = f"line {row.line} fills only {row.width} of the table's {self.width} columns"
                if self.may_be_one_column():
                    complaint += "; if its commas are decimal marks, add a first line sep=;"
                raise InputError(complaint)
        rows = self.rows
        if indices != list(range(self.width)):
            rows = [_cut_down(row, indices) for row in rows]
        return _with_decimal_points(rows, self.delimiter)


def _cut_down(row: TableRow, indices: list[int]) -> TableRow:
    cells = row.text.split(BREAK)
    return TableRow(row.line, BREAK.join([cells[i] for i in indices]))


def _plain_floats(rows: list[TableRow]) -> np.ndarray | None:
    """The rows by numpy's parser, which is the quick way; None if it fails on one or skips one as empty."""
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        values = np.loadtxt([row.text for row in rows], delimiter=BREAK, comments=None, ndmin=2)
        if len(values) == len(rows) and np.isfinite(values).all():
            return values
    return None


def _exact_row(row: TableRow, indices: list[int]) -> np.ndarray:
    try:
        return exact_array(row.cells, "the table")
    except InputError:
        for index, cell in zip(indices, row.cells, strict=True):
            rational(cell, f"line {row.line}, column {index + 1}")  # fails again, and names the place
        raise


def _float_row(row: TableRow, indices: list[int]) -> np.ndarray:
    if (floats := _plain_floats([row])) is not None:
        return floats[0]
    values = nearest_floats(_exact_row(row, indices))
    if not np.isfinite(values).all():
        raise InputError(f"line {row.line} has a number too large for float64")
    return values


def _with_decimal_points(rows: list[TableRow], delimiter: str) -> list[TableRow]:
    with_commas = (row for row in rows if "," in row.text)
    numbers = (
        (row.line, cell) for row in with_commas for cell in row.cells if "," in cell and is_number(cell)
    )
    first = next(numbers, None)
    if first is None:
        return rows
    line, cell = first
    all_like_thousands = _THOUSANDS.fullmatch(cell) and all(
        _THOUSANDS.fullmatch(other) for _, other in numbers
    )
    # Semicolons are what spreadsheets write where the comma is the decimal mark.
    if (all_like_thousands and delimiter != ";") or any("." in row.text for row in rows):
        raise InputError(
            f"line {line}: the comma in {cell!r:.40} may mark decimals or thousands; "
            "write every number with a decimal point and no separator of thousands"
        )
    return [TableRow(row.line, row.text.replace(",", ".")) for row in rows]


def read_table(path: PathLike, header: bool | None = None) -> Table:
    """A table with commas, semicolons, tabs, bars or spaces between its cells, gzipped or not.

    Titles, comments, blank rows, totals, and the unnamed row numbers of pandas and R are dropped.
    `header` says whether a first row of numbers is a header, where that is in doubt.

    >>> path = getfixture("tmp_path") / "points.csv"
    >>> _ = path.write_text("x;y\\n0,5;1\\n\\n2;-1/4\\n")
    >>> table = read_table(path)
    >>> table.header, table.floats().tolist(), table.column("Y")
    (('x', 'y'), [[0.5, 1.0], [2.0, -0.25]], ['1', '-1/4'])
    """
    with naming(path):
        rows, delimiter = read_rows(path)
        names, rows = split_header(without_totals(rows), header)
    while names and len(names) > 1 and _UNNAMED.fullmatch(names[0]):
        names = names[1:]
        rows = [TableRow(row.line, row.text.partition(BREAK)[2]) for row in rows]
    width = max(row.width for row in rows)
    if names is None:
        return Table(path, None, width, rows, delimiter)
    return Table(path, tuple(names), max(width, len(names)), rows, delimiter)
