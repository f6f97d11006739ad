"""Local intrinsic dimension: of data, of a network's layers and neurons, and of functions.

Follows Dominique Barbe, "Intrinsic Dimensionality and Neural Networks".
"""

from typing import Any

from exactfd.intrinsic.activation_sets import Neurons, neurons
from exactfd.intrinsic.estimates import Estimates, estimate, lid, nearest_neighbours
from exactfd.intrinsic.gride import Scales, scales
from exactfd.intrinsic.layers import lid_through
from exactfd.intrinsic.tracking import Tracker

__all__ = [
    "Estimates",
    "Neurons",
    "Scales",
    "Tracker",
    "estimate",
    "lid",
    "lid_through",
    "nearest_neighbours",
    "neurons",
    "scales",
]


def __getattr__(name: str) -> Any:
    if name != "LocalIntrinsicDimension":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from exactfd.intrinsic.sklearn_estimator import LocalIntrinsicDimension  # scikit-learn is optional

    return LocalIntrinsicDimension
