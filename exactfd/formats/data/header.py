"""Where a table's data lies: below its titles and the names of its columns, and above any totals."""

import re

from exactfd.errors import InputError
from exactfd.formats.data.dialect import BREAK, TableRow, is_number

_TITLE_ROWS = 50  # more rows of words than this are data
_SAMPLE_ROWS = 5
_TYPED_ROWS = 10  # a table shorter than this, of short numbers, was typed and not written by pandas
_TYPED_COLUMNS = 16  # nobody types the point 0, 1, ..., 16
_SLIP_SHARE = 1 / 20  # more words than this in a column of numbers are no slips
_TOTAL = re.compile(r"((grand )?totals?|sum|mean|average):?", re.I)
_LONG_DECIMAL = re.compile(r"[.,]\d{6}")


def split_header(rows: list[TableRow], has_header: bool | None) -> tuple[list[str] | None, list[TableRow]]:
    """The names of the columns, if there are any, and the data.

    `has_header` settles whether a first row that looks like data is a header.
    """
    typical = _typical_cells(rows)
    start = _first_data_row(rows, typical)
    if start == 0 and len(rows) > 1:
        if rows[0].text.startswith(BREAK) and numbers_the_columns(rows[0]):  # no point lacks its first cell
            has_header = True
        elif has_header is None:
            has_header = _is_numbered_header(rows)
        start = int(has_header)
    if start == 0:
        return None, rows
    names = rows[start - 1].cells
    if start > 1 and _are_units(rows[start - 1], rows[start - 2], len(typical)):
        names = rows[start - 2].cells
    if len(names) < len(typical):  # a title
        return None, rows[start:]
    return names, rows[start:]


def without_totals(rows: list[TableRow]) -> list[TableRow]:
    """Spreadsheets end a table with rows such as "Total", which are no points."""
    while len(rows) > 1 and rows[-1].width > 1:
        word = rows[-1].cells[0]
        if not _TOTAL.fullmatch(word) or any(row.text.startswith(word) for row in rows[:-1]):
            break
        rows = rows[:-1]
    return rows


def _are_units(row: TableRow, above: TableRow, width: int) -> bool:
    """Whether a row gives units for the names just above it: some are in brackets, or are left out."""
    if above.line + 1 != row.line or above.width < width or not all(above.cells[1:]):
        return False
    has_gaps = row.width < width or not all(row.cells[1:])
    return has_gaps or any(cell[:1] in ("(", "[") for cell in row.cells)


def numbers_the_columns(row: TableRow) -> bool:
    """Whether a row is the 0, 1, 2, ... that pandas writes above columns that have no names."""
    numbers = [cell for cell in row.cells if is_number(cell)]
    return bool(numbers) and numbers == [str(i) for i in range(len(numbers))]


def _numeric_columns(cells: list[str]) -> set[int]:
    return {i for i, cell in enumerate(cells) if is_number(cell)}


def _typical_cells(rows: list[TableRow]) -> list[str]:
    """Of the last few rows, the one with most numbers."""
    if rows[0].text.startswith(BREAK):  # the numbered columns of pandas may hold more numbers than the data
        return rows[-1].cells
    last_rows = [row.cells for row in reversed(rows[-_SAMPLE_ROWS:])]
    return max(last_rows, key=lambda cells: len(_numeric_columns(cells)))


def _first_data_row(rows: list[TableRow], typical: list[str]) -> int:
    """A row is data once it has a number where a typical row does.

    So a slip in the first row of data is reported, and is not taken for a header. A table of words alone
    has no header that we could tell.
    """
    columns = _numeric_columns(typical)
    for start, row in enumerate(rows[:_TITLE_ROWS]):
        if _is_data(row.cells, columns, len(typical)):
            is_labels = len(typical) == 1 and _mixes_words(rows[start:])
            return 0 if is_labels else start
    return 0


def _is_data(cells: list[str], columns: set[int], width: int) -> bool:
    if len(cells) == width == 1:
        return is_number(cells[0]) or re.match(r"[-+]?\.?\d", cells[0]) is not None
    begins_with_word = cells[0][:1].isalpha() and not is_number(cells[0])
    if begins_with_word and len(cells) != width and len(columns) == width:  # a title such as "Run,7"
        return False
    return bool(columns & _numeric_columns(cells))


def _mixes_words(column: list[TableRow]) -> bool:
    """Whether a column holds labels such as A, B, 1, 2, and not numbers with the odd slip."""
    words = sum(not is_number(row.text.strip()) for row in column)
    return words > max(1, len(column) * _SLIP_SHARE)


def _is_numbered_header(rows: list[TableRow]) -> bool:
    """Whether the first row is pandas's 0, 1, 2, ... and no point. Where it may be either, ask."""
    first = rows[0]
    if not numbers_the_columns(first):
        return False
    if first.width > _TYPED_COLUMNS:
        return True
    if _begins_a_progression(rows):
        return False
    columns = _numeric_columns(first.cells)
    below = [cell for row in rows[1 : 1 + _SAMPLE_ROWS] for i, cell in enumerate(row.cells) if i in columns]
    all_decimals = all(re.search(r"[.,e]", cell) for cell in below)
    by_program = all_decimals and any(_LONG_DECIMAL.search(cell) for cell in below)
    if by_program and first.width > 2:  # it would have written the point as 0.0, 1.0, 2.0
        return True
    unlike_the_rest = all_decimals and first.width > 1 and len(rows) > 3
    if by_program or unlike_the_rest or len(rows) > _TYPED_ROWS:
        raise InputError(
            f"line {first.line} may be a point, or a header with the numbers of the columns: "
            "add --header or --no-header"
        )
    return False


def _begins_a_progression(rows: list[TableRow]) -> bool:
    """Whether the first column begins 0, h, 2h, as a grid does."""
    try:
        step, twice = (float(row.cells[0].replace(",", ".")) for row in rows[1:3])
    except ValueError:
        return False
    is_whole = step.is_integer()  # small integers begin so by chance, so all rows must go on in that way
    if is_whole and any(row.cells[0] != str(i * int(step)) for i, row in enumerate(rows[:_TYPED_ROWS])):
        return False
    return step != 0 and twice == 2 * step
