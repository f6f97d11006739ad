"""What a route can report."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple


class AtLeast(NamedTuple):
    """A proved bound. Its evidence is built only if it is asked for."""

    value: int
    evidence: Callable[[], Any]


class AtMost(NamedTuple):
    value: int
    evidence: Callable[[], Any]


class Probably(NamedTuple):
    """The dimension is `value`, a proved lower bound, except with a probability under `doubt`."""

    value: int
    doubt: float


class Census(NamedTuple):
    """All regions or points were visited. `regions` is None for a batch; `counted` of them count."""

    regions: int | None
    nonsmooth: int
    counted: int


class Fault(NamedTuple):
    """This gate makes some region or point non-smooth. -1 is none."""

    gate: int


class Limited(NamedTuple):
    """A limit keeps the bounds apart, whatever the budget."""

    reason: str


class Doing(NamedTuple):
    """What the route is busy with, for a display of progress."""

    activity: str


Report = AtLeast | AtMost | Probably | Census | Fault | Limited | Doing
Route = Iterator[Report | None]
"""Work on a question. It may be paused at each yield, and it ends when it can do no more."""
