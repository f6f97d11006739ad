"""The depth-first search over cuts. It keeps its place in the `State`, so it can stop and go on."""

import numpy as np
from numpy import uint64 as at

from exactfd.core.jit import jit
from exactfd.geometry.cells import copy_side, cross, enter, free_slot, settle
from exactfd.geometry.state import (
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
    FLOOR,
    FOUND,
    FULL,
    LOOK,
    MAX_RAYS,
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
    State,
    count_bits,
    inner,
    lowest_bit,
)

_WORK_PER_CALL = 1 << 24  # in rough nanoseconds, so that a budget or Ctrl-C is soon noticed
_RUNNING = -1


@jit(_nrt=False, no_cfunc_wrapper=True, fastmath={"contract"})
def advance(s: State, patterns: np.ndarray, centres: np.ndarray) -> int:
    """Find regions until `patterns` is full or help is needed, and say which.

    If `centres` has rows, each gets the sum of its region's rays, and the last region found is left as
    the current cell.
    """
    place, cuts, last = s.place, s.cuts, len(s.stages) - 1
    start, end, stage = place[START], place[END], place[STAGE]
    phase, depth, found, floor = place[PHASE], place[DEPTH], place[FOUND], place[FLOOR]
    status, work = _RUNNING, 0
    while status == _RUNNING:
        unsettled = end
        if phase == BACK:
            while depth > floor and cuts[at(depth - 1), SIDE]:
                depth -= 1
                s.owners[at(cuts[at(depth), SLOT])] = cuts[at(depth), EVICTED]
            if depth <= floor:
                status = DONE
                break
            cuts[at(depth - 1), SIDE], phase = 1, DESCEND

        if phase == DESCEND:
            cut = cuts[at(depth - 1)]
            start, stage, phase = cut[END], cut[STAGE], LOOK
            unsettled = end = copy_side(s, cut[BIT], cut[SIDE], cut[START], cut[END])

        if phase == ENTER:
            work += (len(s.weights) >> 2) // last + 256
            unsettled, phase = (start if enter(s, stage, start, end) else end), LOOK
        else:
            positive = negative = 0
            for i in range(start, end):
                positive |= s.cells[at(i), POSITIVE]
                negative |= s.cells[at(i), NEGATIVE]
            cutting = positive & negative
            s.pattern[at(2 * stage)], s.pattern[at(2 * stage + 1)] = positive, negative
            if cutting == 0 and stage < last:
                stage, phase = stage + 1, ENTER
            elif cutting == 0:
                # Several paths lead to a region above the floor. It belongs to the first.
                if depth >= floor or place[PATH] & (1 << floor - depth) - 1 == 0:
                    _record(s, patterns, centres, found, start, end)
                    found += 1
                place[SEEKING], phase = 0, BACK
            elif (stage == last and count_bits(cutting) == 1 and len(centres) == 0) and (
                depth >= floor and found + 2 <= len(patterns)
            ):  # both parts are regions, and nobody needs their rays
                for side in range(2):
                    _record(s, patterns, centres, found, start, end)
                    patterns[at(found), at(2 * stage + side)] ^= cutting
                    found += 1
                phase = BACK
            else:
                work += (end - start) * (end - start + 256) >> 2
                status = _cut(s, depth, stage, lowest_bit(cutting), start, end)
                if status != _RUNNING:
                    break
                end, depth, phase = cuts[at(depth), END], depth + 1, DESCEND

        work += (end - unsettled) * s.stages[stage, COUNT] * len(s.forms) >> 1
        if settle(s, stage, unsettled, end):
            status = DOUBT
        elif found == len(patterns):
            status = FULL
        elif work > _WORK_PER_CALL:
            status = PAUSED
    place[START], place[END], place[STAGE] = start, end, stage
    place[PHASE], place[DEPTH], place[FOUND] = phase, depth, found
    return status


@inner
def _cut(s: State, depth: int, stage: int, bit: int, start: int, end: int) -> int:
    """Add a wall and its rays to the cell, and note the cut. If there is no room, change nothing."""
    slot = free_slot(s, start, end)
    if slot < 0:
        return NEEDS_SLOTS
    limit = (len(s.cells) + start - 1) >> 1  # leaves room for a copy
    if end > limit:
        return NEEDS_ROWS
    # Each pivot is nonzero only on one line's two rays, which are not joined by an edge.
    gate = s.stages[stage, FIRST] + bit if stage else s.pivots[bit]
    if stage:
        end = cross(s, gate, bit, start, end, min(limit, start + MAX_RAYS))
        if end < 0:
            return NEEDS_ROWS if limit < start + MAX_RAYS else TOO_MANY_RAYS
    for i in range(start, end):
        on_wall = ~(s.cells[at(i), POSITIVE] | s.cells[at(i), NEGATIVE]) >> bit & 1
        s.cells[at(i), at(WALLS + (slot >> 6))] |= on_wall << (slot & WORD - 1)
    cut = s.cuts[at(depth)]
    cut[START], cut[END], cut[STAGE], cut[BIT], cut[SLOT] = start, end, stage, bit, slot
    cut[EVICTED], s.owners[at(slot)] = s.owners[at(slot)], gate
    if depth < s.place[FLOOR]:
        cut[SIDE] = s.place[PATH] >> s.place[FLOOR] - 1 - depth & 1
    else:
        cut[SIDE] = s.target[at(2 * stage)] >> bit & s.place[SEEKING]
    return _RUNNING


@inner
def _record(s: State, patterns: np.ndarray, centres: np.ndarray, row: int, start: int, end: int) -> None:
    for w in range(len(s.pattern)):
        patterns[at(row), w] = s.pattern[w]
    for c in range(centres.shape[1] if len(centres) else 0):
        total = 0.0
        for i in range(start, end):
            total += s.rays[at(s.cells[at(i), RAY]), c]
        centres[at(row), c] = total


@jit(no_cfunc_wrapper=True)
def unpack(patterns: np.ndarray, stages: np.ndarray, signs: np.ndarray) -> None:
    """Spell out packed patterns as rows of -1, 0 and 1."""
    for i in range(len(patterns)):
        for stage in range(1, len(stages)):
            positive, negative = patterns[i, at(2 * stage)], patterns[i, at(2 * stage + 1)]
            first = at(stages[stage, FIRST])
            for u in range(stages[stage, COUNT]):
                signs[i, first + at(u)] = (positive >> u & 1) - (negative >> u & 1)
