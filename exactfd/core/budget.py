"""The limits that long computations poll, and through which they report progress.

The clock decides only when to stop. Every other choice goes by *work*: the operations that the steps say
they did, one operation being about a nanosecond. So a run with no deadline repeats exactly.
"""

import math
import time
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from enum import Enum, auto
from numbers import Real

from exactfd.errors import InputError, OutOfBudget

Progress = Callable[[str, float | None], None]
"""Receives a line of status and, where it is known, the share of the work that is done."""

DEFAULT_SECONDS = 60.0
SECOND = 1e9  # operations: what one core does in about a second


class Clock:
    """Seconds of work. First-run compilation is left out, so that it cannot change a result."""

    compiling = 0.0

    @classmethod
    def now(cls) -> float:
        return time.monotonic() - cls.compiling


@dataclass
class _Meter:
    """The work done, which a budget shares with the turns that are cut from it."""

    operations: float = 0.0


class Budget:
    """A deadline; `seconds=None` is no limit."""

    def __init__(self, seconds: float | None = None, progress: Progress | None = None) -> None:
        if seconds is not None and not (isinstance(seconds, Real) and seconds >= 0):
            raise InputError(f"budget is {seconds!r}: expected a number of seconds, 0 or more")
        self._start = Clock.now()
        self._seconds = math.inf if seconds is None else float(seconds)
        self._meter = _Meter()
        self._last_operation = math.inf
        self.progress = progress

    @property
    def elapsed(self) -> float:
        return Clock.now() - self._start

    @property
    def remaining(self) -> float:
        """The seconds that are left."""
        return max(0.0, self._seconds - self.elapsed)

    @property
    def work(self) -> float:
        """The operations spent so far, by this budget and all that share its meter."""
        return self._meter.operations

    @property
    def remaining_work(self) -> float:
        """The operations that are left of a turn."""
        return max(0.0, self._last_operation - self.work)

    def check(self) -> None:
        """Raise `OutOfBudget` once the time is up, or the turn is over."""
        if self.remaining <= 0:
            raise OutOfBudget(f"the budget of {self._seconds:g} s ended")
        if self._meter.operations > self._last_operation:
            raise OutOfBudget("the turn ended")

    def spend(self, operations: float) -> None:
        """Check the limits, and count the work of the step that is about to run."""
        self.check()
        self._meter.operations += operations

    def count(self, operations: float) -> None:
        """Count work, where stopping would leave something half done."""
        self._meter.operations += operations

    def turn(self, operations: float) -> "Budget":
        """This budget, but ending once so much more work is done."""
        turn = copy(self)
        turn._last_operation = min(self._last_operation, self.work + operations)
        return turn

    def within(self, seconds: float) -> "Budget":
        """A budget for one step: `seconds`, or what is left of this one if that is less."""
        step = Budget(min(seconds, self.remaining), self.progress)
        step._meter = self._meter
        return step

    def report(self, status: str, share: float | None = None) -> None:
        if self.progress is not None:
            self.progress(status, share)


class Ending(Enum):
    FINISHED = auto()
    OUT_OF_BUDGET = auto()
    INTERRUPTED = auto()


def until_stopped(work: Callable[[], None]) -> Ending:
    """Run work that keeps what it has found so far. This is the one place where Ctrl-C becomes a result."""
    try:
        work()
    except OutOfBudget:
        return Ending.OUT_OF_BUDGET
    except (KeyboardInterrupt, Exception) as error:
        if not is_interrupt(error):
            raise
        return Ending.INTERRUPTED
    return Ending.FINISHED


def is_interrupt(error: BaseException | None) -> bool:
    """click, numba and half-done imports each wrap Ctrl-C in an exception of their own."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None
