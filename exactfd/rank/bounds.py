"""The two bounds, and the race of the routes that tighten them."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from exactfd.core.budget import Budget, Clock
from exactfd.errors import OutOfBudget
from exactfd.network import Network

Route = Iterator[None]
"""Work that tightens the bounds, and pauses now and then. It ends when it can do no more."""


class Bounds:
    """Each bound comes with a function that gives its evidence, which is built only if it is asked for."""

    def __init__(self, net: Network, budget: Budget) -> None:
        self.budget = budget
        self.lower: tuple[int, Callable[[], Any]] = (0, lambda: None)
        self.upper: tuple[int, Callable[[], Any]] = (net.architecture_bound, lambda: None)
        self.probable = False
        self.interrupted = False

    @property
    def met(self) -> bool:
        return self.lower[0] == self.upper[0]

    def at_least(self, value: int, evidence: Callable[[], Any]) -> None:
        if value > self.lower[0]:
            self.lower = (value, evidence)
            self.probable = False
        self._assert_order()

    def at_most(self, value: int, evidence: Callable[[], Any]) -> None:
        if value < self.upper[0]:
            self.upper = (value, evidence)
        self._assert_order()

    def _assert_order(self) -> None:
        if self.lower[0] > self.upper[0]:
            raise AssertionError(f"a bug in exactfd: the bounds {self.lower[0]} and {self.upper[0]} cross")

    def report(self, doing: str) -> None:
        low, high = self.lower[0], self.upper[0]
        self.budget.report(f"{low:,} <= dimension <= {high:,}: {doing}", low / high if high else 1)

    def tighten(self, route: Route, prove: bool = True) -> None:
        """Follow a route until the bounds meet, it ends, the budget ends, or the user interrupts."""
        try:
            for _ in route:
                if self.met or (self.probable and not prove):
                    return
                self.budget.check()
        except OutOfBudget:
            pass
        except (KeyboardInterrupt, SystemError) as error:
            # numba wraps an interrupt that arrives while it hands back a result.
            cause: BaseException | None = error
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            if not isinstance(cause, KeyboardInterrupt):
                raise
            self.interrupted = True


def race(routes: Iterable[tuple[float, Route]], shares: Sequence[float] = ()) -> Route:
    """Share the time among routes, evenly or by `shares`. Each starts with a handicap in seconds, so the
    most promising goes first, and a wrong guess about which that is costs only a small factor."""
    queue = sorted((handicap, number, route) for number, (handicap, route) in enumerate(routes))
    while queue:
        used, number, route = heapq.heappop(queue)
        start = Clock.now()
        for _ in route:
            used += (Clock.now() - start) / (shares[number] if shares else 1)
            heapq.heappush(queue, (used, number, route))
            break
        yield


def for_seconds(route: Route, seconds: float) -> Route:
    """Follow a route for about so long. It can be taken up again afterwards."""
    end = Clock.now() + seconds
    while Clock.now() < end and next(route, True) is None:
        yield
