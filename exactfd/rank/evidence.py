"""What each bound on a dimension rests on. Certificates are written from this.

A pattern *counts* if it is that of a region in the domain (a smooth one, if zeros are excluded) or of a
point of the batch. Its rows are the gradients of y . f(x, t) with its gates frozen and every bias multiplied
by t: for all y, and for all (x, t) in a region but only the point itself in a batch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from exactfd.core.algebra.lifting import Vector
from exactfd.core.box import Box
from exactfd.jacobian.identities import Identity
from exactfd.jacobian.space import Rows
from exactfd.network import Network
from exactfd.rank.question import Question

if TYPE_CHECKING:
    from exactfd.facts.evidence import Proof


@dataclass(frozen=True, eq=False)
class IndependentRows:
    """The rows are independent modulo the prime, so the dimension is at least their number.

    For a batch, row i is taken at point number `rows.index[i]`, and `rows.x` is to be ignored. Otherwise
    `witness(rows.index[i])` is an inner point inside the domain and inside a region with those gates.
    Where the rows are too long to write down, their Gram matrix is invertible too.
    """

    prime: int
    rows: Rows
    witness: Callable[[int], Any] | None


@dataclass(frozen=True, eq=False)
class KernelVectors:
    """The dimension is at most parameters - rank(scalings and vectors) + outputs * len(exempt).

    The scaling of a hidden neuron is its own parameters, less the weights that leave it. The rank is taken
    modulo the prime. A cube is impossible, for the identities, if it contains a cube of `proofs`; or, if that
    is None, if no pattern that counts satisfies it. The points of a batch at the places `exempt` are left out
    of that, and are charged their whole number of rows.
    """

    prime: int
    identities: tuple[Identity, ...]
    proofs: "tuple[Proof, ...] | None" = None
    exempt: tuple[int, ...] = ()
    unused: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class RowRelations:
    """The dimension is at most the number of rows listed, less the number of relations.

    For regions, `gates` has every pattern that counts, and the rows are numbered by pattern, then by the
    unit vectors of (x, t), then by output. For a batch, the rows are those at (x, 1) for the points at the
    places `points`, numbered by point and then by output; any other point that counts has its gates in common
    with some of these whose (x, 1) span everything. Each relation is a combination of rows that is exactly 0,
    and no two end at the same row.
    """

    gates: np.ndarray
    points: np.ndarray | None
    relations: tuple[Vector, ...]


@dataclass(frozen=True, eq=False)
class Evidence:
    """`box` and `points` are in the user's units.

    `lower` is None for 0, `IndependentRows`, `WallEvidence`, `DistinctWalls` or a `ShallowDimension`.
    `upper` is None for the architecture bound, `KernelVectors`, `RowRelations` or that `ShallowDimension`.
    """

    net: Network
    box: Box
    points: np.ndarray | None
    zeros: str
    lower: Any
    upper: Any

    @cached_property
    def circuit(self) -> Network:
        """What the evidence is about: the contrasts of `net`, on the slice if the box fixes some inputs."""
        return Question(self.net, self.box, self.points).net
