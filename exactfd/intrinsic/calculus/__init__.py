"""The intrinsic dimension (ID) of functions, in sympy: sections 2.2 and 5 of Barbe's report."""

from exactfd.intrinsic.calculus.composition import Composition, compose
from exactfd.intrinsic.calculus.definition import local_id, weighted_id
from exactfd.intrinsic.calculus.expressions import expression
from exactfd.intrinsic.calculus.networks import NetworkID, network_id
from exactfd.intrinsic.calculus.representation import Representation, represent

__all__ = [
    "Composition",
    "NetworkID",
    "Representation",
    "compose",
    "expression",
    "local_id",
    "network_id",
    "represent",
    "weighted_id",
]
