"""`dimension`: checks the question, and chooses the routes."""

from dataclasses import replace
from itertools import takewhile
from typing import Any

from exactfd.core.budget import DEFAULT_SECONDS, Budget, Progress
from exactfd.errors import InputError
from exactfd.network import Network
from exactfd.rank import univariate
from exactfd.rank.batch import by_points
from exactfd.rank.bounds import Route, for_seconds, race
from exactfd.rank.enumeration import by_enumeration, expected_seconds
from exactfd.rank.question import Question
from exactfd.rank.result import Dimension
from exactfd.rank.search import by_search
from exactfd.rank.span import dense_seconds

_QUICK_SECONDS = 0.02  # an enumeration so short ends before a search has got going
_SIDE_START = 0.5  # seconds of search before an enumeration is tried beside it
_FEW_INPUTS = 8  # with more, even the first regions are slow to come


def dimension(
    net: Network,
    box: Any = None,
    points: Any = None,
    zeros: str | None = None,
    prove: bool = True,
    budget: float | None = DEFAULT_SECONDS,
    progress: Progress | None = None,
) -> Dimension:
    """The rank of the parameter Jacobian over every region of the domain, or over a batch of points.

    `zeros` is "off" (the default: a neuron at 0 is off) or "exclude" (only parametrically smooth inputs). A
    point on a wall is an error unless "off" is given explicitly. When `budget` seconds have passed, or on
    Ctrl-C, the result holds the bounds proved so far. `prove=False` settles for the status `probable`.

    >>> dimension(Network.random((2, 5, 5, 1), seed=0))
    <Dimension 40 of at most 41, proved>
    >>> dimension(Network.random((2, 5, 5, 1), seed=0), box=(-1, 1)).value
    37
    """
    question = Question.pose(net, box, zeros, Budget(budget, progress))
    question.prove = prove
    if points is not None:
        if box is not None:
            raise InputError("give a box or a batch of points, not both")
        question.points = net.as_points(points)
    return answer(question, zeros == "off")


def answer(question: Question, allow_walls: bool = False) -> Dimension:
    question.bounds.tighten(_route(question, allow_walls), question.prove)
    if question.fault >= 0:
        question.notes.append(_about_zeros(question))
    return question.result()


def _route(question: Question, allow_walls: bool) -> Route:
    if question.points is not None:
        return by_points(question, allow_walls)
    if univariate.applies(question.net):
        return _by_breakpoints(question)
    return _by_regions_or_walls(question)


def _by_regions_or_walls(question: Question) -> Route:
    """Walls soon settle a network that is at its bound, so they get a part of what enumeration would take."""
    net, expected = question.net, expected_seconds(question.net)
    enumeration, search = by_enumeration(question), by_search(question)
    if expected > _QUICK_SECONDS:
        # A small box holds far fewer regions than expected, so enumeration is tried on the side.
        side = [(_SIDE_START, enumeration)] if net.inputs <= _FEW_INPUTS else []
        for _ in for_seconds(race([(0, search), *side], (1, 0.25)), expected / 5):
            if question.visited is not None:
                break
            yield
    waiting = min(10 * (expected + dense_seconds(net, net.parameters)) + 1, question.budget.remaining / 2)
    unlisted = takewhile(lambda _: question.visited is None, search)
    yield from race([(0, enumeration), (waiting, unlisted)], (1, 0.25))
    yield from search


def _by_breakpoints(question: Question) -> Route:
    found = univariate.shallow_dimension(question.net, question.domain, question.budget)
    question.regions, question.nonsmooth, question.fault = found.regions, found.nonsmooth, found.gate
    value = found.value if question.zeros == "off" else found.smooth_value
    question.undefined = value is None
    question.bounds.at_least(value or 0, lambda: found)
    question.bounds.at_most(value or 0, lambda: found)
    yield


def _about_zeros(question: Question) -> str:
    """Name a neuron that is 0 where it matters, and give the other convention's value if it is cheap."""
    what = "region" if question.points is None else "point"
    fault = f"{question.net.gate_name(question.fault)} is exactly 0"
    if question.undefined:
        note = f"no {what} is parametrically smooth: {fault}"
    else:
        count = "some" if question.nonsmooth is None else f"{question.nonsmooth:,}"
        note = f"{count} {what}{' is' if count == '1' else 's are'} not parametrically smooth: {fault} on one"
    if question.bounds.interrupted:
        return note
    budget = question.budget.within(1 + question.budget.elapsed)
    other = replace(question, budget=budget, zeros="exclude" if question.zeros == "off" else "off")
    other.undefined = False
    other.bounds.tighten(
        _route(other, True) if question.visited is None else by_enumeration(other), other.prove
    )
    question.bounds.interrupted = other.bounds.interrupted
    if other.undefined or other.bounds.met:
        value = "undefined" if other.undefined else f"{other.bounds.lower[0]:,}"
        note += f"; with zeros={other.zeros} the dimension is {value}"
    return note
