"""The functional dimension: the routes to its two bounds, and the choice among them."""

from exactfd.rank.functional import dimension
from exactfd.rank.result import Dimension
from exactfd.rank.subsets import profile, span_dimension

__all__ = ["Dimension", "dimension", "profile", "span_dimension"]
