"""Linear algebra modulo word-sized primes, and the way back from there to the rationals."""

from exactfd.core.algebra.echelon import Echelon, rank
from exactfd.core.algebra.modular import primes, residues
from exactfd.core.algebra.products import matmul

__all__ = ["Echelon", "matmul", "primes", "rank", "residues"]
