"""Sharing effort among routes. It is counted in work, never by the clock, so that a run repeats exactly."""

import heapq
from collections.abc import Generator
from typing import NamedTuple

from exactfd.core.budget import Budget
from exactfd.rank.reports import Doing, Report, Route

_STEP = 20_000  # operations that any step of a route costs, whatever it declares


class Entrant(NamedTuple):
    """A route that starts as if it had done `handicap` operations, and then gets `share` of the work."""

    route: Route
    handicap: float = 0.0
    share: float = 1.0


def race(budget: Budget, *entrants: Entrant) -> Route:
    """Run the most promising route first, so that a wrong guess about which that is costs a small factor."""
    queue = sorted((entrant.handicap, number) for number, entrant in enumerate(entrants))
    while queue:
        used, number = heapq.heappop(queue)
        start = budget.work
        if (yield from step(entrants[number].route, budget)):
            heapq.heappush(queue, (used + (budget.work - start) / entrants[number].share, number))


def for_work(route: Route, operations: float, budget: Budget) -> Route:
    """Follow a route for about so much work, and one step at least. It can be taken up again afterwards."""
    end = budget.work + operations
    while (yield from step(route, budget)) and budget.work < end:
        pass


def step(route: Route, budget: Budget) -> Generator[Report | None, None, bool]:
    """Follow a route to its next pause. Returns whether it may have more to do."""
    budget.count(_STEP)
    for report in route:
        yield report
        if report is None or isinstance(report, Doing):
            return True
    yield None
    return False
