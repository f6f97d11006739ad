"""Looking for a point of a cube by gradient steps, of two kinds.

A *walk* reflects the point in each wall that it is behind. That stalls where the gates that could help are
off, as in the corners of a trained network's box. *Annealing* lets such gates pass a part of the gradient.
"""

from functools import cached_property
from typing import Any

import numpy as np

from exactfd.core.jit import jit
from exactfd.core.numbers import nearest_floats
from exactfd.core.passes.compiled_floats import GATES, UNIT, WIDTH, BySource, by_source, forward_point, pull
from exactfd.facts.balanced import Balanced
from exactfd.facts.evidence import Cube, Witness

_POOL = 256  # random points, of which those nearest to a cube are tried first
_POOL_PRODUCTS = 1 << 29  # a large network gets a smaller pool
_STEPS = 40  # a start that has not arrived by then is nearly always circling
_WALK_PRODUCTS = 1 << 26  # in one call, so that the budget is looked at often
_OVERSHOOT = 1.6  # between projecting (1) and reflecting (2)
_INSET = 2.0**-24  # keeps points off the domain's faces, and off the walls that an LP's vertex is on
_MAX_WHITENED = 64  # inputs; past this a dense preconditioner costs more than the network
_FEWEST_ANNEALED = 16  # inputs; with fewer, random starts get out of a stall more cheaply
# Times a layer's mean |z|: the range over which a gate first opens in the backward pass, for one start after
# another. On a trained MNIST network 3 reaches every neuron, and 6 not half of those that a walk misses.
_SOFTNESS = (2.5, 1.25, 4.0)
_STRIDE = 0.3  # of a side's width, or of the point's size: the first step along each input
_MOMENTUM = 0.7
_CALL_COST = 40_000  # operations of a search besides its steps
_INPUT_COST = 3000  # operations to verify one coordinate of a witness
_SIGNS_COST = 8  # operations for each product, to verify a witness's signs


class Descent:
    def __init__(self, model: Balanced, rng: np.random.Generator) -> None:
        self.model = model
        self.rng = rng
        self.low = model.low + _INSET
        self.high = model.high - _INSET
        self._widths = self.high - self.low
        self._work = 0.0
        # For walking and for annealing: the witnesses found, and the work done.
        self._found = np.ones(2)
        self._cost = np.ones(2)

    def take_work(self) -> float:
        """The operations done since the last call."""
        work = self._work
        self._work = 0.0
        return work

    def draw(self, count: int) -> np.ndarray:
        """Random points at many scales; on a bounded side, half of them are spread over all of it."""
        shape = (count, self.model.net.inputs)
        points = self.rng.normal(size=shape) * np.exp(self.rng.normal(0, 2, (count, 1)))
        finite = np.isfinite(self.low) & np.isfinite(self.high)
        spread = self.rng.uniform(np.where(finite, self.low, 0), np.where(finite, self.high, 0), shape)
        spread[::2] *= np.minimum(1, np.abs(points[::2]))
        return np.where(finite, spread, points)

    def inner_points(self, count: int) -> np.ndarray:
        """Random points in the network's inner coordinates, as near to the domain as floats come."""
        with np.errstate(all="ignore"):
            offsets = np.ldexp(self.draw(count).clip(self.low, self.high), self.model.zoom)
            return np.nan_to_num(nearest_floats(self.model.origin) + offsets)

    def nearest(self, cube: Cube, count: int) -> np.ndarray:
        """The points of a random pool that violate a cube least."""
        points, values = self._pool
        places, sides = self._literals(cube)
        margins = (values[places] * sides[:, None]).min(axis=0, initial=np.inf)
        return points[np.argsort(-margins)[:count]]

    def search(self, cube: Cube, starts: np.ndarray) -> Witness | None:
        """Walk from each start in turn, and verify exactly the first point that seems to satisfy the cube."""
        return self._run(_walk, self._metric, cube, starts)

    def explore(self, cube: Cube, starts: np.ndarray) -> Witness | None:
        """As `search`, and by annealing too. The method that has found more for its work goes first."""
        methods: list[tuple[Any, np.ndarray, np.ndarray]] = [(_walk, self._metric, starts)]
        if self.model.net.inputs >= _FEWEST_ANNEALED:
            methods.append((_anneal, self._widths, starts[: 1 + len(starts) // 4]))
        for place in np.argsort(-self._found[: len(methods)] / self._cost[: len(methods)], kind="stable"):
            loop, setting, own = methods[place]
            before = self._work
            found = self._run(loop, setting, cube, own)
            self._cost[place] += self._work - before
            if found is not None:
                self._found[place] += 1
                return found
        return None

    def _run(self, loop: Any, setting: np.ndarray, cube: Cube, starts: np.ndarray) -> Witness | None:
        model = self.model
        depth = model.depth(cube)
        products = 1 + sum(layer.products for layer in model.layers[:depth])
        starts = starts[: max(1, _WALK_PRODUCTS // (_STEPS * products))]
        points = starts + _INSET * self.rng.normal(size=starts.shape)
        places, sides = self._literals(cube)
        room = np.zeros((5, model.net.inputs + model.offsets[depth]))
        found, steps = loop(self._layers, depth, setting, self.low, self.high, places, sides, points, room)
        self._work += _CALL_COST + steps * (products // 3 + 10 * int(model.offsets[depth]))
        if found < 0 or not np.isfinite(points[found]).all():
            return None
        self._work += 8 * _CALL_COST + _INPUT_COST * model.net.inputs + _SIGNS_COST * model.net.products
        return model.witness(model.exact_points(points[found].copy()), cube)

    def _literals(self, cube: Cube) -> tuple[np.ndarray, np.ndarray]:
        """Where each literal's unit is in the array of values, and the sign that it asks for."""
        units = self.model.unit_of[[gate for gate, _ in cube]]
        places = self.model.net.inputs + units
        return places, np.array([1.0 if on else -1.0 for _, on in cube])

    @cached_property
    def _layers(self) -> BySource:
        matrices = self.model.matrices or [np.zeros((0, self.model.net.inputs + 1))]
        constant = [np.eye(1, matrix.shape[1], matrix.shape[1] - 1)[0] for matrix in matrices]
        biases = [matrix @ own for matrix, own in zip(matrices, constant, strict=True)]
        gates = [layer.gates for layer in self.model.layers] or [0]
        return by_source([matrix[:, :-1] for matrix in matrices], biases, gates)

    @cached_property
    def _metric(self) -> np.ndarray:
        """Steps are measured in the first layer's pre-activations, where its narrow cones are wide."""
        model = self.model
        if not model.layers or not model.domain.is_whole or model.net.inputs > _MAX_WHITENED:
            return np.zeros((0, 0))
        first = model.matrices[0][:, :-1]
        return np.linalg.inv(first.T @ first + 1e-6 * np.eye(model.net.inputs))

    @cached_property
    def _pool(self) -> tuple[np.ndarray, np.ndarray]:
        """Points, and a row for each unit with its pre-activations there, as shares of its layer's."""
        model = self.model
        products = len(self._layers.weights)
        count = min(_POOL, 1 + _POOL_PRODUCTS // (1 + products))
        points = self.draw(count).clip(self.low, self.high)
        ends = model.net.inputs + model.offsets
        z = np.zeros((count, ends[-1]))
        h = np.zeros(ends[-1])
        for point, row in zip(points, z, strict=True):
            h[: len(point)] = point
            forward_point(self._layers, len(model.layers), row, h)
        with np.errstate(all="ignore"):
            for layer in np.split(z, ends[:-1], axis=1)[1:]:
                layer /= np.abs(layer).sum(axis=1, keepdims=True) + _INSET
        self._work += count * products
        return points, z.T


@jit(_nrt=False, fastmath={"reassoc", "contract"})
def _backward(
    layers: BySource, depths: int, z: np.ndarray, seeds: np.ndarray, softness: float, g: np.ndarray
) -> None:
    """Fill g with the derivatives of seeds . z. Those by the inputs come first."""
    for u in range(len(g)):
        g[u] = 0.0
    for depth in range(depths - 1, -1, -1):
        first = layers.layout[depth, UNIT]
        gates = layers.layout[depth, GATES]
        ramp = 0.0
        for u in range(first, first + gates):
            ramp += softness * abs(z[u]) / gates
        for u in range(first, first + gates):
            if ramp:
                g[u] *= min(max(0.5 + z[u] / ramp, 0.0), 1.0)
            elif z[u] <= 0:
                g[u] = 0.0
        for u in range(first, first + layers.layout[depth, WIDTH]):
            g[u] += seeds[u]
        pull(layers, depth, g)


@jit(_nrt=False, fastmath={"reassoc", "contract"})
def _walk(
    layers: BySource,
    depths: int,
    metric: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    places: np.ndarray,
    sides: np.ndarray,
    points: np.ndarray,
    room: np.ndarray,
) -> tuple[int, int]:
    """Move the points in place. Returns the first that reached the cube or else -1, and the steps taken."""
    inputs = points.shape[1]
    z = room[0]
    h = room[1]
    g = room[2]
    seeds = room[3]
    step = room[4]
    taken = 0
    for i in range(len(points)):
        x = points[i]
        for _ in range(_STEPS):
            taken += 1
            _enter(x, low, high, h)
            forward_point(layers, depths, z, h)
            shortfall = _violations(z, places, sides, seeds)
            if shortfall == 0:
                return i, taken
            _backward(layers, depths, z, seeds, 0.0, g)
            slope = 0.0
            for j in range(inputs):
                blocked = x[j] == (high[j] if g[j] > 0 else low[j])
                step[j] = 0.0 if len(metric) or blocked else g[j]
                for k in range(len(metric)):
                    step[j] += metric[j, k] * g[k]
                slope += step[j] * g[j]
            if not slope > 0:
                break
            for j in range(inputs):
                x[j] += _OVERSHOOT * shortfall / slope * step[j]
    return -1, taken


@jit(_nrt=False, fastmath={"reassoc", "contract"})
def _anneal(
    layers: BySource,
    depths: int,
    widths: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    places: np.ndarray,
    sides: np.ndarray,
    points: np.ndarray,
    room: np.ndarray,
) -> tuple[int, int]:
    """As `_walk`, by steps with momentum. The steps shrink, and the gates harden, as they go on."""
    inputs = points.shape[1]
    z = room[0]
    h = room[1]
    g = room[2]
    seeds = room[3]
    velocity = room[4]
    taken = 0
    for i in range(len(points)):
        x = points[i]
        for j in range(inputs):
            velocity[j] = 0.0
        for step in range(_STEPS):
            taken += 1
            heat = 1 - step / _STEPS
            _enter(x, low, high, h)
            forward_point(layers, depths, z, h)
            if _violations(z, places, sides, seeds) == 0:
                return i, taken
            _backward(layers, depths, z, seeds, _SOFTNESS[i % len(_SOFTNESS)] * heat, g)
            slope = _mean_size(g, inputs)
            if not slope > 0:
                break
            for j in range(inputs):
                velocity[j] = _MOMENTUM * velocity[j] + g[j] / slope
            stride = _STRIDE * heat / _mean_size(velocity, inputs)
            size = 1 + 2 * _mean_size(x, inputs)
            for j in range(inputs):
                x[j] += stride * velocity[j] * (widths[j] if widths[j] < np.inf else size)
    return -1, taken


@jit(inline="always")
def _enter(x: np.ndarray, low: np.ndarray, high: np.ndarray, h: np.ndarray) -> None:
    """Move a point into the domain, and make it the inputs."""
    for j in range(len(x)):
        x[j] = min(max(x[j], low[j]), high[j])
        h[j] = x[j]


@jit(inline="always")
def _violations(z: np.ndarray, places: np.ndarray, sides: np.ndarray, seeds: np.ndarray) -> float:
    """Seed each literal that fails with the change that its gate needs. Returns the sum of their squares."""
    total = 0.0
    for k in range(len(places)):
        value = z[places[k]]
        seeds[places[k]] = 0.0 if (value > 0) == (sides[k] > 0) else _INSET * sides[k] - value
        total += seeds[places[k]] ** 2
    return total


@jit(inline="always")
def _mean_size(values: np.ndarray, count: int) -> float:
    total = 0.0
    for j in range(count):
        total += abs(values[j])
    return total / count
