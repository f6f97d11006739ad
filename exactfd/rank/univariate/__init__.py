"""Networks of one input: their regions are intervals, and with one hidden layer the rank takes n log n."""

from exactfd.rank.univariate.shallow import Shallow, ShallowDimension, applies, shallow_dimension

__all__ = ["Shallow", "ShallowDimension", "applies", "shallow_dimension"]
