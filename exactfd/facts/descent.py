"""Looking for a point of a cube by gradient steps, of two kinds.

A *walk* reflects the point in each wall that it is behind. That stalls where the gates that could help are
off, as in the corners of a trained network's box. *Annealing* lets such gates pass a part of the gradient.

Both take one point through a network many times, so they have compiled passes of their own. Those hold the
inputs and each layer's values in one array, each followed by the constant 1.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from exactfd.core.jit import jit
from exactfd.core.numbers import nearest_floats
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
_DENSE = -1  # in the place of a layer's first source


class _Rows(NamedTuple):
    """Unit u has the weights starts[u] to starts[u + 1]. Only those of sparse layers have `sources`."""

    layout: np.ndarray  # for each layer: its fan-in, width, gates, first unit and first source
    starts: np.ndarray
    sources: np.ndarray
    weights: np.ndarray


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
        methods = [(_walk, self._metric, starts)]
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
        rows = self._rows._replace(layout=self._rows.layout[:depth])
        products = max(1, int(rows.starts[model.offsets[depth]]))
        starts = starts[: max(1, _WALK_PRODUCTS // (_STEPS * products))]
        points = starts + _INSET * self.rng.normal(size=starts.shape)
        places, sides = self._literals(cube)
        found, steps = loop(*rows, setting, self.low, self.high, places, sides, points)
        self._work += _CALL_COST + steps * (products // 3 + 10 * int(model.offsets[depth]))
        if found < 0 or not np.isfinite(points[found]).all():
            return None
        self._work += 8 * _CALL_COST + _INPUT_COST * model.net.inputs + _SIGNS_COST * model.net.products
        return model.witness(model.exact_points(points[found].copy()), cube)

    def _literals(self, cube: Cube) -> tuple[np.ndarray, np.ndarray]:
        """Where each literal's unit is in the array of values, and the sign that it asks for."""
        units = self.model.unit_of[[gate for gate, _ in cube]]
        places = units + self.model.layer_of[units] + self.model.net.inputs + 1
        return places, np.array([1.0 if on else -1.0 for _, on in cube])

    @cached_property
    def _rows(self) -> _Rows:
        layout = []
        lengths = [np.zeros(1, np.int64)]
        sources = [np.zeros(0, np.uint32)]
        weights = [np.zeros(0)]
        for layer, matrix, first in zip(
            self.model.layers, self.model.matrices, self.model.offsets, strict=False
        ):
            if isinstance(matrix, np.ndarray):
                layout.append((layer.fan_in, layer.width, layer.gates, first, _DENSE))
                lengths.append(np.full(layer.width, layer.fan_in + 1))
                weights.append(matrix.ravel())
            else:
                layout.append((layer.fan_in, layer.width, layer.gates, first, sum(map(len, sources))))
                lengths.append(np.diff(matrix.indptr))
                sources.append(matrix.indices.astype(np.uint32))
                weights.append(matrix.data)
        starts = np.cumsum(np.concatenate(lengths))
        table = np.array(layout, np.int64).reshape(-1, 5)
        return _Rows(table, starts, np.concatenate(sources), np.concatenate(weights))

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
        products = len(self._rows.weights)
        count = min(_POOL, 1 + _POOL_PRODUCTS // (1 + products))
        points = self.draw(count).clip(self.low, self.high)
        ends = model.net.inputs + 1 + model.offsets + np.arange(len(model.offsets))
        z = np.zeros((count, ends[-1]))
        h = np.ones(ends[-1])
        for point, row in zip(points, z, strict=True):
            h[: len(point)] = point
            _forward(*self._rows, row, h)
        with np.errstate(all="ignore"):
            for layer in np.split(z, ends[:-1], axis=1)[1:]:
                layer /= np.abs(layer).sum(axis=1, keepdims=True) + _INSET
        self._work += count * products
        return points, z.T


@jit(fastmath={"reassoc", "contract"})
def _forward(
    layout: np.ndarray,
    starts: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    z: np.ndarray,
    h: np.ndarray,
) -> None:
    """Fill in the pre-activations z and the values h, which start with the inputs."""
    place = 0
    for depth in range(len(layout)):
        fan_in, width, gates, first_unit, source = layout[depth]
        below = h[place : place + fan_in + 1]
        place += fan_in + 1
        dense = source == _DENSE
        for u in range(width):
            row = weights[starts[first_unit + u] : starts[first_unit + u + 1]]
            total = 0.0
            if dense:
                for j in range(len(row)):
                    total += row[j] * below[j]
            else:
                read = sources[source:]
                for j in range(len(row)):
                    total += row[j] * below[read[j]]
                source += len(row)
            z[place + u] = total
            h[place + u] = max(total, 0.0) if u < gates else total


@jit(fastmath={"reassoc", "contract"})
def _backward(
    layout: np.ndarray,
    starts: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    z: np.ndarray,
    seeds: np.ndarray,
    softness: float,
    g: np.ndarray,
) -> None:
    """Fill g with the derivatives of seeds . z by the values. Those by the inputs come first."""
    for u in range(len(g)):
        g[u] = 0.0
    place = 0
    for depth in range(len(layout)):
        place += layout[depth, 0] + 1
    for depth in range(len(layout) - 1, -1, -1):
        fan_in, width, gates, first_unit, first_source = layout[depth]
        below = g[place - fan_in - 1 : place]
        ramp = 0.0
        for u in range(gates if softness else 0):
            ramp += softness * abs(z[place + u]) / gates
        for u in range(width):
            factor = seeds[place + u]
            if u < gates and ramp:
                factor += g[place + u] * min(max(0.5 + z[place + u] / ramp, 0.0), 1.0)
            elif u >= gates or z[place + u] > 0:
                factor += g[place + u]
            if factor == 0:
                continue
            row = weights[starts[first_unit + u] : starts[first_unit + u + 1]]
            if first_source == _DENSE:
                for j in range(len(row)):
                    below[j] += factor * row[j]
            else:
                read = sources[first_source + starts[first_unit + u] - starts[first_unit] :]
                for j in range(len(row)):
                    below[read[j]] += factor * row[j]
        place -= fan_in + 1


@jit(fastmath={"reassoc", "contract"})
def _walk(
    layout: np.ndarray,
    starts: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    metric: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    places: np.ndarray,
    sides: np.ndarray,
    points: np.ndarray,
) -> tuple[int, int]:
    """Move the points in place. Returns the first that reached the cube or else -1, and the steps taken."""
    inputs = points.shape[1]
    z, h, seeds, g = _workspace(layout, inputs)
    step = np.zeros(inputs)
    taken = 0
    for i in range(len(points)):
        x = points[i]
        for _ in range(_STEPS):
            taken += 1
            _enter(x, low, high, h)
            _forward(layout, starts, sources, weights, z, h)
            shortfall = _violations(z, places, sides, seeds)
            if shortfall == 0:
                return i, taken
            _backward(layout, starts, sources, weights, z, seeds, 0.0, g)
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


@jit(fastmath={"reassoc", "contract"})
def _anneal(
    layout: np.ndarray,
    starts: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    widths: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    places: np.ndarray,
    sides: np.ndarray,
    points: np.ndarray,
) -> tuple[int, int]:
    """As `_walk`, by steps with momentum. The steps shrink, and the gates harden, as they go on."""
    inputs = points.shape[1]
    z, h, seeds, g = _workspace(layout, inputs)
    taken = 0
    for i in range(len(points)):
        x = points[i]
        velocity = np.zeros(inputs)
        for step in range(_STEPS):
            taken += 1
            heat = 1 - step / _STEPS
            _enter(x, low, high, h)
            _forward(layout, starts, sources, weights, z, h)
            if _violations(z, places, sides, seeds) == 0:
                return i, taken
            _backward(layout, starts, sources, weights, z, seeds, _SOFTNESS[i % len(_SOFTNESS)] * heat, g)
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


@jit()
def _workspace(layout: np.ndarray, inputs: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Room for z, for h with its constants in place, for the seeds, and for g."""
    size = inputs + 1
    for depth in range(len(layout)):
        size += layout[depth, 1] + 1
    h = np.zeros(size)
    for u in range(size):
        h[u] = 1.0
    return np.zeros(size), h, np.zeros(size), np.zeros(size)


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
