"""What the commands that read a file of points share."""

import functools
import os
from collections.abc import Callable
from typing import Any

import click

from exactfd.cli.options import refuse_given

_READING = {
    "array": click.option("--array", metavar="NAME", help="Which array to take from an .npz file."),
    "label_column": click.option(
        "--label-column", metavar="COLUMN", help="A table's column of labels: its name, or its place from 1."
    ),
    "ignore": click.option(
        "--ignore-column", "ignore", multiple=True, metavar="COLUMN", help="A column that is no coordinate."
    ),
    "keep": click.option(
        "--keep-column", "keep", multiple=True, metavar="COLUMN", help="A column that is a coordinate."
    ),
    "header": click.option(
        "--header/--no-header", default=None, help="Whether a table's first row of numbers is a header."
    ),
    "scale": click.option(
        "--scale", metavar="S", help="Multiply the points by S.  [default: 1/255 for bytes into a network]"
    ),
}


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the options on how to read points, as one argument: `reading`, for `read_points`."""

    @functools.wraps(command)
    def bundled(**arguments: Any) -> Any:
        reading = {name: arguments.pop(name) for name in _READING}
        return command(reading=reading, **arguments)

    decorated: Callable[..., Any] = bundled
    for option in reversed(_READING.values()):
        decorated = option(decorated)
    return decorated


def check_reading(points: str | None = None, measure: str | None = None) -> None:
    """The options on how to read points need a file of them."""
    if points is None and not _is_file(measure):
        refuse_given(_READING, "without a file of points")


def open_points(path: str | None, inputs: int, reading: dict[str, Any]) -> Any:
    """The batch that --points names, or None."""
    if path is None:
        return None
    from exactfd.formats import read_points

    return read_points(path, inputs, **reading)


def open_measure(measure: str | None, inputs: int, reading: dict[str, Any]) -> Any:
    """The points in the file that --measure names, or else the name of a law."""
    if _is_file(measure):
        return open_points(measure, inputs, reading)
    return "normal" if measure is None else measure


def _is_file(measure: str | None) -> bool:
    if measure is None:
        return False
    from exactfd.rank.effective.measures import PARAMETERS

    is_law = measure.partition(":")[0].strip().lower() in PARAMETERS
    return not is_law and os.path.isfile(measure)


def estimator_options(k: int, method: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """-k and --method, with these defaults."""
    from exactfd.intrinsic.estimators import METHODS

    neighbours = click.option("-k", "--neighbours", "k", default=k, help="The number of nearest neighbours.")
    methods = click.Choice(list(METHODS), case_sensitive=False)
    estimator = click.option("--method", type=methods, default=method, help="The estimator.")
    return lambda command: neighbours(estimator(command))
