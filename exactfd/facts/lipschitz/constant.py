"""`lipschitz`: which searches run, how they share the work, and the answer."""

import heapq
import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import DEFAULT_SECONDS, Budget, Ending, Progress, until_stopped
from exactfd.core.limits import TooLarge
from exactfd.core.normalisation import Normalisation
from exactfd.core.numbers import fractions, to_json
from exactfd.errors import InputError
from exactfd.facts.lipschitz import norms
from exactfd.facts.lipschitz.searches import Halving, Listing, Problem, RandomPoints, Splitting
from exactfd.facts.lipschitz.steepest import Steepest
from exactfd.facts.propagation import zonotopes
from exactfd.geometry import Restriction
from exactfd.geometry.affine import in_user_units
from exactfd.network import Network

MAX_JACOBIAN = 1 << 24  # outputs times the widest layer: the floats of one backward pass
MAX_SPECTRAL = 1000  # the lesser of the inputs and the outputs, for the 2-norm, which takes their cube
_NORMS = {"1": 1, "2": 2, "inf": math.inf, "infinity": math.inf}
_FEW_INPUTS = 8  # with more, neither halving boxes nor listing regions gets far
_FEW_GATES = 20  # unless no more than these can change
_SAMPLING_SHARE = 0.05  # of the work of the main search
_SIDE_SHARE = 0.25  # likewise, for a search that is not expected to finish
_DIGITS = 15  # of a bound that is rounded outward


@dataclass(frozen=True, repr=False)
class Lipschitz:
    """`lower` and `upper` are proved, and `point` is inside a region whose norm is at least `lower`.

    With the status `proved`, every region is accounted for. Then `value` is the constant, unless that is a
    2-norm that is not rational, which the bounds enclose. `upper` is None only if floats overflowed.
    """

    value: Fraction | None
    lower: Fraction
    upper: Fraction | None
    point: tuple[Fraction, ...] | None
    norm: str
    status: str
    domain: str
    notes: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        numbers = {"value": self.value, "lower": self.lower, "upper": self.upper}
        return {name: None if number is None else to_json(number) for name, number in numbers.items()} | {
            "point": None if self.point is None else list(map(to_json, self.point)),
            "norm": self.norm,
            "status": self.status,
            "domain": self.domain,
            "notes": list(self.notes),
        }

    def __str__(self) -> str:
        lines = [
            f"The Lipschitz constant in the {self.norm}-norm is {self._amount()}.",
            f"  domain  {self.domain}",
        ]
        if self.point is not None:
            shown = [f"{_decimal(x, 9, ROUND_FLOOR):g}" for x in self.point[:8]]
            lines.append(f"  near    {', '.join(shown)}{', ...' if len(self.point) > 8 else ''}")
        return "\n".join([*lines, *(f"  note    {note}" for note in self.notes)])

    def __repr__(self) -> str:
        return f"<Lipschitz constant {self._amount()}>"

    def _amount(self) -> str:
        if self.value is not None and max(self.value.as_integer_ratio()) < 10**9:
            return f"{self.value}, proved"
        if self.status == "proved":
            return f"{_decimal(self.lower, 10, ROUND_FLOOR):g}..., proved"
        low = _decimal(self.lower, 6, ROUND_FLOOR)
        if self.upper is None:
            return f"at least {low:g}"
        return f"between {low:g} and {_decimal(self.upper, 6, ROUND_CEILING):g}: both bounds proved"


def lipschitz(
    net: Network,
    box: Any = None,
    *,
    norm: Any = 2,
    budget: float | None = DEFAULT_SECONDS,
    progress: Progress | None = None,
) -> Lipschitz:
    """The least L with |f(x) - f(y)| <= L |x - y| on `box`, before any softmax; or bounds, after `budget` s.

    `norm` is 1, 2 or "inf", on the inputs and the outputs alike.

    >>> net = Network([([[1, 0], [0, 1]], [0, 0]), ([[3, -4]], [0])])
    >>> lipschitz(net).value, lipschitz(net, norm=1).value, lipschitz(net, "0:1,-1:0", norm="inf").value
    (Fraction(5, 1), Fraction(4, 1), Fraction(3, 1))
    """
    limits = Budget(budget, progress)
    order = _NORMS.get(str(norm).lower().removesuffix(".0"))
    if order is None:
        raise InputError(f"norm is {norm!r}: expected 1, 2 or 'inf'")
    part = Restriction(net, box)
    _check_size(part.net, order)
    search = _Search(_in_user_scale(part), part.domain, order, limits)
    ending = until_stopped(search.run)
    notes = ["the outputs are those before the softmax"] if net.softmax else []
    value = None
    lower: float | Fraction
    if search.exact is None:
        lower, point = search.steepest.best
        upper = search.upper
        notes.append(_REASONS[ending])
    elif not search.exact:
        _, point = search.steepest.best
        value = lower = upper = Fraction(0)
    else:
        lower, _, _, point = search.exact[0]
        upper = max(own.high for own in search.exact)
        if order != 2:
            value = lower
        elif rational := norms.rational_spectral_norm([own.matrix for own in search.exact]):
            value = rational[0]
            point = search.exact[rational[1]].point
    return Lipschitz(
        value,
        Fraction(_decimal(lower, _DIGITS, ROUND_FLOOR)) if value is None else value,
        _rounded_up(upper) if value is None else value,
        None if point is None else tuple(fractions(part.user_points(point()[None])[0])),
        f"{order:g}",
        "bounded" if search.exact is None else "proved",
        str(net.domain(box)),
        tuple(notes),
    )


_REASONS = {
    Ending.OUT_OF_BUDGET: "the budget ended: a longer one or a smaller box narrows the bounds",
    Ending.INTERRUPTED: "interrupted",
    Ending.FINISHED: "the searches reached their limits on memory: only a smaller box narrows the bounds",
}


class _Search:
    """Runs until some search has no region left that could be steeper. Then `exact` has the steepest."""

    def __init__(self, net: Network, domain: Box, norm: float, budget: Budget) -> None:
        self.budget = budget
        self.steepest = Steepest(net, norm, budget)
        self.problem = Problem(self.steepest, domain)
        self.exact: list[Any] | None = None
        self._searches = self._choose()

    @cached_property
    def _by_layers(self) -> float:
        return norms.product_of_layers(in_user_units(self.problem.net), self.steepest.norm)

    @property
    def upper(self) -> float | Fraction:
        return min(self._by_layers, self.problem.root, max(self._unseen, self.steepest.upper))

    @property
    def _unseen(self) -> float:
        return min(search.upper for search, _ in self._searches)

    def _choose(self) -> list[tuple[Any, float]]:
        """The searches, each with its share of the work."""
        problem = self.problem
        net = problem.net
        sampling = RandomPoints(problem), _SAMPLING_SHARE
        if np.count_nonzero(~(problem.on | problem.off)) <= _FEW_GATES:
            listing_share = _SIDE_SHARE if net.inputs > _FEW_INPUTS else 1 / _SIDE_SHARE
            return [sampling, (Listing(problem), listing_share), (Splitting(problem), 1)]
        if net.inputs > _FEW_INPUTS:
            return [(RandomPoints(problem), _SIDE_SHARE), (Splitting(problem), 1)]
        if not zonotopes.within_reach(problem.model.layers):
            return [sampling, (Listing(problem), 1)]
        if problem.domain.is_bounded:
            return [sampling, (Halving(problem), 1)]
        return [sampling, (Listing(problem), 1), (Halving(problem), _SIDE_SHARE)]

    def run(self) -> None:
        budget = self.budget
        queue = [(0.0, place, search.steps(), share) for place, (search, share) in enumerate(self._searches)]
        while self._unseen > self.steepest.lower:
            if len(queue) == 1:  # only the sampling is left, which proves nothing more
                return
            used, place, steps, share = heapq.heappop(queue)
            start = budget.work
            if next(steps, True) is None:
                heapq.heappush(queue, (used + (budget.work - start + 1) / share, place, steps, share))
            if budget.progress is not None:
                budget.report(f"{self.steepest.lower:.6g} <= constant <= {float(self.upper):.6g}")
        if self.steepest.best[1] is None:
            (witness,) = self.problem.prover.decide([()], budget)
            budget.check()
            self.problem.offer(witness)  # type: ignore[arg-type]
        self.exact = self.steepest.settle()


def _in_user_scale(part: Restriction) -> Network:
    """The network of the free inputs, with the factors that take the user's units to its own."""
    if not part.fixed or part.source.input_map is None:
        return part.net
    scaling = Normalisation.of(part.scale, [0] * part.net.inputs)
    return Network(part.net, input_map=scaling, output_map=part.net.output_map)


def _check_size(net: Network, norm: float) -> None:
    if net.outputs * max(net.architecture) > MAX_JACOBIAN:
        raise TooLarge(
            f"{net.outputs:,} outputs times a layer of {max(net.architecture):,} units is past the limit of "
            f"{MAX_JACOBIAN:,} for a Lipschitz constant"
        )
    if norm == 2 and min(net.inputs, net.outputs) > MAX_SPECTRAL:
        raise TooLarge(f"the 2-norm needs at most {MAX_SPECTRAL:,} inputs or outputs: use the norm 1 or inf")


def _decimal(value: Fraction | float, digits: int, rounding: str) -> Decimal:
    p, q = value.as_integer_ratio()
    return Context(digits, rounding).divide(Decimal(p), Decimal(q))


def _rounded_up(value: Fraction | float) -> Fraction | None:
    return None if value == math.inf else Fraction(_decimal(value, _DIGITS, ROUND_CEILING))
