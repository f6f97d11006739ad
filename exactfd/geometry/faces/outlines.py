"""The walls of a slice, for drawing. Which walls there are is exact; only their places are rounded."""

from dataclasses import dataclass

import numpy as np

from exactfd.core.budget import Budget
from exactfd.geometry.faces.subdivision import Subdivision
from exactfd.geometry.slices import Slice

MAX_DRAWN = 300_000  # regions; they are smaller than a pixel long before that
MAX_SIGNS = 2_000_000  # patterns along a line are kept up to this many signs in all


@dataclass(frozen=True)
class Outlines:
    count: int
    ends: np.ndarray  # of each piece of wall: one point on a line, two in a plane; NaN if at infinity
    gates: np.ndarray  # for each piece, the first gate that changes across it
    signs: np.ndarray | None  # on a line, the regions' patterns from left to right, unless there are too many


def outlines(section: Slice, budget: Budget) -> Outlines:
    whole = Subdivision(section.network, section.window, budget, section.extra_gates, most=MAX_DRAWN)
    walls = whole.walls()
    regions = whole.regions()
    ends = whole.faces.ends(walls.facets, section.network.inputs)
    signs = None
    if section.network.inputs == 1 and len(regions) * section.source.gates <= MAX_SIGNS:
        signs = whole.patterns(regions)[_left_to_right(whole, regions)]
    return Outlines(len(regions), ends, walls.gates - section.extra_gates, signs)


def _left_to_right(whole: Subdivision, intervals: np.ndarray) -> np.ndarray:
    """The order of the cells of a bounded line, by their middles."""
    return np.argsort(whole.faces.ends(intervals, 2).mean(axis=(1, 2)), kind="stable")
