"""Sets of gates, as integers with a bit for each gate."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from exactfd.checker.reading import Fields, indices


def gates_in(mask: int) -> Iterator[int]:
    while mask:
        gate = mask.bit_length() - 1
        yield gate
        mask ^= 1 << gate


class Cube(NamedTuple):
    """The condition that some gates are off and some are on. Each of those is a *literal*."""

    off: int
    on: int

    @classmethod
    def read(cls, value: Any, gates: int) -> "Cube":
        fields = Fields(value, "off on")
        off, on = (set(fields.read(key, indices, gates)) for key in ("off", "on"))
        return cls(sum(1 << gate for gate in off), sum(1 << gate for gate in on))

    def literals(self) -> Iterator[tuple[int, bool]]:
        yield from ((gate, False) for gate in gates_in(self.off))
        yield from ((gate, True) for gate in gates_in(self.on))

    def with_literal(self, gate: int, on: bool) -> "Cube":
        if on:
            return Cube(self.off, self.on | 1 << gate)
        return Cube(self.off | 1 << gate, self.on)

    def contains(self, other: "Cube") -> bool:
        return self.off & other.off == other.off and self.on & other.on == other.on


class Signs(NamedTuple):
    """The gates that may have each sign."""

    negative: int
    zero: int
    positive: int

    @classmethod
    def unknown(cls, gates: int) -> "Signs":
        every = (1 << gates) - 1
        return cls(every, every, every)

    def without(self, gate: int, *signs: int) -> "Signs":
        masks = list(self)
        for sign in signs:
            masks[sign + 1] &= ~(1 << gate)
        return Signs(*masks)

    def given(self, cube: Cube) -> "Signs":
        return Signs(self.negative & ~cube.on, self.zero & ~cube.on, self.positive & ~cube.off)

    def given_strictly(self, positive: int, negative: int) -> "Signs":
        return Signs(self.negative & ~positive, self.zero & ~(positive | negative), self.positive & ~negative)

    def meet(self, other: "Signs") -> "Signs":
        return Signs(self.negative & other.negative, self.zero & other.zero, self.positive & other.positive)

    def allow(self, cube: Cube) -> bool:
        """Whether each literal has a sign left that satisfies it."""
        return not (cube.off & ~(self.negative | self.zero) or cube.on & ~self.positive)

    def imply(self, cube: Cube) -> bool:
        """Whether every sign that is left satisfies its gate's literal."""
        return not (cube.off & self.positive or cube.on & (self.negative | self.zero))
