"""Bounds on pre-activations over a part of the domain, in int64 with every rounding accounted for.

A *part* gives a centre and a radius for each of the coordinates (v, t), of the input anchor + step v / t.
Up to one positive factor, a layer's values and the constant 1 stay within e of F (1, u), for some u with
entries in [-1, 1]. Rows of F stay under 2^31 in size and rows of Q under 2^32, so nothing overflows.
"""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from flint import fmpq

from exactfd.checker.algebra import to_mask, zeros
from exactfd.checker.network import Box, Network
from exactfd.checker.reading import homogeneous

UNIT = 1 << 30  # the coordinate 1
_SLOPE_BITS = 20

Part = tuple[tuple[int, int], ...]


class Zonotopes:
    def __init__(self, net: Network, box: Box) -> None:
        self.net, self.box = net, box
        self.propagate = lru_cache(16)(self._propagate)  # many proofs start from the whole box

    def faces(self) -> Iterator[Part]:
        """Parts that cover the domain. Scale (v, 1) down until each |v| is at most 1: one is 1, or t is."""
        centres = [((high is None) - (low is None)) * UNIT // 2 for low, high in [*self.box, (0, None)]]
        whole = tuple((centre, UNIT - abs(centre)) for centre in centres)
        far = [
            (i, s)
            for i, side in enumerate(self.box)
            for s, end in zip((-1, 1), side, strict=True)
            if end is None
        ]
        for i, sign in [(len(self.box), 1), *far]:
            yield (*whole[:i], (sign * UNIT, 0), *whole[i + 1 :])

    @cached_property
    def _matrices(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Q and |Q| for each layer, where the first takes (v, t)."""
        n, matrices = self.net.inputs, [layer.matrix for layer in self.net.layers]
        sums = [total or matrices[0][-1, -1] for total in abs(matrices[0][:-1]).sum(axis=0)]
        steps, anchors = [], []
        for total, (a, b) in zip(sums, self.box, strict=False):
            bounded = a is not None and b is not None
            steps.append((b - a) / 2 if bounded else fmpq(sums[-1], total))
            anchors.append((a + b) / 2 if bounded else fmpq(a or b or 0))
        frame = homogeneous([*steps, *anchors])
        matrices[0] = np.column_stack([matrices[0][:, :-1] * frame[:n], matrices[0].dot(frame[n:])])
        rounded = [((matrix << 31) // abs(matrix).sum(axis=1).max()).astype(np.int64) for matrix in matrices]
        return [(q, abs(q)) for q in rounded]

    def _propagate(self, part: Part, depth: int) -> tuple[int, int, dict[int, Any]]:
        """The gates that are positive throughout, those that are negative, and bounds for `refutes`."""
        on = off = 0
        reach: dict[int, Any] = {}
        if not depth:
            return on, off, reach
        n = len(part)
        f, e = zeros(n, n + 1, UNIT), np.zeros(n, np.int64)
        f[:, 0], f[range(n), range(1, n + 1)] = zip(*part, strict=True)
        for number, (layer, (q, magnitude)) in enumerate(
            zip(self.net.layers[:depth], self._matrices, strict=False)
        ):
            k, sizes = f.shape[1], abs(f).sum(axis=1)
            used = sizes != 0
            f, e = np.einsum("ij,jk->ik", q[:, used], f[used]), magnitude @ e + (sizes + e).sum()
            shift = max(0, int((abs(f).sum(axis=1) + e).max()).bit_length() - 30)
            f, e = f >> shift, (e >> shift) + k + 1
            if not layer.relu:
                continue
            spread = abs(f[:, 1:]).sum(axis=1) + e
            low, high = (f[:, 0] - spread)[:-1], (f[:, 0] + spread)[:-1]
            if (unit := int(f[-1, 0] - spread[-1])) > 0:
                reach[number] = low, high, unit
            on, off = on | to_mask(low > 0) << layer.gates.start, off | to_mask(high < 0) << layer.gates.start
            dead, u = np.flatnonzero(high < 0), np.flatnonzero((low <= 0) & (high >= 0))
            s = (high[u] << _SLOPE_BITS) // (high[u] - low[u])
            half = (np.maximum(-s * low[u], ((1 << _SLOPE_BITS) - s) * high[u]) >> _SLOPE_BITS + 1) + 1
            f[dead], e[dead] = 0, 0
            f[u], e[u] = s[:, None] * f[u] >> _SLOPE_BITS, (s * e[u] >> _SLOPE_BITS) + k + 1
            f = np.hstack([f, zeros(len(f), len(u), UNIT)])
            f[u, 0] += half
            f[u, k + np.arange(len(u))] = half
        return on, off, reach
