"""Looking for a point of a cube by gradient steps: each reflects the point in a wall that it is behind."""

import numpy as np

from exactfd.core.jit import jit
from exactfd.facts.balanced import Balanced, Witness
from exactfd.facts.evidence import Cube

_POOL = 256  # random points, of which those nearest to a cube are tried first
_STEPS = 40  # a start that has not arrived by then is nearly always circling
_WORK = 1 << 26  # products in one call, so that the clock is looked at often
_OVERSHOOT = 1.6  # between projecting (1) and reflecting (2)
_INSET = 2.0**-24  # keeps points off the domain's faces, and off the walls that an LP's vertex is on
_MAX_WHITENED = 64  # inputs; past this a dense preconditioner costs more than the network


class Descent:
    def __init__(self, model: Balanced, rng: np.random.Generator) -> None:
        self.model, self.rng = model, rng
        self.weights = np.concatenate([np.zeros(0), *(matrix.ravel() for matrix in model.matrices)])
        self.layout = np.array([(a.fan_in, a.width, a.relu) for a in model.layers], np.int64).reshape(-1, 3)
        self.low, self.high = model.low + _INSET, model.high - _INSET
        self.metric = np.zeros((0, 0))
        if model.layers and model.domain.is_whole and model.net.inputs <= _MAX_WHITENED:
            # Steps are measured in the first layer's pre-activations, where its narrow cones are wide.
            first = model.matrices[0][:, :-1]
            self.metric = np.linalg.inv(first.T @ first + 1e-6 * np.eye(model.net.inputs))
        self._pool: tuple[np.ndarray, np.ndarray] | None = None

    def draw(self, count: int) -> np.ndarray:
        """Random points at many scales; on a bounded side, half of them are spread over all of it."""
        shape = (count, self.model.net.inputs)
        points = self.rng.normal(size=shape) * np.exp(self.rng.normal(0, 2, (count, 1)))
        finite = np.isfinite(self.low) & np.isfinite(self.high)
        spread = self.rng.uniform(np.where(finite, self.low, 0), np.where(finite, self.high, 0), shape)
        spread[::2] *= np.minimum(1, np.abs(points[::2]))
        return np.where(finite, spread, points)

    def nearest(self, cube: Cube, count: int) -> np.ndarray:
        """The points of a random pool that violate a cube least."""
        if self._pool is None:
            h = points = self.draw(_POOL).clip(self.low, self.high)
            values = []
            with np.errstate(all="ignore"):
                for matrix, layer in zip(self.model.matrices, self.model.layers, strict=True):
                    z = h @ matrix[:, :-1].T + matrix[:, -1]
                    h = np.maximum(z, 0) if layer.relu else z
                    values.append(z / (np.abs(z).sum(axis=1, keepdims=True) + _INSET))
            self._pool = points, np.hstack([points[:, :0], *values]).T
        points, pooled = self._pool
        units, sides = self._literals(cube)
        margins = (pooled[units] * sides[:, None]).min(axis=0, initial=np.inf)
        return points[np.argsort(-margins)[:count]]

    def search(self, cube: Cube, starts: np.ndarray) -> Witness | None:
        """Walk from each start in turn, and verify exactly the first point that seems to satisfy the cube."""
        count = max(1, _WORK // (_STEPS * max(1, len(self.weights))))
        points = starts[:count] + _INSET * self.rng.normal(size=starts[:count].shape)
        layout = self.layout[: self.model.depth(cube)]
        units, sides = self._literals(cube)
        found = _walk(self.weights, layout, self.metric, self.low, self.high, units, sides, points)
        if found < 0 or not np.isfinite(points[found]).all():
            return None
        return self.model.witness(self.model.exact_points(points[found].copy()), cube)

    def _literals(self, cube: Cube) -> tuple[np.ndarray, np.ndarray]:
        return self.model.unit_of[[gate for gate, _ in cube]], np.array([2.0 * on - 1 for _, on in cube])


@jit(fastmath={"reassoc", "contract"})
def _walk(
    weights: np.ndarray,
    layout: np.ndarray,
    metric: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    units: np.ndarray,
    sides: np.ndarray,
    points: np.ndarray,
) -> int:
    """Move the points in place. Returns the first that reached the cube, or -1."""
    inputs = size = points.shape[1]
    for depth in range(len(layout)):
        size += layout[depth, 1]
    z, h, g, step = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    for i in range(len(points)):
        x = points[i]
        for _ in range(_STEPS):
            for j in range(inputs):
                h[j] = x[j] = min(max(x[j], low[j]), high[j])
            source = at = 0
            for depth in range(len(layout)):
                fan_in, width, relu = layout[depth]
                below = h[source : source + fan_in]
                source += fan_in
                for u in range(source, source + width):
                    row, total = weights[at:], weights[at + fan_in]
                    for j in range(fan_in):
                        total += row[j] * below[j]
                    z[u], h[u] = total, max(total, 0.0) if relu else total
                    at += fan_in + 1
            for u in range(size):
                g[u] = 0.0
            arrived, shortfall = True, 0.0
            for k in range(len(units)):
                value = z[inputs + units[k]]
                if (value > 0) != (sides[k] > 0):
                    arrived = False
                    g[inputs + units[k]] = -value + _INSET * sides[k]
                    shortfall += g[inputs + units[k]] ** 2
            if arrived:
                return i
            for depth in range(len(layout) - 1, -1, -1):
                fan_in, width, _ = layout[depth]
                for j in range(fan_in):
                    step[j] = 0.0
                for u in range(source + width - 1, source - 1, -1):
                    at -= fan_in + 1
                    row, factor = weights[at:], g[u]
                    for j in range(fan_in if factor else 0):
                        step[j] += factor * row[j]
                source -= fan_in
                for j in range(fan_in):
                    if depth == 0 or not layout[depth - 1, 2] or z[source + j] > 0:
                        g[source + j] += step[j]
            norm = 0.0
            for j in range(inputs):
                step[j] = 0.0 if len(metric) or x[j] == (high[j] if g[j] > 0 else low[j]) else g[j]
                for k in range(len(metric)):
                    step[j] += metric[j, k] * g[k]
                norm += step[j] * g[j]
            if not norm > 0:
                break
            for j in range(inputs):
                x[j] += _OVERSHOOT * shortfall / norm * step[j]
    return -1
