"""From a kernel modulo one prime to integer vectors, by more primes and rational reconstruction."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from exactfd.core.algebra.echelon import Echelon
from exactfd.core.algebra.sparse import Vector
from exactfd.core.budget import Budget

Solver = Callable[[int, np.ndarray], Echelon]
"""The echelon form, modulo a given prime, of the given columns of a rational matrix."""

_MARGIN = 10  # bits to spare on each side of a fraction: a wrong one then passes once in a million tries
_PRIME_WORK = 300_000  # operations for each prime, besides those of its elimination
_GROWTH = 1.25  # of the number of primes between two attempts, whose cost is quadratic in it
_RECONSTRUCTION_WORK = 300  # operations for each entry and prime
_PATIENCE = 300  # an attempt ends once its failures in a row, times the primes, pass this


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
    pending = np.argsort(np.count_nonzero(basis, axis=1), kind="stable")  # short vectors tend to be small
    owner, column = np.nonzero(basis[pending])
    images, moduli, due = [basis[pending[owner], column]], [p], 1.0
    while True:
        found: dict[int, Vector] = {}
        if len(moduli) >= due:
            due = len(moduli) * _GROWTH
            found = _reconstruct_some(np.array(images).T, moduli, owner, column, budget)
        yield list(found.values())
        if len(found) == len(pending):
            return
        if found or len(moduli) == 1:
            stays = np.ones(len(pending), bool)
            stays[list(found)] = False
            images, column = list(np.array(images)[:, stays[owner]]), column[stays[owner]]
            pending, owner = pending[stays], (np.cumsum(stays) - 1)[owner[stays[owner]]]
            place = np.zeros(basis.shape[1], np.int64)
            place[column], place[free] = 1, 0
            solved = np.flatnonzero(place)
            columns = np.concatenate([solved, free[pending]])
            place[columns] = np.arange(len(columns))
        for q in (q for q in primes if q not in moduli):
            budget.spend(_PRIME_WORK)
            space = solve(q, columns)
            if space.rank > len(solved):
                raise UnluckyPrime
            if space.rank == len(solved) and (space.pivots < len(solved)).all():
                break
        vectors = space.kernel()
        moduli.append(q)
        images.append(vectors[owner, place[column]])
        if np.count_nonzero(images[-1]) < np.count_nonzero(vectors):
            raise UnluckyPrime


def _reconstruct_some(
    images: np.ndarray, moduli: list[int], owner: np.ndarray, column: np.ndarray, budget: Budget
) -> dict[int, Vector]:
    """The vectors that these primes determine. Entry i has the residues `images[i]`, and its `owner[i]`."""
    modulus = math.prod(moduli)
    units = [modulus // q * pow(modulus // q, -1, q) for q in moduli]
    found: dict[int, Vector] = {}
    failures = 0
    for number, (start, end) in enumerate(pairwise([0, *np.cumsum(np.bincount(owner)).tolist()])):
        budget.spend((end - start) * len(moduli) * _RECONSTRUCTION_WORK)
        if entries := _reconstruct(images[start:end], units, modulus):
            found[number], failures = dict(zip(column[start:end].tolist(), entries, strict=True)), 0
        elif (failures := failures + 1) * len(moduli) > _PATIENCE:
            break
    return found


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
