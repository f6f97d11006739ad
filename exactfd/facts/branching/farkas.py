"""The exact test of multipliers, which also says which of a node's restrictions they rely on."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from exactfd.core.box import Box
from exactfd.core.circuit import Circuit
from exactfd.core.layer import Layer
from exactfd.core.passes import exact
from exactfd.core.passes.exact import denominator
from exactfd.facts.evidence import Farkas, Reach
from exactfd.facts.signs import ALL, NEGATIVE, POSITIVE, ZERO, at, bits
from exactfd.facts.submatrices import integer_block, sources_of


def multipliers(y: Sequence[int], m: Sequence[int] = ()) -> Farkas:
    """The step, in lowest terms and without trailing zeros."""
    common = math.gcd(*y, *m) or 1
    return Farkas(0, _reduced(y, common), _reduced(m, common))


def _reduced(entries: Sequence[int], common: int) -> tuple[int, ...]:
    length = len(entries)
    while length and not entries[length - 1]:
        length -= 1
    return tuple(entry // common for entry in entries[:length])


class _Sum:
    """The sum that the rule `evidence.Farkas` collects, as far as it has come.

    It notes the restrictions that each of the rule's cases relies on, as signs that must be ruled out.
    """

    def __init__(self, reach: Reach, excluded: int, flat: bool) -> None:
        self.reach = reach
        self.excluded = excluded
        self.constant = Fraction(0)
        self.flat = flat
        self.for_negative = 0
        self.for_flat = 0
        self.for_strict = 0

    def add_gate(self, gate: int, below: int, above: int, scale: int) -> bool:
        """Add a term whose slopes, over `scale`, are these on either side of 0. False if it has no bound."""
        ruled_out = at(self.excluded, gate)
        most: Fraction | int = 0
        falling = 0
        for side, (sign, slope) in enumerate(((NEGATIVE, below), (POSITIVE, above))):
            if slope == 0:
                continue
            if slope < 0:
                falling |= sign
            if ruled_out & sign:
                self.for_flat |= bits(gate, sign)
                if slope > 0:
                    self.for_negative |= bits(gate, sign)
                continue
            self.flat = False
            if slope > 0:
                if gate not in self.reach:
                    return False
                most = max(most, slope * self.reach[gate][side] / scale)
        if most:
            self.constant += most
        if ruled_out | falling == ALL and ruled_out & ZERO:
            self.for_strict = bits(gate, ALL & ~falling)
        return True

    def conclude(self, domain: Box, c: list[int], scale: int) -> int | None:
        """The restrictions needed, once the inputs' coefficients c / scale are known."""
        if self.flat and any(c):
            return self.for_flat
        total = self.constant
        for factor, (low, high) in zip(c, domain.sides, strict=True):
            if factor:
                end = high if factor > 0 else low
                if end is None:
                    return None
                total += Fraction(factor, scale) * end
        if total < 0 or (total == 0 and any(c)):
            return self.for_negative
        if total == 0 and self.for_strict:
            return self.for_negative | self.for_strict
        return None


def needs(net: Circuit, domain: Box, reach: Reach, excluded: int, step: Farkas) -> int | None:
    """The part of `excluded` by which the step holds, or None if it does not."""
    length = max(len(step.y), len(step.m))
    if not length or min(step.m, default=0) < 0:
        return None
    total = _Sum(reach, excluded, flat=not step.m)
    top, _ = net.neuron(length - 1)
    c = [0] * net.layers[top].width
    scale = 1  # of c
    for depth in range(top, -1, -1):
        layer = net.layers[depth]
        y = _of_layer(step.y, net, depth)
        m = _of_layer(step.m, net, depth)
        for gate, (c_u, y_u, m_u) in enumerate(zip(c, y, m, strict=False), net.gate_offsets[depth]):
            if (c_u or y_u or m_u) and not total.add_gate(
                gate, y_u * scale, c_u - (m_u + y_u) * scale, scale
            ):
                return None
        linear = c[layer.gates :]
        if any(linear):
            y = [entry * scale for entry in y]
            m = [entry * scale for entry in m]
        else:
            scale = 1
        if not any(y) and not any(m) and not any(linear):  # a large layer is slow to turn into integers
            c = [0] * layer.fan_in
            continue
        (form,) = exact.pull_back(layer, np.array([[*y, *linear, 0]], dtype=object))
        if any(m) and not _add_envelopes(form, layer, m, net.layers[depth - 1].gates if depth else 0):
            return None
        *c, bias = form.tolist()
        scale *= denominator(layer)
        total.constant += Fraction(bias, scale)
    return total.conclude(domain, c, scale)


def _of_layer(by_gate: tuple[int, ...], net: Circuit, depth: int) -> list[int]:
    own = list(by_gate[net.gates_of(depth)])
    return own + [0] * (net.layers[depth].gates - len(own))


def _add_envelopes(form: np.ndarray, layer: Layer, m: list[int], gates_before: int) -> bool:
    """Add m times the positive part of [W | b]. False if one of its rows reads a value that is no gate's."""
    rows = np.array([u for u, factor in enumerate(m) if factor])
    sources = sources_of(layer, rows)
    if (sources >= gates_before).any():
        return False
    columns = np.append(sources, layer.fan_in)
    factors = np.array([factor for factor in m if factor], dtype=object)
    form[columns] += factors @ np.maximum(integer_block(layer, rows, columns), 0)
    return True


def frozen_form(net: Circuit, excluded: int, gate: int) -> int | Farkas:
    """Multipliers that write a gate's pre-activation in terms of the inputs, or a gate to decide first."""
    top, index = net.neuron(gate)
    y = np.zeros(net.gates, object)
    form = np.zeros(net.layers[top].width + 1, object)
    form[index] = 1
    for depth in range(top, -1, -1):
        layer = net.layers[depth]
        for u in np.flatnonzero(form[: layer.gates]).tolist() if depth < top else ():
            ruled_out = at(excluded, net.gate_offsets[depth] + u)
            if not ruled_out:
                return net.gate_offsets[depth] + u
            if ruled_out & POSITIVE:
                form[u] = 0
        y[net.gates_of(depth)] = form[: layer.gates]
        (form,) = exact.pull_back(layer, form[None])
        y *= denominator(layer)
    return multipliers(y.tolist())
