"""The search for parameters, in floats. It only suggests: `rounding` verifies what it finds.

Given the neurons before it, a neuron's conditions are linear. Whether they can be met depends on those
neurons, so a *pool* of unlike networks is kept for each prefix, and the next neuron is fitted to each.
"""

import numpy as np

from exactfd.symbolic.sequences.conditions import Batch, Evaluation, with_neuron
from exactfd.symbolic.sequences.prefixes import Prefix

_WIDEST_SPREAD = (
    7.0  # the natural logarithm of the ratio between a neuron's margins, which makes pools varied
)
_GAP_SPREAD = 4.0  # the same for the gaps between first-layer breakpoints
_STEPS = 10  # of Newton's method: it is exact once it has the right active set, which takes about five
_RIDGE = 1e-11  # keeps a step defined where the active nodes do not span
_CLEARANCE = 1e-7  # the least margin, relative to the weights, that counts as a fit


def first_layers(prefix: Prefix, size: int, rng: np.random.Generator) -> Batch:
    """A pool for the first layer. Where its breakpoints lie matters only from the third layer on."""
    width = prefix.widths[0]
    spread = _GAP_SPREAD if len(prefix.widths) > 2 and width > 2 else 0
    gaps = np.rint(np.exp(rng.random((size, width)) * spread * rng.random((size, 1))))
    breakpoints = np.empty((size, width))
    breakpoints[:, prefix.switching] = np.cumsum(gaps, axis=1) - gaps[:, :1]
    slopes = np.where(prefix.bits[0], -1.0, 1.0)
    return [np.stack([np.broadcast_to(slopes, gaps.shape), -slopes * breakpoints], axis=2)]


class Fitter:
    """Fits the next neuron to `size` networks that are drawn from a pool."""

    def __init__(self, prefix: Prefix, pool: Batch, size: int, rng: np.random.Generator) -> None:
        self.prefix = prefix
        self.rng = rng
        self.pool = [matrices[np.arange(size) % len(matrices)] for matrices in pool]
        sources = _unit_rows(Evaluation(prefix, self.pool).sources(prefix.next_layer))
        sizes = abs(sources).max(axis=1)
        self.scales = 1 / np.where(sizes > _CLEARANCE, sizes, 1)
        self.sources = _unit_rows(sources * self.scales[:, None])

    def fit(self, signs: np.ndarray) -> Batch | None:
        """The networks that can be extended by a neuron with these signs at the nodes, extended."""
        used = np.flatnonzero(signs)
        weights, fitted = _separate(self.sources[:, used] * signs[used, None], self.rng)
        if not fitted.any():
            return None
        rows = _unit_rows(weights * self.scales)[fitted]
        return with_neuron(self.prefix, [matrices[fitted] for matrices in self.pool], rows)

    def obstacle(self, signs: np.ndarray) -> np.ndarray:
        """Of signs that fit no network, as few as still fit none."""
        core = signs.copy()
        for node in np.flatnonzero(signs):
            core[node] = 0
            if not core.any() or self.fit(core) is not None:
                core[node] = signs[node]
        return core


def _unit_rows(array: np.ndarray) -> np.ndarray:
    sizes = abs(array).max(axis=-1, keepdims=True)
    return array / np.where(sizes > 0, sizes, 1)


def _separate(rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """For each matrix, a w with rows @ w > 0, and whether one was found.

    Newton's method minimises the squared shortfall of rows @ w from random margins.
    """
    count, nodes, size = rows.shape
    margins = np.exp(-_WIDEST_SPREAD * rng.random((count, 1, 1)) * rng.random((count, nodes, 1)))
    weights = rng.normal(size=(count, size, 1)) * margins.min(axis=1, keepdims=True, initial=1)
    best = np.zeros_like(weights)
    fitted = np.zeros(count, bool)
    ridge = _RIDGE * np.identity(size)
    values = rows @ weights
    for _ in range(_STEPS):
        active = (rows * (values < 1.001 * margins)).transpose(0, 2, 1)
        weights = weights + np.linalg.solve(active @ rows + ridge, active @ (margins - values))
        values = rows @ weights
        clear = values.min(axis=(1, 2), initial=np.inf) > _CLEARANCE * abs(weights).max(axis=(1, 2))
        best[clear] = weights[clear]
        fitted |= clear
        if fitted.all():
            break
    return best[..., 0], fitted
