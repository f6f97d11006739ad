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
    # Entry i lies in `column[i]` of the vector `pending[owner[i]]`. `images` has its residue for each prime.
    owner, column = np.nonzero(basis[pending])
    images = [basis[pending[owner], column]]
    moduli = [p]
    next_attempt = 1.0
    while True:
        found: dict[int, Vector] = {}
        if len(moduli) >= next_attempt:
            next_attempt = len(moduli) * _GROWTH
            found = _reconstruct_some(np.array(images).T, moduli, owner, column, budget)
        yield list(found.values())
        if len(found) == len(pending):
            return
        if found or len(moduli) == 1:
            stays = np.ones(len(pending), bool)
            stays[list(found)] = False
            entries = stays[owner]
            new_numbers = np.cumsum(stays) - 1
            images = [image[entries] for image in images]
            column = column[entries]
            owner = new_numbers[owner[entries]]
            pending = pending[stays]
            solved = np.setdiff1d(column, free)
            columns = np.concatenate([solved, free[pending]])
            place = np.zeros(basis.shape[1], np.int64)
            place[columns] = np.arange(len(columns))
        unused_primes = (q for q in primes if q not in moduli)
        space = _solve_again(solve, columns, len(solved), unused_primes, budget)
        vectors = space.kernel()
        moduli.append(space.p)
        images.append(vectors[owner, place[column]])
        if np.count_nonzero(images[-1]) < np.count_nonzero(vectors):
            raise UnluckyPrime


def _solve_again(
    solve: Solver, columns: np.ndarray, rank: int, primes: Iterator[int], budget: Budget
) -> Echelon:
    """The echelon form modulo the next prime that keeps the first `rank` columns independent."""
    while True:
        budget.spend(_PRIME_WORK)
        space = solve(next(primes), columns)
        if space.rank > rank:
            raise UnluckyPrime
        if space.rank == rank and (space.pivots < rank).all():
            return space


def _reconstruct_some(
    images: np.ndarray, moduli: list[int], owner: np.ndarray, column: np.ndarray, budget: Budget
) -> dict[int, Vector]:
    """The vectors that these primes determine. Entry i has the residues `images[i]`, and its `owner[i]`."""
    modulus = math.prod(moduli)
    units = [modulus // q * pow(modulus // q, -1, q) for q in moduli]
    found: dict[int, Vector] = {}
    failures = 0
    ends = np.cumsum(np.bincount(owner)).tolist()
    for number, (start, end) in enumerate(pairwise([0, *ends])):
        budget.spend((end - start) * len(moduli) * _RECONSTRUCTION_WORK)
        entries = _reconstruct(images[start:end], units, modulus)
        if entries:
            found[number] = dict(zip(column[start:end].tolist(), entries, strict=True))
            failures = 0
        else:
            failures += 1
        if failures * len(moduli) > _PATIENCE:
            break
    return found


def _reconstruct(images: np.ndarray, units: list[int], modulus: int) -> list[int] | None:
    """The least integer multiple of the vector of small fractions with these residues, if any."""
    bound = 1 << (modulus.bit_length() // 2 - _MARGIN)
    entries: list[tuple[int, int]] = []
    denominator = 1
    for image in images:
        # Euclid's algorithm, stopped halfway. Once the denominator is known it takes a step at most.
        combined = sum(map(int.__mul__, image.tolist(), units))
        a = modulus
        b = combined * denominator % modulus
        s = 0
        t = 1
        while b > bound:
            quotient, remainder = divmod(a, b)
            a, b = b, remainder
            s, t = t, s - quotient * t
        denominator *= abs(t)
        if denominator > bound or b == 0:
            return None
        entries.append((b if t > 0 else -b, denominator))
    return [numerator * (denominator // own) for numerator, own in entries]
