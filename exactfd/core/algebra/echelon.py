"""The reduced row echelon form modulo a prime, grown a few rows at a time."""

import numpy as np

from exactfd.core.algebra.modular import PRODUCT_WORK, TERMS, add_product, power, reduce_into, u64
from exactfd.core.algebra.products import TILED_PRODUCT_WORK, accumulate, matmul
from exactfd.core.budget import Budget
from exactfd.core.jit import jit

_CALL_WORK = 10_000
_REWRITE = 8  # copying the form costs as much as adding so many rows

# A block of rows is reduced by the form, brought to echelon form in smaller blocks, and merged.
_FEW_ROWS = 32  # a block so small is eliminated row by row
_WIDE = 768  # columns: with fewer, larger blocks gain nothing
_PARTS = 6  # blocks of a larger block
_MOST_ROWS = 4 * TERMS  # of a block: copying the form then costs little
_STEP_PRODUCTS = 25 * 10**9  # in reducing a block, so that the clock is seen about every second


def block_size(columns: int) -> int:
    """Rows to gather for one call of `add`, where they are found one by one. Each call rewrites the form."""
    return min(max(columns // 24, _FEW_ROWS), 224)


class Echelon:
    """A row space. Row i is 1 at `pivots[i]`, 0 at the other pivots, and `tail[i]` on the `free` columns.

    >>> space = Echelon(3, 7)
    >>> space.add(np.array([[1, 2, 3], [2, 4, 6], [0, 1, 1]])).tolist(), space.kernel().tolist()
    ([True, False, True], [[6, 6, 1]])
    """

    def __init__(self, columns: int, p: int) -> None:
        self.columns = columns
        self.p = p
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
        unused = self.unused
        used = np.flatnonzero(~unused)
        kept = ~unused[self.free]
        form = Echelon(len(used), self.p)
        form.pivots = np.searchsorted(used, self.pivots)
        form.free = np.searchsorted(used, self.free[kept])
        form.tail = np.ascontiguousarray(self.tail[:, kept])
        return form, used

    def add(self, rows: np.ndarray, budget: Budget | None = None) -> np.ndarray:
        """Add rows of residues, and say which were independent of all before them."""
        rows = np.require(rows, np.uint32, ["C", "W"])
        if rows.ndim != 2 or rows.shape[1] != self.columns:
            raise ValueError(f"rows of shape {rows.shape} do not have {self.columns} columns")
        return self._add_by_blocks(rows, self.step, budget)

    @property
    def step(self) -> int:
        """How many rows it best takes at a time."""
        if self.columns < _WIDE:
            return _FEW_ROWS
        brief = _STEP_PRODUCTS // (self.tail.size + 1)
        return min(self.columns // _PARTS, _MOST_ROWS, max(brief, TERMS))

    def _add_by_blocks(self, rows: np.ndarray, step: int, budget: Budget | None) -> np.ndarray:
        fresh = np.zeros(len(rows), np.bool_)
        for start in range(0, len(rows), step):
            if not len(self.free):
                break
            block = rows[start : start + step]
            found = fresh[start : start + step]
            if budget is not None:
                budget.spend(self.work(len(block)))
            if len(block) <= _FEW_ROWS:
                state = _extend(self.pivots, self.free, self.tail, block, found, self.p)
            else:
                state = self._extended(block, found)
            self.pivots, self.free, self.tail = state
        return fresh

    def _extended(self, rows: np.ndarray, fresh: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `_extend`, but with nearly all of the work in large products."""
        p = self.p
        block = _columns(rows, self.free, len(rows))
        accumulate(block, _negate(_columns(rows, self.pivots, len(rows)), p), self.tail, p)
        new = Echelon(len(self.free), p)
        fresh[:] = new._add_by_blocks(block, max(len(rows) // _PARTS, _FEW_ROWS), None)
        if not new.rank:
            return self.pivots, self.free, self.tail
        tail = _columns(self.tail, new.free, self.rank + new.rank)
        tail[self.rank :] = new.tail
        accumulate(tail[: self.rank], _negate(_columns(self.tail, new.pivots, self.rank), p), new.tail, p)
        return np.concatenate([self.pivots, self.free[new.pivots]]), self.free[new.free], tail

    def work(self, rows: int) -> float:
        """The operations that adding so many rows takes."""
        products = (rows + _REWRITE) * (2 * self.rank + rows) * len(self.free)
        in_tiles = rows > _FEW_ROWS and self.columns >= _WIDE
        return _CALL_WORK + products * (TILED_PRODUCT_WORK if in_tiles else PRODUCT_WORK)

    def kernel(self, values: np.ndarray | None = None) -> np.ndarray:
        """Kernel vectors as rows: those with these values on `free`, by default the unit vectors."""
        if values is None:
            values = np.eye(len(self.free), dtype=np.uint32)
            products = self.tail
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
    """The pivots, free columns and tail once a few rows are added. `fresh` marks those that counted."""
    block = _columns(rows, free, len(rows))
    add_product(block, _negate(_columns(rows, pivots, len(rows)), p), tail, p)
    leads = _eliminate(block, fresh, p)
    old = len(pivots)
    new = len(leads)
    if new == 0:
        return pivots, free, tail
    all_pivots = np.empty(old + new, np.int64)
    leading = np.zeros(len(free), np.bool_)
    for i in range(old + new):
        all_pivots[i] = pivots[i] if i < old else free[leads[i - old]]
    for lead in leads:
        leading[lead] = True
    kept = np.empty(len(free) - new, np.int64)
    still_free = np.empty(len(free) - new, np.int64)
    count = 0
    for j in range(len(free)):
        if not leading[j]:
            kept[count] = j
            still_free[count] = free[j]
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
            leads[count] = lead
            fresh[i] = True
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
            factor = u64(np.uint32(u64(p) - entry))
            row = block[k]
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
