"""Multipliers which show that no region has certain signs.

With g a layer's inputs and h its outputs, y . (W g + b - z) + m . (max(W, 0) g + max(b, 0) - h) >= 0 if
m >= 0 and g >= 0. Collect the sum over all layers by variable, and see that it is also negative.
"""

from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from exactfd.checker.network import Box, Network
from exactfd.checker.reading import integer, items, need


class Signs(NamedTuple):
    """The masks of the gates that may have each sign."""

    negative: int
    zero: int
    positive: int


def refutes(net: Network, box: Box, signs: Signs, reach: dict[int, Any], ys: Any, ms: Any) -> bool:
    """`reach[depth]` is (low, high, unit): that layer's z lies between low / unit and high / unit."""
    need(max(len(items(ys)), len(items(ms))) <= net.gates, "there are more multipliers than gates")
    all_y, all_m = (
        np.array([*map(integer, part), *[0] * (net.gates - len(part))], object) for part in (ys, ms)
    )
    c, scale, total = np.zeros(net.outputs, object), 1, fmpq(0)  # the coefficients of h are c / scale
    strict = signs.negative | signs.zero | signs.positive != (1 << net.gates) - 1  # a gate has no sign left
    flat = not all_m.any()
    for depth, layer in reversed(list(enumerate(net.layers))):
        y, m = (all_y[layer.gates] * scale, all_m[layer.gates] * scale) if layer.relu else (c, c * 0)
        need((m >= 0).all() and (not m.any() or (depth and net.layers[depth - 1].relu)), "m is not allowed")
        rising = c - m - y
        for u in np.flatnonzero((rising != 0) | (y != 0)).tolist() if layer.relu else ():
            gate = layer.gates.start + u
            sides = ((1, rising[u], signs.positive), (-1, y[u], signs.negative))
            slopes = {sign: slope for sign, slope, mask in sides if mask >> gate & 1}
            strict |= not signs.zero >> gate & 1 and all(slope < 0 for slope in slopes.values())
            flat &= not any(slopes.values())
            if any(slope > 0 for slope in slopes.values()):
                need(depth in reach, f"the term of gate {gate} has no bound")
                low, high, unit = reach[depth]
                most = {1: max(int(high[u]), 0), -1: max(-int(low[u]), 0)}
                total += fmpq(max(slope * most[sign] for sign, slope in slopes.items()), unit * scale)
        y_rows, m_rows = np.flatnonzero(y), np.flatnonzero(m)
        back = y[y_rows].dot(layer.matrix[y_rows]) + m[m_rows].dot(np.maximum(layer.matrix[m_rows], 0))
        c, scale = back[:-1], scale * layer.matrix[-1, -1]
        total += fmpq(back[-1], scale)
    if flat and c.any():
        return True  # an affine function that is not constant would be 0 on an open set
    for factor, (low, high) in zip(c, box, strict=True):
        if factor:
            need((end := high if factor > 0 else low) is not None, "the sum is not bounded on the domain")
            total += end * fmpq(factor, scale)
    return total < 0 or (total == 0 and (strict or bool(c.any())))
