"""Local intrinsic dimension: of data, of a network's layers and neurons, and of functions.

Follows Dominique Barbe, "Intrinsic Dimensionality and Neural Networks".
"""

from exactfd.intrinsic.estimates import Estimates, estimate, lid

__all__ = ["Estimates", "estimate", "lid"]
