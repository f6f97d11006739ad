"""The walls of a slice, for drawing. Which walls there are is exact; only their places are rounded."""

from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.limits import TooLarge
from exactfd.core.numbers import nearest_floats
from exactfd.geometry.blocks import Cells
from exactfd.geometry.slices import Slice

MAX_DRAWN = 300_000  # regions; they are smaller than a pixel long before that
_BLUR = 1e-5  # of the window, and so well under a pixel
MAX_SIGNS = 2_000_000  # patterns along a line are kept up to this many signs in all


@dataclass(frozen=True)
class Outlines:
    count: int
    ends: np.ndarray  # of each piece of wall: one point on a line, two in a plane; NaN if at infinity
    gates: np.ndarray  # for each piece, the first gate that changes across it
    signs: np.ndarray | None  # on a line, the regions' patterns from left to right, unless there are too many


def outlines(section: Slice, budget: Budget) -> Outlines:
    """Each piece of wall is taken from the region on its positive side."""
    parts, count = [], 0
    for block, inside in section.blocks(budget):
        parts.append((block, inside))
        if (count := count + len(inside)) > MAX_DRAWN:
            raise TooLarge(f"cannot draw more than {MAX_DRAWN:,} regions: choose a smaller box")
    size, extra = section.network.inputs, section.extra_gates
    keep_signs = size == 1 and count * section.source.gates <= MAX_SIGNS
    widths = [
        Fraction(1) if low is None or high is None else high - low for low, high in section.window.sides
    ]
    blur = (_BLUR * nearest_floats(np.array(widths))).tolist()
    ends, gates, lefts, patterns = [], [], [], []
    for block, inside in parts:
        budget.report(f"drawing {count:,} regions")
        for i, signs in zip(inside.tolist(), block.patterns()[inside], strict=True):
            budget.check()
            if isinstance(block, Cells):
                corners = block.locator.corners(block.packed, i, blur)
            else:
                corners = block.polyhedron(i).corners()
            on_wall = defaultdict(list)
            for corner, walls in corners:
                for wall in walls:
                    on_wall[wall].append(corner)
            for wall, own in on_wall.items():
                is_facet = len(own) == size or len(corners) == 2
                if (
                    is_facet
                    and extra <= wall < len(signs)
                    and (signs[wall] > 0 or not isinstance(block, Cells))
                ):
                    ends.append((own * size)[:size])  # a whole line has a single corner
                    gates.append(wall - extra)
            if keep_signs:
                lefts.append(sorted(corner for corner, _ in corners))
                patterns.append(signs)
    order = sorted(range(len(lefts)), key=lefts.__getitem__)
    along = np.array(patterns)[order] if keep_signs else None
    return Outlines(count, np.array(ends, float).reshape(-1, size, size), np.array(gates, int), along)
