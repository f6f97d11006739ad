"""The greatest dimension of an architecture, over all its parameters. The proof is in proofs/maxima.md."""

from exactfd.symbolic.maxima.maximum import Maximum, maximal_dimension

__all__ = ["Maximum", "maximal_dimension"]
