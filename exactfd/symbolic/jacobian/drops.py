"""Where the rank is below the generic one: the zeros of all minors of that size, split by factoring."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from exactfd.core.budget import Budget
from exactfd.errors import OutOfBudget
from exactfd.symbolic.jacobian.elimination import clear, multiply
from exactfd.symbolic.jacobian.polynomials import Polynomial, Row

MAX_ROWS = 60  # with more, the minors are far too many
MAX_MINORS = 2_000_000  # most are 0 and cost nothing, but with more the work never ends in time
MAX_TERMS = 2000  # of the matrix, a minor or a basis element: flint cannot be interrupted on larger ones
_BASIS_LIMITS = 60, MAX_TERMS, 200  # polynomials in a basis, terms of each, and bits of a coefficient
_FACTOR = 100_000  # operations to factor a small polynomial
_REDUCE = 5000  # to reduce one
_TERM = 2000  # and more for each of its terms

Minors = dict[tuple[int, ...], Polynomial]
"""Of some rows, by their columns."""


def drop_conditions(rows: list[Row], rank: int, ring: Any, budget: Budget) -> list[list[Polynomial]]:
    """The rank is less than `rank` just if all the polynomials of one of these lists are 0."""
    rows = [row for row in rows if row]
    if len(rows) > MAX_ROWS or sum(len(entry) for row in rows for entry in row.values()) > MAX_TERMS:
        raise OutOfBudget(f"the matrix has more than the limit of {MAX_ROWS} rows or {MAX_TERMS:,} terms")
    while pivot := _constant_pivot(rows):
        rows = clear(rows, *pivot, budget)
        rank -= 1
    if rank == 0:
        return []
    rows = _independent_over_integers(rows)
    if math.comb(len(rows), rank) * math.comb(len(set().union(*rows)), rank) > MAX_MINORS:
        raise OutOfBudget(f"there are more minors than the limit of {MAX_MINORS:,}")
    splitter = _Splitter(ring, budget)
    minors = _minors(rows, rank, {(): ring.constant(1)}, budget)
    products = {frozenset(map(splitter.number, splitter.factors(minor))) for minor in minors}
    splitter.split([], sorted(products, key=sorted))
    return sorted(map(splitter.shortened, splitter.components), key=lambda part: (len(part), str(part)))


def _constant_pivot(rows: list[Row]) -> tuple[int, int] | None:
    """Clearing its column lowers the rank by 1 for all parameters."""
    for index, row in enumerate(rows):
        for column, entry in row.items():
            if entry.is_constant():
                return index, column
    return None


def _independent_over_integers(rows: list[Row]) -> list[Row]:
    """Without the rows that are constant combinations of shorter ones, as by a relation among patterns."""
    from flint import fmpz_mat

    rows = sorted(rows, key=lambda row: sum(map(len, row.values())))
    coefficients: dict[Any, list[int]] = defaultdict(lambda: [0] * len(rows))  # of each term, in each row
    for index, row in enumerate(rows):
        for column, entry in row.items():
            for term, coefficient in entry.terms():
                coefficients[column, term][index] = coefficient
    echelon, _, rank = fmpz_mat(list(coefficients.values())).rref()
    return [rows[next(j for j, entry in enumerate(line) if entry)] for line in echelon.tolist()[:rank]]


def _minors(rows: list[Row], size: int, chosen: Minors, budget: Budget) -> Iterator[Polynomial]:
    """Those that are not 0, on the rows chosen so far and `size` more of `rows`, by Laplace's expansion."""
    if size == 0:
        yield from chosen.values()
        return
    for index in range(len(rows) - size + 1):
        grown: Minors = {}
        for columns, minor in chosen.items():
            for column, entry in rows[index].items():
                if column in columns:
                    continue
                place = bisect_left(columns, column)
                key = (*columns[:place], column, *columns[place:])
                term = multiply(minor, entry, budget)
                grown[key] = grown.get(key, 0) + (-term if place % 2 else term)
        if grown := {key: minor for key, minor in grown.items() if minor}:
            yield from _minors(rows[index + 1 :], size - 1, grown, budget)


class _Splitter:
    """Buchberger's algorithm with factoring. A *product* is a set of numbered factors, one of them 0."""

    def __init__(self, ring: Any, budget: Budget) -> None:
        self.ring = ring
        self.budget = budget
        self.numbers: dict[str, int] = {}
        self.polynomials: list[Polynomial] = []
        self.components: list[list[Polynomial]] = []

    def factors(self, polynomial: Polynomial) -> list[Polynomial]:
        """The irreducible ones, each once."""
        if len(polynomial) > MAX_TERMS:
            raise OutOfBudget(f"a minor has more than the limit of {MAX_TERMS:,} terms")
        self.budget.spend(_FACTOR + _TERM * len(polynomial))
        return [factor for factor, _ in polynomial.factor()[1]]

    def number(self, factor: Polynomial) -> int:
        number = self.numbers.setdefault(str(factor), len(self.polynomials))
        if number == len(self.polynomials):
            self.polynomials.append(factor)
        return number

    def split(self, generators: list[Polynomial], products: list[frozenset[int]]) -> None:
        """Record the components of the set where the generators and all the products are 0."""
        basis = self._groebner(generators)
        if any(self._implies(basis, component) for component in self.components):
            return
        for element in basis:
            factors = self.factors(element)
            if len(factors) != 1 or factors[0].total_degree() < element.total_degree():
                for factor in factors:  # a constant has none, and no zeros
                    self.split([*basis, factor], products)
                return
        reduced = {number: self._reduce(self.polynomials[number], basis) for number in set().union(*products)}
        vanishing = {number for number, remainder in reduced.items() if not remainder}
        products = [product for product in products if not product & vanishing]
        if not products:
            self.components = [other for other in self.components if not self._implies(other, basis)]
            self.components.append(basis)
            return
        shortest = min(products, key=lambda product: sum(len(reduced[number]) for number in product))
        for number in sorted(shortest):
            for factor in self.factors(reduced[number]):
                self.split([*basis, factor], products)

    def shortened(self, basis: list[Polynomial]) -> list[Polynomial]:
        """Without the polynomials that follow from the others, and the shortest first."""
        kept = sorted(basis, key=lambda element: (element.total_degree(), len(element), str(element)))
        for element in kept[::-1]:
            others = [other for other in kept if other is not element]
            if self._implies(self._groebner(others), [element]):
                kept = others
        return kept

    def _groebner(self, generators: list[Polynomial]) -> list[Polynomial]:
        from flint import fmpz_mpoly_vec

        if not generators:
            return []
        basis, finished = fmpz_mpoly_vec(generators, self.ring).buchberger_naive(_BASIS_LIMITS)
        if not finished:
            raise OutOfBudget("a Groebner basis grew past its limit")
        self.budget.spend(len(basis) ** 2 * _REDUCE)
        return list(basis.autoreduction())

    def _reduce(self, polynomial: Polynomial, basis: list[Polynomial]) -> Polynomial:
        from flint import fmpz_mpoly_vec

        self.budget.spend(_REDUCE + _TERM * len(polynomial))
        return polynomial.reduction_primitive_part(fmpz_mpoly_vec(basis, self.ring)) if basis else polynomial

    def _implies(self, basis: list[Polynomial], others: list[Polynomial]) -> bool:
        return not any(self._reduce(other, basis) for other in others)
