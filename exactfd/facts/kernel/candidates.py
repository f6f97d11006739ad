"""Vectors that are in the kernel on a sample of patterns, found unit by unit with no dense Jacobian."""

import math
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from itertools import permutations
from typing import Any

import numpy as np
from flint import fmpz_mat

from exactfd.core.algebra import rank, residues
from exactfd.core.algebra.lifting import Vector
from exactfd.core.layer import FIXED, DenseLayer
from exactfd.core.passes import exact
from exactfd.core.passes.exact import denominator
from exactfd.facts.kernel.activity import Activity, as_integers
from exactfd.facts.submatrices import integer_block, readers_of, sources_of, take

Place = tuple[int, int, int]
"""An entry of a layer's matrix: the layer, the unit and the source."""

_MAX_RANK = 64  # of an exact nullspace, which cannot be interrupted
_MAX_BLOCK = 1 << 18  # exact numbers in one step of an expansion
_MAX_MIXED = 1 << 23  # entries of all the mixings within one group of units, which are held in memory
_MAX_USES = 64  # entries of a parameter whose unit vector is analysed by cases
_CALL_COST = 10_000  # operations to look at one unit, besides the next two
_SET_COST = 50  # operations to compare two sets of patterns
_EXACT_COST = 300  # operations for each exact number of a block


class SparseVectors:
    """Sets of patterns are the bits of integers. A unit with no gate is always on, and so is t.

    Most kinds change single entries of the matrices, and so need parameters that are in one entry only.
    """

    def __init__(self, sample: Activity, p: int) -> None:
        self.sample = sample
        self.wiring = sample.wiring
        self.net = sample.wiring.net
        self.p = p
        (self.everywhere,) = as_integers(sample.everywhere[None])
        self.on = [as_integers(sets) for sets in sample.on]
        self._residues: dict[int, Any] = {}
        self._own: dict[int, dict[int, dict[int, tuple[int, Any]]]] = {}
        self._cancelling: set[tuple[int, frozenset[tuple[int, int]]]] = set()
        self._work = 0.0

    def take_work(self) -> float:
        """The operations done since the last call."""
        work = self._work
        self._work = 0.0
        return work

    def families(self, known: np.ndarray) -> Iterator[list[Vector]]:
        """All kinds, but for the unit vectors of the parameters in the mask `known`.

        A proof of the first vector of a list is one of them all. An empty list is a pause.
        """
        for depth, layer in enumerate(self.net.layers[:-1]):
            if isinstance(layer, DenseLayer) and layer.has_bias:
                yield from self._of_cancelling_biases(depth, known)
        for vector in self._vectors(known):
            yield [vector] if vector else []

    def _of_cancelling_biases(self, depth: int, known: np.ndarray) -> Iterator[list[Vector]]:
        """If changes to some biases always cancel, so do the same changes to the weights on one source."""
        layer = self.net.layers[depth]
        always, _ = self._split(depth, self._useful(depth, known), self.everywhere)
        for relation in self._target_relations(depth, always, self.everywhere):
            biases = self._moving({(depth, unit, layer.fan_in): rate for unit, rate in relation.items()})
            if biases:
                self._cancelling.add((depth, frozenset(relation.items())))
                self._work += _EXACT_COST * len(biases) * layer.fan_in
                yield [{i - back: rate for i, rate in biases.items()} for back in range(layer.fan_in + 1)]

    def _useful(self, depth: int, known: np.ndarray) -> list[int]:
        """The units of a dense layer whose bias is not in the mask."""
        first, end = self.net.parameter_offsets[depth : depth + 2]
        return np.flatnonzero(~known[first:end].reshape(self.net.layers[depth].width, -1)[:, -1]).tolist()

    def _vectors(self, known: np.ndarray) -> Iterator[Vector | None]:
        wiring = self.wiring
        idle = wiring.only_in(self.sample.idle()) & (wiring.uses <= _MAX_USES)
        for parameter in np.flatnonzero((idle | self._idle_slopes()) & ~known).tolist():
            yield {parameter: 1}
        depths = [depth for depth, used in enumerate(wiring.parameters) if (wiring.uses[used] == 1).any()]
        for depth in depths:
            if depth:
                yield from self._of_dependent_sources(depth)
        for depth in depths:
            if depth < len(self.on) - 1:
                yield from self._of_dependent_targets(depth)
                yield from self._mixings(depth)
        if not self.net.is_chain:
            for depth in range(len(self.on) - 1):
                yield from self._shifts(depth)

    def _idle_slopes(self) -> np.ndarray:
        """A learnt slope multiplies z - relu(z). It never acts if its gates are on wherever they matter."""
        sample = self.sample
        slopes = np.zeros(self.net.parameters + 1, bool)
        for depth, layer in enumerate(self.wiring.layers):
            subtracted = layer.parameters[layer.coefficients < 0]
            added = layer.parameters[layer.coefficients > 0]
            own = np.intersect1d(subtracted, added) if len(subtracted) else subtracted
            if (own != FIXED).any():
                off = ~sample.active[depth] & sample.everywhere
                off[self.wiring.gates_before(depth) :] = 0
                acting = self.wiring.parameters[depth][~sample.apart(depth, off, sample.open[depth])]
                slopes[np.setdiff1d(own, acting)] = True
        slopes[FIXED] = False
        return slopes

    def _of_dependent_sources(self, depth: int) -> Iterator[Vector | None]:
        """Wherever a unit is open, some of its sources are on, and a combination of them and 1 vanishes."""
        t = self.net.layers[depth].fan_in
        found: dict[tuple[int, tuple[int, ...]], list[Vector]] = {}
        for unit, chosen in enumerate(as_integers(self.sample.open[depth])):
            sources = tuple(self._free_sources(depth, unit)) if chosen else ()
            if sources and (chosen, sources) not in found:
                always, _ = self._split(depth - 1, [v for v in sources if v != t], chosen)
                found[chosen, sources] = self._source_relations(depth, always, t in sources, chosen)
                yield None
            for relation in found.get((chosen, sources), ()):
                yield self._moving({(depth, unit, source): rate for source, rate in relation.items()})

    def _source_relations(self, depth: int, units: list[int], with_one: bool, chosen: int) -> list[Vector]:
        """Expand sources that are on throughout `chosen`, back to the values that vary freely there."""
        places = units + [self.net.layers[depth].fan_in] * with_one
        if not units:
            return []
        forms: Any = None
        coefficients = []
        for below in range(depth - 1, -1, -1):
            layer = self.net.layers[below]
            rows = np.array(units, int)
            units, varying = self._split(below - 1, sources_of(layer, rows).tolist(), chosen)
            if forms is None and not self._dependent(below, rows, np.array(varying, int), by_rows=True):
                return []
            columns = np.array([*varying, *units, layer.fan_in])
            if not self._affordable(len(places), len(rows), len(columns)):
                return []
            one = np.append(np.zeros(len(columns) - 1, object), np.array([denominator(layer)], object))
            block = np.vstack([integer_block(layer, rows, columns), one])
            forms = block[: len(places)] if forms is None else exact.product(forms, block)
            coefficients.append(forms[:, : len(varying)])
            forms = forms[:, len(varying) :]
        return _relations(np.hstack([*coefficients, forms]), places)

    def _of_dependent_targets(self, depth: int) -> Iterator[Vector | None]:
        """Wherever a source is active, some of its targets are on, and changes to them can cancel."""
        found: dict[tuple[int, tuple[int, ...]], list[Vector]] = {}
        readers = self._free_targets(depth)
        for source, chosen in enumerate(as_integers(self.sample.active[depth])):
            targets = readers[source] if chosen else ()
            if targets and (chosen, targets) not in found:
                always, _ = self._split(depth, list(targets), chosen)
                found[chosen, targets] = self._target_relations(depth, always, chosen)
                yield None
            for relation in found.get((chosen, targets), ()):
                if (depth, frozenset(relation.items())) not in self._cancelling:
                    yield self._moving({(depth, unit, source): rate for unit, rate in relation.items()})

    def _target_relations(self, depth: int, places: list[int], chosen: int) -> list[Vector]:
        """Follow changes to units that are on throughout `chosen`, up to the gates that vary there."""
        units = places
        forms = None
        effects = []
        for above in range(depth + 1, len(self.on)):
            if not units:
                break
            layer = self.net.layers[above]
            columns = np.array(units, int)
            units, varying = self._split(above, readers_of(layer, columns).tolist(), chosen)
            if above == len(self.on) - 1:
                varying += units
                units = []
            if forms is None and not self._dependent(above, np.array(varying, int), columns, by_rows=False):
                return []
            rows = np.array([*varying, *units], int)
            if not self._affordable(len(places), len(rows), len(columns)):
                return []
            block = integer_block(layer, rows, columns).T
            forms = block if forms is None else exact.product(forms, block)
            effects.append(forms[:, : len(varying)])
            forms = forms[:, len(varying) :]
        return _relations(np.hstack(effects), places) if effects else []

    def _split(self, depth: int, units: list[int], chosen: int) -> tuple[list[int], list[int]]:
        """The units that are on throughout `chosen`, and those that are on in only a part. Inputs vary."""
        self._work += _CALL_COST + _SET_COST * len(units) * (1 + len(self.sample.everywhere) / 16)
        if depth < 0:
            return [], units
        always = []
        varying = []
        on = self.on[depth]
        for unit in units:
            common = on[unit] & chosen
            if common == chosen:
                always.append(unit)
            elif common:
                varying.append(unit)
        return always, varying

    def _dependent(self, depth: int, rows: np.ndarray, columns: np.ndarray, by_rows: bool) -> bool:
        """A quick test of a block's rows or columns modulo p, which nearly always spares the exact work."""
        count, length = (len(rows), len(columns)) if by_rows else (len(columns), len(rows))
        if min(count, length) > _MAX_RANK or count * length > _MAX_BLOCK:
            return False
        if count > length:
            return True
        if depth not in self._residues:
            layer = self.net.layers[depth]
            if isinstance(layer, DenseLayer):
                self._residues[depth] = residues(layer.matrix, self.p)
            else:
                self._residues[depth] = layer.with_terms(residues(layer.values, self.p).astype(np.int64))
        self._work += 2 * _CALL_COST + count * count * length
        block = (take(self._residues[depth], rows, columns) % self.p).astype(np.uint32)
        return rank(block, self.p) < count

    def _affordable(self, forms: int, rows: int, columns: int) -> bool:
        if max(forms, min(rows, columns)) * max(rows, columns) > _MAX_BLOCK:
            return False
        self._work += _EXACT_COST * (forms + 1) * (rows + columns) + forms * rows * columns * 10
        return True

    def _mixings(self, depth: int) -> Iterator[Vector | None]:
        """Add one unit, or 1, to another that is on just when it is, and undo that in the next layer.

        Where neither has a gate, the architecture's directions include it, except for a dense chain.
        """
        layer = self.net.layers[depth]
        alike = defaultdict(list)
        for unit, on in enumerate([*self.on[depth], self.everywhere]):
            if on and (unit == layer.width or self._free_sources(depth, unit)):
                alike[on].append(unit)
        for group in alike.values():
            if len(group) < 2 or (group[0] >= layer.gates and not self.net.is_chain):
                continue
            if len(group) * layer.longest_row * len(group) > _MAX_MIXED:
                continue
            rows = {unit: self._row(depth, unit) for unit in group}
            columns = {unit: self._column(depth + 1, unit) for unit in group if unit < layer.width}
            for changed, added in permutations(group, 2):
                if changed < layer.width and (min(changed, added) < layer.gates or self.net.is_chain):
                    rates = {(depth, changed, source): value for source, value in rows[added].items()}
                    rates |= {(depth + 1, unit, added): -value for unit, value in columns[changed].items()}
                    yield self._moving(rates)

    def _row(self, depth: int, unit: int) -> dict[int, int]:
        """A unit's nonzero weights, or those of the constant 1, times two layers' denominators."""
        layer, above = self.net.layers[depth : depth + 2]
        if unit == layer.width:
            return {layer.fan_in: denominator(layer) * denominator(above)}
        rows = np.array([unit])
        columns = np.append(sources_of(layer, rows), layer.fan_in)
        return _nonzero(columns, integer_block(layer, rows, columns)[0] * denominator(above))

    def _column(self, depth: int, source: int) -> dict[int, int]:
        """The nonzero weights from a source, times this layer's denominator and that of the one before."""
        below, layer = self.net.layers[depth - 1 : depth + 1]
        columns = np.array([source])
        rows = readers_of(layer, columns)
        self._work += layer.products
        return _nonzero(rows, integer_block(layer, rows, columns)[:, 0] * denominator(below))

    def _shifts(self, depth: int) -> Iterator[Vector | None]:
        """Raise the bias of a channel that is always on, and take that off again at later biases."""
        layer, above = self.net.layers[depth : depth + 2]
        gate_follows = self.everywhere in self.on[depth + 1][: above.gates]
        for parameter, channel in self._biases(depth).items():
            always_on = all(self.on[depth][unit] == self.everywhere for unit in channel)
            if always_on and (gate_follows or min(channel) < layer.gates):
                yield self._absorbed(depth, parameter, channel)

    def _absorbed(self, depth: int, parameter: int, changes: dict[int, Fraction]) -> Vector | None:
        """The vector that goes on from constant changes to a layer's values, if they can be absorbed."""
        rates = {parameter: Fraction(1)}
        for above in range(depth + 1, len(self.on)):
            changes = self._applied(above, changes)
            for bias, channel in self._biases(above).items():
                wanted = {changes.get(u, 0) / factor for u, factor in channel.items() if self.on[above][u]}
                if len(wanted) == 1 and bias not in rates:
                    rates[bias] = -wanted.pop()
                    for unit in channel:
                        changes.pop(unit, None)
            if not changes:
                return _primitive(rates)
            if any(self.on[above][unit] != self.everywhere for unit in changes):
                break
        return None

    def _applied(self, depth: int, changes: dict[int, Fraction]) -> dict[int, Fraction]:
        """What constant changes to a layer's sources do to those of its units that are ever on."""
        layer = self.net.layers[depth]
        scale = math.lcm(*(change.denominator for change in changes.values()))
        h = np.zeros((1, layer.fan_in + 1), object)
        h[0, list(changes)] = [int(change * scale) for change in changes.values()]
        self._work += 20 * layer.products + 10 * _EXACT_COST * layer.width
        z = _nonzero(np.arange(layer.width), exact.apply(layer, h)[0, :-1])
        scale *= denominator(layer)
        return {unit: Fraction(value, scale) for unit, value in z.items() if self.on[depth][unit]}

    def _biases(self, depth: int) -> dict[int, dict[int, Fraction]]:
        """Each parameter that only multiplies t in this layer, with its units and their coefficients."""
        layer = self.wiring.layers[depth]
        parameters = self.wiring.parameters[depth]
        entries = np.flatnonzero((layer.sources == layer.fan_in) & (parameters != FIXED))
        channels: dict[int, dict[int, Fraction]] = defaultdict(dict)
        for parameter, unit, coefficient in self._listed(depth, entries):
            if coefficient:
                channels[parameter][unit] = Fraction(coefficient)
        return {i: channel for i, channel in channels.items() if len(channel) == self.wiring.uses[i]}

    def _listed(self, depth: int, entries: np.ndarray) -> Iterator[tuple[int, int, Any]]:
        """The parameter, unit and coefficient of each entry."""
        layer = self.wiring.layers[depth]
        self._work += layer.products + 5 * _EXACT_COST * len(entries)
        parameters = self.wiring.parameters[depth][entries].tolist()
        units = self.wiring.targets[depth][entries].tolist()
        return zip(parameters, units, layer.coefficients[layer.terms[entries]].tolist(), strict=True)

    def _own_entries(self, depth: int) -> dict[int, dict[int, tuple[int, Any]]]:
        """By unit and source, the parameter and coefficient of each entry with a parameter to itself."""
        if depth not in self._own:
            layer = self.wiring.layers[depth]
            alone = self.wiring.uses[self.wiring.parameters[depth]] == 1
            entries = np.flatnonzero(alone & (layer.coefficients != 0)[layer.terms])
            own: dict[int, dict[int, tuple[int, Any]]] = defaultdict(dict)
            sources = layer.sources[entries].tolist()
            for source, (parameter, unit, factor) in zip(sources, self._listed(depth, entries), strict=True):
                own[unit][source] = parameter, factor
            self._own[depth] = own
        return self._own[depth]

    def _free_sources(self, depth: int, unit: int) -> Any:
        """The sources on which a unit's weight can be changed by itself."""
        layer = self.net.layers[depth]
        return range(layer.block) if isinstance(layer, DenseLayer) else self._own_entries(depth)[unit]

    def _free_targets(self, depth: int) -> list[tuple[int, ...]]:
        """For each source and t, the units whose weight on it can be changed by itself."""
        layer = self.net.layers[depth]
        if isinstance(layer, DenseLayer):
            return [tuple(range(layer.width))] * layer.block + [()]
        targets: list[list[int]] = [[] for _ in range(layer.fan_in + 1)]
        for unit, own in self._own_entries(depth).items():
            for source in own:
                targets[source].append(unit)
        return list(map(tuple, targets))

    def _moving(self, rates: dict[Place, int]) -> Vector | None:
        """The vector that changes these entries at these rates, if each has a parameter to itself."""
        self._work += 3 * _EXACT_COST * len(rates)
        vector: dict[int, Any] = {}
        for (depth, unit, source), rate in rates.items():
            layer = self.net.layers[depth]
            if source not in self._free_sources(depth, unit):
                return None
            if isinstance(layer, DenseLayer):
                vector[self.net.parameter_offsets[depth] + unit * layer.block + source] = rate
            else:
                parameter, coefficient = self._own_entries(depth)[unit][source]
                vector[parameter] = rate / Fraction(coefficient)
        return _primitive(vector)


def _nonzero(places: np.ndarray, values: np.ndarray) -> dict[int, int]:
    return {place: value for place, value in zip(places.tolist(), values.tolist(), strict=True) if value}


def _relations(rows: np.ndarray, places: list[int]) -> list[Vector]:
    """A basis of the combinations of integer rows that vanish, with row i at places[i]."""
    if min(rows.shape) > 4 * _MAX_RANK:
        return []
    basis, nullity = fmpz_mat(rows.shape[1], len(rows), rows.T.ravel().tolist()).nullspace()
    columns = basis.transpose().tolist()[:nullity]
    return [_primitive(dict(zip(places, map(int, column), strict=True))) or {} for column in columns]


def _primitive(rates: dict[int, Any]) -> Vector | None:
    """The shortest integer multiple of a vector of integers or fractions, unless it is 0."""
    scale = math.lcm(*(rate.denominator for rate in rates.values()))
    vector = {column: int(rate * scale) for column, rate in rates.items() if rate}
    common = math.gcd(*vector.values())
    return {column: entry // common for column, entry in vector.items()} or None
