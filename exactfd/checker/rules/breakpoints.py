"""The rule `breakpoints`: the dimension of a (1, n, 1) network, from the order of its neurons' roots.

A subspace of the affine functions of x is a set of labels of lines: none, one, or two for the plane.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from exactfd.checker import shallow
from exactfd.checker.box import Side
from exactfd.checker.measures import Counts, Data, Law
from exactfd.checker.question import Question
from exactfd.checker.reading import Fields, need

_Space = frozenset[int]

_ZERO: _Space = frozenset()
_CONSTANTS = frozenset({-1})  # a label from 0 up is the number of the root at which the line vanishes
_PLANE = frozenset({-1, -2})


def lower_bound(question: Question, proof: Any) -> int:
    Fields(proof, "rule")
    return _bounds(question).lower


def upper_bound(question: Question, proof: Any) -> int:
    Fields(proof, "rule")
    return _bounds(question).upper


class _Bounds(NamedTuple):
    lower: int
    upper: int


def _bounds(question: Question) -> _Bounds:
    """Both at once, since a certificate that has this rule on one side mostly has it on the other."""
    if __name__ not in question.findings:
        question.findings[__name__] = _find_bounds(question)
    return question.findings[__name__]


def _find_bounds(question: Question) -> _Bounds:
    applies = question.batch is None and shallow.applies(question.circuit)
    need(applies, "it is for the regions of a (1, n, 1) network")
    line = shallow.Line(question.circuit)
    counts = _weigher(question)
    cells: dict[Counts, set[int]] = defaultdict(set)
    for piece in line.pieces(question.domain.sides[0]):
        excluded = question.smooth_only and not piece.smooth
        if piece.output_on and not excluded:
            cells[counts(piece.ends)].add(piece.cell)
    lower = _rank(line, sorted(cells[Counts.YES]))
    if not cells[Counts.OPEN]:
        return _Bounds(lower, lower)
    return _Bounds(lower, _rank(line, sorted(cells[Counts.YES] | cells[Counts.OPEN])))


def _weigher(question: Question) -> Callable[[Side], Counts]:
    """Whether a region with these ends is heavy enough."""
    measure = question.measure
    if isinstance(measure, Law):
        return lambda ends: measure.reaches(ends, question.epsilon)
    if isinstance(measure, Data):
        return _data_weigher(question, measure)
    return lambda ends: Counts.YES


def _data_weigher(question: Question, data: Data) -> Callable[[Side], Counts]:
    """A point at an end of the domain belongs to the region beside it, unless a wall passes through it."""
    xs = sorted(fmpq(x, t) for x, t in data.points)
    closed = []
    for end in question.domain.sides[0]:
        if end is not None:
            signs = question.circuit.signs(np.array([[int(end.p), int(end.q)]], object))
            if question.circuit.off_walls(signs)[0]:
                closed.append(end)

    def counts(ends: Side) -> Counts:
        start = 0
        stop = len(xs)
        if ends.low is not None:
            start = bisect_left(xs, ends.low) if ends.low in closed else bisect_right(xs, ends.low)
        if ends.high is not None:
            stop = bisect_right(xs, ends.high) if ends.high in closed else bisect_left(xs, ends.high)
        return data.reaches(stop - start, question.epsilon)

    return counts


def _rank(line: shallow.Line, cells: list[int]) -> int:
    """Over these cells, in increasing order. Jump j is cells[j] less cells[j - 1]."""
    if not cells:
        return 0
    always = _CONSTANTS if line.output.has_bias else _ZERO
    for w, b, v in zip(line.w, line.b, line.v, strict=True):
        if w == 0 and b > 0:
            always = _sum(always, _PLANE if v else _CONSTANTS)
    rising: dict[int, _Space] = {}
    falling: dict[int, _Space] = {}
    for number, root in enumerate(line.roots):
        jump = bisect_right(cells, number)
        for u in root.neurons:
            own = _PLANE if line.hidden.has_bias and line.v[u] else frozenset({number})
            switching = rising if line.w[u] > 0 else falling
            switching[jump] = _sum(switching[jump], own) if jump in switching else own
    always = _sum(always, rising.pop(0, _ZERO), falling.pop(len(cells), _ZERO))
    rank = 0
    for jump in range(1, len(cells)):
        up = rising.get(jump, _ZERO)
        down = falling.get(jump, _ZERO)
        if up and down:
            rank += len(_sum(up, down))
            always = _sum(always, _intersection(up, down))
        else:
            rank += len(up or down)
    return rank + len(always)


def _sum(*spaces: _Space) -> _Space:
    lines = _ZERO.union(*spaces)
    return _PLANE if len(lines) > 1 else lines


def _intersection(first: _Space, second: _Space) -> _Space:
    if first == _PLANE:
        return second
    if second == _PLANE:
        return first
    return first & second
