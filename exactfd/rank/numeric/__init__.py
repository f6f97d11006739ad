"""The floating-point Jacobian and its rank, for comparison only: nothing here proves anything."""

from exactfd.rank.numeric.core import jacobian, sampled_rank

__all__ = ["jacobian", "sampled_rank"]
