"""From a text file to rows of cells. CleverCSV tells the delimiter, and Python's csv reads the quotes."""

import codecs
import csv
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from exactfd.core.files import PathLike, read_bytes
from exactfd.errors import InputError

# A row is kept as one string with this between its cells: a list of 47 million cells would take gigabytes.
BREAK = "\x01"
# What stands where a number should, even if it is no finite one. Such a cell is never a column's name.
NUMBER = re.compile(
    r"[-+\N{MINUS SIGN}]?((\d+([.,]\d+)*\.?|[.,]\d+)(e[-+]?\d+|/\d+)?|inf(inity)?|nan)|#?n/?a|null", re.I
)
MAX_ROWS = 10_000_000  # each costs about 200 bytes beyond its text
MAX_LINE = 1 << 22  # characters: room for a 224 x 224 colour image with every digit of its float64s
_DELIMITERS = "\t;|,"
_SAMPLE_LINES = 5  # taken from the end, where no title can mislead the detector
_SAMPLE_WIDTH = 2000  # characters of each: the detector takes a microsecond or so for every one
_STATED_DELIMITER = re.compile(r'"?sep=(.)"?\W*', re.I)  # Excel's way to name it, on the first line
_OTHER_FORMATS = {
    b"PK\x03\x04": "a workbook (.xlsx, .ods) or another zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook (.xls)",
    b"PAR1": "a Parquet file",
    b"\x89HDF": "an HDF5 file",
    b"\x1f\x8b": "gzipped, though its name does not end in .gz",
    codecs.BOM_UTF16_LE: "UTF-16 text",
    codecs.BOM_UTF16_BE: "UTF-16 text",
}


class TableRow(NamedTuple):
    """A row's number of line in the file, and its cells with `BREAK` between them."""

    line: int
    text: str

    @property
    def cells(self) -> list[str]:
        return [cell.strip() for cell in self.text.split(BREAK)]

    @property
    def width(self) -> int:
        return self.text.count(BREAK) + 1


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def read_rows(path: PathLike) -> tuple[list[TableRow], str]:
    """The rows that hold anything, without empty cells at their ends, and the delimiter."""
    lines = _lines(_text(read_bytes(path)))
    if stated := _STATED_DELIMITER.fullmatch(lines[0]):
        delimiter = stated[1]
        lines[0] = ""
    else:
        delimiter = _delimiter(lines)
    rows = list(_rows(lines, delimiter))
    if not any(row.text for row in rows):
        raise InputError("the table is empty")
    if any(BREAK in row.text for row in rows):
        rows = [row for row in rows if row.text]
    return _without_margin(rows), delimiter


def _text(content: bytes) -> str:
    cure = "save it as CSV in UTF-8"
    for signature, name in _OTHER_FORMATS.items():
        if content.startswith(signature):
            raise InputError(f"is {name}: {cure}")
    if b"\0" in content or BREAK.encode() in content:
        raise InputError(f"is binary or UTF-16, not a text table: {cure}")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"line {line} is not UTF-8, but in an older encoding such as Windows-1252 (cp1252): {cure}"
        ) from error


def _lines(text: str) -> list[str]:
    """The lines, with each comment made blank."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > MAX_ROWS:
        raise InputError(f"has more than the limit of {MAX_ROWS:,} lines")
    lines = text.split("\n")
    if max(map(len, lines)) > MAX_LINE:
        raise InputError(f"has a line of more than the limit of {MAX_LINE:,} characters")
    return ["" if _is_comment(line) else line for line in lines]


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("# ", "//", "```")) or line.strip() == "#"


def _delimiter(lines: list[str]) -> str:
    filled = (line.strip() for line in reversed(lines) if line.strip(_DELIMITERS + ' "'))
    last_lines = list(itertools.islice(filled, _SAMPLE_LINES))
    if not last_lines:
        return ","
    if _is_spaced_numbers(last_lines[0]):
        return " "
    candidates = [mark for mark in _DELIMITERS if mark in last_lines[0]]
    if len(candidates) < 2:
        return candidates[0] if candidates else ","
    from clevercsv import Detector

    sample = "\n".join(line[:_SAMPLE_WIDTH] for line in reversed(last_lines))
    dialect = Detector().detect(sample, delimiters=candidates)
    if dialect is None or not dialect.delimiter:
        marks = " or ".join(map(repr, candidates))
        raise InputError(f"its cells may be parted by {marks}: add a first line such as sep=;")
    return dialect.delimiter


def _is_spaced_numbers(line: str) -> bool:
    """Spaces part only numbers, never words: "red fox" is one label."""
    return " " in line and "\t" not in line and all(is_number(cell.strip('"')) for cell in line.split())


def _rows(lines: list[str], delimiter: str) -> Iterator[TableRow]:
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        if '"' in line:
            following = (later for _, later in numbered)
            text = _unquoted(line, following, delimiter, number)
        elif delimiter == " ":
            text = BREAK.join(line.split())
        else:
            text = line.replace(delimiter, BREAK)
        text = text.rstrip(BREAK + " \t")
        if text or line == '""':  # which is how pandas writes a missing value in a single column
            yield TableRow(number, text)


def _unquoted(line: str, following: Iterator[str], delimiter: str, number: int) -> str:
    """One row. It takes lines from `following` while a quoted cell goes on."""
    lines = (each + "\n" for each in itertools.chain([line.strip(" ")], following))
    try:
        return BREAK.join(next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
    except csv.Error as error:
        raise InputError(f"line {number}: a quotation mark is never closed ({error})") from None


def _without_margin(rows: list[TableRow]) -> list[TableRow]:
    """A spreadsheet's table need not begin in column A."""
    if not all(row.text.startswith(BREAK) for row in rows):
        return rows
    margin = min(len(row.text) - len(row.text.lstrip(BREAK)) for row in rows)
    return [TableRow(row.line, row.text[margin:]) for row in rows]
