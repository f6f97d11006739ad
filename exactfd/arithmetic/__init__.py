"""Linear algebra modulo word-sized primes, and the way back from there to the rationals."""

from exactfd.arithmetic.echelon import Echelon, rank
from exactfd.arithmetic.modular import matmul, primes, residues

__all__ = ["Echelon", "matmul", "primes", "rank", "residues"]
