"""Proofs that combinations of gates never occur, and upper bounds on the dimension without enumeration."""

from exactfd.facts.evidence import Cube, Proof, Witness, in_order
from exactfd.facts.kernel.bound import UpperBound
from exactfd.facts.prover import Prover

__all__ = ["Cube", "Proof", "Prover", "UpperBound", "Witness", "in_order"]
