"""From a kernel modulo one prime to integer vectors, by more primes and rational reconstruction."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from exactfd.arithmetic.echelon import Echelon
from exactfd.budget import Budget

Vector = dict[int, int]
"""A sparse vector of integers, by column."""

Solver = Callable[[int, np.ndarray], Echelon]
"""The echelon form, modulo a given prime, of the given columns of a rational matrix."""

_MARGIN = 10  # bits to spare on each side of a fraction: a wrong one then passes once in a million tries
_GROWTH = 1.25  # of the number of primes between two attempts, whose cost is quadratic in it


class UnluckyPrime(Exception):
    """The first prime hid something, so the work must start again from another."""


def lift_kernel(
    basis: np.ndarray,
    free: np.ndarray,
    p: int,
    solve: Solver,
    primes: Iterator[int],
    budget: Budget,
) -> Iterator[list[Vector]]:
    """Candidates for the integer vectors behind `basis`, which the caller must verify; a list for each prime.

    `basis` holds kernel vectors of the matrix modulo p, and is the identity on the columns `free`.
    The columns that it uses besides are independent. Only those are solved for again, so a sparse kernel is
    cheap, and each vector leaves as soon as its own entries are small enough. `primes` should be random,
    or a matrix built from them could lead to the same wrong candidate every time.
    """
    supports = {i: np.flatnonzero(vector) for i, vector in enumerate(basis)}
    images = {i: [basis[i, support]] for i, support in supports.items()}
    moduli, due = [p], 1.0
    while True:
        found: dict[int, Vector] = {}
        if len(moduli) >= due:
            due = len(moduli) * _GROWTH
            modulus = math.prod(moduli)
            units = [modulus // q * pow(modulus // q, -1, q) for q in moduli]
            for i, support in supports.items():
                budget.check()
                if entries := _reconstruct(np.array(images[i]).T, units, modulus):
                    found[i] = dict(zip(support.tolist(), entries, strict=True))
        yield list(found.values())
        supports = {i: support for i, support in supports.items() if i not in found}
        if not supports:
            return
        own = free[list(supports)]
        solved = np.setdiff1d(np.concatenate(list(supports.values())), own)
        columns = np.concatenate([solved, own])
        for q in (q for q in primes if q not in moduli):
            space = solve(q, columns)
            if space.rank > len(solved):
                raise UnluckyPrime
            if space.rank == len(solved) and (space.pivots < len(solved)).all():
                break
        moduli.append(q)
        place = np.zeros(basis.shape[1], np.int64)
        place[columns] = np.arange(len(columns))
        for (i, support), vector in zip(supports.items(), space.kernel(), strict=True):
            images[i].append(image := vector[place[support]])
            if np.count_nonzero(image) < np.count_nonzero(vector):
                raise UnluckyPrime


def _reconstruct(images: np.ndarray, units: list[int], modulus: int) -> list[int] | None:
    """The least integer multiple of the vector of small fractions with these residues, if any."""
    bound = 1 << modulus.bit_length() // 2 - _MARGIN
    entries: list[tuple[int, int]] = []
    denominator = 1
    for image in images:
        # Euclid's algorithm, stopped halfway. Once the denominator is known it takes a step at most.
        a, b = modulus, sum(map(int.__mul__, image.tolist(), units)) * denominator % modulus
        s, t = 0, 1
        while b > bound:
            quotient, remainder = divmod(a, b)
            a, b, s, t = b, remainder, t, s - quotient * t
        denominator *= abs(t)
        if denominator > bound or b == 0:
            return None
        entries.append((b if t > 0 else -b, denominator))
    return [numerator * (denominator // own) for numerator, own in entries]
