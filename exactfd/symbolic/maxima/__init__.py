"""The greatest dimension of an architecture, over all its parameters. The proof is in proofs/maxima.md."""

from exactfd.symbolic.maxima.maximum import MaximalDimension, maximal_dimension

__all__ = ["MaximalDimension", "maximal_dimension"]
