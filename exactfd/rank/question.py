"""One question about dimension while it is being worked on: what is asked, and what is known so far."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.errors import InputError
from exactfd.jacobian import RowSpace
from exactfd.network import Network
from exactfd.rank.bounds import Bounds
from exactfd.rank.evidence import Evidence
from exactfd.rank.result import Dimension

if TYPE_CHECKING:
    from exactfd.rank.walls import WallSearch


@dataclass
class Question:
    """`box` and `points` are in the user's units. `fault` is a gate that made something non-smooth.

    `visited` is set once enumeration is complete: the patterns that count, and their rows if reduced.
    """

    net: Network
    budget: Budget
    box: Box
    points: np.ndarray | None = None
    zeros: str = "off"
    prove: bool = True
    regions: int | None = None
    nonsmooth: int | None = None
    fault: int = -1
    undefined: bool = False
    visited: tuple[np.ndarray, RowSpace | None] | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def pose(cls, net: Network, box: Any, zeros: str | None, budget: Budget) -> "Question":
        """The question that a user's arguments ask, once they are checked."""
        if not isinstance(net, Network):
            raise InputError(f"net is a {type(net).__name__}: expected a Network, as `load` gives")
        if zeros not in (None, "off", "exclude"):
            raise InputError(f"zeros is {zeros!r}: expected 'off' or 'exclude'")
        question = cls(net, budget, net.domain(box), zeros=zeros or "off")
        if box is not None and question.box != Box.of(box, net.inputs):
            question.notes.append("the box was cut to the one that the network clamps its inputs to")
        return question

    @cached_property
    def bounds(self) -> Bounds:
        return Bounds(self.net, self.budget)

    @cached_property
    def domain(self) -> Box:
        """The box in inner coordinates."""
        return self.net.inner_box(self.box)

    @cached_property
    def walls(self) -> "WallSearch":
        from exactfd.rank.walls import WallSearch  # small networks start sooner without it

        return WallSearch(self.net, self.domain, self.zeros == "exclude")

    @contextmanager
    def searching(self) -> Iterator["WallSearch"]:
        """The wall search, whose gains count even if its work is cut short."""
        walls = self.walls
        try:
            yield walls
        finally:
            self.bounds.at_least(walls.lower, walls.evidence)
            self.fault = max(self.fault, walls.fault)
        self.bounds.report("searching for walls")

    def counted(self, faults: np.ndarray) -> np.ndarray:
        """Which of some regions or points count, given the gate at fault in each, or -1."""
        self.fault = self.fault if self.fault >= 0 else int(faults.max(initial=-1))
        return (faults < 0) | (self.zeros == "off")

    def result(self) -> Dimension:
        net, bounds = self.net, self.bounds
        (lower, below), (upper, above) = bounds.lower, bounds.upper
        status = "proved" if bounds.met else "probable" if bounds.probable else "bounded"
        status = "undefined" if self.undefined else status
        notes = [*net.notes, *self.notes]
        if not bounds.met and (bounds.interrupted or not self.budget.remaining):
            notes.append(
                "interrupted" if bounds.interrupted else "the budget ended; a longer one may close the gap"
            )
        return Dimension(
            lower if status in ("proved", "probable") else None,
            lower,
            upper,
            status,
            net.parameters,
            net.architecture_bound,
            self.nonsmooth,
            tuple(notes),
            self.regions,
            str(self.box) if self.points is None else f"a batch of {len(self.points):,} points",
            bounds.interrupted,
            None
            if self.undefined
            else lambda: Evidence(net, self.box, self.points, self.zeros, below(), above()),
        )
