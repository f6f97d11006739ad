"""A time limit that long computations poll, and through which they report progress."""

import math
import time
from collections.abc import Callable
from numbers import Real

from exactfd.errors import InputError, OutOfBudget

Progress = Callable[[str, float | None], None]
"""Receives a line of status and, where it is known, the share of the work that is done."""

DEFAULT_SECONDS = 60.0


class Clock:
    """Seconds of work. First-run compilation is left out, so that it cannot change a result."""

    compiling = 0.0

    @classmethod
    def now(cls) -> float:
        return time.monotonic() - cls.compiling


class Budget:
    """A deadline; `seconds=None` is no limit."""

    def __init__(self, seconds: float | None = None, progress: Progress | None = None) -> None:
        if seconds is not None and not (isinstance(seconds, Real) and seconds >= 0):
            raise InputError(f"budget is {seconds!r}: expected a number of seconds, 0 or more")
        self._start = Clock.now()
        self._seconds = math.inf if seconds is None else float(seconds)
        self.progress = progress

    @property
    def elapsed(self) -> float:
        return Clock.now() - self._start

    @property
    def remaining(self) -> float:
        return max(0.0, self._seconds - self.elapsed)

    def check(self) -> None:
        """Raise `OutOfBudget` once the time is up."""
        if self.remaining <= 0:
            raise OutOfBudget(f"the budget of {self._seconds:g} s ended")

    def within(self, seconds: float) -> "Budget":
        """A budget for one step: `seconds`, or what is left of this one if that is less."""
        return Budget(min(seconds, self.remaining), self.progress)

    def report(self, status: str, share: float | None = None) -> None:
        if self.progress is not None:
            self.progress(status, share)
