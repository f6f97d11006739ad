"""Read and write CSV tables."""

import csv
import gzip
import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from exactfd.core.files import PathLike, read_text, replacing
from exactfd.core.numbers import exact_array, nearest_floats, rational
from exactfd.errors import InputError
from exactfd.formats.dialect import BREAK, NUMBER, Row, split_header, split_rows
from exactfd.formats.guards import listing, naming

MAX_ROWS = 10_000_000  # each costs about 200 bytes beyond its text
MAX_EXACT_CELLS = 10_000_000  # a gigabyte as fractions
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")


@dataclass(frozen=True, repr=False)
class Table:
    """The rows of data in a file. `header` is None if no row of names stands above a column of numbers."""

    path: PathLike
    header: tuple[str, ...] | None
    width: int
    _rows: list[Row]
    _delimiter: str

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows and {self.width:,} columns from {self.path}>"

    def cells(self) -> list[list[str]]:
        """Every cell as text, a list for each row."""
        return [(cells := row.cells) + [""] * (self.width - len(cells)) for row in self._rows]

    def column(self, which: int | str) -> list[str]:
        """One column as text, by its position from 0 or by its name in any letter case."""
        index = self.index(which)
        return [(row.text + BREAK * index).split(BREAK, index + 1)[index].strip() for row in self._rows]

    def index(self, which: int | str) -> int:
        """The position of a column."""
        names = [name.casefold() for name in self.header or ()]
        if isinstance(which, str) and which.strip().casefold() in names:
            return names.index(which.strip().casefold())
        if not isinstance(which, str) and -self.width <= which < self.width:
            return which % self.width
        known = listing(self.header) if self.header else f"{self.width} without names"
        raise InputError(f"{self.path}: there is no column {which!r}; the columns are {known}")

    def exact(self, columns: Sequence[int | str] | None = None) -> np.ndarray:
        """All columns, or those given, as an exact array: a decimal means its decimal value."""
        with naming(self.path):
            if len(self) * (len(columns) if columns else self.width) > MAX_EXACT_CELLS:
                raise InputError(f"holds more than the limit of {MAX_EXACT_CELLS:,} exact numbers")
            rows = self._numbers(columns)
            try:
                return exact_array([row.text.split(BREAK) for row in rows], "the table")
            except InputError:
                for row in rows:
                    self._check(row, columns)
                raise

    def floats(self, columns: Sequence[int | str] | None = None) -> np.ndarray:
        """All columns, or those given, rounded to finite float64 numbers."""
        with naming(self.path):
            rows = self._numbers(columns)
            # numpy's parser is the quick way; what it fails on, or skips as empty, is read row by row.
            with suppress(ValueError), warnings.catch_warnings(action="ignore"):
                values = np.loadtxt([row.text for row in rows], delimiter=BREAK, comments=None, ndmin=2)
                if len(values) == len(rows) and np.isfinite(values).all():
                    return values
            return np.array([self._row_floats(row, columns) for row in rows])

    def _row_floats(self, row: Row, columns: Sequence[int | str] | None) -> np.ndarray:
        with suppress(ValueError):
            values = np.array(row.text.split(BREAK), dtype=np.float64)
            if np.isfinite(values).all() and "_" not in row.text:
                return values
        self._check(row, columns)
        values = nearest_floats(exact_array(row.cells, "the table"))
        if not np.isfinite(values).all():
            raise InputError(f"line {row.line} has a number too large for float64")
        return values

    def _check(self, row: Row, columns: Sequence[int | str] | None) -> None:
        for i, cell in enumerate(row.cells):
            rational(
                cell, f"line {row.line}, column {(i if columns is None else self.index(columns[i])) + 1}"
            )

    def _numbers(self, columns: Sequence[int | str] | None) -> list[Row]:
        """The rows, cut down to `columns`, with points for decimal commas."""
        rows = self._rows
        needed = self.width if columns is None else max(map(self.index, columns)) + 1
        if short := next((row for row in rows if row.text.count(BREAK) + 1 < needed), None):
            hint = "; if its commas are decimal marks, add a first line sep=;"
            raise InputError(
                f"line {short.line} fills only {len(short.cells)} of the table's {self.width} columns"
                + (hint if self.may_be_one_column() else "")
            )
        if columns is not None:
            indices = [self.index(which) for which in columns]
            split = ((row.line, row.text.split(BREAK)) for row in rows)
            rows = [Row(line, BREAK.join([cells[i] for i in indices])) for line, cells in split]
        return _with_decimal_points(rows, self._delimiter)

    def may_be_one_column(self) -> bool:
        """Whether rows such as 1,5 could be single numbers with a decimal comma."""
        pattern = re.compile(rf"[-+]?\d+({BREAK}\d+([eE][-+]?\d+)?)?")
        return self._delimiter == "," and all(pattern.fullmatch(row.text) for row in self._rows)


def _with_decimal_points(rows: list[Row], delimiter: str) -> list[Row]:
    commas = ((row.line, cell) for row in rows if "," in row.text for cell in row.cells if "," in cell)
    numbers = ((line, cell) for line, cell in commas if NUMBER.fullmatch(cell))
    if (first := next(numbers, None)) is None:
        return rows
    line, cell = first
    # Semicolons are what spreadsheets write where the comma is the decimal mark.
    grouped = delimiter != ";" and _GROUPED.fullmatch(cell) and all(_GROUPED.fullmatch(c) for _, c in numbers)
    if grouped or any("." in row.text for row in rows):
        raise InputError(
            f"line {line}: the comma in {cell!r:.40} may mark decimals or thousands; "
            "write every number with a decimal point and no separator of thousands"
        )
    return [Row(row.line, row.text.replace(",", ".")) for row in rows]


def read_table(path: PathLike) -> Table:
    """A table with commas, semicolons, tabs, bars or spaces between its cells, gzipped or not.

    Titles, comments, blank rows, and the unnamed column in which pandas and R number the rows are dropped.

    >>> path = getfixture("tmp_path") / "points.csv"
    >>> _ = path.write_text("x;y\\n0,5;1\\n\\n2;-1/4\\n")
    >>> table = read_table(path)
    >>> table.header, table.floats().tolist(), table.column("Y")
    (('x', 'y'), [[0.5, 1.0], [2.0, -0.25]], ['1', '-1/4'])
    """
    with naming(path):
        text = read_text(path)
        if max(text.count("\n"), text.count("\r")) > MAX_ROWS:
            raise InputError(f"has more than the limit of {MAX_ROWS:,} lines")
        rows, delimiter = split_rows(text)
        header, rows = split_header(rows)
    if header and header[0] in ("", "Unnamed: 0") and len(header) > 1:
        header, rows = header[1:], [Row(row.line, row.text.partition(BREAK)[2]) for row in rows]
    width = max(row.text.count(BREAK) for row in rows) + 1
    return Table(path, tuple(header) if header else None, max(width, len(header or ())), rows, delimiter)


def write_table(path: PathLike, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a CSV file whole or not at all: with tabs for .tsv, and gzipped for .gz.

    Floats keep every digit, fractions are p/q and None is an empty cell. Text that a spreadsheet would
    run as a formula gets an apostrophe in front.

    >>> path = getfixture("tmp_path") / "table.csv"
    >>> write_table(path, ["name", "value"], [["a, b", 0.1], ["=A1", -2]])
    >>> path.read_text().splitlines()
    ['name,value', '"a, b",0.1', "'=A1,-2"]
    """
    name = Path(path).name.lower()
    opener: Any = gzip.open if name.endswith(".gz") else open
    with replacing(path) as scratch, opener(scratch, "wt", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, delimiter="\t" if name.removesuffix(".gz").endswith(".tsv") else ",")
        writer.writerow(map(_as_text, header))
        writer.writerows([_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def _as_text(cell: str) -> str:
    """Signed numbers and patterns such as +-0 call no function and name no cell, so they stay as they are."""
    is_formula = re.match(r"\s*([=@]|[-+].*[^\W\d])", cell, re.S) and not NUMBER.fullmatch(cell.strip())
    return "'" + cell if is_formula else cell
