"""All that the cutters of one network and domain share."""

import math

import numpy as np
from flint import fmpz_mat

from exactfd.core.box import Box
from exactfd.geometry.enclosures import HUGE, MARGIN_TERMS, ROUNDOFF, TINY
from exactfd.geometry.gated import gated_layers, quotients
from exactfd.geometry.root import Root
from exactfd.geometry.state import WORD
from exactfd.network import Network


class Plan:
    def __init__(self, net: Network, domain: Box) -> None:
        self.net, self._gated = net, gated_layers(net)
        needed = self._gated and (None, None) in domain.sides
        self.root = root = Root(self._gated[0].integers[0] if needed else None, domain)
        self._columns = [*root.kept, -1]
        floats = [
            layer.floats[:, self._columns if k == 0 else slice(None)] for k, layer in enumerate(self._gated)
        ]
        self.weights = np.concatenate([np.empty(0), *(matrix.T.ravel() for matrix in floats)])
        self.first_forms = enclosed_forms(floats[0] if floats else np.empty((0, root.size)))
        self.rays = enclosed_rays(root.rays)
        self.pivots = np.array(root.pivots, np.int64)
        self.twins = np.arange(net.gates + len(root.walls))

        lengths = np.array([sum(map(abs, wall)) for wall in root.walls], object)
        self.scales = np.concatenate([np.full(net.gates, np.inf), quotients(lengths, 1)])

        layers, stages, offset, gate = [], [(0, 0, len(root.pivots))], 0, 0
        for k, matrix in enumerate(floats):
            width = len(matrix)
            layers.append((offset, matrix.shape[1] - 1, gate, width, len(stages)))
            stages += [(k, gate + u, min(WORD, width - u)) for u in range(0, width, WORD)]
            offset, gate = offset + matrix.size, gate + width
        self.layer_list, self.stage_list = layers, stages
        self.layers, self.stages = np.array(layers, np.int64).reshape(-1, 5), np.array(stages, np.int64)
        self.widest = max((len(matrix) for matrix in floats), default=0)
        self._exact: dict[int, tuple[fmpz_mat, int]] = {}

    def exact_layer(self, k: int) -> tuple[fmpz_mat, int]:
        """Layer k in integers, and the denominator of its forms.

        The first call also fills in the layer's `twins` and `scales`, which only degenerate networks need.
        """
        if k not in self._exact:
            numerators, denominator = self._gated[k].integers
            numerators = numerators[:, self._columns] if k == 0 else numerators
            first = self.layer_list[k][2]
            seen: dict[tuple[int, ...], int] = {}
            for gate, row in enumerate(numerators.tolist(), first):
                if lead := next(filter(None, row), 0):
                    factor = math.gcd(*row) * (1 if lead > 0 else -1)
                    self.twins[gate] = seen.setdefault(tuple([w // factor for w in row]), gate)
            denominator *= self.exact_layer(k - 1)[1] if k else 1
            self.scales[first : first + len(numerators)] = denominator if denominator < HUGE else math.inf
            self._exact[k] = fmpz_mat(numerators.tolist()), denominator
        return self._exact[k]


def enclosed_forms(rounded: np.ndarray) -> np.ndarray:
    """Correctly rounded forms, a row each, as the cutter stores them."""
    margin = (rounded.shape[1] + MARGIN_TERMS + 1) * ROUNDOFF
    return np.concatenate([rounded.T, np.abs(rounded.T) * margin + TINY])


def enclosed_rays(rounded: np.ndarray) -> np.ndarray:
    """Correctly rounded rays, a row each, as the cutter stores them."""
    known = np.abs(rounded) < HUGE
    errors = np.where(known, np.abs(rounded) * ROUNDOFF + TINY, np.inf)
    return np.concatenate([np.where(known, rounded, 0), errors], axis=1)
