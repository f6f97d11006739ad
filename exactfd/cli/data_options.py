"""What the commands that read a data set share."""

import math

import click
import numpy as np

from exactfd.cli import options, output
from exactfd.errors import InputError
from exactfd.intrinsic.cloud import as_rows
from exactfd.intrinsic.datasets import Data, read_data
from exactfd.intrinsic.estimators import METHODS

array_option = click.option("--array", metavar="NAME", help="Which array to take from an .npz file.")
label_column_option = click.option(
    "--label-column", metavar="COLUMN", help="A table's column of labels: its name, or its place from 1."
)
scale_option = click.option(
    "--scale", type=float, help="Multiply the network's inputs by this.  [default: 1/255 for bytes, else 1]"
)


def k_option(default: int) -> options.Decorator:
    return click.option("-k", "--neighbours", "k", default=default, help="The number of nearest neighbours.")


def method_option(default: str) -> options.Decorator:
    choice = click.Choice(list(METHODS), case_sensitive=False)
    return click.option("--method", type=choice, default=default, help="The estimator.")


def open_data(path: str, array: str | None, label_column: str | None) -> Data:
    data = read_data(path, array, label_column)
    for line in data.notes:
        output.note(f"{path}: {line}")
    return data


def scaled(data: Data, scale: float | None) -> np.ndarray:
    """The rows as a network should see them. Networks are trained on pixels from 0 to 1, not on bytes."""
    if scale is None and data.pixels:
        output.note("the data is stored as bytes, and is divided by 255 for the network; --scale 1 keeps it")
        return data.rows / np.float32(255)
    if scale is not None and not (math.isfinite(scale) and scale):
        raise InputError(f"--scale is {scale}: expected a finite number other than 0")
    if scale in (None, 1):
        return data.rows
    with np.errstate(over="ignore"):
        return as_rows(data.rows * np.float64(scale), f"the data times {scale:g}")
