"""Branch and bound on the gates, for one cube, with backjumping over splits that a subtree did not need."""

from collections.abc import Generator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from exactfd.facts.branching.farkas import frozen_form, multipliers, needs
from exactfd.facts.branching.relaxation import Relaxation
from exactfd.facts.descent import Descent
from exactfd.facts.evidence import Cube, Farkas, Known, Split, Step, Witness
from exactfd.facts.signs import ALL, NEGATIVE, POSITIVE, at, bits, unpack

_SLACK = 1e-6  # a part below this is 0 to the LP solver, whose margins are 1
_DEEPER = 4.0  # an error counts so much more with each layer: at depth 6 that makes trees a third the size
_NODE_COST = 70_000  # operations of a node besides its linear program
_FACT_COST = 100  # operations to try one known fact on a node
_EXACT_COST = 30  # operations for each entry of the relaxation, to round and test multipliers


@dataclass
class Closed:
    """A refuted node: the steps, and which of its restrictions they need."""

    steps: list[Step]
    needs: int


@dataclass
class _Fork:
    excluded: int
    split: Split
    side: int = 0  # the one being searched: 0 has the split's sign
    other: Closed | None = None

    @property
    def child(self) -> int:
        sign = 1 << self.split.sign + 1
        return self.excluded | bits(self.split.gate, sign if self.side else ALL ^ sign)


class Branching:
    """`facts` maps what each proved fact rules out to that fact, and may grow during the search.

    A node is the set of signs that it rules out. The generators yield the work that they have done.
    """

    def __init__(self, descent: Descent, cube: Cube, lp: Relaxation, facts: dict[int, Cube]) -> None:
        self.descent = descent
        self.model = descent.model
        self.cube = cube
        self.lp = lp
        self.facts = facts
        self.gates = dict.fromkeys(lp.gates[~lp.linear].tolist())
        self._urgency = _DEEPER ** (self.model.layer_of[lp.units] - self.model.depth(cube))

    def search(self, root: int) -> Generator[float, None, Closed | Witness | None]:
        """None if floats fail on a system too large to solve exactly."""
        path: list[_Fork] = []
        while True:
            outcome = yield from self._examine(path[-1].child if path else root)
            if isinstance(outcome, _Fork):
                path.append(outcome)
            elif not isinstance(outcome, Closed):
                return outcome
            elif closed := _backtrack(path, outcome):
                return closed

    def _examine(self, excluded: int) -> Generator[float, None, Closed | Witness | _Fork | None]:
        yield _NODE_COST + _FACT_COST * len(self.facts)
        if known := self._recall(excluded):
            return known
        self.lp.restrict(excluded)
        for afresh in (False, True):  # a basis that has been updated many times loses accuracy
            point, ray = yield from self.lp.solve(afresh)
            for step in () if ray is None else self.lp.candidates(ray):
                yield 2 * _NODE_COST + _EXACT_COST * self.lp.matrix.size // 4
                if closed := self._close(excluded, step):
                    return closed
            if point is not None:
                start = self._inputs(point, self.descent.draw(1)[0] if self._ignores_inputs else None)
                found = self.descent.search(self.cube, start[None])
                if outcome := found or self._vanishing(excluded) or self._fork(excluded, point, _SLACK):
                    return outcome
        if self.lp.is_small:
            return (yield from self._examine_exactly(excluded))
        undecided = (gate for gate in self.gates if not at(excluded, gate))
        return next((_Fork(excluded, Split(gate, 1)) for gate in undecided), None)

    def _examine_exactly(self, excluded: int) -> Generator[float, None, Closed | Witness | _Fork | None]:
        answer = yield from self.lp.solve_exactly()
        if isinstance(answer, Farkas):
            return self._close(excluded, answer)
        if outcome := self._vanishing(excluded) or self._fork(excluded, answer, 0):
            return outcome
        inside = np.array([_inner_value(*side) for side in self.model.domain.sides], object)
        return (yield from self._near(self._inputs(answer, inside)))

    @property
    def _ignores_inputs(self) -> bool:
        return self.lp.t < self.model.net.inputs

    def _inputs(self, point: np.ndarray, others: np.ndarray | None) -> np.ndarray:
        """The inputs at a point of the relaxation. Those that the cube does not read come from `others`."""
        read = point[: self.lp.t] / point[self.lp.t]
        if others is None:
            return read
        others[self.lp.read.inputs] = read
        return others

    def _recall(self, excluded: int) -> Closed | _Fork | None:
        """Close the node by a known fact, or fix a gate that would complete one."""
        fork = None
        allowed = ~excluded
        for ruled_out, fact in self.facts.items():
            missing = ruled_out & allowed
            if not missing:
                return Closed([Known(0, fact)], ruled_out)
            gate = (missing.bit_length() - 1) // 3
            one_literal = missing >> 3 * gate << 3 * gate == missing
            if one_literal and gate in self.gates and not at(excluded, gate):
                fork = _Fork(excluded, Split(gate, 1), side=int(at(missing, gate) != POSITIVE))
        return fork

    def _close(self, excluded: int, step: Farkas) -> Closed | None:
        needed = needs(self.model.net, self.model.domain, self.lp.reach, excluded, step)
        return None if needed is None else Closed([step], needed)

    def _vanishing(self, excluded: int) -> Closed | _Fork | None:
        """A gate that may only be 0 must vanish identically. Returns None if all such gates do."""
        for gate in self.gates:
            if at(excluded, gate) != NEGATIVE | POSITIVE:
                continue
            form = frozen_form(self.model.net, excluded, gate)
            if isinstance(form, int):
                return _Fork(excluded, Split(form, 1))
            for step in (form, multipliers([-entry for entry in form.y])):
                if closed := self._close(excluded, step):
                    return closed
        return None

    def _fork(self, excluded: int, point: np.ndarray, slack: float) -> _Fork | None:
        """Split a gate that the point gets wrong; failing that, an off gate whose wall it is on."""
        lp = self.lp
        p = point[lp.p]
        n = point[lp.n]
        error = np.minimum(p, n)
        wrong = np.flatnonzero(error > slack)
        if len(wrong):
            i = wrong[-1] if point.dtype == object else wrong[(error * self._urgency)[wrong].argmax()]
            return _Fork(excluded, Split(int(lp.gates[i]), 1), side=int(p[i] < n[i]))
        not_negative, not_zero, not_positive = unpack(excluded, self.model.net.gates)[lp.gates].T
        may_be_zero = not_positive & ~not_zero & ~not_negative & ~lp.linear
        touching = np.flatnonzero(may_be_zero & (n <= slack))
        return _Fork(excluded, Split(int(lp.gates[touching[-1]]), -1)) if len(touching) else None

    def _near(self, centre: np.ndarray) -> Generator[float, None, Witness]:
        """The cube holds all round `centre`, so a short random step stays in it and leaves the walls."""
        length = Fraction(1, 2**20)
        while True:
            direction = np.array(self.descent.rng.integers(-(2**16), 2**16, len(centre)).tolist(), object)
            if found := self.model.witness(centre + direction * length, self.cube):
                return found
            length *= max(length, Fraction(1, 2**256))
            yield _NODE_COST + _EXACT_COST * self.model.net.products


def _backtrack(path: list[_Fork], closed: Closed) -> Closed | None:
    """Go up from a refuted node to a fork whose other side is still to be searched, or close the root."""
    while path:
        fork = path[-1]
        if closed.needs & ~fork.excluded:
            if fork.other is None:
                fork.other = closed
                fork.side = 1 - fork.side
                return None
            first, second = (fork.other, closed) if fork.side else (closed, fork.other)
            needed = (first.needs | second.needs) & fork.excluded
            closed = Closed([fork.split, *first.steps, *second.steps], needed)
        path.pop()
    return closed


def _inner_value(low: Fraction | None, high: Fraction | None) -> Fraction:
    if low is None:
        return Fraction(0) if high is None else high - 1
    return low + 1 if high is None else (low + high) / 2
