"""Shifts and mixings of the units that have no gate, which their readers undo."""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from itertools import permutations

import numpy as np

from exactfd.core.invariance.channels import channels, plain_mixings
from exactfd.core.invariance.coordinates import Affine, Coordinates, Direction, Generator
from exactfd.core.layer import FIXED
from exactfd.core.numbers import exact_array

# Entries to look at, at some microseconds each. The directions past these are left out, which is safe.
_SHIFT_EFFORT = 1_000_000
_MIXING_EFFORT = 150_000

Place = tuple[int, int, int]  # a layer, a unit and a source
Entry = tuple[int, int, Fraction, int]  # a unit, a source, a factor and a coordinate


class LinearUnits:
    """Proposes generators that start at one layer, follows them through fixed entries, and tests them."""

    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates = coordinates
        self.layers = coordinates.layers
        self._effort = 0
        self._by_source = cache(self._sort_by_source)

    def shifts(self) -> Iterator[Direction]:
        """One for each bias of hidden units with no gate, if what reads them can absorb it."""
        self._effort = 0
        for depth, layer in enumerate(self.layers[:-1]):
            by_bias: dict[int, dict[tuple[int, int], Fraction]] = defaultdict(dict)
            for unit, _, factor, coordinate in (
                self._column(depth, layer.fan_in) if self._has_linear(depth) else ()
            ):
                if unit >= layer.gates and self.coordinates.is_settable(coordinate):
                    by_bias[coordinate][unit, layer.width] = factor
            for start in by_bias.values():
                if self._effort > _SHIFT_EFFORT:
                    return
                if direction := self.follow("shift", {depth: start}):
                    yield direction

    def softmax_shifts(self) -> Iterator[Direction]:
        """If the last layer takes fixed differences, one for each unit that it subtracts from others."""
        depth = len(self.layers) - 2
        if depth < 0 or (self.layers[-1].parameters != FIXED).any():
            return
        hidden = self.layers[depth]
        by_leader: dict[int, dict[tuple[int, int], Fraction]] = {}
        for output in range(self.layers[-1].width):
            row = sorted(self._row(depth + 1, output))
            if len(row) == 2 and all(hidden.gates <= source < hidden.width for _, source, _, _ in row):
                (_, leader, minus, _), (_, other, plus, _) = row
                start = by_leader.setdefault(leader, {(leader, hidden.width): Fraction(1)})
                start[other, hidden.width] = -minus / plus
        for start in by_leader.values():
            if direction := self.follow("softmax", {depth: start}):
                yield direction

    def mixings(self) -> Iterator[Direction]:
        """One for each two channels of a hidden layer with no gate: the first takes on some of the second."""
        effort = 0
        for depth in range(len(self.layers) - 1):
            members = [own for own in channels(self.coordinates, depth) if self._may_mix(depth, own)]
            if len(members) < 2:
                continue
            if plain := plain_mixings(self.coordinates, depth, members):
                yield from plain
                continue
            cost = len(members) * (self.layers[depth].products + self.layers[depth + 1].products)
            if effort + cost > _MIXING_EFFORT:
                continue
            effort += cost
            for first, second in permutations(members, 2):
                if len(first) != len(second):
                    continue
                start = dict.fromkeys(zip(first.tolist(), second.tolist(), strict=True), Fraction(1))
                if direction := self.follow("mixing", {depth: start}):
                    yield direction

    def follow(self, kind: str, start: Generator, given: Generator | None = None) -> Direction | None:
        """The direction of a generator that has these entries, and more where a change must be passed on.

        The change that `given` makes to its own layers is taken to be made up for already.
        """
        generator = {depth: dict(moves) for depth, moves in (start | (given or {})).items()}
        changes: dict[Place, Affine] = defaultdict(lambda: defaultdict(Fraction))
        depth = min(generator)
        while depth <= max(generator):
            own = generator.get(depth, {})
            exempt = (given or {}).get(depth, {})
            self._change_rows(changes, depth, {key: own[key] for key in own.keys() - exempt.keys()})
            self._change_columns(changes, depth + 1, own)
            if passed := self._passed_on(changes, depth + 1):
                if depth + 1 in generator:
                    return None
                generator[depth + 1] = passed
            depth += 1
        rates, unmet = self._rates(changes)
        if unmet:
            return None
        triples = [(i, j, value) for i, rate in rates.items() for j, value in rate.items()]
        moved, multipliers, coefficients = list(zip(*triples, strict=True)) or ((), (), ())
        return self.coordinates.direction(
            kind,
            generator,
            np.array(moved, np.int64),
            np.array(multipliers, np.int64),
            exact_array(coefficients, "a direction"),
        )

    def _change_rows(
        self, changes: dict[Place, Affine], depth: int, moves: dict[tuple[int, int], Fraction]
    ) -> None:
        """Add A_k M_k."""
        layer = self.layers[depth]
        for (unit, other), rate in moves.items():
            if other == layer.width:
                changes[depth, unit, layer.fan_in][FIXED] += rate
                continue
            for _, source, factor, coordinate in self._row(depth, other):
                changes[depth, unit, source][coordinate] += rate * factor

    def _change_columns(
        self, changes: dict[Place, Affine], depth: int, moves: dict[tuple[int, int], Fraction]
    ) -> None:
        """Subtract M_k A_(k-1)."""
        for (unit, other), rate in moves.items():
            for reader, _, factor, coordinate in self._column(depth, unit):
                changes[depth, reader, other][coordinate] -= rate * factor

    def _passed_on(self, changes: dict[Place, Affine], depth: int) -> dict[tuple[int, int], Fraction]:
        """The entries of A_k that cancel the fixed changes which this layer's parameters cannot make."""
        layer = self.layers[depth]
        if depth == len(self.layers) - 1 or not self._has_linear(depth):
            return {}
        _, unmet = self._rates({place: change for place, change in changes.items() if place[0] == depth})
        passed = {}
        for place in unmet:
            _, unit, source = place
            change = _nonzero(changes[place])
            if unit < layer.gates or change.keys() != {FIXED}:
                continue
            if source == layer.fan_in:
                passed[unit, layer.width] = -change[FIXED]
                continue
            for copy, _, factor, coordinate in self._column(depth, source):
                if coordinate == FIXED and copy >= layer.gates and copy != unit:
                    passed[unit, copy] = -change[FIXED] / factor
                    break
        return passed

    def _rates(self, changes: dict[Place, Affine]) -> tuple[dict[int, Affine], list[Place]]:
        """The rates of the coordinates that make these changes, and the places where none can."""
        wanted: dict[int, list[tuple[Place, Affine]]] = defaultdict(list)
        unmet = []
        for place, change in changes.items():
            if not (change := _nonzero(change)):
                continue
            found = self._entry(*place)
            if found is None or not self.coordinates.is_settable(found[1]):
                unmet.append(place)
            else:
                wanted[found[1]].append((place, {i: value / found[0] for i, value in change.items()}))
        rates = {}
        for coordinate, wishes in wanted.items():
            rate = wishes[0][1]
            everywhere = len(wishes) == self.coordinates.places[coordinate]
            if everywhere and all(other == rate for _, other in wishes):
                rates[coordinate] = rate
            else:
                unmet += [place for place, _ in wishes]
        return rates, unmet

    def _has_linear(self, depth: int) -> bool:
        return self.layers[depth].gates < self.layers[depth].width

    def _may_mix(self, depth: int, channel: np.ndarray) -> bool:
        """A quick test that spares most of the work: a gate that reads it by a fixed entry cannot follow."""
        gates = self.layers[depth + 1].gates
        readers = self._column(depth + 1, int(channel[0]))
        return not any(reader < gates and coordinate == FIXED for reader, _, _, coordinate in readers)

    def _entry(self, depth: int, unit: int, source: int) -> tuple[Fraction, int] | None:
        """The factor and coordinate in one place, if it has just one entry."""
        entries = self.coordinates.entries[depth]
        own = self._span(entries.targets, unit)
        found = entries.terms[own][entries.sources[own] == source]
        self._effort += 1
        if len(found) != 1:
            return None
        return Fraction(entries.factors[found[0]]), int(entries.coordinates[found[0]])

    def _row(self, depth: int, unit: int) -> list[Entry]:
        return self._listed(depth, self._span(self.coordinates.entries[depth].targets, unit))

    def _column(self, depth: int, source: int) -> list[Entry]:
        order, sources = self._by_source(depth)
        return self._listed(depth, order[self._span(sources, source)])

    def _sort_by_source(self, depth: int) -> tuple[np.ndarray, np.ndarray]:
        sources = self.coordinates.entries[depth].sources
        order = np.argsort(sources, kind="stable")
        return order, sources[order]

    @staticmethod
    def _span(keys: np.ndarray, key: int) -> slice:
        return slice(*keys.searchsorted(np.array([key, key + 1], keys.dtype)).tolist())

    def _listed(self, depth: int, chosen: slice | np.ndarray) -> list[Entry]:
        entries = self.coordinates.entries[depth]
        terms = entries.terms[chosen]
        self._effort += len(terms)
        return list(
            zip(
                entries.targets[chosen].tolist(),
                entries.sources[chosen].tolist(),
                map(Fraction, entries.factors[terms].tolist()),
                entries.coordinates[terms].tolist(),
                strict=True,
            )
        )


def _nonzero(change: Affine) -> Affine:
    return {coordinate: value for coordinate, value in change.items() if value}
