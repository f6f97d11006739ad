"""The rule `breakpoints`: the dimension of a (1, n, 1) network, from the order of its neurons' roots.

A subspace of the affine functions of x is a set of labels of lines: one label, or more for the whole plane.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
from flint import fmpq

from exactfd.checker.measures import NO, OPEN, YES
from exactfd.checker.network import Box, Network
from exactfd.checker.reading import fields, need
from exactfd.checker.scope import Scope

_CONSTANTS, _PLANE = {-1}, {-1, -2}  # any other label is the number of the root at which the line vanishes


def applies(net: Network) -> bool:
    return len(net.layers) == 2 and net.inputs == net.outputs == 1 and net.layers[0].relu


class Line:
    """Root j lies between cell j and cell j + 1."""

    def __init__(self, net: Network) -> None:
        self.net = net
        self.w, self.b = net.layers[0].matrix[:-1].T.tolist()
        *self.v, self.bias = net.layers[1].matrix[0].tolist()
        bends = sorted(
            ((fmpq(-self.b[u], w), u) for u, w in enumerate(self.w) if w), key=lambda bend: bend[0]
        )
        self.roots = [(root, [u for _, u in group]) for root, group in groupby(bends, lambda bend: bend[0])]

    def regions(self, box: Box) -> Iterator[tuple[int, Any, Any, bool, bool]]:
        """From left to right: the cell, the two ends, whether the output is on, and whether it is smooth."""
        (low, high), (hidden, output), w, b, v = box[0], self.net.layers, self.w, self.b, self.v
        lit = {u for u in range(len(w)) if w[u] < 0 or (w[u] == 0 and b[u] > 0)}
        slope = sum(v[u] * w[u] for u in lit)
        intercept = sum(v[u] * b[u] for u in lit) + self.bias * hidden.matrix[-1, -1]
        no_zero, left = all(x or y for x, y in zip(w, b, strict=True)), low
        for cell, (root, neurons) in enumerate([*self.roots, (None, [])]):
            right = high if root is None or (high is not None and high < root) else root
            if _before(left, right):
                parts = [(left, right, intercept if output.relu else 1)]
                if slope and output.relu:
                    cut = fmpq(-intercept, slope)
                    parts = [(left, cut if _before(cut, right) else right, -slope)] * _before(left, cut)
                    parts += [(cut if _before(left, cut) else left, right, slope)] * _before(cut, right)
                dark, left = not lit and not output.bias, right
                for start, end, sign in parts:
                    yield cell, start, end, sign > 0, sign < 0 or (no_zero and (sign > 0 or dark))
            for u in neurons:
                change = v[u] if w[u] > 0 else -v[u]
                slope, intercept = slope + change * w[u], intercept + change * b[u]
                lit ^= {u}

    def rank(self, cells: list[int]) -> int:
        """Over these cells, in increasing order. Jump j is cells[j] less cells[j - 1]."""
        hidden, output = self.net.layers
        always = set(_CONSTANTS if output.bias else ())
        rising: dict[int, set[int]] = defaultdict(set)
        falling: dict[int, set[int]] = defaultdict(set)
        for u, w in enumerate(self.w):
            if w == 0 and self.b[u] > 0:
                always |= _PLANE if self.v[u] else _CONSTANTS
        for number, (_, neurons) in enumerate(self.roots):
            j = bisect_right(cells, number)
            for u in neurons:
                side = rising if self.w[u] > 0 else falling
                side[j] |= _PLANE if hidden.bias and self.v[u] else {number}
        always |= rising[0] | falling[len(cells)]
        jumps = 0
        for j in range(1, len(cells)):
            up, down = rising[j], falling[j]
            jumps += min(2, len(up | down))
            always |= down if len(up) > 1 else up if len(down) > 1 else up & down
        return jumps + min(2, len(always)) if cells else 0


def lower_bound(scope: Scope, proof: Any) -> int:
    return _dimension(scope, proof, YES)


def upper_bound(scope: Scope, proof: Any) -> int:
    return _dimension(scope, proof, OPEN)


def _dimension(scope: Scope, proof: Any, least: int) -> int:
    fields(proof, "rule")
    need(applies(scope.net) and scope.batch is None, "it is for the regions of a (1, n, 1) network")
    line, cells, data = Line(scope.net), set(), []
    if scope.data is not None:
        # A point at an end of the domain belongs to the region beside it, unless a wall passes through it.
        data = sorted(fmpq(x, t) for x, t in scope.data)
        ends = [end for end in scope.box[0] if end is not None]
        signs = scope.signs(np.array([(int(end.p), int(end.q)) for end in ends], object).reshape(-1, 2))
        closed = [end for end, row in zip(ends, signs, strict=True) if scope.net.off_walls(row)]
    for cell, low, high, on, smooth in line.regions(scope.box):
        counts = YES if scope.law is None else scope.law.reaches(low, high)
        if scope.data is not None:
            start = 0 if low is None else (bisect_left if low in closed else bisect_right)(data, low)
            stop = (
                len(data) if high is None else (bisect_right if high in closed else bisect_left)(data, high)
            )
            counts = YES if stop - start >= scope.quorum else NO
        if on and counts >= least and (smooth or not scope.exclude):
            cells.add(cell)
    return line.rank(sorted(cells))


def _before(a: Any, b: Any) -> bool:
    """Whether a left end is below a right end."""
    return a is None or b is None or a < b
