"""Primes, residues and sums of products. A residue is a uint32 in [0, p), for a prime p below 2^28."""

from collections.abc import Iterator
from functools import cache
from random import Random

import numpy as np
from flint import fmpz

from exactfd.core.jit import jit
from exactfd.core.scaled import ScaledArray

PRIME_BITS = 28
TERMS = 252  # so many products of residues, and one residue more, fit in a uint64
PRIMES_OF_FULL_SIZE = 7_000_000  # at least so many primes lie between 2^27 and 2^28
PRODUCT_WORK = 0.1  # operations for each product of a matrix multiplication
_TILE = 512  # columns: TERMS rows of a tile stay in the second-level cache

u64 = np.uint64


def primes(*denominators: int, random: Random | None = None) -> Iterator[int]:
    """28-bit primes that divide none of `denominators`.

    They descend from 2^28, or are drawn uniformly and independently from `random`.
    """
    p = 1 << PRIME_BITS
    while True:
        p = _prime_below(p) if random is None else _random_prime(random)
        if all(denominator % p for denominator in denominators):
            yield p


@cache
def _prime_below(n: int) -> int:
    return next(p for p in range(n - 1, 1, -1) if fmpz(p).is_prime())


def _random_prime(random: Random) -> int:
    least = 1 << (PRIME_BITS - 1)
    while True:
        candidate = least + random.getrandbits(PRIME_BITS - 1)
        if fmpz(candidate).is_prime():
            return candidate


def residues(array: np.ndarray, p: int) -> np.ndarray:
    """An array of float64, integers or fractions modulo a prime that divides no denominator."""
    if isinstance(array, ScaledArray) and array.denominator % p:
        return (array.numerators % p * pow(array.denominator, -1, p) % p).astype(np.uint32)
    if array.dtype == np.float64:
        out = np.empty(array.size, np.uint32)
        _float_residues(np.array(array, order="C").ravel().view(np.int64), p, out)
        return out.reshape(array.shape)
    if array.dtype != object:
        return (array % p).astype(np.uint32)
    inverse = cache(lambda q: pow(q, -1, p))
    entries = [x.numerator * inverse(x.denominator) % p for x in array.flat]
    return np.array(entries, np.uint32).reshape(array.shape)


@jit()
def _float_residues(words: np.ndarray, p: int, out: np.ndarray) -> None:
    powers = np.zeros(2048, np.int64)  # 2^(exponent field - 1075), filled in as needed
    for i in range(len(words)):
        field = (words[i] >> 52) & 2047
        mantissa = words[i] & ((1 << 52) - 1)
        if field:
            mantissa += 1 << 52
        else:
            field = 1
        if powers[field] == 0:
            base = 2 if field >= 1075 else (p + 1) // 2
            powers[field] = power(base, abs(field - 1075), p)
        value = mantissa % p * powers[field] % p
        out[i] = p - value if words[i] < 0 and value else value


@jit()
def power(base: int, exponent: int, p: int) -> int:
    result = u64(1)
    square = u64(base)
    modulus = u64(p)
    while exponent:
        if exponent & 1:
            result = result * square % modulus
        square = square * square % modulus
        exponent >>= 1
    return np.int64(result)  # type: ignore[return-value]


@jit()
def add_product(out: np.ndarray, a: np.ndarray, b: np.ndarray, p: int) -> None:
    """out += a @ b. The sums are reduced once in TERMS products, and take four rows of b at a time."""
    columns = out.shape[1]
    total = np.empty(_TILE, np.uint64)
    used = np.zeros(TERMS + 3, np.int64)
    factors = np.zeros(TERMS + 3, np.uint32)
    for first in range(0, a.shape[1], TERMS):
        for left in range(0, columns, _TILE):
            right = min(left + _TILE, columns)
            for i in range(out.shape[0]):
                count = 0
                for k in range(first, min(first + TERMS, a.shape[1])):
                    used[count] = k
                    factors[count] = a[i, k]
                    count += a[i, k] != 0
                if count == 0:
                    continue
                for k in range(count, count + 3):
                    used[k] = first
                    factors[k] = 0
                row = out[i, left:right]
                for j in range(len(row)):
                    total[j] = row[j]
                for k in range(0, count, 4):
                    f0 = u64(factors[k])
                    f1 = u64(factors[k + 1])
                    f2 = u64(factors[k + 2])
                    f3 = u64(factors[k + 3])
                    b0 = b[used[k], left:right]
                    b1 = b[used[k + 1], left:right]
                    b2 = b[used[k + 2], left:right]
                    b3 = b[used[k + 3], left:right]
                    for j in range(len(row)):
                        total[j] += f0 * u64(b0[j]) + f1 * u64(b1[j]) + f2 * u64(b2[j]) + f3 * u64(b3[j])
                reduce_into(row, total, p)


@jit()
def reduce_into(out: np.ndarray, total: np.ndarray, p: int) -> None:
    """out = total mod p, without a division. The float quotient is under 2^33, so it is off by 1 at most."""
    wrap = (u64(1) << u64(32)) % u64(p)
    inverse = 1.0 / p
    for j in range(len(out)):
        folded = np.int64((total[j] >> u64(32)) * wrap + (total[j] & u64(0xFFFFFFFF)))
        rest = folded - np.int64(folded * inverse) * p
        rest += p if rest < 0 else 0
        out[j] = rest - p if rest >= p else rest
