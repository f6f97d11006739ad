"""The Jacobian of a set of patterns as a matrix of polynomials: its generic rank, and where that drops."""

from exactfd.symbolic.jacobian.result import SymbolicJacobian, symbolic_jacobian

__all__ = ["SymbolicJacobian", "symbolic_jacobian"]
