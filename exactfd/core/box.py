"""Boxes with exact sides, which may be infinite."""

from dataclasses import dataclass
from fractions import Fraction
from numbers import Rational
from typing import Any

from exactfd.core.numbers import printed_rational, to_json
from exactfd.errors import InputError

Side = Fraction | None


@dataclass(frozen=True)
class Box:
    """A product of intervals with a non-empty interior. None is an infinite end."""

    sides: tuple[tuple[Side, Side], ...]

    def __post_init__(self) -> None:
        for i, (low, high) in enumerate(self.sides, 1):
            if low is not None and high is not None and low >= high:
                raise InputError(f"the box is empty: input {i} runs from {low} to {high}")

    @classmethod
    def of(cls, spec: Any, inputs: int) -> "Box":
        """From None (all of R^n), (low, high), a list of such pairs, or text such as "0:1,-2:inf".

        >>> print(Box.of("0:0.5,-inf:2", 2))
        [0, 0.5] x (-inf, 2]
        """
        if spec is None:
            return cls(((None, None),) * inputs)
        if isinstance(spec, Box):
            spec = spec.sides
        elif isinstance(spec, str):
            spec = [side.split(":") for side in spec.split(",")]
        try:
            sides = list(spec.tolist() if hasattr(spec, "tolist") else spec)
            if all(isinstance(end, str) or not hasattr(end, "__len__") for end in sides):
                sides = [sides]
            pairs = [(low, high) for low, high in sides]
        except (TypeError, ValueError):
            raise InputError("box: expected LOW:HIGH, or (low, high), once or for each input") from None
        if len(pairs) not in (1, inputs):
            raise InputError(f"the box has {len(pairs)} sides but the network has {inputs} inputs")
        exact = tuple((_end(low, "-", i), _end(high, "+", i)) for i, (low, high) in enumerate(pairs, 1))
        return cls(exact * (inputs // len(exact)))

    @property
    def is_whole(self) -> bool:
        return all(side == (None, None) for side in self.sides)

    @property
    def is_bounded(self) -> bool:
        return all(low is not None and high is not None for low, high in self.sides)

    def __and__(self, other: "Box") -> "Box":
        return Box(
            tuple(
                (
                    max((end for end in (a[0], b[0]) if end is not None), default=None),
                    min((end for end in (a[1], b[1]) if end is not None), default=None),
                )
                for a, b in zip(self.sides, other.sides, strict=True)
            )
        )

    def to_json(self) -> list[list[int | str | None]]:
        return [[None if end is None else to_json(end) for end in side] for side in self.sides]

    def __str__(self) -> str:
        if self.is_whole:
            return f"R^{len(self.sides)}"
        sides = [
            ("(-inf" if low is None else f"[{_text(low)}")
            + ", "
            + ("inf)" if high is None else f"{_text(high)}]")
            for low, high in self.sides
        ]
        return f"{sides[0]}^{len(sides)}" if len(sides) > 1 and len(set(sides)) == 1 else " x ".join(sides)


def _end(value: Any, sign: str, position: int) -> Side:
    if value is None:
        return None
    word = "" if isinstance(value, Rational) else str(value).strip().lower()
    if word.lstrip("+-") in ("inf", "infinity"):
        if word.startswith("-") != (sign == "-"):
            raise InputError(f"the box is empty: input {position} has {word} at the wrong end")
        return None
    return printed_rational(value, f"an end of the box's side {position}")


def _text(end: Fraction) -> str:
    """A decimal where that is exact, as it was most likely typed so; otherwise the fraction."""
    decimal = repr(float(end)).removesuffix(".0") if abs(end) < 10**300 else ""
    return decimal if decimal and Fraction(decimal) == end else str(end)
