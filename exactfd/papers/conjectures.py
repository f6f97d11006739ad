"""The hunt for a counterexample to a user's own conjecture."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import hypothesis
from hypothesis import HealthCheck, Phase
from hypothesis import strategies as st

from exactfd.core.budget import DEFAULT_SECONDS, Budget
from exactfd.core.shards.executors import Inline
from exactfd.errors import InputError
from exactfd.network import Network
from exactfd.strategies import networks
from exactfd.symbolic import formula

_FORMULA_PATHS = 40  # a network with more paths reads better as layers


@dataclass(repr=False)
class Search:
    """`counterexample` is the smallest that was `found`. Finding none proves nothing.

    Up to the first counterexample, `tried` examples met the conjecture's assumptions and `discarded` did not.
    `finished` is False if the budget or Ctrl-C ended the search or the shrinking.
    """

    found: bool = False
    counterexample: Any = None
    tried: int = 0
    discarded: int = 0
    finished: bool = True

    def __bool__(self) -> bool:
        return self.found

    def __repr__(self) -> str:
        effort = "1 example" if self.tried == 1 else f"{self.tried:,} examples"
        if self.discarded:
            effort += f" ({self.discarded:,} more did not meet the assumptions)"
        if not self.found:
            ending = "" if self.finished else "; stopped early"
            return f"no counterexample in {effort}{ending}"
        shrunk = "shrunk" if self.finished else "partly shrunk"
        return f"counterexample after {effort}, {shrunk} to {_show(self.counterexample)}"


def _show(example: Any) -> str:
    if isinstance(example, tuple) and any(isinstance(part, Network) for part in example):
        return "; ".join(map(_show, example))
    if not isinstance(example, Network):
        return repr(example)
    if example.softmax or not example.is_chain:
        return json.dumps(example.to_json())
    if math.prod(example.architecture) <= _FORMULA_PATHS:
        return f"{example.architecture}: {formula(example)}"
    return json.dumps({key: example.to_json()[key] for key in ("layers", "output_relu")})


class _Refuted(Exception):
    pass


class _OutOfTime(BaseException):
    """Passes through hypothesis, which would take an `Exception` for a counterexample."""


def falsify(
    predicate: Callable[[Any], Any],
    strategy: Any = None,
    *,
    examples: int = 1000,
    seed: int = 0,
    budget: float | None = DEFAULT_SECONDS,
) -> Search:
    """Look for an example for which `predicate` returns False or fails an `assert`, and shrink it.

    `strategy` is any of hypothesis's, or an architecture; by default it is `strategies.networks()`.
    The predicate may call `hypothesis.assume`. Any other exception is the predicate's own, and is raised.

    >>> formula(falsify(lambda net: net([1]) <= net([2]), (1, 1)).counterexample)
    '-x'
    """
    if not callable(predicate):
        raise InputError(f"predicate is {predicate!r:.60}: expected a function of one example")
    if not isinstance(examples, int) or examples < 1:
        raise InputError(f"examples is {examples!r}: expected a whole number, 1 or more")
    clock = Budget(budget)
    search = Search()

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        derandomize=False,
        phases=(Phase.generate, Phase.shrink),
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(strategy if isinstance(strategy, st.SearchStrategy) else networks(strategy))
    def attempt(example: Any) -> None:
        if not clock.remaining:
            raise _OutOfTime
        try:
            answer = predicate(example)
        except AssertionError:
            answer = False
        except hypothesis.errors.UnsatisfiedAssumption:
            search.discarded += not search.found
            raise
        search.tried += not search.found
        if answer is not None and not answer:
            search.found = True
            search.counterexample = example
            raise _Refuted

    try:
        Inline().submit(attempt)  # so that a dimension in the predicate lets Ctrl-C through
    except (_Refuted, hypothesis.errors.Unsatisfiable):
        pass
    except (_OutOfTime, KeyboardInterrupt):
        search.finished = False
    except hypothesis.errors.Flaky as error:
        raise InputError("the predicate gave different answers for the same example") from error
    return search
