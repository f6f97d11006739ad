"""The route for a (1, n, 1) network, which needs only its sorted breakpoints."""

from exactfd.core.budget import Budget
from exactfd.rank import univariate
from exactfd.rank.question import Question
from exactfd.rank.reports import AtLeast, AtMost, Census, Fault, Route


def by_breakpoints(question: Question, budget: Budget) -> Route:
    found = univariate.shallow_dimension(question.net, question.domain, budget)
    value = found.value if question.zeros == "off" else found.smooth_value
    counted = found.regions if question.zeros == "off" else found.regions - found.nonsmooth
    yield Fault(found.gate)
    yield Census(found.regions, found.nonsmooth, counted)
    yield AtLeast(value or 0, lambda: found)
    yield AtMost(value or 0, lambda: found)
