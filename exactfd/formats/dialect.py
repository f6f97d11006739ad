"""Find the cells, the header and the data in a table as people and spreadsheets save it."""

import csv
import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from exactfd.errors import InputError

# A row is kept as one string with this between its cells: a list of 47 million cells would take gigabytes.
BREAK = "\x01"
# What stands where a number should, even if it is no finite one. Such a cell is never a column's name.
NUMBER = re.compile(
    r"[-+\N{MINUS SIGN}]?((\d+([.,]\d+)*\.?|[.,]\d+)(e[-+]?\d+|/\d+)?|inf(inity)?|nan)|#?n/?a|null", re.I
)
MAX_LINE = 1 << 22  # characters: room for a 224 x 224 colour image with every digit of its float64s
_DELIMITERS = "\t;|,"
_TITLE_ROWS = 50  # more rows of words than this are data
_SAMPLE_ROWS = 5
_WIDE = 16  # nobody types the point 0, 1, ..., 16


class Row(NamedTuple):
    line: int
    text: str

    @property
    def cells(self) -> list[str]:
        return [cell.strip() for cell in self.text.split(BREAK)]


def split_rows(text: str) -> tuple[list[Row], str]:
    """The rows that hold anything, without empty cells at their ends, and the delimiter."""
    if "\0" in text or BREAK in text:
        raise InputError("not a text table; save it as CSV in UTF-8")
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    if max(map(len, lines)) > MAX_LINE:
        raise InputError(f"has a line of more than the limit of {MAX_LINE:,} characters")
    if stated := re.fullmatch(r'"?sep=(.)"?\W*', lines[0], re.I):  # Excel's way to name the delimiter
        lines[0] = ""
    last = next((line for line in reversed(lines) if line.strip(' \t;|,"') and not _is_comment(line)), "")
    delimiter = stated[1] if stated else _delimiter(last.strip())
    rows = []
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        if not _is_comment(line) and (
            joined := _join(line, numbered, delimiter, number).rstrip(BREAK + " \t")
        ):
            rows.append(Row(number, joined))
    if not rows:
        raise InputError("the table is empty")
    if all(row.text.startswith(BREAK) for row in rows):  # a table that does not begin in column A
        margin = min(len(row.text) - len(row.text.lstrip(BREAK)) for row in rows)
        rows = [Row(row.line, row.text[margin:]) for row in rows]
    return rows, delimiter


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("# ", "//")) or line.strip() == "#"


def _delimiter(line: str) -> str:
    """The one that makes most of a line of data into numbers. Spaces part only numbers, never words."""
    bare = re.sub(r'"[^"]*"', "0", line)

    def share(cells: list[str]) -> float:
        return sum(bool(NUMBER.fullmatch(cell.strip())) for cell in cells) / len(cells)

    shares = {mark: share(bare.split(mark)) for mark in _DELIMITERS if mark in bare}
    if " " in bare and share(bare.split()) == 1:
        shares[" "] = 1
    return max(shares, key=shares.__getitem__, default=",")


def _join(line: str, rest: Iterator[tuple[int, str]], delimiter: str, number: int) -> str:
    if '"' not in line:
        return BREAK.join(line.split()) if delimiter == " " else line.replace(delimiter, BREAK)
    following = (more + "\n" for _, more in rest)  # a quoted cell may span lines
    reader = csv.reader(
        chain([line.strip(" ") + "\n"], following), delimiter=delimiter, skipinitialspace=True
    )
    try:
        return BREAK.join(next(reader))
    except csv.Error as error:
        raise InputError(f"line {number}: a quotation mark is never closed ({error})") from None


def split_header(rows: list[Row]) -> tuple[list[str] | None, list[Row]]:
    """The column names, if there are any, and the data. Titles above them are dropped.

    A row is data once it has a number where the last rows do, so that a slip in the first row of data is
    reported, and is not taken for a header. A table of words alone has no header that we could tell.
    """
    model = max((row.cells for row in reversed(rows[-_SAMPLE_ROWS:])), key=lambda cells: len(_numeric(cells)))
    if rows[0].text.startswith(BREAK) and len(rows) > 1:  # the numbered columns of pandas are no model
        model = rows[-1].cells
    columns = _numeric(model)
    if not columns:
        return None, rows
    leading = enumerate(rows[:_TITLE_ROWS])
    start = next((i for i, row in leading if _is_data(row.cells, columns, len(model))), 0)
    if start and len(model) == 1 and _mixes_words(rows[start:]):
        return None, rows
    if start == 0 and len(rows) > 1 and _numbers_the_columns(rows[0], rows[1 : 1 + _SAMPLE_ROWS]):
        start = 1
    names = rows[start - 1].cells if start else []
    return (names if len(names) >= len(model) else None), rows[start:]


def _numeric(cells: list[str]) -> set[int]:
    return {i for i, cell in enumerate(cells) if NUMBER.fullmatch(cell)}


def _mixes_words(column: list[Row]) -> bool:
    """Whether a column holds labels such as A, B, 1, 2, and not numbers with the odd slip."""
    words = sum(not NUMBER.fullmatch(row.text.strip()) for row in column)
    return words > max(1, len(column) // 20)


def _is_data(cells: list[str], columns: set[int], width: int) -> bool:
    if len(cells) == width == 1:
        return bool(NUMBER.fullmatch(cells[0]) or re.match(r"[-+]?\.?\d", cells[0]))
    is_title = len(cells) != width and cells[0][:1].isalpha() and not NUMBER.fullmatch(cells[0])
    return bool(columns & _numeric(cells)) and not (is_title and len(columns) == width)


def _numbers_the_columns(first: Row, below: list[Row]) -> bool:
    """Whether the first row is the 0, 1, 2, ... that pandas writes above columns that have no names."""
    cells = first.cells
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
    if not numbers or numbers != [str(i) for i in range(len(numbers))]:
        return False
    if not cells[0] or len(numbers) > _WIDE:
        return True
    columns = _numeric(cells)
    values = [cell for row in below for i, cell in enumerate(row.cells) if i in columns]
    if not all(re.search(r"[.,e]", value) for value in values):
        return False
    # A program that wrote long decimals below would have written 0.0, 1.0, 2.0 for a point.
    by_program = any(re.search(r"[.,]\d{6}", value) for value in values)
    if by_program and len(cells) > 2:
        return True
    if by_program or (len(cells) > 1 and len(below) > 2):
        raise InputError(
            f"line {first.line} may be a point or the numbers of the columns: "
            "delete it, or write 0.0 for its 0 if it is a point"
        )
    return False
