"""Whether a prefix can be extended: by the rules, then by the search, and last by the solver."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exactfd.core.budget import Budget
from exactfd.symbolic.sequences import rules
from exactfd.symbolic.sequences.conditions import Batch, wanted_signs
from exactfd.symbolic.sequences.fitting import Fitter, first_layers
from exactfd.symbolic.sequences.prefixes import Prefix
from exactfd.symbolic.sequences.solver import System, history

POOL = 24  # networks: a fit to so many costs little more than a fit to one
LARGE_POOL = 400  # for a second try, which still costs less than the solver


@dataclass(frozen=True)
class Branch:
    """A prefix that is not refuted. `pool` has networks that seem to have it, or is None if undecided."""

    prefix: Prefix
    pool: Batch | None

    def negations(self) -> Iterator["Branch"]:
        for chosen in self.prefix.negations():
            pool = self.pool
            if pool is not None:
                pool = [*pool[:-1], pool[-1] * np.where(chosen, -1, 1)[:, None]]
            yield Branch(self.prefix.negated(chosen), pool)


@dataclass(frozen=True)
class Refutation:
    reason: str
    by_solver: bool = False


def grow_pool(prefix: Prefix, size: int, rng: np.random.Generator) -> Batch | None:
    """Networks with this prefix, by the search alone."""
    steps = history(prefix)
    pool: Batch | None = first_layers(steps[0][0] if steps else prefix, size, rng)
    for before, on in steps:
        if pool is not None:
            pool = Fitter(before, pool, size, rng).fit(wanted_signs(before, on))
    return pool


class Extender:
    """Decides the next neuron of one branch, and keeps what it learns for the other candidates."""

    def __init__(self, branch: Branch, rng: np.random.Generator, budget: Budget) -> None:
        self.prefix = branch.prefix
        self.rng = rng
        self.budget = budget
        self.pool = branch.pool
        self.quick = None if branch.pool is None else Fitter(self.prefix, branch.pool, POOL, rng)
        self.impossible: list[np.ndarray] = []  # signs at a few nodes, which the solver has refuted

    @cached_property
    def thorough(self) -> Fitter | None:
        pool = grow_pool(self.prefix, LARGE_POOL, self.rng) or self.pool
        return None if pool is None else Fitter(self.prefix, pool, LARGE_POOL, self.rng)

    @cached_property
    def system(self) -> System:
        return System(self.prefix)

    def decide(self, on: np.ndarray) -> Branch | Refutation:
        self.budget.check()
        if reason := rules.refute(self.prefix, on):
            return Refutation(reason)
        signs = wanted_signs(self.prefix, on)
        for core in self.impossible:
            if abs(core @ signs) == np.count_nonzero(core):  # a neuron's negative is as possible as it is
                return self._refuted()
        pool = self.quick and self.quick.fit(signs)
        pool = pool or (self.thorough and self.thorough.fit(signs))
        if pool:
            return Branch(self.prefix.extended(on), pool)

        # The solver is quicker on fewer signs, and its "no" then covers other candidates too.
        core = signs if self.quick is None else self.quick.obstacle(signs)
        answer = self.system.solve(core, self.budget)
        if answer.solvable is not False and (core != signs).any():
            core = signs
            answer = self.system.solve(core, self.budget)
        if answer.solvable is False:
            self.impossible.append(core)
            return self._refuted()
        return Branch(self.prefix.extended(on), answer.pool)

    def _refuted(self) -> Refutation:
        name = self.prefix.name(self.prefix.neurons)
        reason = f"the solver z3 finds no parameters for the neurons up to {name}; it gives no certificate"
        return Refutation(reason, by_solver=True)
