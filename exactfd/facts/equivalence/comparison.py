"""`compare`: a proof that two networks compute one function, or a point where they differ."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import DEFAULT_SECONDS, Budget, Ending, Progress, until_stopped
from exactfd.core.limits import TooLarge
from exactfd.core.numbers import fractions, nearest_floats, to_json
from exactfd.core.passes import exact, floats
from exactfd.errors import InputError
from exactfd.facts.equivalence.normal_form import Residual, Variables, differences, residual
from exactfd.facts.equivalence.stability import StableGates
from exactfd.facts.evidence import Proof
from exactfd.geometry import Restriction, stream
from exactfd.geometry.affine import in_user_units
from exactfd.network import Network

Point = tuple[Fraction, ...]

_FIRST_TURN = 2e7  # operations, for the stable gates and for the regions in turn; turns then double
_SAMPLE_PRODUCTS = 2e8  # of the random points of one round
_MOST_POINTS = 2000
_EXACT_COST = 150  # operations for a product of integers
_EXACT_PRODUCTS = 1 << 21  # between two looks at the budget
_SHOWN = 8  # coordinates


@dataclass(frozen=True, repr=False)
class Comparison:
    """`equal` is proved either way, or is None. Where it is False, the two networks differ at `point`.

    The `domain` is the part of the box that neither network clamps away. `proofs` has, for each network, the
    proofs of the stable gates that an equality rests on.
    """

    equal: bool | None
    point: Point | None
    networks: tuple[Network, Network]
    domain: Box
    notes: tuple[str, ...] = ()
    proofs: tuple[tuple[Proof, ...], tuple[Proof, ...]] = field(default=((), ()), compare=False)

    def __bool__(self) -> bool:
        return self.equal is True

    def to_json(self) -> dict[str, Any]:
        point = None if self.point is None else list(map(to_json, self.point))
        return {"equal": self.equal, "point": point, "domain": str(self.domain), "notes": list(self.notes)}

    def __str__(self) -> str:
        lines = [f"The networks {_VERDICTS[self.equal]}.", f"  domain  {self.domain}"]
        if self.point is not None:
            shown = ", ".join(f"{x:.9g}" for x in nearest_floats(np.array(self.point[:_SHOWN])))
            lines.append(f"  near    {shown}{', ...' if len(self.point) > _SHOWN else ''}")
        return "\n".join([*lines, *(f"  note    {note}" for note in self.notes)])

    def __repr__(self) -> str:
        return f"<Comparison: the networks {_VERDICTS[self.equal]}>"


_VERDICTS = {True: "are equal, proved", False: "differ, proved", None: "may or may not be equal"}


def compare(
    a: Network,
    b: Network,
    box: Any = None,
    *,
    budget: float | None = DEFAULT_SECONDS,
    progress: Progress | None = None,
) -> Comparison:
    """Whether two networks have exactly the same outputs on `box`. Logits before a softmax may be shifted.

    >>> identity = Network([([[1]], [0])])
    >>> compare(identity, Network([([[1], [-2]], [0, 0]), ([[1, -0.5]], [0])])).equal
    True
    >>> ramp = Network([([[1]], [0]), ([[1]], [0])])
    >>> compare(identity, ramp, (0, 1)).equal, compare(identity, ramp).point[0] < 0
    (True, True)
    """
    search = Comparer(a, b, box, Budget(budget, progress))
    return search.result(until_stopped(search.run))


class Comparer:
    """Random points first, and then the normal form. What that leaves, stable gates and regions settle."""

    def __init__(self, a: Network, b: Network, box: Any, budget: Budget) -> None:
        self.domain = _common_domain(a, b, box)
        self.nets = a, b
        self.budget = budget
        self.parts = [Restriction(net, self.domain) for net in self.nets]
        self.stable = [StableGates(part.net, part.domain) for part in self.parts]
        self.equal: bool | None = None
        self.point: Point | None = None
        self._notes: list[str] = []
        self._limit = ""
        self._tried = [0, 0]  # of each prover's witnesses

    def result(self, ending: Ending) -> Comparison:
        notes = list(self._notes)
        if self.nets[0].clamp != self.nets[1].clamp:
            notes.append("they clamp their inputs differently, so they may differ outside this domain")
        if self.equal is None:
            reasons = {Ending.OUT_OF_BUDGET: "the budget ended", Ending.INTERRUPTED: "interrupted"}
            notes.append(f"no point was found where they differ, but {reasons.get(ending, self._limit)}")
        first, second = (own.proofs() if self.equal else () for own in self.stable)
        return Comparison(self.equal, self.point, self.nets, self.domain, tuple(notes), (first, second))

    def run(self) -> None:
        self._try_random_points(first=True)
        self.prove()

    def prove(self) -> None:
        """Stable gates have the first turn, since a proof that needs no regions is the easier to check."""
        turn = _FIRST_TURN
        settled = -1
        listing: Iterator[None] = iter(())
        while self.equal is None:
            states = [own.states for own in self.stable]
            count = int(np.count_nonzero(np.concatenate(states)))
            if count > settled:
                settled = count
                listing = self._by_normal_form(states)
            can_list = self._follow(listing, 0 if turn == _FIRST_TURN else turn)
            if self.equal is not None or not (can_list or any(own.is_open for own in self.stable)):
                return
            self.budget.report(f"comparing, with {settled:,} gates proved stable")
            for own in self.stable:
                own.advance(self.budget.turn(turn / 2))
            self._try_witnesses()
            self._try_random_points(first=False)
            turn *= 2

    def _follow(self, steps: Iterator[None], work: float) -> bool:
        """Take one step, and more until so much work is done. Returns whether there are more."""
        end = self.budget.work + work
        return any(self.budget.work >= end for _ in steps)

    def _by_normal_form(self, states: list[np.ndarray]) -> Iterator[None]:
        """It ends with an answer, or at a limit."""
        try:
            variables = Variables(self.domain, self.budget)
            forms = differences(variables, list(self.nets), states)
            if forms:
                rest = residual(variables, forms)
                del variables  # it may be large, and this generator is kept
                yield
                yield from self._by_regions(rest)
            else:
                self.equal = True
        except TooLarge as error:
            self._limit = str(error)

    def _by_regions(self, rest: Residual) -> Iterator[None]:
        """An affine map is 0 if it is 0 on a basis of the homogeneous coordinates."""
        net = rest.net
        sides = [self.domain.sides[j] for j in rest.inputs]
        # Only an input that nothing reads can be fixed.
        box = Box(tuple((None, None) if low == high else (low, high) for low, high in sides))
        basis = np.eye(net.inputs + 1, dtype=object)
        step = 1 + _EXACT_PRODUCTS // (len(basis) * (net.products + 100 * len(net.layers)))
        for block in stream(net, box, self.budget):
            for start in range(0, len(block), step):
                on = block.signs_of(start, start + step) > 0
                self.budget.spend(
                    len(on) * len(basis) * (_EXACT_COST * net.products + 20_000 * len(net.layers))
                )
                values = exact.outputs(net, np.tile(basis, (len(on), 1)), np.repeat(on, len(basis), axis=0))
                nonzero = np.flatnonzero((values[:, :-1] != 0).any(axis=1))
                if len(nonzero):
                    self._differ_near(rest, block.point(start + nonzero[0] // len(basis)))
                    return
                yield
        self.equal = True

    def _differ_near(self, rest: Residual, centre: np.ndarray) -> None:
        """The difference is a map other than 0 round this point, so it shows there or along some axis."""
        point = fractions(self._random_points(1))[0]
        read = [j for j in rest.inputs if j not in self.domain.fixed]
        point[read] = centre[: len(read)]
        self._try(point)
        length = Fraction(1)
        while self.equal is None:
            self.budget.check()
            for j in read:
                moved = point.copy()
                moved[j] += length
                self._try(moved)
            length *= min(length, Fraction(1, 2))

    def _random_points(self, count: int) -> np.ndarray:
        """Exact points of the domain, in the user's units."""
        descent = self.stable[0].prover.descent
        drawn = descent.draw(count).clip(descent.low, descent.high)
        return self.parts[0].user_points(descent.model.exact_points(drawn))

    def _try_random_points(self, first: bool) -> None:
        """Floats choose the one that is tried exactly. The first time, it is tried whatever they say."""
        products = sum(net.products + 1000 * net.inputs for net in self.nets)
        count = int(min(_MOST_POINTS, 4 + _SAMPLE_PRODUCTS / products))
        self.budget.spend(count * products)
        self._try_likeliest(self._random_points(count), first)

    def _try_witnesses(self) -> None:
        """A point where a gate is in a state that is rare is a likely place for a difference."""
        for side, (part, own) in enumerate(zip(self.parts, self.stable, strict=True)):
            fresh = own.prover.known.witnesses[self._tried[side] :]
            self._tried[side] += len(fresh)
            if fresh:
                self._try_likeliest(
                    part.user_points(np.array([fractions(one.point) for one in fresh])), False
                )

    def _try_likeliest(self, points: np.ndarray, regardless: bool) -> None:
        outputs = []
        errors = []
        for net in self.nets:
            *_, last = floats.forward(in_user_units(net), points, bound_errors=True)
            outputs.append(_contrasts(net, last.h))
            errors.append(last.error)
        with np.errstate(all="ignore"):
            gaps = np.abs(outputs[0] - outputs[1]).max(axis=1)
            certainty = np.nan_to_num(gaps / (errors[0] + errors[1]).max(axis=1))  # type: ignore[operator]
        if regardless or certainty.max() > 2:
            self._try(fractions(points[certainty.argmax()]))

    def _try(self, point: np.ndarray) -> None:
        inside = all(
            (low is None or low <= x) and (high is None or x <= high)
            for x, (low, high) in zip(point, self.domain.sides, strict=True)
        )
        if not inside or self.equal is not None:
            return
        outputs = []
        for net in self.nets:
            self.budget.spend(_EXACT_COST * net.products)
            (values,) = exact.outputs(in_user_units(net), exact.homogeneous(point[None]))
            outputs.append(_contrasts(net, values[None, :-1] * Fraction(1, values[-1])))
        gaps = np.abs(outputs[0] - outputs[1])[0]
        if gaps.any():
            self._notes.append(
                f"there output {gaps.argmax() + 1} differs by {nearest_floats(gaps).max():.3g}"
            )
            self.point = tuple(point)
            self.equal = False


def _contrasts(net: Network, outputs: np.ndarray) -> np.ndarray:
    """Rows of outputs, with each softmax's logits less the first of them."""
    contrasts = outputs.copy()
    with np.errstate(all="ignore"):
        for group in net.softmax:
            contrasts[:, group] -= outputs[:, [min(group)]]
    return contrasts


def _common_domain(a: Network, b: Network, box: Any) -> Box:
    first = Restriction(a, box).box
    second = Restriction(b).box
    if (a.inputs, a.outputs) != (b.inputs, b.outputs):
        raise InputError(
            f"one network has {a.inputs:,} inputs and {a.outputs:,} outputs, "
            f"and the other has {b.inputs:,} and {b.outputs:,}"
        )
    if set(map(frozenset, a.softmax)) != set(map(frozenset, b.softmax)):
        raise InputError("the networks do not end in the same softmax: give --logits or --softmax")
    try:
        return first & second
    except InputError:
        raise InputError(f"the domains {first} and {second} have no point in common") from None
