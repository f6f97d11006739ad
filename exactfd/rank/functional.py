"""`dimension`: poses the question, follows the routes, and words the answer."""

from dataclasses import replace
from typing import Any

from exactfd.core.budget import DEFAULT_SECONDS, SECOND, Budget, Progress
from exactfd.network import Network
from exactfd.rank.bounds import Bounds
from exactfd.rank.policy import Strategy
from exactfd.rank.question import Question
from exactfd.rank.result import Dimension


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
    limit = Budget(budget, progress)
    return answer(Strategy(Question.pose(net, box, points, zeros, prove), limit))


def answer(strategy: Strategy) -> Dimension:
    """Follow the best routes. If they meet a non-smooth region, also try the other convention for zeros."""
    bounds = strategy.follow()
    if bounds.fault < 0:
        return bounds.result()
    note = _about_fault(bounds)
    if bounds.interrupted:
        return bounds.result(note)
    other = _by_other_convention(strategy)
    if other.undefined or other.met:
        value = "undefined" if other.undefined else f"{other.lower:,}"
        note += f"; with zeros={other.question.zeros} the dimension is {value}"
    return replace(bounds.result(note), interrupted=other.interrupted)


def _about_fault(bounds: Bounds) -> str:
    what = "region" if bounds.question.points is None else "point"
    fault = f"{bounds.question.net.gate_name(bounds.fault)} is exactly 0"
    if bounds.undefined:
        return f"no {what} is parametrically smooth: {fault}"
    if bounds.census is None:
        subject = f"some {what}s are"
    elif bounds.census.nonsmooth == 1:
        subject = f"1 {what} is"
    else:
        subject = f"{bounds.census.nonsmooth:,} {what}s are"
    return f"{subject} not parametrically smooth: {fault} on one"


def _by_other_convention(first: Strategy) -> Bounds:
    """It gets as much work again as the question took, and a little more."""
    zeros = "exclude" if first.question.zeros == "off" else "off"
    question = replace(first.question, zeros=zeros, allow_walls=True)
    second = Strategy(question, first.budget.turn(SECOND + first.budget.work))
    return second.follow(None if first.enumeration.gates is None else second.by_enumeration())
