"""Boxes of inputs. An input whose two ends are equal is *fixed*, and any other is *free*."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from exactfd.checker.numbers import Rationals, rational
from exactfd.checker.reading import Fields, items, need

_ODD_PRIME = 1_000_003


class Side(NamedTuple):
    """An end is an `fmpq`, or None if it is infinite."""

    low: Any = None
    high: Any = None

    @classmethod
    def read(cls, value: Any) -> "Side":
        return cls(*(None if end is None else rational(end) for end in items(value, 2)))

    @property
    def is_bounded(self) -> bool:
        return self.low is not None and self.high is not None

    @property
    def is_whole(self) -> bool:
        return self.low is None and self.high is None

    @property
    def is_fixed(self) -> bool:
        return self.is_bounded and self.low == self.high

    def meet(self, other: "Side") -> "Side":
        lows = [end for end in (self.low, other.low) if end is not None]
        highs = [end for end in (self.high, other.high) if end is not None]
        return Side(max(lows, default=None), min(highs, default=None))

    def inner_point(self, share: fmpq) -> fmpq:
        """For a share strictly between 0 and 1."""
        if self.is_bounded:
            return self.low + share * (self.high - self.low)
        if self.high is not None:
            return self.high - share
        return share if self.low is None else self.low + share

    def image(self, scale: fmpq, shift: fmpq) -> "Side":
        ends = [None if end is None else scale * end + shift for end in self]
        return Side(*ends) if scale > 0 else Side(*reversed(ends))

    def __str__(self) -> str:
        if self.is_whole:
            return "R"
        if self.is_fixed:
            return f"{{{self.low}}}"
        left = "(-inf" if self.low is None else f"[{self.low}"
        right = "inf)" if self.high is None else f"{self.high}]"
        return f"{left}, {right}"


@dataclass(frozen=True, eq=False)
class Box:
    sides: list[Side]

    def __post_init__(self) -> None:
        need(all(side.low <= side.high for side in self.sides if side.is_bounded), "the box is empty")

    @classmethod
    def whole(cls, inputs: int) -> "Box":
        return cls([Side()] * inputs)

    @classmethod
    def read(cls, value: Any, inputs: int) -> "Box":
        fields = Fields(value, "low high")
        lows = fields.read("low", items, inputs)
        highs = fields.read("high", items, inputs)
        return cls([Side.read([low, high]) for low, high in zip(lows, highs, strict=True)])

    @cached_property
    def free(self) -> list[int]:
        return [i for i, side in enumerate(self.sides) if not side.is_fixed]

    @cached_property
    def fixed(self) -> list[int]:
        return [i for i, side in enumerate(self.sides) if side.is_fixed]

    @cached_property
    def limited(self) -> list[int]:
        """The inputs that have a finite end."""
        return [i for i, side in enumerate(self.sides) if not side.is_whole]

    def meet(self, other: "Box") -> "Box":
        return Box([side.meet(more) for side, more in zip(self.sides, other.sides, strict=True)])

    def inner_point(self) -> np.ndarray:
        """A point (t x, t) strictly inside a box with no fixed input, where few networks have a wall."""
        shares = [fmpq(pow(3, 20 + i, _ODD_PRIME), _ODD_PRIME) for i in range(len(self.sides))]
        return Rationals.of(list(map(Side.inner_point, self.sides, shares))).homogeneous()

    def margins(self, points: np.ndarray) -> np.ndarray:
        """For each row (t x, t): -1 outside the box, 0 on its boundary, and 1 strictly inside."""
        least = np.ones(len(points), np.int8)
        for i in self.limited:
            side = self.sides[i]
            for end, inward in zip(side, (1, -1), strict=True):
                if end is None:
                    continue
                margin = inward * np.sign(points[:, i] * int(end.q) - points[:, -1] * int(end.p))
                least = np.minimum(least, margin.astype(np.int8))
        return least

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """Rows (t x, t), each moved to the nearest point of the box."""
        ends = Rationals.of([end for side in self.sides for end in side if end is not None])
        t = points[:, -1] * ends.denominator
        moved = points * ends.denominator
        for i in self.limited:
            for end, clamp in zip(self.sides[i], (np.maximum, np.minimum), strict=True):
                if end is not None:
                    moved[:, i] = clamp(moved[:, i], t // int(end.q) * int(end.p))
        return moved

    def __str__(self) -> str:
        sides = [str(side) for side in self.sides]
        if len(sides) > 1 and len(set(sides)) == 1:
            return f"{sides[0]}^{len(sides)}"
        return " x ".join(sides)
