"""Stretches of segments that each seem to lie in one region."""

from typing import NamedTuple

import numpy as np

NO_WALL = -1


class LinePieces(NamedTuple):
    """They come from floats, so nothing here is certain."""

    ends: np.ndarray  # (2, segments, inputs), in inner coordinates
    segment: np.ndarray
    step: np.ndarray  # the share of its segment at which a piece has its point
    gates: np.ndarray
    wall: np.ndarray  # the gate whose wall alone parts it from the piece before, or `NO_WALL`
    novel: np.ndarray  # whether it has a gate in a state that was not met before, or not beside this wall

    def points(self, chosen: np.ndarray) -> np.ndarray:
        return points_on(self.ends, self.segment[chosen], self.step[chosen])


def points_on(ends: np.ndarray, segments: np.ndarray, steps: np.ndarray) -> np.ndarray:
    return (1 - steps[:, None]) * ends[0, segments] + steps[:, None] * ends[1, segments]
