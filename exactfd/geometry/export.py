"""Regions as a table that pandas reads."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.core.files import PathLike
from exactfd.core.numbers import nearest_floats
from exactfd.errors import InputError
from exactfd.geometry.affine import rounded_affine_maps, unit_volume
from exactfd.geometry.blocks import POINTS_AT_ONCE, Block
from exactfd.geometry.smoothness import nonsmooth
from exactfd.network import Network

MAX_VOLUME_INPUTS = 3
# A float whose error bound is above this share of it is computed exactly instead. The bounds are loose:
# the true errors are typically under 1e-12.
_TOLERANCE = 1e-6


def check_table_name(path: PathLike) -> None:
    if not Path(path).name.lower().removesuffix(".gz").endswith((".csv", ".tsv")):
        raise InputError(f"cannot write {path}: expected a name that ends in .csv or .tsv, then perhaps .gz")


def labels(net: Network, signs: np.ndarray) -> list[str]:
    """Each row of signs as text, such as "+-+,0-"."""
    letters = np.frombuffer(b"-0+", np.uint8)[signs + 1]
    letters = np.insert(letters, sorted(set(net.gate_offsets) - {0, net.gates}), ord(","), axis=1)
    return [row.tobytes().decode() for row in letters]


def write_regions(path: PathLike, net: Network, domain: Box, blocks: Iterable[Block], budget: Budget) -> None:
    """A row a region, as they come, in the user's units. Only `exact_point` is not rounded."""
    from exactfd.formats import write_table

    check_table_name(path)
    inputs, outputs = range(1, net.inputs + 1), range(1, net.outputs + 1)
    with_volume = domain.is_bounded and net.inputs <= MAX_VOLUME_INPUTS
    header = ["pattern", "smooth", *(f"x{j}" for j in inputs)]
    for i in outputs:
        header += [*(f"A{i}_{j}" for j in inputs), f"b{i}"]
    rows = (row for block in blocks for row in _rows(net, block, with_volume, budget))
    write_table(path, [*header, *["volume"] * with_volume, "exact_point"], rows)


def _rows(net: Network, block: Block, with_volume: bool, budget: Budget) -> Iterator[list[Any]]:
    for first in range(0, len(block), POINTS_AT_ONCE):
        budget.check()
        indices = range(len(block))[first : first + POINTS_AT_ONCE]
        patterns = block.patterns(indices.start, indices.stop)
        points = net.user_points(block.points(indices))
        maps = rounded_affine_maps(net, patterns, _TOLERANCE)
        columns = [nearest_floats(points), maps.reshape(len(indices), -1)]
        if with_volume:
            columns.append(block.volumes(indices, unit_volume(net), _TOLERANCE))
        smooth = (nonsmooth(net, patterns) < 0).tolist()
        numbers = np.column_stack(columns).tolist()
        for label, flag, own, point in zip(
            labels(net, patterns), smooth, numbers, points.tolist(), strict=True
        ):
            yield [label, flag, *own, " ".join(map(str, point))]
