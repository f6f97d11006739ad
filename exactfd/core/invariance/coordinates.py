"""The entries of a network's matrices, as multiples of coordinates that can be set one by one.

Most entries are a multiple of one parameter, which is then the coordinate. Some are sums, such as two added
biases, or a bias less a running mean. A sum is a coordinate too if it has a parameter of its own.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exactfd.core.layer import FIXED, SparseLayer
from exactfd.core.numbers import exact_array, exact_concatenation

Affine = dict[int, Fraction]
"""A coefficient for each parameter or coordinate, and for `FIXED`, which stands for 1."""

Generator = dict[int, dict[tuple[int, int], Fraction]]
"""The matrices A_k by layer: an entry for each (unit, source). The source t is the layer's width."""


@dataclass(frozen=True, eq=False)
class Direction:
    """Parameter parameters[i] moves at the rate coefficients[i] times parameter multipliers[i], for each i.

    The multiplier `FIXED` stands for 1. That changes each M_k by A_k M_k - M_k A_(k-1), for all parameters.
    """

    kind: str
    generator: Generator
    parameters: np.ndarray
    multipliers: np.ndarray
    coefficients: np.ndarray


class Entries(NamedTuple):
    """Of one layer, by target. Entry e is factors[terms[e]] times the coordinate coordinates[terms[e]]."""

    targets: np.ndarray
    sources: np.ndarray
    terms: np.ndarray
    factors: np.ndarray
    coordinates: np.ndarray


class Coordinates:
    """Coordinate i is parameter i, or past the parameters one of `sums`, or `FIXED` for the number 1.

    A sum with no parameter of its own stays as several entries in one place, and *pins* its parameters.
    """

    def __init__(self, layers: Sequence[SparseLayer], parameters: int) -> None:
        self.layers = layers
        self.parameters = parameters
        repeats = [_Repeats(layer) for layer in layers]
        distinct = {frozenset(total.items()): total for found in repeats for total in found.totals}
        alone = np.zeros(parameters + 1, bool)
        for layer, found in zip(layers, repeats, strict=True):
            alone[layer.parameters[layer.terms[found.single]]] = True
        uses = Counter(parameter for total in distinct.values() for parameter in total)

        self.sums: list[Affine] = []
        self.absorbers: list[int] = []  # of each sum: the parameter of its own that sets it
        self.pinned: set[int] = set()
        numbers: dict[frozenset[tuple[int, Fraction]], int] = {}
        for key, total in distinct.items():
            own = [i for i in total if i != FIXED and uses[i] == 1 and not alone[i]]
            if len(total) <= 1:
                numbers[key] = next(iter(total), FIXED)
            elif own:
                numbers[key] = parameters + len(self.sums)
                self.sums.append(total)
                self.absorbers.append(own[0])
            else:
                self.pinned.update(total)
        self.entries = [found.entries(numbers) for found in repeats]
        self.count = parameters + len(self.sums)
        self._sums_with: dict[int, list[int]] = defaultdict(list)
        for number, total in enumerate(self.sums):
            for parameter in total.keys() - {FIXED}:
                self._sums_with[parameter].append(number)
        self._involved = np.zeros(self.count + 1, bool)  # in some sum, or a sum itself
        self._involved[list(self._sums_with)] = True
        self._involved[parameters:-1] = True

    @cached_property
    def places(self) -> np.ndarray:
        """For each coordinate, the number of entries that it is in."""
        places = np.zeros(self.count + 1, np.int64)
        for entries in self.entries:
            np.add.at(places, entries.coordinates, np.bincount(entries.terms, minlength=len(entries.factors)))
        return places[:-1]

    def is_settable(self, coordinate: int) -> bool:
        return coordinate != FIXED and coordinate not in self.pinned

    def redundant(self) -> list[Direction]:
        """A parameter that is only in sums can move, while their own parameters make up for it.

        So can one whose entries all cancel.
        """
        used = np.zeros(self.parameters + 1, bool)
        for layer in self.layers:
            used[layer.parameters] = True
        used[self.absorbers] = False
        spare = np.flatnonzero(used[:-1] & (self.places[: self.parameters] == 0)).tolist()
        unit = np.array([FIXED]), np.ones(1)
        return [self.direction("sum", {}, np.array([i]), *unit) for i in spare]

    def direction(
        self,
        kind: str,
        generator: Generator,
        moved: np.ndarray,
        multipliers: np.ndarray,
        coefficients: np.ndarray,
    ) -> Direction:
        """From rates of coordinates to rates of parameters. The other coordinates stay as they are."""
        plain = ~self._involved[moved] & (multipliers < self.parameters)
        rates: dict[int, Affine] = defaultdict(lambda: defaultdict(Fraction))
        rest = (part[~plain].tolist() for part in (moved, multipliers, coefficients))
        for coordinate, multiplier, coefficient in zip(*rest, strict=True):
            for parameter, factor in self._expansion(multiplier).items():
                rates[coordinate][parameter] += Fraction(coefficient) * factor
        touched = {i - self.parameters for i in rates if i >= self.parameters}
        touched.update(number for i in rates for number in self._sums_with.get(i, ()))
        for number in sorted(touched):
            total = self.sums[number]
            absorber = self.absorbers[number]
            wanted = rates.pop(self.parameters + number, defaultdict(Fraction))
            for parameter in total.keys() & rates.keys():
                for multiplier, rate in rates[parameter].items():
                    wanted[multiplier] -= total[parameter] * rate
            rates[absorber] = {multiplier: rate / total[absorber] for multiplier, rate in wanted.items()}
        triples = [(i, j, rate) for i, own in rates.items() for j, rate in own.items() if rate]
        more_moved, more_multipliers, more_coefficients = list(zip(*triples, strict=True)) or ((), (), ())
        return Direction(
            kind,
            generator,
            np.concatenate([moved[plain], np.array(more_moved, np.int64)]),
            np.concatenate([multipliers[plain], np.array(more_multipliers, np.int64)]),
            exact_concatenation([coefficients[plain], exact_array(more_coefficients, "a direction")]),
        )

    def _expansion(self, coordinate: int) -> Affine:
        if coordinate < self.parameters:
            return {coordinate: Fraction(1)}
        return self.sums[coordinate - self.parameters]


class _Repeats:
    """The places of one layer that have several entries, and what each adds up to."""

    def __init__(self, layer: SparseLayer) -> None:
        self._layer = layer
        keys = layer.targets.astype(np.int64) * (layer.fan_in + 1) + layer.sources
        order = np.argsort(keys, kind="stable")
        firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        counts = np.diff(firsts, append=len(keys))
        self.single = np.zeros(len(keys), bool)
        self.single[order[firsts[counts == 1]]] = True
        self._zero = (layer.coefficients == 0)[layer.terms]  # as on an input that a box holds at 0
        self.single &= ~self._zero
        self._groups: dict[tuple[int, ...], list[np.ndarray]] = defaultdict(list)  # by their terms
        for first, count in zip(firsts[counts > 1].tolist(), counts[counts > 1].tolist(), strict=True):
            members = order[first : first + count]
            self._groups[tuple(layer.terms[members].tolist())].append(members)
        normalised = [self._total(terms) for terms in self._groups]
        self._factors = [factor for factor, _ in normalised]
        self.totals = [total for _, total in normalised]

    def entries(self, numbers: dict[frozenset[tuple[int, Fraction]], int]) -> Entries:
        """With one entry in the place of several, wherever their total is a coordinate."""
        layer = self._layer
        kept = ~self._zero
        terms = layer.terms.copy()
        coordinates = []
        for number, (groups, total) in enumerate(zip(self._groups.values(), self.totals, strict=True)):
            key = frozenset(total.items())
            coordinates.append(numbers.get(key, FIXED))
            members = np.array(groups)
            if key not in numbers:
                cancelled = ~np.isin(layer.parameters[layer.terms[members]], list(total))
                kept[members[cancelled]] = False
            else:
                kept[members] = False
                kept[members[:, 0]] = bool(total)
                terms[members[:, 0]] = len(layer.parameters) + number
        return Entries(
            layer.targets[kept],
            layer.sources[kept],
            terms[kept],
            exact_concatenation([layer.coefficients, exact_array(self._factors, "a sum")]),
            np.concatenate([layer.parameters, np.array(coordinates, np.int64)]),
        )

    def _total(self, terms: tuple[int, ...]) -> tuple[Fraction, Affine]:
        """A factor, and the sum divided by it, so that proportional sums are equal."""
        total: Affine = defaultdict(Fraction)
        for term in terms:
            total[int(self._layer.parameters[term])] += Fraction(self._layer.coefficients[term])
        nonzero = {parameter: value for parameter, value in total.items() if value}
        factor = nonzero[max(nonzero)] if nonzero else Fraction(0)
        return factor, {parameter: value / factor for parameter, value in nonzero.items()}
