"""The exact test of multipliers, which also says which of a node's restrictions they rely on."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from exactfd.core.box import Box
from exactfd.facts.evidence import Farkas
from exactfd.facts.signs import ALL, NEGATIVE, POSITIVE, ZERO, at, bits
from exactfd.network import Network

Reach = dict[int, tuple[Fraction, Fraction]]
"""For a gate, how far its pre-activation can go below 0 and above."""


def multipliers(y: Sequence[int], m: Sequence[int] = ()) -> Farkas:
    """The step, in lowest terms and without trailing zeros."""
    common = math.gcd(*y, *m) or 1
    y, m = ([entry // common for entry in part] for part in (y, m))
    for part in (y, m):
        while part and not part[-1]:
            part.pop()
    return Farkas(0, tuple(y), tuple(m))


def needs(net: Network, domain: Box, reach: Reach, excluded: int, step: Farkas) -> int | None:
    """The part of `excluded` by which the step holds, or None if it does not."""
    y_all, m_all = (part + (0,) * (net.gates - len(part)) for part in (step.y, step.m))
    last = max(len(step.y), len(step.m))
    if not last or min(m_all) < 0:
        return None
    depth = net.neuron(last - 1)[0]
    c, scale, constant = [0] * net.layers[depth].width, 1, Fraction(0)  # c is over `scale`
    for_negative = for_flat = strict = 0
    flat = not any(m_all)
    for number in range(depth, -1, -1):
        layer, first = net.layers[number], net.gate_offsets[number]
        y, m = c, [0] * layer.width
        if layer.relu:
            y, m = list(y_all[first : first + layer.width]), list(m_all[first : first + layer.width])
            for gate, c_u, y_u, m_u in zip(range(first, net.gates), c, y, m, strict=False):
                if not (c_u or y_u or m_u):
                    continue
                out, most, falling = at(excluded, gate), Fraction(0), 0
                for side, sign, slope in (
                    (0, NEGATIVE, y_u * scale),
                    (1, POSITIVE, c_u - (m_u + y_u) * scale),
                ):
                    falling |= sign * (slope < 0)
                    if out & sign:
                        for_negative |= bits(gate, sign * (slope > 0))
                        for_flat |= bits(gate, sign * (slope != 0))
                    elif slope:
                        flat = False
                        if slope > 0 and gate not in reach:
                            return None
                        most = max(most, slope * reach[gate][side] / scale) if slope > 0 else most
                if most:
                    constant += most
                if out | falling == ALL and out & ZERO:
                    strict = bits(gate, ALL & ~falling)
            scale = 1
        if not any(y) and not any(m):  # a large layer is slow to turn into integers
            c = [0] * layer.fan_in
            continue
        matrix, denominator = layer.integers
        total = _combine(y, matrix)
        if any(m):
            if number == 0 or not net.layers[number - 1].relu:
                return None
            total += _combine(m, matrix, positive=True)
        *c, bias = total.tolist()
        scale *= denominator
        constant += Fraction(bias, scale)
    if flat and any(c):
        return for_flat
    for c_i, (low, high) in zip(c, domain.sides, strict=True):
        if c_i:
            end = high if c_i > 0 else low
            if end is None:
                return None
            constant += Fraction(c_i, scale) * end
    if constant < 0 or (constant == 0 and any(c)):
        return for_negative
    return for_negative | strict if constant == 0 and strict else None


def _combine(factors: list[int], matrix: np.ndarray, positive: bool = False) -> np.ndarray:
    used = [i for i, factor in enumerate(factors) if factor]
    rows = np.maximum(matrix[used], 0) if positive else matrix[used]
    return np.array([factors[i] for i in used], dtype=object) @ rows


def frozen_form(net: Network, excluded: int, gate: int) -> int | Farkas:
    """Multipliers that write a gate's pre-activation in terms of the inputs, or a gate to decide first."""
    depth, index = net.neuron(gate)
    y, c = [0] * net.gates, [int(u == index) for u in range(net.layers[depth].width)]
    for number in range(depth, -1, -1):
        layer, first = net.layers[number], net.gate_offsets[number]
        for u in range(layer.width if layer.relu else 0):
            if c[u] and number < depth:
                if not at(excluded, first + u):
                    return first + u
                c[u] *= not at(excluded, first + u) & POSITIVE
            y[first + u] = c[u]
        matrix, denominator = layer.integers
        c = _combine(c, matrix)[:-1].tolist()
        y = [entry * denominator for entry in y]
    return multipliers(y)
