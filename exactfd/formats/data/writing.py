"""Writing CSV tables."""

import csv
import gzip
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from exactfd.core.files import PathLike, replacing
from exactfd.formats.data.dialect import is_number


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
    delimiter = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    with replacing(path) as scratch, opener(scratch, "wt", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, delimiter=delimiter)
        writer.writerow(map(_as_text, header))
        writer.writerows([_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)


def _as_text(cell: str) -> str:
    """Signed numbers and patterns such as +-0 call no function and name no cell, so they stay as they are."""
    is_formula = re.match(r"\s*([=@]|[-+].*[^\W\d])", cell, re.S) and not is_number(cell.strip())
    return "'" + cell if is_formula else cell
