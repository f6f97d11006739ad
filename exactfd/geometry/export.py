"""Regions as a table that pandas reads."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from exactfd.errors import InputError
from exactfd.files import PathLike
from exactfd.network import Box, Network
from exactfd.network.numbers import nearest_floats

MAX_VOLUME_INPUTS = 3  # past this, a region has too many simplices for its volume to be routine


def check_table_name(path: PathLike) -> None:
    if not Path(path).name.lower().removesuffix(".gz").endswith((".csv", ".tsv")):
        raise InputError(
            f"cannot write {path}: expected a name that ends in .csv or .tsv, with or without .gz"
        )


def write_regions(path: PathLike, net: Network, domain: Box, regions: Iterable[Any]) -> None:
    """A row a region, as they come. Numbers are exact values rounded once; `exact_point` is not rounded."""
    from exactfd.formats import write_table

    check_table_name(path)
    inputs, outputs = range(1, net.inputs + 1), range(1, net.outputs + 1)
    volumes = ["volume"] * (domain.is_bounded and net.inputs <= MAX_VOLUME_INPUTS)
    header = ["pattern", "smooth", *(f"x{j}" for j in inputs)]
    header += [*(f"A{i}_{j}" for i in outputs for j in inputs), *(f"b{i}" for i in outputs), *volumes]

    def row(region: Any) -> list[Any]:
        point, (matrix, offsets) = region.point, region.affine_map
        numbers = [*point, *(a for line in matrix for a in line), *offsets, *(region.volume for _ in volumes)]
        rounded = nearest_floats(np.array(numbers, object)).tolist()
        return [region.label, region.smooth, *rounded, " ".join(map(str, point))]

    write_table(path, [*header, "exact_point"], map(row, regions))
