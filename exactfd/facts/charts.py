"""Any domain as a few bounded boxes, in homogeneous coordinates. `evidence.Proof` gives the rule."""

from fractions import Fraction

import numpy as np

from exactfd.core.box import Box
from exactfd.core.layer import DenseLayer

ONE = 1 << 30  # the coordinate 1, in fixed point


class Charts:
    """The coordinates (v, t) stand for the input `anchors + steps * v / t`.

    Each row of `faces` has the centres of a box of coordinates, and then its radii. A bounded domain is the
    one face t = 1. Each infinite end adds a face on which t runs down to 0.
    """

    def __init__(self, first: DenseLayer, domain: Box) -> None:
        anchors, steps, centres, far = [], [], [], []
        for i, (low, high) in enumerate(domain.sides):
            if low is None or high is None:
                # Walls lie about so far out, which leaves each face a like share of the work.
                matrix, denominator = first.integers
                biases, weights = (np.abs(matrix[:, j]).sum() or denominator for j in (-1, i))
                anchors.append(Fraction(low or high or 0))
                steps.append(Fraction(biases, weights))
                far += [(i, sign * ONE) for sign, end in ((-1, low), (1, high)) if end is None]
            else:
                anchors.append((low + high) / 2)
                steps.append((high - low) / 2)
            centres.append(((high is None) - (low is None)) * ONE // 2)
        self.anchors, self.steps = np.array(anchors, object), np.array(steps, object)
        whole = np.array([*centres, ONE // 2])
        self.faces = np.tile(np.append(whole, ONE - np.abs(whole)), (len(far) + 1, 1))
        for face, (i, end) in zip(self.faces, [(len(centres), ONE), *far], strict=True):
            face[i], face[len(whole) + i] = end, 0
