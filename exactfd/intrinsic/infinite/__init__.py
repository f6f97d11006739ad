"""The infinite network of section 6 of Barbe's report. Its results are floats with error estimates."""

from exactfd.intrinsic.infinite.model import InfiniteNetwork, Perturbation, SignedParts
from exactfd.intrinsic.infinite.quadrature import Approximation
from exactfd.intrinsic.infinite.sampling import Convergence, convergence, sample
from exactfd.intrinsic.infinite.smoothing import SmoothedNetwork

__all__ = [
    "Approximation",
    "Convergence",
    "InfiniteNetwork",
    "Perturbation",
    "SignedParts",
    "SmoothedNetwork",
    "convergence",
    "sample",
]
