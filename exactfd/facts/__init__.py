"""Proofs that combinations of gates never occur, and upper bounds on the dimension without enumeration."""

from exactfd.facts.balanced import Witness
from exactfd.facts.bound import UpperBound
from exactfd.facts.evidence import Cube, Proof, in_order
from exactfd.facts.prover import Prover

__all__ = ["Cube", "Proof", "Prover", "UpperBound", "Witness", "in_order"]
