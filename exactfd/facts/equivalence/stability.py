"""Stable gates: those that keep one state on the whole domain."""

from functools import cached_property

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.facts.evidence import Cube, Proof, in_order
from exactfd.facts.prover import Prover
from exactfd.geometry.points import signs_at
from exactfd.network import Network

ON, OFF, UNSTABLE = 1, -1, 0
_SAMPLE_PRODUCTS = 2e8  # of the random points that rule most gates out
_MOST_POINTS = 2000


class StableGates:
    """`states` has `ON` or `OFF` for each gate that is proved stable. Only the `wanted` gates are tried."""

    def __init__(self, net: Network, domain: Box, wanted: np.ndarray | None = None) -> None:
        self.net = net
        self.prover = Prover(net, domain)
        self._wanted = np.ones(net.gates, bool) if wanted is None else wanted

    @property
    def states(self) -> np.ndarray:
        states = np.full(self.net.gates, UNSTABLE, np.int8)
        for ((gate, on),) in self._facts():
            states[gate] = OFF if on else ON
        return states

    @property
    def undecided(self) -> int:
        """How many gates have been seen in one state only, and have no proof."""
        known = self.prover.known
        return sum(not (known.fact_within(cube) or known.witness_of(cube)) for cube in self._unseen)

    @property
    def is_open(self) -> bool:
        """Whether more work could decide one of those."""
        return any(map(self.prover.is_open, self._unseen))

    def advance(self, budget: Budget) -> None:
        self.prover.decide(self._unseen, budget)

    def proofs(self) -> tuple[Proof, ...]:
        return tuple(in_order(self.prover.proofs(self._facts())))

    def _facts(self) -> list[Cube]:
        asked = self._unseen if "_unseen" in vars(self) else []
        return [cube for cube in asked if self.prover.known.fact_within(cube)]

    @cached_property
    def _unseen(self) -> list[Cube]:
        """The literals that hold at none of some random points."""
        count = int(min(_MOST_POINTS, 8 + _SAMPLE_PRODUCTS / (1 + self.net.products)))
        on = signs_at(self.net, self.prover.descent.inner_points(count)) > 0
        never_on = np.flatnonzero(self._wanted & ~on.any(axis=0)).tolist()
        never_off = np.flatnonzero(self._wanted & on.all(axis=0)).tolist()
        literals = [(gate, True) for gate in never_on] + [(gate, False) for gate in never_off]
        return [(literal,) for literal in literals]
