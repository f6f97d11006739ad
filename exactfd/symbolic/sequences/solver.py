"""What the rules and the search leave open is a system of polynomial inequalities, which z3 decides.

Its "yes" comes with parameters, which are verified like any others. Its "no" has no certificate.
"""

from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from exactfd.core.budget import Budget
from exactfd.symbolic.sequences.conditions import Batch, Evaluation, wanted_signs, with_neuron
from exactfd.symbolic.sequences.prefixes import Prefix

EFFORT = 2_000_000  # in z3's own count of work, so that a run repeats; a few seconds
MAX_VARIABLES = 40  # with more, writing the polynomials is slow and z3 has no chance
MAX_TERMS = 20_000  # the same for the terms of all the inequalities
_LONGEST_TIMEOUT = 2**32 - 1  # milliseconds; z3 takes this for none
_DIGITS = 30  # of an algebraic number in a solution


class SolverAnswer(NamedTuple):
    """`solvable` is None if the solver gave up. `pool` has one network, if it is True."""

    solvable: bool | None
    pool: Batch | None = None


class System:
    """The conditions of a prefix, to which those of its next neuron can be added."""

    def __init__(self, prefix: Prefix) -> None:
        from flint import fmpz_mpoly_ctx

        self.prefix = prefix
        self.conditions: list[Any] | None = None
        fan_ins = np.repeat(prefix.widths[:-1], prefix.widths[1:])
        count = prefix.widths[0] + int((fan_ins[: prefix.neurons + 1 - prefix.widths[0]] + 1).sum())
        if count > MAX_VARIABLES:
            return
        self.ring = fmpz_mpoly_ctx.get(("v", count))
        unknowns = iter(self.ring.gens())
        steps = [*history(prefix), (prefix, None)]
        self.batch, conditions = self._first_layer(steps[0][0], unknowns)
        for before, on in steps:
            sources = Evaluation(before, self.batch).sources(before.next_layer)[0]
            row = np.fromiter(unknowns, object, sources.shape[1])
            self.values = sources @ row
            self.batch = with_neuron(before, self.batch, row[None])
            if on is not None:
                conditions += _signed(self.values, wanted_signs(before, on))
            if sum(map(len, conditions)) > MAX_TERMS:
                return
        self.conditions = conditions

    def _first_layer(self, first: Prefix, unknowns: Any) -> tuple[Batch, list[Any]]:
        """Up to an affine map of x, two breakpoints are 0 and 1. For the second layer all may be fixed."""
        matrix = np.empty((first.neurons, 2), object)
        breakpoints = []
        for place, neuron in enumerate(first.switching):
            is_free = place > 1 and self.prefix.next_layer > 1
            breakpoints.append(next(unknowns) if is_free else self.ring.constant(place))
            slope = -1 if first.bits[0, neuron] else 1
            matrix[neuron, 0] = self.ring.constant(slope)
            matrix[neuron, 1] = -slope * breakpoints[-1]
        return [matrix[None]], [right - left for left, right in pairwise(breakpoints)]

    def solve(self, signs: np.ndarray, budget: Budget) -> SolverAnswer:
        """Whether parameters have the prefix, and give the next neuron these signs at the nodes."""
        import z3

        if self.conditions is None:
            return SolverAnswer(None)
        context = z3.Context()
        solver = z3.Tactic("qfnra-nlsat", context).solver()
        solver.set(rlimit=EFFORT, timeout=int(min(1000 * budget.remaining + 1, _LONGEST_TIMEOUT)))
        solver.set(ctrl_c=False)  # or Ctrl-C would pass for the answer "unknown"
        lines = [f"(declare-const {name} Real)" for name in self.ring.names()]
        for polynomial in [*self.conditions, *_signed(self.values, signs)]:
            lines.append(f"(assert (> {_smtlib(polynomial)} 0))")
        solver.from_string("\n".join(lines))
        verdict = solver.check()
        if verdict != z3.sat:
            return SolverAnswer(False if verdict == z3.unsat else None)
        model = solver.model()
        point = []
        for name in self.ring.names():
            value = model.eval(z3.Real(name, context), model_completion=True)
            point.append((value.approx(_DIGITS) if z3.is_algebraic_value(value) else value).as_fraction())
        evaluate = np.vectorize(lambda entry: _value(entry, point), otypes=[float])
        return SolverAnswer(True, [evaluate(matrices) for matrices in self.batch])


def history(prefix: Prefix) -> list[tuple[Prefix, np.ndarray]]:
    """From the first layer on, each shorter prefix with the nodes at which its next neuron is on."""
    steps = []
    while prefix.neurons > prefix.widths[0]:
        prefix, on = prefix.without_last()
        steps.append((prefix, on))
    return steps[::-1]


def _signed(values: np.ndarray, signs: np.ndarray) -> list[Any]:
    return [int(sign) * value for sign, value in zip(signs, values, strict=True) if sign]


def _smtlib(polynomial: Any) -> str:
    names = polynomial.context().names()
    terms = []
    for exponents, coefficient in polynomial.terms():
        factors = [name for name, exponent in zip(names, exponents, strict=True) for _ in range(exponent)]
        number = str(coefficient) if coefficient > 0 else f"(- {-coefficient})"
        terms.append(f"(* 1 {number} {' '.join(factors)})")
    return f"(+ 0 0 {' '.join(terms)})"


def _value(entry: Any, point: list[Fraction]) -> float:
    """An entry of the batch, which is a constant or plus or minus one unknown."""
    total = Fraction(0)
    for exponents, coefficient in entry.terms():
        total += int(coefficient) * (point[exponents.index(1)] if any(exponents) else 1)
    return float(total)
