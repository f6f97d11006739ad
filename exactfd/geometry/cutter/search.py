"""The depth-first search over cuts. It keeps its place in the `State`, so it can stop and go on."""

import numpy as np
from numpy import uint64 as at

from exactfd.core.jit import jit
from exactfd.geometry.cutter.cells import copy_side, cross, enter, free_slot, settle
from exactfd.geometry.cutter.pruning import misses_boundary
from exactfd.geometry.cutter.state import (
    BACK,
    BIT,
    COUNT,
    DEPTH,
    DESCEND,
    DONE,
    DOUBT,
    END,
    ENTER,
    EVICTED,
    FIRST,
    FIRST_STAGE,
    FLOOR,
    FOUND,
    FULL,
    LAYER,
    LOOK,
    MAX_RAYS,
    NEEDS_CORNERS,
    NEEDS_ROWS,
    NEEDS_SLOTS,
    NEGATIVE,
    PATH,
    PAUSED,
    PHASE,
    POSITIVE,
    RAY,
    SEEKING,
    SIDE,
    SLOT,
    STAGE,
    START,
    TOO_MANY_RAYS,
    WALLS,
    WORD,
    WORK,
    Contest,
    Corners,
    State,
    count_bits,
    first_bits,
    inner,
    lowest_bit,
)

_WORK_PER_CALL = 1 << 24  # products, so that a budget or Ctrl-C is soon noticed
_STEP_WORK = 256  # what entering a stage, or cutting at four rays, costs besides the arithmetic
_RUNNING = -1


@jit(_nrt=False, no_cfunc_wrapper=True, fastmath={"contract"})
def advance(
    s: State, patterns: np.ndarray, centres: np.ndarray, corners: Corners | None, contest: Contest | None
) -> int:
    """Find regions until `patterns` is full or help is needed, and say which.

    If `centres` has rows, each gets the sum of its region's rays, and the last region found is left as
    the current cell. Where `corners` or `contest` is None, numba compiles none of its code.
    """
    start = s.place[START]
    end = s.place[END]
    stage = s.place[STAGE]
    phase = s.place[PHASE]
    depth = s.place[DEPTH]
    found = s.place[FOUND]
    floor = s.place[FLOOR]
    last_stage = len(s.stages) - 1
    needs_rays = len(centres) > 0 or corners is not None
    status = _RUNNING
    work = 0
    while status == _RUNNING:
        if phase == BACK:
            depth = _backtrack(s, depth, floor)
            if depth <= floor:
                status = DONE
                break
            s.cuts[at(depth - 1), SIDE] = 1
            phase = DESCEND

        if phase == DESCEND:
            cut = s.cuts[at(depth - 1)]
            start = cut[END]
            end = copy_side(s, cut[BIT], cut[SIDE], cut[START], cut[END])
            stage = cut[STAGE]
            phase = LOOK

        unsettled = end  # the rays from here on may have signs in doubt
        if phase == ENTER:
            work += (len(s.weights) >> 2) // last_stage + _STEP_WORK
            phase = LOOK
            if enter(s, stage, start, end):
                unsettled = start
            if contest is not None:
                layer = s.stages[stage, LAYER]
                if s.layers[layer, FIRST_STAGE] == stage:
                    work += len(s.weights) * (end - start) >> 3
                    if misses_boundary(s, contest, layer, start, end):
                        unsettled = end
                        phase = BACK
        else:
            cutting = _look(s, corners, stage, start, end)
            is_last_cut = stage == last_stage and count_bits(cutting) == 1
            if cutting == 0 and stage < last_stage:
                stage += 1
                phase = ENTER
            elif cutting == 0:
                # Several paths lead to a region above the floor. It belongs to the first.
                if depth >= floor or s.place[PATH] & (1 << floor - depth) - 1 == 0:
                    if corners is not None and not _list_corners(s, corners, found, start, end):
                        status = NEEDS_CORNERS
                        break
                    _record(s, patterns, centres, found, start, end)
                    found += 1
                s.place[SEEKING] = 0
                phase = BACK
            elif is_last_cut and not needs_rays and depth >= floor and found + 2 <= len(patterns):
                for side in range(2):  # both parts are regions, so the cut itself is not needed
                    _record(s, patterns, centres, found, start, end)
                    patterns[at(found), at(2 * stage + side)] ^= cutting
                    found += 1
                phase = BACK
            else:
                work += (end - start) * (end - start + _STEP_WORK) >> 2
                status = _cut(s, corners, depth, stage, lowest_bit(cutting), start, end)
                if status != _RUNNING:
                    break
                end = s.cuts[at(depth), END]
                depth += 1
                phase = DESCEND

        work += (end - unsettled) * s.stages[stage, COUNT] * len(s.forms) >> 1
        if settle(s, stage, unsettled, end):
            status = DOUBT
        elif found == len(patterns):
            status = FULL
        elif work > _WORK_PER_CALL:
            status = PAUSED
    s.place[START] = start
    s.place[END] = end
    s.place[STAGE] = stage
    s.place[PHASE] = phase
    s.place[DEPTH] = depth
    s.place[FOUND] = found
    s.place[WORK] = work >> 1  # the counts above are of products, and two take about one operation
    return status


@inner
def _backtrack(s: State, depth: int, floor: int) -> int:
    """Undo the cuts whose second side is done. Return the number that are left."""
    while depth > floor and s.cuts[at(depth - 1), SIDE]:
        depth -= 1
        s.owners[at(s.cuts[at(depth), SLOT])] = s.cuts[at(depth), EVICTED]
    return depth


@inner
def _look(s: State, corners: Corners | None, stage: int, start: int, end: int) -> int:
    """Note the signs that a stage's gates take on a cell. Return the word of those that take both."""
    positive = negative = 0
    for i in range(start, end):
        positive |= s.cells[at(i), POSITIVE]
        negative |= s.cells[at(i), NEGATIVE]
    s.pattern[at(2 * stage)] = positive
    s.pattern[at(2 * stage + 1)] = negative
    cutting = positive & negative
    if corners is not None and stage > 0 and cutting == 0:
        for i in range(start, end):
            row = s.cells[at(i)]
            zeros = first_bits(s.stages[stage, COUNT]) & ~(row[POSITIVE] | row[NEGATIVE])
            corners.zeros[at(row[RAY]), stage] = zeros
    return cutting


@inner
def _cut(s: State, corners: Corners | None, depth: int, stage: int, bit: int, start: int, end: int) -> int:
    """Add a wall and its rays to the cell, and note the cut. If there is no room, change nothing."""
    slot = free_slot(s, start, end)
    if slot < 0:
        return NEEDS_SLOTS
    limit = (len(s.cells) + start - 1) >> 1  # leaves room for a copy
    if end > limit:
        return NEEDS_ROWS
    if stage == 0:  # each pivot is nonzero only on one line's two rays, which are not joined by an edge
        gate = s.pivots[bit]
    else:
        gate = s.stages[stage, FIRST] + bit
        end = cross(s, corners, gate, bit, start, end, min(limit, start + MAX_RAYS))
        if end < 0:
            return NEEDS_ROWS if limit < start + MAX_RAYS else TOO_MANY_RAYS
    for i in range(start, end):
        on_wall = ~(s.cells[at(i), POSITIVE] | s.cells[at(i), NEGATIVE]) >> bit & 1
        s.cells[at(i), at(WALLS + slot // WORD)] |= on_wall << (slot & WORD - 1)
    cut = s.cuts[at(depth)]
    cut[START] = start
    cut[END] = end
    cut[STAGE] = stage
    cut[BIT] = bit
    cut[SLOT] = slot
    cut[EVICTED] = s.owners[at(slot)]
    s.owners[at(slot)] = gate
    if depth < s.place[FLOOR]:
        cut[SIDE] = s.place[PATH] >> s.place[FLOOR] - 1 - depth & 1
    else:
        cut[SIDE] = s.target[at(2 * stage)] >> bit & s.place[SEEKING]
    return _RUNNING


@inner
def _record(s: State, patterns: np.ndarray, centres: np.ndarray, row: int, start: int, end: int) -> None:
    for w in range(len(s.pattern)):
        patterns[at(row), w] = s.pattern[w]
    if len(centres):
        for c in range(centres.shape[1]):
            total = 0.0
            for i in range(start, end):
                total += s.rays[at(s.cells[at(i), RAY]), c]
            centres[at(row), c] = total


@inner
def _list_corners(s: State, corners: Corners, row: int, start: int, end: int) -> bool:
    """Append a cell's rays to the list. Return whether there was room."""
    first = corners.starts[row]
    if first + end - start > len(corners.listed_rays):
        return False
    for i in range(end - start):
        ray = at(s.cells[at(start + i), RAY])
        for w in range(corners.zeros.shape[1]):
            corners.listed_zeros[at(first + i), w] = corners.zeros[ray, w]
        for c in range(s.rays.shape[1]):
            corners.listed_rays[at(first + i), c] = s.rays[ray, c]
    corners.starts[row + 1] = first + end - start
    return True


@jit(no_cfunc_wrapper=True)
def unpack(patterns: np.ndarray, stages: np.ndarray, signs: np.ndarray) -> None:
    """Spell out packed patterns as rows of -1, 0 and 1."""
    for i in range(len(patterns)):
        for stage in range(1, len(stages)):
            positive = patterns[i, at(2 * stage)]
            negative = patterns[i, at(2 * stage + 1)]
            first = at(stages[stage, FIRST])
            for u in range(stages[stage, COUNT]):
                signs[i, first + at(u)] = (positive >> u & 1) - (negative >> u & 1)
