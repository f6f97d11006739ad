"""Options that take a few points, typed or in a file."""

from pathlib import Path
from typing import Any

import click

from exactfd.errors import InputError

_LONGEST_NAME = 4096  # of a file; typed points can be far longer than pathlib allows

through_option = click.option(
    "--through",
    metavar="P;Q[;R]",
    help="Keep to the line or plane through these points, as in '0,0,0;1,0,2', or through those in a file.",
)


def points_through(text: str | None, inputs: int) -> Any:
    """The points that --through gives, or None."""
    if text is None:
        return None
    if ";" not in text and not _names_a_file(text):
        raise InputError("--through: expected a file, or points with semicolons between them, in quotes")
    return open_points(text, inputs)


def open_points(text: str, inputs: int, **reading: Any) -> Any:
    """Points as typed, with semicolons between them, or from the file of that name."""
    if ";" in text or not _names_a_file(text):
        return [point.strip(" ()[]").replace(",", " ").split() for point in text.strip("; ").split(";")]
    from exactfd.formats import read_points

    return read_points(text, inputs, **reading)


def where(domain: object, points: Any) -> str:
    """Words for the domain, or for the slice through some points."""
    if points is None:
        return f"in {domain}"
    return "on the line" if len(points) == 2 else "on the plane"


def _names_a_file(text: str) -> bool:
    return Path(text[:_LONGEST_NAME]).suffix[1:].isalpha()
