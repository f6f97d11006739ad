"""A region as an intersection of half-spaces, in Python integers."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from exactfd.core.circuit import Circuit
from exactfd.core.passes import exact
from exactfd.geometry.maxima import margin_terms

_ENTRIES = 1 << 20  # numbers held at once


def frozen_forms(
    net: Circuit, on: np.ndarray, gates: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """Some of these sorted gates at a time, with the numerators [a | b] and denominator of their forms.

    A gate's *form* is its pre-activation as an affine function of the inputs, with the gates frozen at `on`.
    """
    step = max(1, _ENTRIES // max(net.architecture))
    for depth, layer in enumerate(net.layers):
        first, last = np.searchsorted(gates, net.gate_offsets[depth : depth + 2])
        for start in range(first, last, step):
            chosen = gates[start : min(start + step, last)]
            forms = np.zeros((len(chosen) + 1, layer.width + 1), object)
            forms[np.arange(len(chosen)), chosen - net.gate_offsets[depth]] = 1
            forms[-1, -1] = 1  # the constant gathers the denominators
            *_, forms = exact.backward(net, on, forms, depth)
            yield chosen, forms[:-1], forms[-1, -1]


def inequalities(net: Circuit, pattern: np.ndarray, gates: Sequence[int] | None = None) -> np.ndarray:
    """For each gate, a row [a | b] such that a x + b is positive on the region, unless the row is all 0."""
    on = pattern > 0
    sums = [margin_terms(net, on, gate) for gate in (range(net.gates) if gates is None else gates)]
    needed = np.array(sorted({term for terms in sums for term in terms}), int)
    forms = {}
    denominators = {}
    for chosen, numerators, denominator in frozen_forms(net, on, needed):
        for gate, form in zip(chosen.tolist(), numerators, strict=True):
            forms[gate] = form if on[gate] else -form
            denominators[gate] = denominator
    rows = np.zeros((len(sums), net.inputs + 1), object)
    for row, terms in zip(rows, sums, strict=True):
        common = math.lcm(*(denominators[term] for term in terms))
        for term in terms:
            row += forms[term] * (common // denominators[term])
    return rows
