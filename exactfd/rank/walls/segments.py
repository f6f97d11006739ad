"""Where to look next: segments at random, around known regions, and aimed at what the blocks lack.

All points here are in standard coordinates.
"""

from functools import cached_property

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.layer import FIXED, DenseLayer
from exactfd.rank.walls.blocks import BlockRanks
from exactfd.rank.walls.partition import Partition
from exactfd.rank.walls.relaxation import Pace, log_uniform, toward
from exactfd.rank.walls.rows import running_starts
from exactfd.rank.walls.sample import RegionSample
from exactfd.rank.walls.sliding import Slides, slide
from exactfd.rank.walls.standardised import FAR
from exactfd.rank.walls.walking import LineWalker
from exactfd.rank.walls.work import CALL

Segments = tuple[np.ndarray, np.ndarray]

_RADII = 0.3, 100.0  # from well among the walls to where biases hardly count
_LENGTHS = 0.01, 3.0  # of a step away from a point, against that point's distance from the centre
_UNIFORM = 0.3  # the share of segments in a box whose ends are drawn uniformly
_FEWEST_TRIES = 32  # known regions among which an aim chooses its start, in a small batch
_MOST_TRIES = 128  # and in a large one
_ODDS_OF_A_FULL_WALL = 0.01  # against a short one: other patterns may still help the Schur complement
_JUST_PAST = 1e-4, 2e-2  # how far past one wall to aim: its other side may be a thin region
_WELL_PAST = 0.05, 0.7  # and past many, as the sources must stay on along the whole segment
_LONG_STEP = 4.0  # one rare wall may lie far out
_SHORT_STEP = 0.25  # many demands are seldom all met, and long steps would then run away
_SPREAD_POINTS = 24  # from which each unit's spread is estimated
_LEAST_SPREAD = 1 / 8  # of its layer's mean: a unit that hardly moves must not outweigh the others
_JITTER = 2.0**-8  # keeps the points on a face of a box from having equal patches, which tie in a maximum


class SegmentChooser:
    """It searches first around the regions in `leads`."""

    def __init__(self, sample: RegionSample, rng: np.random.Generator) -> None:
        self.sample = sample
        self.standardised = sample.standardised
        self.net = sample.net
        self.leads: list[int] = []
        self._rng = rng
        self._bold = Pace(_JUST_PAST, _LONG_STEP, np.ones(self.standardised.units))
        widths = np.diff(np.unique(self.net.gate_offsets))
        self._gate_levels = np.repeat(np.arange(len(widths)), widths)  # among the layers that have gates

    def for_walking(self, count: int, blocks: BlockRanks, walker: LineWalker, budget: Budget) -> Segments:
        """Each aims at one wall, in states that it has not met."""
        budget.spend(4 * CALL + count * (1000 + 10 * self.net.gates))
        if not len(self.sample) or not self.net.gates:
            return self._scattered(count)
        if self.leads:
            return self._around(self._take_leads(count))
        nearby = self._around(self._recent(count // 4 + 1))
        aimed = self._across_one_wall(count, blocks, walker, budget)
        return _joined(aimed, nearby, self._scattered(count // 16 + 1))

    def for_crossing(
        self, count: int, blocks: BlockRanks, chosen: np.ndarray, budget: Budget
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each aims at many walls of the chosen blocks, with sources on that their rows have not had.

        Returns their ends as inner points, and for each a mask of the gates that it aims at.
        """
        points = self._scattered(count)[0]
        if self.leads:
            points = self._take_leads(count)
        elif len(self.sample):
            points[::2] = self._around(self._recent(len(points[::2])))[1]
        walls, sources = self._lacking(count, blocks, chosen)
        start = toward(
            self.standardised, self._rng, points, np.where(sources, 1, walls), self._careful, budget
        )
        stop = self._around(start, lengths=self._rng.random((count, 1)))[1]
        stop = toward(self.standardised, self._rng, stop, np.where(sources, 1, -walls), self._careful, budget)
        ends = self.standardised.ends(self._off_the_faces(start), self._off_the_faces(stop))
        return ends, walls[:, blocks.partition.gate_units] != 0

    def for_sliding(
        self, blocks: BlockRanks, chosen: np.ndarray, budget: Budget
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `for_crossing`, but each aims at one wall, from a region where its gate is on."""
        rng = self._rng
        partition = blocks.partition
        gates = rng.permutation(np.flatnonzero(chosen[partition.gate_block]))
        gates = gates[np.unique(partition.gate_block[gates], return_index=True)[1]]
        units = partition.gate_units[gates]
        targets, reads = _entries_of(partition, blocks.untouched() & chosen[partition.block_of], rng)
        by_wall = [rng.permutation(reads[partition.first_wall[targets] == unit]) for unit in units]
        regions = rng.integers(len(self.sample), size=len(gates))
        for row, gate in enumerate(gates.tolist()):
            on = np.flatnonzero(self.sample.gates[:, gate])
            if len(on):
                regions[row] = on[-1 - int(len(on) * rng.random() ** 3)]
        points = self.standardised.standard(self.sample.floats(regions))
        starts = running_starts(np.array([len(sources) for sources in by_wall], np.int64))
        slides = Slides(points, units, starts, np.concatenate([np.zeros(0, np.int64), *by_wall]))
        start, stop, which = slide(self.standardised, slides, rng, budget)
        start, stop = _joined((start, stop), self._around(self._recent(1)))  # there may be no other
        aimed = np.zeros((len(start), self.net.gates), bool)
        aimed[np.arange(len(which)), gates[which]] = True
        return self.standardised.ends(start, stop), aimed

    @cached_property
    def _careful(self) -> Pace:
        """Deep units vary less than early ones, so each is measured against its own standard deviation."""
        standardised = self.standardised
        points = standardised.clip(self._rng.standard_normal((_SPREAD_POINTS, standardised.coordinates)))
        spreads = np.nan_to_num(standardised.pre_activations(points).std(axis=0))
        for own in np.split(spreads, np.cumsum(self.net.architecture[1:-1])):
            if len(own):
                np.maximum(own, _LEAST_SPREAD * own.mean() or 1.0, out=own)
        return Pace(_WELL_PAST, _SHORT_STEP, spreads)

    def _scattered(self, count: int) -> Segments:
        """At all scales. Clipping sends many ends to the faces and corners of a box."""
        standardised = self.standardised
        rng = self._rng
        ends = rng.standard_normal((2, count, standardised.coordinates))
        sided = (standardised.low > -FAR / 2) | (standardised.high < FAR / 2)
        ends[:, 1::2] += 2 * rng.standard_normal((count // 2, 1)) * sided  # as in a mostly black image
        ends *= log_uniform(rng, _RADII, count)[:, None]
        ends[:, ::4] *= standardised.radii[rng.integers(standardised.units, size=(len(ends[0, ::4]), 1))]
        if standardised.bounded.any():
            uniform = standardised.low + rng.random(ends.shape) * (standardised.high - standardised.low)
            ends = np.where(standardised.bounded & (rng.random((2, count, 1)) < _UNIFORM), uniform, ends)
        start, stop = standardised.clip(ends)
        return start, stop

    def _around(self, points: np.ndarray, lengths: np.ndarray | None = None) -> Segments:
        """From these points, of all lengths. Some move only a few coordinates, and so stay on a face."""
        rng = self._rng
        if lengths is None:
            lengths = log_uniform(rng, _LENGTHS, len(points))[:, None]
        moved = rng.random(points.shape) < rng.uniform(0.3, 1.7, (len(points), 1))
        steps = rng.standard_normal(points.shape) * moved * lengths * _size(points)
        return points, self.standardised.clip(points + steps)

    def _off_the_faces(self, points: np.ndarray) -> np.ndarray:
        inward = (points <= self.standardised.low).astype(int) - (points >= self.standardised.high)
        return self.standardised.clip(points + inward * _JITTER * self._rng.random(points.shape))

    def _across_one_wall(
        self, count: int, blocks: BlockRanks, walker: LineWalker, budget: Budget
    ) -> Segments:
        rng = self._rng
        rows = np.arange(count)
        gate_units = blocks.partition.gate_units
        odds = np.cumsum((blocks.shortfall() > 0)[blocks.partition.gate_block] + _ODDS_OF_A_FULL_WALL)
        walls = np.searchsorted(odds, (rows + rng.random()) / count * odds[-1])
        states, leading = self._unmet_states(walls, walker)

        # Start from a known point that is near the wall's rarer side, and near the leading gate's state.
        points = self._recent(min(count + _MOST_TRIES, len(self.sample)))
        values = self.standardised.pre_activations(points)[:, gate_units] / _size(points)
        states[rows, walls] = np.where((values > 0).mean(axis=0)[walls] < 0.5, 1, -1)
        tries = rng.integers(len(points), size=(count, min(_FEWEST_TRIES + count // 16, _MOST_TRIES)))
        wall_margins = values[tries, walls[:, None]] * states[rows, walls, None]
        leading_margins = values[tries, leading[:, None]] * states[rows, leading, None]
        best = tries[rows, np.minimum(wall_margins, leading_margins).argmax(axis=1)]

        wanted = np.zeros((count, self.standardised.units), np.int8)
        wanted[:, gate_units] = states
        start = toward(self.standardised, rng, points[best], wanted, self._bold, budget)
        wanted[rows, gate_units[walls]] *= -1
        stop = toward(self.standardised, rng, start, wanted, self._bold, budget)
        stuck = (start == stop).all(axis=1, keepdims=True)
        return start, np.where(stuck, self._around(start)[1], stop)

    def _unmet_states(self, walls: np.ndarray, walker: LineWalker) -> tuple[np.ndarray, np.ndarray]:
        """For each wall some states that it has not met, as 1 for on and -1 for off; and the leading gate.

        A block needs each gate of the layer before to be on somewhere, so those are asked for most. With
        many coordinates, many can be had at once.
        """
        rng = self._rng
        rows = np.arange(len(walls))
        met = walker.met(walls)
        # A wall that was never reached gets no further demand in half of its tries.
        demanding = met[rows, 0, walls] | (rows % 2 == 0)
        unmet = ~met & walker.anywhere() & demanding[:, None, None]
        sources = unmet[:, 1] & (self._gate_levels[walls, None] - 1 == self._gate_levels)
        urgency = rng.random(unmet.shape, np.float32) * unmet
        urgency[:, 1] += sources & (rng.random((len(walls), 1)) < 0.75)
        state, gate = np.divmod(urgency.reshape(len(walls), -1).argmax(axis=1), self.net.gates)
        is_unmet = urgency[rows, state, gate] > 0

        coordinates = self.standardised.coordinates
        room = coordinates * (1 + coordinates / 32) * rng.random(len(walls)) ** 2
        share = np.minimum(room / (sources.sum(axis=1) + 1), 1)
        states = (urgency[:, 1] > 2 - share[:, None]).view(np.int8)
        states[rows, gate] = (2 * state - 1) * is_unmet
        return states, np.where(is_unmet, gate, walls)

    def _lacking(self, count: int, blocks: BlockRanks, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each segment, signs for some units with walls, and a mask of sources to have on.

        The number of demands varies widely, since one that cannot be met spoils the others.
        """
        rng = self._rng
        partition = blocks.partition
        untouched = blocks.untouched() & chosen[partition.block_of]
        targets, reads = _entries_of(partition, untouched, rng)
        by_block = [partition.gate_units[partition.gate_block == block] for block in np.flatnonzero(chosen)]
        by_block = [units for units in by_block if len(units)]
        walls = np.zeros((count, partition.unit_offsets[-1]), np.int8)
        sources = np.zeros(walls.shape, bool)
        demands = log_uniform(rng, (2, max(self.standardised.coordinates / 4, 2)), count).astype(int)
        for row, demand in enumerate(demands.tolist()):
            entries = rng.permutation(len(targets))[:demand]
            sources[row, reads[entries]] = True
            walls[row, partition.first_wall[targets[entries]]] = rng.choice([-1, 1], len(entries))
            picked = rng.permutation(len(by_block))[:demand].tolist()
            for units in (by_block[i] for i in picked):
                # Neighbours cross together, as a gate before a maximum has a gain only if its rivals are off.
                first = rng.integers(len(units))
                run = units[first : first + demand // len(picked)]
                walls[row, run] = 1 if rng.random() < 0.5 else -1
                if rng.random() < 0.5:
                    sources[row, _fixed_sources(partition, run[0])] = True
        return walls[:, : self.standardised.units], sources[:, : self.standardised.units]

    def _take_leads(self, count: int) -> np.ndarray:
        regions = np.resize(self.leads[:count], count)
        del self.leads[:count]
        return self.standardised.standard(self.sample.floats(regions))

    def _recent(self, count: int) -> np.ndarray:
        """The points of regions at random, favouring the latest, which were the hardest to find."""
        ages = (len(self.sample) * self._rng.random(count) ** 3).astype(np.int64)
        return self.standardised.standard(self.sample.floats(len(self.sample) - 1 - ages))


def _entries_of(
    partition: Partition, parameters: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """For each marked parameter that weighs a unit, one of its entries: the units it writes and reads."""
    net = partition.net
    targets = [np.zeros(0, np.int64)]
    reads = [np.zeros(0, np.int64)]
    for depth, layer in enumerate(net.layers[1:], 1):
        if isinstance(layer, DenseLayer):
            own = parameters[slice(*net.parameter_offsets[depth : depth + 2])]
            units, sources = np.divmod(np.flatnonzero(own), layer.block)
        else:
            marked = np.append(parameters, False)[layer.parameters]
            if not marked.any():
                continue
            entries = rng.permutation(np.flatnonzero(marked[layer.terms]))
            entry_of_term = np.zeros(len(marked), np.int64)
            entry_of_term[layer.terms[entries]] = entries
            entries = entry_of_term[marked]
            units = np.searchsorted(layer.starts, entries, side="right") - 1
            sources = layer.sources[entries]
        reaches_a_wall = partition.first_wall[partition.units_of(depth)][units] < partition.unit_offsets[-1]
        kept = reaches_a_wall & (sources < layer.fan_in)
        targets.append(partition.unit_offsets[depth] + units[kept])
        reads.append(partition.unit_offsets[depth - 1] + sources[kept])
    return np.concatenate(targets), np.concatenate(reads)


def _fixed_sources(partition: Partition, unit: int) -> np.ndarray:
    """The units that a unit adds with no parameter. While a shortcut is off, its block lacks a dimension."""
    depth = int(np.searchsorted(partition.unit_offsets, unit, side="right")) - 1
    layer = partition.net.layers[depth]
    if depth == 0 or isinstance(layer, DenseLayer):
        return np.zeros(0, np.int64)
    own = unit - partition.unit_offsets[depth]
    entries = slice(layer.starts[own], layer.starts[own + 1])
    is_fixed = layer.parameters[layer.terms[entries]] == FIXED
    if is_fixed.all():
        return np.zeros(0, np.int64)
    sources = layer.sources[entries][is_fixed]
    return partition.unit_offsets[depth - 1] + sources[sources < layer.fan_in]


def _joined(*parts: Segments) -> Segments:
    start, stop = map(np.concatenate, zip(*parts, strict=True))
    return start, stop


def _size(points: np.ndarray) -> np.ndarray:
    return np.sqrt(1 + (points * points).mean(axis=1, keepdims=True))
