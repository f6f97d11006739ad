"""Where the missing dimensions go: the kernel of the Jacobian, split by the mechanisms that cause it."""

from exactfd.rank.symmetries.explain import symmetries
from exactfd.rank.symmetries.result import MECHANISMS, Symmetries, Symmetry

__all__ = ["MECHANISMS", "Symmetries", "Symmetry", "symmetries"]
