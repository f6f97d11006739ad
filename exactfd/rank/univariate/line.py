"""Exact points on the line, and which interval each point of a sample lies in."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
from flint import fmpq

End = Any
"""An `fmpq`, or None for the infinite end on that side."""

PLACES = 1 << 20  # distinct points in an interval: enough that two drawn at random seldom meet


def exact(value: Fraction | float | None) -> End:
    return None if value is None else fmpq(*value.as_integer_ratio())


def fraction(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def nearest(value: fmpq) -> float:
    """Correctly rounded, so that it never reverses the order of two numbers."""
    try:
        return int(value.p) / int(value.q)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def inside(low: End, high: End, place: int = PLACES // 2) -> fmpq:
    """A short binary fraction in the open interval, a different one for each `place` below `PLACES`.

    >>> inside(None, fmpq(1), PLACES // 2 - 1)
    1/4
    """
    if low is None:
        low = fmpq(0) if high is None else high - 1
    width = fmpq(1) if high is None else high - low
    step = fmpq(2) ** (width.p.bit_length() - width.q.bit_length() - 1) / PLACES
    return ((low / step).floor() + 1 + place) * step


def slices(ends: Sequence[End], points: np.ndarray, closed: tuple[bool, bool] = (True, True)) -> list[range]:
    """For each interval between consecutive `ends`, the places of its points in the sorted exact array.

    A point on an end is in no interval, unless that is one of the two outer ends and is `closed`.

    >>> slices([fmpq(0), fmpq(1), None], np.array([-1.0, 0.0, 0.5, 1.0, 2.0]))
    [range(1, 3), range(4, 5)]
    """
    # Each end gets the span of the points that lie on it.
    finite = [end for end in ends if end is not None]
    if points.dtype == object:
        spans = [(bisect_left(points, end), bisect_right(points, end)) for end in map(fraction, finite)]
    else:
        rounded = np.array([nearest(end) for end in finite])
        starts = points.searchsorted(rounded)
        stops = points.searchsorted(rounded, "right")
        spans = list(zip(starts.tolist(), stops.tolist(), strict=True))
        for i, (start, stop) in enumerate(spans):
            if start < stop and (point := exact(float(points[start]))) != finite[i]:
                spans[i] = (stop, stop) if point < finite[i] else (start, start)
    first = 0
    if ends[0] is not None:
        start, stop = spans.pop(0)
        first = start if closed[0] else stop
    last = len(points)
    if ends[-1] is not None:
        start, stop = spans.pop()
        last = stop if closed[1] else start
    spans = [(first, first), *spans, (last, last)]
    return [range(after_left, at_right) for (_, after_left), (at_right, _) in pairwise(spans)]
