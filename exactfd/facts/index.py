"""The facts and witnesses found so far, indexed by the cubes that they decide."""

import numpy as np

from exactfd.facts.evidence import Cube, Proof, Witness
from exactfd.facts.signs import excluded_by

_MAX_CITED_GATE = 10_000  # what a fact rules out takes three bits for each gate up to its last


class CubeIndex:
    """`citable` maps the signs that a fact rules out to that fact, for those whose proof is in `proofs`."""

    def __init__(self, gates: int) -> None:
        self.proofs: dict[Cube, Proof] = {}
        self.citable: dict[int, Cube] = {}
        self.witnesses: list[Witness] = []
        self._by_last_literal: dict[tuple[int, bool], dict[Cube, None]] = {}
        # As sets of bits: all the witnesses, and for each gate those at which it is on. The two are replaced
        # together, so that an interrupt cannot leave a witness half entered.
        self._sets = (0, np.zeros(gates, object))

    def add_fact(self, fact: Cube) -> None:
        self._by_last_literal.setdefault(fact[-1], {})[fact] = None

    def add_proof(self, proof: Proof) -> None:
        for fact in proof.cubes:
            self.proofs.setdefault(fact, proof)
            if fact[-1][0] < _MAX_CITED_GATE:
                self.citable[excluded_by(fact)] = fact
            self.add_fact(fact)

    def add_witness(self, witness: Witness) -> None:
        everything, on = self._sets
        bit = 1 << len(self.witnesses)
        self.witnesses.append(witness)
        on = on.copy()
        on[witness.gates] |= bit
        self._sets = (everything | bit, on)

    def fact_within(self, cube: Cube) -> Cube | None:
        """A fact whose literals are all the cube's."""
        literals = set(cube)
        facts = (fact for literal in cube for fact in self._by_last_literal.get(literal, ()))
        return next(filter(literals.issuperset, facts), None)

    def witness_of(self, cube: Cube) -> Witness | None:
        """The first witness that satisfies a cube."""
        members, on = self._sets
        for gate, is_on in cube:
            members &= on[gate] if is_on else ~on[gate]
        return self.witnesses[(members & -members).bit_length() - 1] if members else None
