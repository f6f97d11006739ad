"""Any domain as a few bounded boxes, in homogeneous coordinates. `evidence.Proof` gives the rule."""

from fractions import Fraction

import numpy as np

from exactfd.core.box import Box
from exactfd.core.layer import Layer

ONE = 1 << 30  # the coordinate 1, in fixed point


class Charts:
    """The coordinates (v, t) stand for the input `anchors + steps * v / t`.

    Each row of `faces` has the centres of a box of coordinates, and then its radii. A bounded domain is the
    one face t = 1. Each infinite end adds a face on which t runs down to 0.
    """

    def __init__(self, first: Layer, domain: Box) -> None:
        anchors = []
        steps = []
        centres = []
        fixed = [(len(domain.sides), ONE)]  # for each face, the coordinate that it fixes and its value
        for i, (low, high) in enumerate(domain.sides):
            if low is None or high is None:
                anchors.append(Fraction(low or high or 0))
                steps.append(_distance_of_walls(first, i))
            else:
                anchors.append((low + high) / 2)
                steps.append((high - low) / 2)
            if low is None:
                fixed.append((i, -ONE))
            if high is None:
                fixed.append((i, ONE))
            centres.append(((high is None) - (low is None)) * ONE // 2)
        self.anchors = np.array(anchors, object)
        self.steps = np.array(steps, object)
        whole = np.array([*centres, ONE // 2])
        self.faces = np.tile(np.append(whole, ONE - np.abs(whole)), (len(fixed), 1))
        for face, (i, value) in zip(self.faces, fixed, strict=True):
            face[i] = value
            face[len(whole) + i] = 0


def _distance_of_walls(first: Layer, i: int) -> Fraction:
    """About how far out along input i the walls lie. As a step, it gives each face a like share of them."""
    matrix, denominator = first.integers
    biases = np.abs(matrix[:, -1]).sum() or denominator
    weights = np.abs(matrix[:, i]).sum() or denominator
    return Fraction(biases, weights)
