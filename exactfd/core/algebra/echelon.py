"""The reduced row echelon form modulo a prime, grown a few rows at a time."""

import numpy as np

from exactfd.core.algebra.modular import PRODUCT_WORK, add_product, matmul, power, reduce_into, u64
from exactfd.core.budget import Budget
from exactfd.core.jit import jit

_CALL_WORK = 10_000
_REWRITE = 8  # copying the form costs as much as adding so many rows


def block_size(columns: int) -> int:
    """Rows a step. Each step rewrites the whole form, so a large one takes more; never more than TERMS."""
    return min(max(columns // 24, 32), 224)


class Echelon:
    """A row space. Row i is 1 at `pivots[i]`, 0 at the other pivots, and `tail[i]` on the `free` columns.

    >>> space = Echelon(3, 7)
    >>> space.add(np.array([[1, 2, 3], [2, 4, 6], [0, 1, 1]])).tolist(), space.kernel().tolist()
    ([True, False, True], [[6, 6, 1]])
    """

    def __init__(self, columns: int, p: int) -> None:
        self.columns, self.p = columns, p
        self.pivots = np.zeros(0, np.int64)
        self.free = np.arange(columns, dtype=np.int64)
        self.tail = np.zeros((0, columns), np.uint32)

    @property
    def rank(self) -> int:
        return len(self.pivots)

    @property
    def unused(self) -> np.ndarray:
        """For each column, whether every row is 0 there."""
        unused = np.zeros(self.columns, np.bool_)
        unused[self.free] = ~self.tail.any(axis=0)
        return unused

    def without_unused(self) -> tuple["Echelon", np.ndarray]:
        """The same rows on only the columns that they use, and which those are."""
        used = np.flatnonzero(~(unused := self.unused))
        form, kept = Echelon(len(used), self.p), ~unused[self.free]
        form.pivots, form.free = np.searchsorted(used, self.pivots), np.searchsorted(used, self.free[kept])
        form.tail = np.ascontiguousarray(self.tail[:, kept])
        return form, used

    def add(self, rows: np.ndarray, budget: Budget | None = None) -> np.ndarray:
        """Add rows of residues, and say which were independent of all before them."""
        rows = np.require(rows, np.uint32, ["C", "W"])
        if rows.ndim != 2 or rows.shape[1] != self.columns:
            raise ValueError(f"rows of shape {rows.shape} do not have {self.columns} columns")
        fresh = np.zeros(len(rows), np.bool_)
        step = block_size(self.columns)
        for start in range(0, len(rows), step):
            if not len(self.free):
                break
            block = slice(start, start + step)
            if budget is not None:
                budget.spend(self.work(len(fresh[block])))
            self.pivots, self.free, self.tail = _extend(
                self.pivots, self.free, self.tail, rows[block], fresh[block], self.p
            )
        return fresh

    def work(self, rows: int) -> float:
        """The operations that adding so many rows takes."""
        return _CALL_WORK + (rows + _REWRITE) * (2 * self.rank + rows) * len(self.free) * PRODUCT_WORK

    def kernel(self, values: np.ndarray | None = None) -> np.ndarray:
        """Kernel vectors as rows: those with these values on `free`, by default the unit vectors."""
        if values is None:
            values, products = np.eye(len(self.free), dtype=np.uint32), self.tail
        else:
            products = matmul(self.tail, values.T, self.p)
        vectors = np.empty((len(values), self.columns), np.uint32)
        vectors[:, self.free] = values
        vectors[:, self.pivots] = (self.p - products.T) % self.p
        return vectors


def rank(matrix: np.ndarray, p: int) -> int:
    """The rank of a matrix of residues: a lower bound on that of any rational matrix that reduces to it."""
    return int(Echelon(matrix.shape[1], p).add(matrix).sum())


@jit()
def _extend(
    pivots: np.ndarray, free: np.ndarray, tail: np.ndarray, rows: np.ndarray, fresh: np.ndarray, p: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    block = _columns(rows, free, len(rows))
    add_product(block, _negate(_columns(rows, pivots, len(rows)), p), tail, p)
    leads = _eliminate(block, fresh, p)
    old, new = len(pivots), len(leads)
    if new == 0:
        return pivots, free, tail
    all_pivots = np.empty(old + new, np.int64)
    leading = np.zeros(len(free), np.bool_)
    for i in range(old + new):
        all_pivots[i] = pivots[i] if i < old else free[leads[i - old]]
    for lead in leads:
        leading[lead] = True
    kept, still_free = np.empty(len(free) - new, np.int64), np.empty(len(free) - new, np.int64)
    count = 0
    for j in range(len(free)):
        if not leading[j]:
            kept[count], still_free[count] = j, free[j]
            count += 1
    grown = _columns(tail, kept, old + new)
    for i in range(new):
        for j in range(count):
            grown[old + i, j] = block[i, kept[j]]
    add_product(grown[:old], _negate(_columns(tail, leads, old), p), grown[old:], p)
    return all_pivots, still_free, grown


@jit()
def _eliminate(block: np.ndarray, fresh: np.ndarray, p: int) -> np.ndarray:
    """Bring the independent rows to the top, in reduced form, and return their leading columns."""
    width = block.shape[1]
    leads = np.empty(len(block), np.int64)
    total = np.empty(width, np.uint64)
    count = 0
    for i in range(len(block)):
        _clear(total, block, i, leads, 0, count, p)
        row = block[count]
        reduce_into(row, total, p)
        lead = 0
        while lead < width and row[lead] == 0:
            lead += 1
        if lead < width:
            inverse = u64(power(np.int64(row[lead]), p - 2, p))  # type: ignore[arg-type]
            for j in range(width):
                total[j] = inverse * u64(row[j])
            reduce_into(row, total, p)
            leads[count], fresh[i] = lead, True
            count += 1
    for i in range(count - 2, -1, -1):
        _clear(total, block, i, leads, i + 1, count, p)
        reduce_into(block[i], total, p)
    return leads[:count]


@jit(inline="always")
def _clear(
    total: np.ndarray, block: np.ndarray, i: int, leads: np.ndarray, low: int, high: int, p: int
) -> None:
    """Set `total` to row i, less the multiples of rows low to high that clear their leading columns."""
    for j in range(len(total)):
        total[j] = block[i, j]
    for k in range(low, high):
        entry = total[leads[k]] % u64(p)
        if entry:
            factor, row = u64(np.uint32(u64(p) - entry)), block[k]
            for j in range(len(total)):
                total[j] += factor * u64(row[j])


@jit()
def _columns(matrix: np.ndarray, chosen: np.ndarray, height: int) -> np.ndarray:
    """The chosen columns, at the top of a new matrix of this height."""
    out = np.empty((height, len(chosen)), np.uint32)
    for i in range(len(matrix)):
        for j in range(len(chosen)):
            out[i, j] = matrix[i, u64(chosen[j])]
    return out


@jit()
def _negate(matrix: np.ndarray, p: int) -> np.ndarray:
    for i in range(matrix.shape[0]):
        for j in range(matrix.shape[1]):
            matrix[i, j] = p - matrix[i, j] if matrix[i, j] else 0
    return matrix
