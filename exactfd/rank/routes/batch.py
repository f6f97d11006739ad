"""Sorting out a batch of points: their patterns, and which of them count."""

from collections.abc import Generator

import numpy as np

from exactfd.core.budget import Budget
from exactfd.errors import InputError
from exactfd.geometry import nonsmooth
from exactfd.geometry.points import first_on_wall, signs_at
from exactfd.rank.question import Question
from exactfd.rank.reports import Census, Fault, Report
from exactfd.rank.routes.span import Span


def batch_span(question: Question, budget: Budget) -> Generator[Report | None, None, Span]:
    """Ends with the rows of the points that count."""
    net = question.net
    points = net.inner_points(question.points)
    signs = signs_at(net, points, budget)
    if not question.allow_walls:
        _refuse_walls(question, points, signs)
    faults = nonsmooth(net, signs, points)
    counted = np.flatnonzero(question.counts(faults))
    yield Fault(int(faults.max(initial=-1)))
    yield Census(None, int((faults >= 0).sum()), len(counted))
    return Span(net, budget, signs[counted] > 0, points[counted], counted)


def _refuse_walls(question: Question, points: np.ndarray, signs: np.ndarray) -> None:
    assert question.points is not None
    if found := first_on_wall(question.net, question.points, points, signs):
        index, wall = found
        raise InputError(
            f"point {index + 1} lies on the wall of {wall}, where there is no Jacobian: "
            'move it, or count that neuron as off with --zeros off (zeros="off")'
        )
