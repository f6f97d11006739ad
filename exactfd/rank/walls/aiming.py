"""Where to look next: segments at random, around known regions, and toward gate states not yet met."""

import numpy as np

from exactfd.core.budget import Budget
from exactfd.rank.walls.blocks import Blocks
from exactfd.rank.walls.guide import FAR
from exactfd.rank.walls.lines import Walker
from exactfd.rank.walls.relaxation import toward

Segments = tuple[np.ndarray, np.ndarray]

_RADII = 0.3, 100.0  # from well among the walls to where biases hardly count
_LENGTHS = 0.01, 3.0  # of a step away from a point, against that point's distance from the centre
_TRIES = 32, 128  # known regions among which an aim chooses its start, in a small batch and a large one


class Scout:
    """Proposes segments in standard coordinates. It searches first around the regions in `leads`."""

    def __init__(self, walker: Walker, blocks: Blocks, rng: np.random.Generator) -> None:
        self.walker, self.guide, self.blocks, self.atlas = walker, walker.guide, blocks, blocks.atlas
        self.net, self._rng = blocks.net, rng
        self.leads: list[int] = []
        self._depths = np.repeat(np.arange(len(self.net.layers)), np.diff(self.net.gate_offsets))

    def segments(self, count: int, budget: Budget) -> Segments:
        if not len(self.atlas) or not self.net.gates:
            return self._scattered(count)
        if self.leads:
            leads, self.leads = self.leads[:count], self.leads[count:]
            return self._around(self._points(np.resize(leads, count)))
        nearby = self._around(self._points(self._recent(count // 4 + 1)))
        parts = self._aimed(count, budget), nearby, self._scattered(count // 16 + 1)
        start, stop = map(np.concatenate, zip(*parts, strict=True))
        return start, stop

    def _scattered(self, count: int) -> Segments:
        """At all scales. Clipping sends many ends to the faces and corners of a box."""
        guide, rng = self.guide, self._rng
        ends = rng.standard_normal((2, count, guide.coordinates))
        sided = (guide.low > -FAR / 2) | (guide.high < FAR / 2)
        ends[:, 1::2] += 2 * rng.standard_normal((count // 2, 1)) * sided  # as in a mostly black image
        ends *= self._log_uniform(_RADII, count)
        ends[:, ::4] *= guide.radii[rng.integers(len(guide.radii), size=(len(ends[0, ::4]), 1))]
        if guide.bounded.any():
            uniform = guide.low + rng.random(ends.shape) * (guide.high - guide.low)
            ends = np.where(guide.bounded & (rng.random((2, count, 1)) < 0.3), uniform, ends)
        start, stop = guide.clip(ends)
        return start, stop

    def _around(self, points: np.ndarray) -> Segments:
        """From these points, of all lengths. Some move only a few coordinates, and so stay on a face."""
        rng, lengths = self._rng, self._log_uniform(_LENGTHS, len(points)) * _size(points)
        moved = rng.random(points.shape) < 0.3 + 1.4 * rng.random((len(points), 1))
        return points, self.guide.clip(points + rng.standard_normal(points.shape) * lengths * moved)

    def _aimed(self, count: int, budget: Budget) -> Segments:
        """Across the walls of neurons that are short, where gates are as that wall has not yet met them."""
        rng, rows = self._rng, np.arange(count)
        short = [
            self.blocks.shortfall(depth) > 0 for depth, layer in enumerate(self.net.layers) if layer.relu
        ]
        odds = np.cumsum(np.concatenate(short) + 0.01)
        walls = np.searchsorted(odds, (rows + rng.random()) / count * odds[-1])
        wanted, leading = self._cubes(walls)

        points = self._points(self._recent(min(count + 128, len(self.atlas))))
        values = self.guide.forward(points) / _size(points)
        wanted[rows, walls] = np.where((values > 0).mean(axis=0)[walls] < 0.5, 1, -1)  # the rarer side first
        tries = rng.integers(len(points), size=(count, min(_TRIES[0] + count // 16, _TRIES[1])))
        margins = np.minimum(*(values[tries, g[:, None]] * wanted[rows, g, None] for g in (walls, leading)))
        start = toward(self.guide, rng, points[tries[rows, margins.argmax(axis=1)]], wanted, budget)
        wanted[rows, walls] *= -1
        stop = toward(self.guide, rng, start, wanted, budget)
        stuck = (start == stop).all(axis=1, keepdims=True)
        return start, np.where(stuck, self._around(start)[1], stop)

    def _cubes(self, walls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each wall some states that it has not met, as 1 for on and -1 for off; and one of their gates.

        A block needs each gate of the layer before to be on somewhere, so those are asked for most. With
        many coordinates, many can be had at once.
        """
        rng, rows, met = self._rng, np.arange(len(walls)), self.walker.met(walls)
        unmet = ~met & self.walker.anywhere() & (met[rows, :1, walls, None] | (rows % 2 == 0)[:, None, None])
        sources = unmet[:, 1] & (self._depths[walls, None] - 1 == self._depths)
        urgency = rng.random(unmet.shape, np.float32) * unmet
        urgency[:, 1] += sources & (rng.random((len(walls), 1)) < 0.75)
        state, gate = np.divmod(urgency.reshape(len(walls), -1).argmax(axis=1), self.net.gates)
        top = urgency[rows, state, gate]
        room = self.guide.coordinates * (1 + self.guide.coordinates / 32) * rng.random(len(walls)) ** 2
        wanted = (urgency[:, 1] > 2 - np.minimum(room / (sources.sum(axis=1) + 1), 1)[:, None]).view(np.int8)
        wanted[rows, gate] = (2 * state - 1) * (top > 0)
        return wanted, np.where(top > 0, gate, walls)

    def _recent(self, count: int) -> np.ndarray:
        """Regions at random, favouring the latest, which were the hardest to find."""
        return len(self.atlas) - 1 - (len(self.atlas) * self._rng.random(count) ** 3).astype(np.int64)

    def _points(self, regions: np.ndarray) -> np.ndarray:
        return self.guide.standard(self.atlas.floats(regions))

    def _log_uniform(self, limits: tuple[float, float], count: int) -> np.ndarray:
        return limits[0] * (limits[1] / limits[0]) ** self._rng.random((count, 1))


def _size(points: np.ndarray) -> np.ndarray:
    return np.sqrt(1 + (points * points).mean(axis=1, keepdims=True))
