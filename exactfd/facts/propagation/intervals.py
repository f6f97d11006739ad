"""Interval arithmetic over the whole domain. It reads each entry once, so it suits a network of any size.

The floats are rounded outward, so the exact intervals of the rule `evidence.Intervals` lie within them.
"""

import math
from fractions import Fraction

import numpy as np

from exactfd.core.box import Box
from exactfd.core.circuit import Circuit
from exactfd.core.layer import SparseLayer
from exactfd.core.numbers import TINY, nearest_floats
from exactfd.core.passes.floats import ROUNDOFF
from exactfd.facts.evidence import Cube, Intervals, Proof

ENTRY_COST = 100  # operations for each entry of a layer
_SPARE_TERMS = 4  # roundings besides those of a sum: of a weight, of a product, and of the bound


class IntervalBounds:
    """Which gates the intervals show to be never on, and which always on.

    >>> from exactfd.network import Network
    >>> net = Network([([[1], [1]], [0, 2]), ([[-1, -1]], [0])], output_relu=True)
    >>> bounds = IntervalBounds(net, net.inner_box((-1, 1)))
    >>> bounds.never_on.tolist(), bounds.always_on.tolist()
    ([False, False, True], [False, True, False])
    """

    def __init__(self, net: Circuit, domain: Box) -> None:
        self.never_on = np.zeros(net.gates, bool)
        self.always_on = np.zeros(net.gates, bool)
        low = -_rounded_up([None if end is None else -end for end, _ in domain.sides])
        high = _rounded_up([end for _, end in domain.sides])
        for depth in range(net.gate_offsets.index(net.gates)):
            layer = net.sparse(depth)
            source_low = np.append(low, 1)
            source_high = np.append(high, 1)
            high = _greatest(layer, source_low, source_high)
            low = -_greatest(layer, -source_high, -source_low)
            self.never_on[net.gates_of(depth)] = high[: layer.gates] <= 0
            self.always_on[net.gates_of(depth)] = low[: layer.gates] > 0
            low[: layer.gates] = np.maximum(low[: layer.gates], 0)
            high[: layer.gates] = np.maximum(high[: layer.gates], 0)

    def fact_within(self, cube: Cube) -> Cube | None:
        """A literal of the cube that holds nowhere."""
        for gate, on in cube:
            if (self.never_on if on else self.always_on)[gate]:
                return ((gate, on),)
        return None

    def proof(self, facts: list[Cube]) -> Proof:
        return Proof(tuple(facts), (Intervals(),))


def _rounded_up(ends: list[Fraction | None]) -> np.ndarray:
    floats = nearest_floats(np.array([math.inf if end is None else end for end in ends], object))
    short = [end is not None and rounded < end for end, rounded in zip(ends, floats.tolist(), strict=True)]
    tiny = [end is not None and 0 < abs(end) < TINY for end in ends]
    return np.where(tiny, TINY, np.where(short, np.nextafter(floats, math.inf), floats))


def _greatest(layer: SparseLayer, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """An upper bound on each pre-activation. It is at most 0 if no entry can add anything positive."""
    signs = np.sign(layer.values).astype(np.int8)[layer.terms]
    sizes = np.abs(nearest_floats(layer.values))[layer.terms]
    ends = np.where(signs > 0, high[layer.sources], low[layer.sources])
    directions = signs * np.sign(ends)
    slack = (layer.longest_row + _SPARE_TERMS) * ROUNDOFF
    targets = layer.targets
    with np.errstate(all="ignore"):
        products = np.maximum(sizes, TINY) * np.abs(ends)
        gains = np.where(directions > 0, np.maximum(products, TINY), 0)
        # A loss is left out where underflow or overflow may have made it too large.
        reliable = (sizes > TINY) & (products > TINY) & np.isfinite(products)
        losses = np.where((directions < 0) & reliable, products, 0)
        gain = np.bincount(targets, gains, layer.width)
        loss = np.bincount(targets, losses, layer.width)
        return np.where(np.isfinite(loss), gain - loss + slack * (gain + loss), math.inf)
