"""The facts and witnesses found so far, indexed by the cubes that they decide."""

from exactfd.facts.balanced import Witness
from exactfd.facts.evidence import Cube, Proof
from exactfd.facts.signs import excluded_by


class Knowledge:
    """`citable` maps what a fact rules out to that fact, for those whose proof is in `proofs`."""

    def __init__(self, gates: int) -> None:
        self.proofs: dict[Cube, Proof] = {}
        self.citable: dict[int, Cube] = {}
        self.witnesses: list[Witness] = []
        self._by_last: dict[tuple[int, bool], dict[Cube, None]] = {}
        self._on = (0, [0] * gates)  # as sets of bits: all the witnesses, and those at which each gate is on

    def add_fact(self, fact: Cube) -> None:
        self._by_last.setdefault(fact[-1], {})[fact] = None

    def add_proof(self, proof: Proof) -> None:
        for fact in proof.cubes:
            self.proofs.setdefault(fact, proof)
            self.citable[excluded_by(fact)] = fact
            self.add_fact(fact)

    def add_witness(self, witness: Witness) -> None:
        (everything, on), bit = self._on, 1 << len(self.witnesses)
        self.witnesses.append(witness)
        pairs = zip(on, witness.gates.tolist(), strict=True)
        self._on = everything | bit, [members | bit if is_on else members for members, is_on in pairs]

    def fact_within(self, cube: Cube) -> Cube | None:
        literals = set(cube)
        facts = (fact for literal in cube for fact in self._by_last.get(literal, ()))
        return next(filter(literals.issuperset, facts), None)

    def witness_of(self, cube: Cube) -> Witness | None:
        members, on = self._on
        for gate, is_on in cube:
            members &= on[gate] if is_on else ~on[gate]
        return self.witnesses[(members & -members).bit_length() - 1] if members else None
