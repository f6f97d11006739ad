"""Proofs that combinations of gates never occur, and upper bounds on the dimension without enumeration."""
