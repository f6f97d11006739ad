"""The arrays that the compiled cutter works on, and their layout.

A region is a cone in homogeneous coordinates (x, t), so an unbounded one is no special case. A *cell* is
such a cone, held as the list of its extreme *rays*; a *form* is a gate's pre-activation on a cell. Gates
are taken in *stages* of at most 64 from one layer, so that a ray's signs fit in two words.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from exactfd.core.jit import jit

WORD = 64

# Columns of `layers`. A layer's weights start at OFFSET. It reads INPUTS_READ inputs (all or none), and then
# the gates from FIRST_SOURCE_GATE up to its own, which start with stage FIRST_SOURCE_STAGE.
OFFSET, FAN_IN, FIRST_GATE, WIDTH, FIRST_STAGE, INPUTS_READ, FIRST_SOURCE_STAGE, FIRST_SOURCE_GATE = range(8)

# Columns of `stages`: its layer, its first gate and its number of gates.
LAYER, FIRST, COUNT = range(3)

# Columns of `cells`. RAY is the row of `rays`. POSITIVE and NEGATIVE are the signs of this stage's gates,
# and a bit set in both is a doubt. Bit i of NONZERO_SOURCES is set if input i, or gate i of any stage that
# this layer reads, may be nonzero at the ray; NONZERO_OUTPUTS gathers the same for this layer's own stages.
# From WALLS on, each bit is the *slot* of a wall, and is set if the ray is on that wall.
RAY, POSITIVE, NEGATIVE, NONZERO_SOURCES, NONZERO_OUTPUTS, WALLS = range(6)
AT_INFINITY = 1  # the first slot is kept for the wall t = 0

# Columns of `cuts`: a cell's rows, its stage, the gate's bit, the wall's slot, that slot's last owner, and
# the side that the search is on.
START, END, STAGE, BIT, SLOT, EVICTED, SIDE = range(7)

# Entries of `place`: the first three as for a cut. The first FLOOR cuts take the sides that the bits of
# PATH give, and those alone. While SEEKING, the regions before `target` are skipped. WORK is that of the
# last call, in operations.
PHASE, DEPTH, FOUND, FLOOR, PATH, SEEKING, WORK = range(3, 10)

# The phases: start on a stage, look for a gate that cuts the cell, take a side of a cut, or backtrack.
ENTER, LOOK, DESCEND, BACK = range(4)

# Why the cutter returned.
DONE, FULL, PAUSED, DOUBT, NEEDS_ROWS, NEEDS_SLOTS, NEEDS_CORNERS, TOO_MANY_RAYS = range(8)

# One cut compares all pairs of rays, and cannot be interrupted: at this size it takes a fraction of a second.
MAX_RAYS = 1 << 15


class State(NamedTuple):
    weights: np.ndarray  # each layer's [W | b] in floats, transposed, end to end
    layers: np.ndarray
    stages: np.ndarray
    pivots: np.ndarray  # the gates of stage 0, which cuts space into pointed cones
    same_wall: np.ndarray  # for each wall, the first that is known to coincide with it
    scales: np.ndarray  # for a gate, what makes its form integer (or infinity); for the box, a wall's length
    forms: np.ndarray  # a column a gate: its coefficients, then bounds on their errors
    rays: np.ndarray  # a row a ray: its coordinates, then bounds on their errors
    cells: np.ndarray  # a stack of cells, a row for each of their rays
    cuts: np.ndarray  # the cuts that lead to the current cell
    owners: np.ndarray  # the wall in each slot: a gate, or after the gates a wall of the box
    pattern: np.ndarray  # for each stage, the words of positive and of negative gates
    target: np.ndarray
    place: np.ndarray
    lists: np.ndarray  # scratch
    values: np.ndarray  # scratch


class Corners(NamedTuple):
    """For a search that lists each cell's rays, with all that vanishes on them."""

    zeros: np.ndarray  # beside `rays`: a word of the box's walls, then for each stage one of its gates at 0
    listed_zeros: np.ndarray  # the rows of `zeros`, and of `rays`, for one found cell after another
    listed_rays: np.ndarray
    starts: np.ndarray  # where each found cell's rows begin


class Contest(NamedTuple):
    """For a search that skips the cells on which no two of some classes can tie for the greatest."""

    sides: np.ndarray  # for each class and each of the last gates: the sign with which it wins there, or 0
    # Scratch, with an entry for each gate and then each coordinate. See `pruning`.
    zonotope: np.ndarray
    rows_used: np.ndarray
    bounds: np.ndarray


def cell_rows(s: State) -> list[list[int]]:
    """The rows of the current cell, with their words unsigned."""
    return s.cells[s.place[START] : s.place[END]].view(np.uint64).tolist()


# The cutter allocates nothing, so it can do without reference counts, which would double its time.
inner = jit(
    _nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, fastmath={"contract"}
)


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.int64), emit


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), emit


@inner
def first_bits(count: int) -> int:
    """The word with bits 0 to count - 1 set, for a count from 1 to 64."""
    return ~(-2 << count - 1)
