"""Matrix products modulo a prime.

Large dense ones follow Goto and van de Geijn, *Anatomy of High-Performance Matrix Multiplication*: the
operands are copied in pieces that fit the caches, and a small tile of sums stays in the registers.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from exactfd.core.algebra.modular import TERMS, add_product, reduce_into
from exactfd.core.jit import jit

TILED_PRODUCT_WORK = 0.035  # operations for each product of large dense matrices

# A tile's sums take half of the vector registers.
_TILE_ROWS = 4
_TILE_COLUMNS = 32 if binding.get_host_cpu_features().get("avx512f") else 8
_BAND = 256  # rows of the left operand that are copied at once: they stay in the second-level cache

# Tiles are about twice as fast as the plain loop, but they copy their operands and do not skip zeros.
_FEWEST_PRODUCTS = 1 << 22  # also spares small questions the compilation
_SHORTEST_SIDE = 16
_LEAST_DENSITY = 0.4


def matmul(a: np.ndarray, b: np.ndarray, p: int) -> np.ndarray:
    """The product of two matrices of residues. It is quick if most of `a` is 0."""
    out = np.zeros((a.shape[0], b.shape[1]), np.uint32)
    accumulate(out, a, b, p)
    return out


def accumulate(out: np.ndarray, a: np.ndarray, b: np.ndarray, p: int) -> None:
    """out += a @ b, where `out` is a contiguous array of uint32."""
    a = np.require(a, np.uint32, ["C", "W"])
    b = np.require(b, np.uint32, ["C", "W"])
    large = len(a) * b.size >= _FEWEST_PRODUCTS and min(len(a), *b.shape) >= _SHORTEST_SIDE
    if large and np.count_nonzero(a) >= _LEAST_DENSITY * a.size:
        _add_tiled_product(out, a, b, p)
    else:
        add_product(out, a, b, p)


@jit()
def _add_tiled_product(out: np.ndarray, a: np.ndarray, b: np.ndarray, p: int) -> None:
    band = np.zeros((_BAND, TERMS), np.uint64)
    panel = np.zeros((TERMS, _TILE_COLUMNS), np.uint32)
    sums = np.zeros((_BAND, _TILE_COLUMNS), np.uint64)
    reduced = np.zeros((_BAND, _TILE_COLUMNS), np.uint32)
    for top in range(0, len(a), _BAND):
        height = min(_BAND, len(a) - top)
        for first in range(0, len(b), TERMS):
            terms = min(TERMS, len(b) - first)
            _copy(band, 0, 0, a, top, first, height, terms)
            for left in range(0, b.shape[1], _TILE_COLUMNS):
                width = min(_TILE_COLUMNS, b.shape[1] - left)
                _copy(panel, 0, 0, b, first, left, terms, width)
                _copy(reduced, 0, 0, out, top, left, height, width)
                # At an edge the tile runs over stale residues, whose sums are not copied back.
                for row in range(0, height, _TILE_ROWS):
                    _tile(sums, reduced, band, panel, row, terms)
                reduce_into(reduced[:height].ravel(), sums.ravel(), p)
                _copy(out, top, left, reduced, 0, 0, height, width)


@jit(inline="always")
def _copy(
    target: np.ndarray,
    row: int,
    column: int,
    source: np.ndarray,
    top: int,
    left: int,
    height: int,
    width: int,
) -> None:
    for i in range(height):
        for j in range(width):
            target[np.uint64(row + i), np.uint64(column + j)] = source[
                np.uint64(top + i), np.uint64(left + j)
            ]


@intrinsic
def _tile(_: Any, sums: Any, start: Any, band: Any, panel: Any, row: Any, terms: Any) -> Any:
    """sums[rows] = start[rows] + band[rows, :terms] @ panel[:terms], for the tile's rows from `row` on.

    It is spelled out in LLVM's vectors, since the compiler does not find this loop by itself.
    """
    signature = types.void(sums, start, band, panel, types.int64, types.int64)
    narrow = ir.VectorType(ir.IntType(32), _TILE_COLUMNS)
    wide = ir.VectorType(ir.IntType(64), _TILE_COLUMNS)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        sums, start, band, panel = (
            context.make_array(kind)(context, builder, value).data
            for kind, value in zip(signature.args[:4], values, strict=False)
        )
        first_row, terms = values[4:]
        rows = [builder.add(first_row, first_row.type(i)) for i in range(_TILE_ROWS)]

        def place(matrix: Any, row: Any, vector: Any) -> Any:
            return builder.gep(builder.bitcast(matrix, vector.as_pointer()), [row])

        def widened(matrix: Any, row: Any) -> Any:
            return builder.zext(builder.load(place(matrix, row, narrow), align=4), wide)

        def repeated(row: Any, term: Any) -> Any:
            offset = builder.add(builder.mul(row, row.type(TERMS)), term)
            entry = builder.load(builder.gep(band, [offset]))
            single = builder.insert_element(wide(None), entry, entry.type(0))
            copies = builder.shuffle_vector(single, single, narrow(None))
            return builder.and_(copies, wide([0xFFFFFFFF] * _TILE_COLUMNS))  # tells it that 32 bits suffice

        totals = [cgutils.alloca_once_value(builder, widened(start, row)) for row in rows]
        with cgutils.for_range(builder, terms) as loop:
            entries = widened(panel, loop.index)
            for row, total in zip(rows, totals, strict=True):
                product = builder.mul(repeated(row, loop.index), entries)
                builder.store(builder.add(builder.load(total), product), total)
        for row, total in zip(rows, totals, strict=True):
            builder.store(builder.load(total), place(sums, row, wide), align=8)

    return signature, generate
