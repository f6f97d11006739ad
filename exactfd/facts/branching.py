"""Branch and bound on the gates, for one cube, with backjumping over splits that a subtree did not need."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from exactfd.facts.balanced import Witness
from exactfd.facts.descent import Descent
from exactfd.facts.evidence import Cube, Farkas, Known, Split, Step
from exactfd.facts.farkas import Reach, frozen_form, multipliers, needs
from exactfd.facts.relaxation import Relaxation
from exactfd.facts.signs import ALL, NEGATIVE, POSITIVE, ZERO, at, bits, unpack

_SLACK = 1e-6  # a part below this is 0 to the LP solver, whose margins are 1
_DEEPER = 4.0  # an error counts so much more with each layer: at depth 6 that makes trees a third the size


@dataclass
class Closed:
    """A refuted node: the steps, and which of its restrictions they need."""

    steps: list[Step]
    needs: int


@dataclass
class _Fork:
    excluded: int
    split: Split
    side: int  # the one being searched: 0 has the split's sign
    other: Closed | None = None

    @property
    def child(self) -> int:
        sign = 1 << self.split.sign + 1
        return self.excluded | bits(self.split.gate, sign if self.side else ALL ^ sign)


class Branching:
    """`facts` maps what each proved fact rules out to that fact, and may grow during the search."""

    def __init__(self, descent: Descent, cube: Cube, reach: Reach, root: int, facts: dict[int, Cube]) -> None:
        self.descent, self.model, self.cube = descent, descent.model, cube
        self.reach, self.root, self.facts = reach, root, facts
        self.lp = Relaxation(self.model, cube, reach, root)
        self.gates: list[int] = self.lp.gates[~self.lp.linear].tolist()
        self._literals = {bits(g, signs): g for g in self.gates for signs in (POSITIVE, NEGATIVE | ZERO)}
        self._urgency = _DEEPER ** (self.model.layer_of[self.lp.units] - self.model.depth(cube))
        self.outcome: Closed | Witness | None = None

    def run(self) -> Iterator[None]:
        """Yields often, and sets `outcome`, unless floats fail on a system too large to solve exactly."""
        self.outcome = yield from self._search()

    def _search(self) -> Generator[None, None, Closed | Witness | None]:
        path: list[_Fork] = []
        while True:
            outcome = yield from self._examine(path[-1].child if path else self.root)
            if isinstance(outcome, _Fork):
                path.append(outcome)
                continue
            if not isinstance(outcome, Closed):
                return outcome
            while path:
                fork = path[-1]
                if outcome.needs & ~fork.excluded:
                    if fork.other is None:
                        fork.other, fork.side = outcome, 1 - fork.side
                        break
                    first, second = (fork.other, outcome) if fork.side else (outcome, fork.other)
                    needed = (first.needs | second.needs) & fork.excluded
                    outcome = Closed([fork.split, *first.steps, *second.steps], needed)
                path.pop()
            else:
                return outcome

    def _examine(self, excluded: int) -> Generator[None, None, Closed | Witness | _Fork | None]:
        if known := self._recall(excluded):
            return known
        lp = self.lp
        lp.restrict(excluded)
        for afresh in (False, True):  # a basis that has been updated many times loses accuracy
            point, ray = yield from lp.solve(afresh)
            if ray is not None:
                for step in lp.candidates(ray):
                    if closed := self._close(excluded, step):
                        return closed
            if point is not None:
                found = self.descent.search(self.cube, point[None, : lp.t] / point[lp.t])
                if outcome := found or self._vanishing(excluded) or self._fork(excluded, point, _SLACK):
                    return outcome
        if not lp.is_small:
            return next((_Fork(excluded, Split(g, 1), 0) for g in self.gates if not at(excluded, g)), None)
        exact = yield from lp.solve_exactly()
        if isinstance(exact, Farkas):
            return self._close(excluded, exact)
        return (
            self._vanishing(excluded)
            or self._fork(excluded, exact, 0)
            or (yield from self._near(exact[: lp.t] / exact[lp.t]))
        )

    def _recall(self, excluded: int) -> Closed | _Fork | None:
        """Close the node by a known fact, or fix a gate that would complete one."""
        fork = None
        for ruled_out, fact in self.facts.items():
            missing = ruled_out & ~excluded
            if not missing:
                return Closed([Known(0, fact)], ruled_out)
            gate = self._literals.get(missing)
            if gate is not None and not at(excluded, gate):
                fork = _Fork(excluded, Split(gate, 1), int(at(missing, gate) != POSITIVE))
        return fork

    def _close(self, excluded: int, step: Farkas) -> Closed | None:
        needed = needs(self.model.net, self.model.domain, self.reach, excluded, step)
        return None if needed is None else Closed([step], needed)

    def _vanishing(self, excluded: int) -> Closed | _Fork | None:
        """A gate that may only be 0 must vanish identically. Returns None if all such gates do."""
        for gate in self.gates:
            if at(excluded, gate) == NEGATIVE | POSITIVE:
                form = frozen_form(self.model.net, excluded, gate)
                if isinstance(form, int):
                    return _Fork(excluded, Split(form, 1), 0)
                for step in (form, multipliers([-entry for entry in form.y])):
                    if closed := self._close(excluded, step):
                        return closed
        return None

    def _fork(self, excluded: int, point: np.ndarray, slack: float) -> _Fork | None:
        """Split a gate that the point gets wrong; failing that, an off gate whose wall it is on."""
        lp = self.lp
        p, n = point[lp.p], point[lp.n]
        error = np.minimum(p, n)
        wrong = np.flatnonzero(error > slack)
        if len(wrong):
            i = wrong[-1 if point.dtype == object else (error * self._urgency)[wrong].argmax()]
            return _Fork(excluded, Split(int(lp.gates[i]), 1), int(p[i] < n[i]))
        negative, zero, positive = unpack(excluded, self.model.net.gates)[lp.gates].T
        touching = np.flatnonzero(positive & ~zero & ~negative & ~lp.linear & (n <= slack))
        return _Fork(excluded, Split(int(lp.gates[touching[-1]]), -1), 0) if len(touching) else None

    def _near(self, centre: np.ndarray) -> Generator[None, None, Witness]:
        """The cube holds all round `centre`, so a short random step stays in it and leaves the walls."""
        length = Fraction(1, 2**20)
        while True:
            direction = np.array(self.descent.rng.integers(-(2**16), 2**16, len(centre)).tolist(), object)
            if found := self.model.witness(centre + direction * length, self.cube):
                return found
            length = length * max(length, Fraction(1, 2**256))
            yield
