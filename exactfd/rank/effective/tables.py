"""A result that is a short table: how it shows in a terminal and a notebook, and how it is saved."""

import html
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from exactfd.core.files import PathLike

_SHOWN_ROWS = 60


class Tabular(ABC):
    """`rows` are named tuples, which `pandas.DataFrame` takes."""

    rows: Sequence[Any]

    @abstractmethod
    def _show(self, row: Any) -> dict[str, str]:
        """A row's cells under their headings."""

    @abstractmethod
    def _frame(self) -> tuple[str, list[str]]:
        """The title, and the lines under the table."""

    def write_table(self, path: PathLike) -> None:
        from exactfd.formats import write_table

        write_table(path, self.rows[0]._fields if self.rows else ["dimension"], self.rows)

    def __str__(self) -> str:
        title, remarks = self._frame()
        step = max(1, math.ceil(len(self.rows) / _SHOWN_ROWS))
        first = (len(self.rows) - 1) % step  # so that the last row is shown
        shown = [self._show(row) for row in self.rows[first::step]]
        cells = [list(shown[0]), *(list(row.values()) for row in shown)] if shown else []
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  " + "  ".join(map(str.rjust, row, widths)) for row in cells]
        thinned = [f"One row in {step} of {len(self.rows):,} is shown."] if step > 1 else []
        return "\n".join([title, *lines, *thinned, *remarks])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"
