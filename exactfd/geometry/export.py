"""Regions as a table that pandas reads."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.files import PathLike
from exactfd.core.numbers import nearest_floats
from exactfd.errors import InputError
from exactfd.geometry.affine import rounded_affine_maps
from exactfd.geometry.blocks import POINTS_AT_ONCE, Block
from exactfd.geometry.restriction import Restriction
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
    layer_starts = sorted(set(net.gate_offsets) - {0, net.gates})
    letters = np.insert(letters, layer_starts, ord(","), axis=1)
    return [row.tobytes().decode() for row in letters]


def write_regions(path: PathLike, part: Restriction, blocks: Iterable[Block], budget: Budget) -> None:
    """A row a region, as they come, in the user's units. Only `exact_point` is not rounded."""
    from exactfd.formats import write_table

    check_table_name(path)
    inputs = range(1, part.source.inputs + 1)
    header = ["pattern", "smooth", *(f"x{j}" for j in inputs)]
    for i in range(1, part.source.outputs + 1):
        header += [*(f"A{i}_{j}" for j in inputs), f"b{i}"]
    if _has_volumes(part):
        header.append("volume")
    header.append("exact_point")
    write_table(path, header, (row for block in blocks for row in _rows(part, block, budget)))


def _has_volumes(part: Restriction) -> bool:
    return part.domain.is_bounded and part.net.inputs <= MAX_VOLUME_INPUTS


def _rows(part: Restriction, block: Block, budget: Budget) -> Iterator[list[Any]]:
    for first in range(0, len(block), POINTS_AT_ONCE):
        budget.check()
        indices = range(len(block))[first : first + POINTS_AT_ONCE]
        patterns = block.patterns(indices.start, indices.stop)
        points = part.user_points(block.points(indices))
        maps = rounded_affine_maps(part.source, patterns, _TOLERANCE)
        columns = [nearest_floats(points), maps.reshape(len(indices), -1)]
        if _has_volumes(part):
            columns.append(block.volumes(indices, part.unit_volume, _TOLERANCE))
        numbers = np.column_stack(columns).tolist()
        smooth = (nonsmooth(part.net, patterns) < 0).tolist()
        for i, label in enumerate(labels(part.net, patterns)):
            yield [label, smooth[i], *numbers[i], " ".join(map(str, points[i]))]
