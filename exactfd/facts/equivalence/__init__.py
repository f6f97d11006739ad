"""Whether two networks compute one function, and a smaller network that computes the same as a given one."""

from exactfd.facts.equivalence.comparison import Comparison, compare
from exactfd.facts.equivalence.simplification import Simplification, simplification, simplify

__all__ = ["Comparison", "Simplification", "compare", "simplification", "simplify"]
