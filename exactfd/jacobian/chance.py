"""Random tests that no greater rank is hidden, and the chances that they err."""

import secrets
from collections.abc import Generator

import numpy as np

from exactfd.core.algebra import Echelon, matmul, residues
from exactfd.core.algebra.echelon import block_size
from exactfd.core.algebra.modular import PRIME_BITS, PRIMES_OF_FULL_SIZE, PRODUCT_WORK, u64
from exactfd.core.budget import Budget
from exactfd.core.passes.modular import WORK, Frozen
from exactfd.jacobian.relations import RowList
from exactfd.jacobian.space import Rows


def seem_to_span(basis: Rows, rows: RowList, p: int, budget: Budget) -> Generator[None, None, bool]:
    """Whether the Gram matrix of `basis` and of one random sum of all rows is singular modulo p."""
    frozen = Frozen(rows.net, p)
    count = len(basis.index)
    mixture = yield from _mixture(frozen, rows, budget)
    x = basis.x if rows.points is None else residues(rows.points[basis.index], p)
    h, g = frozen.factors(basis.gates, residues(x, p), residues(basis.y, p), budget)
    border = np.zeros(count + 1, u64)
    for part, (sources, targets) in zip(mixture, frozen.outer_products(), strict=True):
        applied = matmul(h[:, sources], part.T, p).astype(u64)
        border[:-1] += (applied * g[:, targets] % u64(p)).sum(axis=1)
        border[-1] += (part * part % u64(p)).sum()
        border %= u64(p)
    form = Echelon(count + 1, p)
    all_h = np.ascontiguousarray(h.T)
    all_g = np.ascontiguousarray(g.T)
    step = block_size(count)
    for start in range(0, count, step):
        some = slice(start, start + step)
        budget.spend(len(h[some]) * count * (h.shape[1] + g.shape[1]) * PRODUCT_WORK)
        gram = frozen.gram(h[some], g[some], all_h, all_g)
        form.add(np.column_stack([gram, border[:-1][some]]), budget)
        yield
    form.add(border[None])
    return form.rank <= count


def chance_of_error(count: int, rows: RowList) -> float:
    """How likely `count` rows that do not span are to seem to, modulo a random prime.

    The determinant is then a form of degree 4 in the random numbers, with a coefficient that is not 0.
    Hadamard's bound limits how many primes divide that. Each entry of a row's x and y is below the prime.
    """
    entry = rows.gram_bound << (4 * PRIME_BITS)
    determinant_bits = (count + 1) * entry.bit_length()
    return min(1.0, _chance_of_dividing(determinant_bits, rows) + 4 / 2 ** (PRIME_BITS - 1))


def chance_of_lower_rank(most: int, rows: RowList) -> float:
    """How likely a random prime is to lower the rank of the rows, which is at most `most`.

    It must divide a largest minor that is not 0, which Hadamard bounds by the product of its rows' lengths.
    """
    return _chance_of_dividing(most * rows.gram_bound.bit_length() / 2, rows)


def _chance_of_dividing(bits: float, rows: RowList) -> float:
    """For an integer of so many bits that is not 0, and a random prime that divides no denominator."""
    divisors = bits / (PRIME_BITS - 1)
    avoided = rows.gram_bound.bit_length() + rows.denominator.bit_length()
    return min(1.0, divisors / max(1, PRIMES_OF_FULL_SIZE - avoided))


def _mixture(frozen: Frozen, rows: RowList, budget: Budget) -> Generator[None, None, list[np.ndarray]]:
    """The sum of a random row of each pattern or point, as a matrix for each layer."""
    net = frozen.net
    p = frozen.p
    rng = np.random.default_rng(secrets.randbits(128))
    pairs = frozen.outer_products()
    total = [np.zeros((b.stop - b.start, a.stop - a.start), u64) for a, b in pairs]
    step = WORK // (net.products + net.parameters) + 1
    for start in range(0, len(rows.gates), step):
        gates = rows.gates[start : start + step]
        y = rng.integers(0, p, (len(gates), net.outputs))
        if rows.points is None:
            x = rng.integers(0, p, (len(gates), net.inputs + 1))
        else:
            x = residues(rows.points[start : start + step], p)
        h, g = frozen.factors(gates, x, y, budget)
        for part, (sources, targets) in zip(total, pairs, strict=True):
            part[:] = (part + matmul(g[:, targets].T, h[:, sources], p)) % u64(p)
        yield
    return total
