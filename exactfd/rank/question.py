"""One question about dimension."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from exactfd.core.box import Box
from exactfd.errors import InputError
from exactfd.geometry.restriction import Restriction
from exactfd.network import Network


@dataclass(frozen=True, eq=False)
class Question:
    """The rank of `model`'s Jacobian over `box`, or over `points`. Both are in the user's units.

    `zeros` is "off" or "exclude". A point may lie on a wall only if `allow_walls`. Without `prove`, the
    status `probable` will do.
    """

    model: Network
    box: Box
    points: np.ndarray | None = None
    zeros: str = "off"
    allow_walls: bool = False
    prove: bool = True
    notes: tuple[str, ...] = ()

    @classmethod
    def pose(
        cls, net: Network, box: Any = None, points: Any = None, zeros: str | None = None, prove: bool = True
    ) -> "Question":
        """The question that a user's arguments ask, once they are checked."""
        if not isinstance(net, Network):
            raise InputError(f"net is a {type(net).__name__}: expected a Network, as `load` gives")
        if zeros not in (None, "off", "exclude"):
            raise InputError(f"zeros is {zeros!r}: expected 'off' or 'exclude'")
        if box is not None and points is not None:
            raise InputError("give a box or a batch of points, not both")
        domain = net.domain(box)
        notes = net.notes
        if box is not None and domain != Box.of(box, net.inputs):
            notes += ("the box was cut to the one that the network clamps its inputs to",)
        batch = None if points is None else net.as_points(points)
        return cls(net, domain, batch, zeros or "off", zeros == "off", prove, notes)

    @property
    def net(self) -> Network:
        """The network that the routes work on. It has no softmax, and no input that the box fixes."""
        return self._restriction.net if self.points is None else self.model.contrasts

    @property
    def domain(self) -> Box:
        """The box, in the inner coordinates of `net`."""
        return self._restriction.domain

    @cached_property
    def _restriction(self) -> Restriction:
        return Restriction(self.model.contrasts, self.box)

    @property
    def subject(self) -> str:
        """The box or the batch, in words."""
        return str(self.box) if self.points is None else f"a batch of {len(self.points):,} points"

    def counts(self, faults: np.ndarray) -> np.ndarray:
        """Which of some regions or points count, given the gate that makes each non-smooth, or -1."""
        return (faults < 0) | (self.zeros == "off")
