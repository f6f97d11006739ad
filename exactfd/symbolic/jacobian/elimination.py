"""Gaussian elimination on sparse rows of polynomials, without fractions."""

from collections import Counter
from collections.abc import Iterator
from functools import reduce

from exactfd.core.budget import Budget
from exactfd.errors import OutOfBudget
from exactfd.symbolic.jacobian.polynomials import Polynomial, Row

MAX_PRODUCT = 2_000_000  # pairs of terms in one product: a larger one cannot be interrupted, or stored
_PAIR = 50  # operations to multiply two terms
_CALL = 4000  # and to call flint


def rank_bounds(rows: list[Row], budget: Budget) -> Iterator[int]:
    """Upper bounds on the rank over the field of fractions, one for each pivot. The last is the rank."""
    rows = [_primitive(row, budget) for row in rows if row]
    pivots = 0
    while rows:
        rows = _distinct(rows)
        yield pivots + min(len(rows), len(set().union(*rows)))
        rows = [_primitive(row, budget) for row in clear(rows, *_simplest_pivot(rows), budget)]
        pivots += 1
    yield pivots


def _simplest_pivot(rows: list[Row]) -> tuple[int, int]:
    """Markowitz's rule, with terms counted in the place of entries."""
    column_terms: Counter[int] = Counter()
    for row in rows:
        column_terms.update({column: len(entry) for column, entry in row.items()})
    choices = []
    for index, row in enumerate(rows):
        row_terms = sum(map(len, row.values()))
        for column, entry in row.items():
            fill = (row_terms - len(entry)) * (column_terms[column] - len(entry))
            choices.append((fill * len(entry) * (1 + entry.total_degree()), index, column))
    return min(choices)[1:]


def clear(rows: list[Row], index: int, column: int, budget: Budget) -> list[Row]:
    """The other rows, with one column cleared by row `index`, and without those that become 0."""
    pivot_row = rows[index]
    pivot = pivot_row[column]
    cleared = []
    for row in rows[:index] + rows[index + 1 :]:
        if column not in row:
            cleared.append(row)
            continue
        common = pivot.gcd(row[column])
        own_factor = pivot / common
        pivot_factor = row[column] / common
        result = {key: multiply(entry, own_factor, budget) for key, entry in row.items() if key != column}
        for key, entry in pivot_row.items():
            if key != column:
                result[key] = result.get(key, 0) - multiply(entry, pivot_factor, budget)
        cleared.append({key: entry for key, entry in result.items() if entry})
    return [row for row in cleared if row]


def multiply(a: Polynomial, b: Polynomial, budget: Budget) -> Polynomial:
    if len(a) * len(b) > MAX_PRODUCT:
        raise OutOfBudget(f"a product has more than the limit of {MAX_PRODUCT:,} terms")
    budget.spend(_CALL + _PAIR * len(a) * len(b))
    return a * b


def _primitive(row: Row, budget: Budget) -> Row:
    """The row over the greatest common divisor of its entries, with a positive first entry."""
    budget.check()
    common = reduce(lambda a, b: a if a.is_one() else a.gcd(b), sorted(row.values(), key=len))
    if (row[min(row)].leading_coefficient() < 0) != (common.leading_coefficient() < 0):
        common = -common
    return row if common.is_one() else {column: entry / common for column, entry in row.items()}


def _distinct(rows: list[Row]) -> list[Row]:
    alike: dict[frozenset[int], list[Row]] = {}
    for row in rows:
        kept = alike.setdefault(frozenset(row), [])
        if row not in kept:
            kept.append(row)
    return [row for kept in alike.values() for row in kept]
