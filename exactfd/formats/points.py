"""A batch of points from a file."""

import io
from pathlib import Path

import numpy as np

from exactfd.core.files import PathLike, read_bytes
from exactfd.core.numbers import exact_array
from exactfd.errors import InputError
from exactfd.formats.guards import check_size, naming, parsing
from exactfd.formats.table import read_table


def read_points(path: PathLike, inputs: int | None = None) -> np.ndarray:
    """An exact array with a row for each point, from a .npy file or a table.

    Given the network's number of `inputs`, a table of another width is refused with the likely cause.

    >>> path = getfixture("tmp_path") / "points.csv"
    >>> _ = path.write_text("x,y\\n0.1,2\\n")
    >>> read_points(path).tolist()
    [[Fraction(1, 10), Fraction(2, 1)]]
    """
    with naming(path):
        if Path(path).name.lower().removesuffix(".gz").endswith(".npy"):
            with parsing("not a whole .npy file of numbers"):
                array = np.lib.format.read_array(io.BytesIO(read_bytes(path)), allow_pickle=False)
            check_size(array.shape, "the array")
            return exact_array(array, "points")
        table = read_table(path)
        points = table.exact()
        if inputs == 1 and table.width == 2 and table.may_be_one_column():
            raise InputError("expected one column; if the commas are decimal marks, add a first line sep=;")
        if inputs is None or table.width == inputs:
            return points
        if inputs == 1 and len(table) == 1 and table.header is None:  # typed along one line
            return points.T
        names = f" ({', '.join(table.header):.80})" if table.header else ""
        raise InputError(f"has {table.width} columns{names} but the network has {inputs} inputs")
