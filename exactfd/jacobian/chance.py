"""A random test that some independent rows span all the others."""

import secrets
from collections.abc import Generator

import numpy as np

from exactfd.core.algebra import Echelon, matmul, residues
from exactfd.core.algebra.echelon import block_size
from exactfd.core.algebra.modular import PRIME_BITS, PRIMES_OF_FULL_SIZE, u64
from exactfd.core.budget import Budget
from exactfd.core.passes.modular import WORK, Frozen
from exactfd.jacobian.relations import RowList
from exactfd.jacobian.space import Rows


def seem_to_span(basis: Rows, rows: RowList, p: int, budget: Budget) -> Generator[None, None, bool]:
    """Whether the Gram matrix of `basis` and of one random sum of all rows is singular modulo p."""
    frozen, count = Frozen(rows.net, p), len(basis.index)
    mixture = yield from _mixture(frozen, rows, budget)
    x = basis.x if rows.points is None else residues(rows.points[basis.index], p)
    h, g = frozen.factors(basis.gates, residues(x, p), residues(basis.y, p), budget)
    border = np.zeros(count + 1, u64)
    for part, (sources, targets) in zip(mixture, frozen.outer_products(), strict=True):
        border[:-1] += (matmul(h[:, sources], part.T, p).astype(u64) * g[:, targets] % u64(p)).sum(axis=1)
        border[-1] += (part * part % u64(p)).sum()
        border %= u64(p)
    form, step = Echelon(count + 1, p), block_size(count)
    across = np.ascontiguousarray(h.T), np.ascontiguousarray(g.T)
    for start in range(0, count, step):
        some = slice(start, start + step)
        form.add(np.column_stack([frozen.gram(h[some], g[some], *across), border[:-1][some]]), budget)
        yield
    form.add(border[None])
    return form.rank <= count


def chance_of_error(count: int, rows: RowList) -> float:
    """How likely `count` rows that do not span are to seem to, modulo a random prime.

    The determinant is then a form of degree 4 in the random numbers, with a coefficient that is not 0.
    Hadamard's bound limits how many primes divide that. Each entry of a row's x and y is below the prime.
    """
    entry = rows.gram_bound << 4 * PRIME_BITS
    avoided = rows.gram_bound.bit_length() + rows.denominator.bit_length()
    unlucky = (count + 1) * entry.bit_length() / (PRIME_BITS - 1)
    return min(1.0, unlucky / max(1, PRIMES_OF_FULL_SIZE - avoided) + 4 / 2 ** (PRIME_BITS - 1))


def _mixture(frozen: Frozen, rows: RowList, budget: Budget) -> Generator[None, None, list[np.ndarray]]:
    """The sum of a random row of each pattern or point, as a matrix for each layer."""
    net, p, rng = frozen.net, frozen.p, np.random.default_rng(secrets.randbits(128))
    pairs = frozen.outer_products()
    total = [np.zeros((b.stop - b.start, a.stop - a.start), u64) for a, b in pairs]
    step = WORK // (net.products + net.parameters) + 1
    for start in range(0, len(rows.gates), step):
        gates = rows.gates[start : start + step]
        x, y = (rng.integers(0, p, (len(gates), size)) for size in (net.inputs + 1, net.outputs))
        if rows.points is not None:
            x = residues(rows.points[start : start + step], p)
        h, g = frozen.factors(gates, x, y, budget)
        for part, (sources, targets) in zip(total, frozen.outer_products(), strict=True):
            part[:] = (part + matmul(g[:, targets].T, h[:, sources], p)) % u64(p)
        yield
    return total
