"""What the commands that read a file of points share."""

import functools
import os
from collections.abc import Callable
from typing import Any

import click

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


def open_measure(measure: str, inputs: int, reading: dict[str, Any]) -> Any:
    """The points in the file that --measure names, or else the name of a law as it was given."""
    from exactfd.formats import read_points
    from exactfd.rank.effective.measures import PARAMETERS

    is_law = measure.partition(":")[0].strip().lower() in PARAMETERS
    if is_law or not os.path.isfile(measure):
        return measure
    return read_points(measure, inputs, **reading)


def estimator_options(k: int, method: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """-k and --method, with these defaults."""
    from exactfd.intrinsic.estimators import METHODS

    neighbours = click.option("-k", "--neighbours", "k", default=k, help="The number of nearest neighbours.")
    methods = click.Choice(list(METHODS), case_sensitive=False)
    estimator = click.option("--method", type=methods, default=method, help="The estimator.")
    return lambda command: neighbours(estimator(command))
