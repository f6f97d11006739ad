"""The route for a batch of points."""

import numpy as np

from exactfd.errors import InputError
from exactfd.geometry import nonsmooth
from exactfd.geometry.points import on_walls, signs_at
from exactfd.rank.bounds import Route
from exactfd.rank.question import Question
from exactfd.rank.span import Span


def by_points(question: Question, allow_walls: bool) -> Route:
    net, points = question.net, question.net.inner_points(question.points)
    signs = signs_at(net, points, question.budget)
    walls = np.full(len(points), -1) if allow_walls else on_walls(net, points, signs)
    for i in np.flatnonzero(walls >= 0)[:1]:
        raise InputError(
            f"point {i + 1} lies on the wall of {net.gate_name(walls[i])}, where there is no Jacobian: "
            'move it, or count that neuron as off with --zeros off (zeros="off")'
        )
    faults = nonsmooth(net, signs)
    question.nonsmooth = int((faults >= 0).sum())
    names = np.flatnonzero(question.counted(faults))
    question.undefined = not len(names)
    yield from Span(net, question.bounds, signs[names] > 0, points[names], names).route(question.prove)
