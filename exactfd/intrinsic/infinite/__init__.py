"""The infinite network of section 6 of Barbe's report. Its results are floats with error estimates."""

from exactfd.intrinsic.infinite.model import InfiniteNetwork, Perturbation, Split
from exactfd.intrinsic.infinite.quadrature import Estimate
from exactfd.intrinsic.infinite.sampling import Convergence, convergence, sample
from exactfd.intrinsic.infinite.smoothing import SmoothedNetwork

__all__ = [
    "Convergence",
    "Estimate",
    "InfiniteNetwork",
    "Perturbation",
    "SmoothedNetwork",
    "Split",
    "convergence",
    "sample",
]
