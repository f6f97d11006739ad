"""The integer relations among the rows of many matrices, each made by choosing one of two for each column.

The elimination is general. It starts from the unit vectors and, column by column, keeps a basis of the
integer vectors that are orthogonal to all columns so far. Its steps are unimodular, so the basis is
saturated. Matrices that begin with the same columns share those steps, which is where the speed comes from.
"""

import numpy as np

from exactfd.core.jit import jit
from exactfd.errors import ExactfdError

_LARGEST = 1 << 20  # with entries below this, no product or sum here leaves an int64


def eliminate(choices: np.ndarray, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
    """The rank of matrices `start` to `stop` - 1, and a primitive relation among the rows of each, or zeros.

    Column j of matrix k is `choices[j, bit]`, for the j-th binary digit of k from the left.
    A relation's first coefficient that is not 0 is positive.

    >>> eliminate(np.array([[[2, 3], [0, 0]]]), 0, 2)
    (array([1, 0]), array([[ 3, -2],
           [ 1,  0]], dtype=int32))
    """
    columns, _, rows = choices.shape
    ranks = np.zeros(stop - start, np.int64)
    found = np.zeros((stop - start, rows), np.int32)
    bases = np.zeros((columns + 1, rows, rows), np.int64)
    bases[0] = np.eye(rows)
    sizes = np.full(columns + 1, rows)
    products = np.zeros(rows, np.int64)
    choices = np.ascontiguousarray(choices, np.int64)
    if abs(choices).max() >= _LARGEST or not _run(choices, start, bases, sizes, products, ranks, found):
        raise ExactfdError("the elimination's entries have outgrown machine integers")
    return ranks, found


@jit()
def _run(
    choices: np.ndarray,
    start: int,
    bases: np.ndarray,
    sizes: np.ndarray,
    products: np.ndarray,
    ranks: np.ndarray,
    found: np.ndarray,
) -> bool:
    """`bases[j, : sizes[j]]` is the basis after j columns. False if an entry grew too large.

    This is one function because numba counts references to each array that a call passes on.
    """
    columns, _, rows = choices.shape
    for offset in range(len(ranks)):
        number = start + offset

        # The digits before the last 1 are those of the matrix before.
        shared = columns - 1 if offset else 0
        while shared and not (number >> (columns - 1 - shared)) & 1:
            shared -= 1

        for j in range(shared, columns):
            bit = (number >> (columns - 1 - j)) & 1
            size = sizes[j]
            out = j + 1

            # Copy the basis, and multiply each vector by the new column.
            for v in range(size):
                total = 0
                for i in range(rows):
                    bases[out, v, i] = bases[j, v, i]
                    total += bases[j, v, i] * choices[j, bit, i]
                products[v] = total

            # Euclid's algorithm, until only the pivot, if any, is not orthogonal to the column.
            while True:
                pivot = 0
                live = 0
                for v in range(size):
                    if products[v]:
                        if not live or abs(products[v]) < abs(products[pivot]):
                            pivot = v
                        live += 1
                if live < 2:
                    break
                for v in range(size):
                    if v != pivot and products[v]:
                        quotient = products[v] // products[pivot]
                        products[v] -= quotient * products[pivot]
                        reach = abs(quotient)
                        for i in range(rows):
                            bases[out, v, i] -= quotient * bases[out, pivot, i]
                            reach |= abs(bases[out, v, i])
                        if reach >= _LARGEST:
                            return False

            # The last vector takes the pivot's place.
            sizes[out] = size - live
            if live:
                for i in range(rows):
                    bases[out, pivot, i] = bases[out, size - 1, i]

        ranks[offset] = rows - sizes[columns]
        if sizes[columns]:
            lead = 0
            while not bases[columns, 0, lead]:
                lead += 1
            sign = 1 if bases[columns, 0, lead] > 0 else -1
            for i in range(rows):
                found[offset, i] = sign * bases[columns, 0, i]
    return True
