"""Figures that go to a file, with no pyplot and so no window or global state."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from exactfd.core.files import PathLike, check_writable, replacing
from exactfd.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUFFIXES = (".png", ".svg", ".pdf")
_DOTS_PER_INCH = 150


def check_plot(path: PathLike | None) -> None:
    """Refuse, before the long work, a figure that could not be saved after it."""
    if path is not None and Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"cannot draw {path}: expected a name that ends in .png, .svg or .pdf")
    check_writable(path)


@contextmanager
def figure(path: PathLike, size: tuple[float, float] = (7.0, 5.0)) -> Iterator["Figure"]:
    """Yield an empty figure, `size` inches large, and save it whole if the block ends well.

    A wrong suffix or an unwritable path is refused before the block runs.
    """
    check_plot(path)
    with replacing(path) as scratch:
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        canvas = Figure(figsize=size, layout="constrained")
        yield canvas
        with rc_context({"pdf.fonttype": 42}):  # TrueType: many publishers refuse the default, Type 3
            canvas.savefig(scratch, dpi=_DOTS_PER_INCH)
