"""That moving the parameters along a vector changes no output, to first order, on any possible pattern.

A *state* stands for the patterns that satisfy the literals chosen so far. It is 0 if there is none.
"""

from bisect import bisect_right
from typing import Any

import numpy as np

from exactfd.checker.algebra import from_mask, to_mask
from exactfd.checker.network import Network
from exactfd.checker.reading import index, indices, items, need

Entries = list[dict[int, dict[int, int]]]
"""A vector's entries by layer, neuron and source."""


class Patterns:
    """Bit i of a state stands for pattern i of a complete list, which in a batch is that of points[i]."""

    def __init__(self, gates: np.ndarray, points: np.ndarray | None) -> None:
        self.start, self.points = (1 << len(gates)) - 1, points
        self._where = [(to_mask(~column), to_mask(column)) for column in gates.T.copy()]

    def narrow(self, state: int, gate: int, on: bool) -> int:
        return state & self._where[gate][on]


def verify(net: Network, possible: Any, vector: dict[int, int], gate: Any, cases: Any) -> None:
    """`cases` lists each layer's *silent* neurons: once, or where `gate` is off and where it is on."""
    entries: Entries = [{} for _ in net.layers]
    for column, value in vector.items():
        depth = bisect_right(net.layers, column, key=lambda layer: layer.first) - 1
        neuron, source = divmod(column - net.layers[depth].first, net.layers[depth].block)
        entries[depth].setdefault(neuron, {})[source] = value
    states = [possible.start]
    if gate is not None:
        states = [possible.narrow(possible.start, index(gate, net.gates), on) for on in (False, True)]
    for state, case in zip(states, items(cases, len(states)), strict=True):
        live: list[list[int]] = []
        for depth, (layer, silent) in enumerate(zip(net.layers, items(case, len(net.layers)), strict=True)):
            for w in indices(silent, layer.width):
                where = possible.narrow(state, layer.gates.start + w, True) if layer.relu else state
                holds = not where or _vanishes(net, possible, entries, live, w, where)
                need(holds, f"neuron {w} of layer {depth} is not silent")
            live.append(
                sorted(set(range(layer.width) if depth and live[-1] else entries[depth]) - set(silent))
            )
        need(not live[-1], "an output is not shown to be silent")


def _vanishes(
    net: Network, possible: Any, entries: Entries, live: list[list[int]], w: int, state: int
) -> bool:
    """Write the variation of neuron w as g . dz + c . (z, t), a layer further back at each step."""
    stack: list[Any] = [(len(live), {w: 1}, {}, state, [])]
    while stack:
        depth, g, c, state, undecided = stack.pop()
        layer = net.layers[depth]
        while undecided and state:
            *undecided, u = undecided
            if off := possible.narrow(state, layer.gates.start + u, False):
                stack.append(
                    (depth, *({v: x for v, x in part.items() if v != u} for part in (g, c)), off, undecided)
                )
            state = possible.narrow(state, layer.gates.start + u, True)
        if not state:
            continue
        back = np.array([*c.values()], dtype=object).dot(layer.matrix[[*c]])
        for u, factor in g.items():
            for source, value in entries[depth].get(u, {}).items():
                back[source] += factor * value * layer.matrix[-1, -1]
        sources = live[depth - 1] if depth and g else []
        gains = np.array([*g.values()], dtype=object).dot(layer.matrix[[*g]][:, sources])
        g, c = (
            {v: x for v, x in pairs if x} for pairs in (zip(sources, gains, strict=True), enumerate(back))
        )
        involved = sorted((g.keys() | c.keys()) - {len(back) - 1}, reverse=True)
        if depth and involved:
            stack.append((depth - 1, g, c, state, involved if net.layers[depth - 1].relu else []))
        elif (c and (depth or possible.points is None)) or (
            c and possible.points[from_mask(state, len(possible.points))][:, [*c]].dot(back[[*c]]).any()
        ):
            return False
    return True
