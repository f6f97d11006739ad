"""Boxes with exact sides, which may be infinite or a single value."""

from dataclasses import dataclass
from fractions import Fraction
from numbers import Rational
from typing import Any

from exactfd.core.numbers import printed_rational, to_json
from exactfd.errors import InputError

Side = Fraction | None

_LARGEST_DECIMAL = 10**300  # a float holds it


@dataclass(frozen=True)
class Box:
    """A product of closed intervals (low, high). None is an infinite end, and low = high *fixes* an input."""

    sides: tuple[tuple[Side, Side], ...]

    def __post_init__(self) -> None:
        for i, (low, high) in enumerate(self.sides, 1):
            if low is not None and high is not None and low > high:
                raise InputError(f"the box is empty: input {i} runs from {low} to {high}")

    @classmethod
    def of(cls, spec: Any, inputs: int) -> "Box":
        """From None (all of R^n), (low, high), a list of such pairs, or text such as "0:1,-2:inf".

        >>> print(Box.of("0:0.5,-inf:2,3:3", 3))
        [0, 0.5] x (-inf, 2] x {3}
        """
        if spec is None:
            return cls(((None, None),) * inputs)
        pairs = _pairs(spec)
        if len(pairs) not in (1, inputs):
            raise InputError(f"the box has {len(pairs)} sides but the network has {inputs} inputs")
        sides = []
        for position, (low, high) in enumerate(pairs, 1):
            sides.append((_end(low, "-", position), _end(high, "+", position)))
        return cls(tuple(sides) * (inputs // len(sides)))

    @property
    def is_whole(self) -> bool:
        return all(side == (None, None) for side in self.sides)

    @property
    def is_bounded(self) -> bool:
        return all(low is not None and high is not None for low, high in self.sides)

    @property
    def fixed(self) -> dict[int, Fraction]:
        """The value of each input that is fixed."""
        return {j: low for j, (low, high) in enumerate(self.sides) if low is not None and low == high}

    def with_interior(self) -> "Box":
        """This box, for a method that cannot work on a slice."""
        for j, value in self.fixed.items():
            raise InputError(f"the box fixes input {j + 1} at {_text(value)}, but here it needs an interior")
        return self

    def __and__(self, other: "Box") -> "Box":
        """The intersection. Sides that only touch have none, unless one of them is that single value."""
        sides = []
        for own, others in zip(self.sides, other.sides, strict=True):
            low = max((end for end in (own[0], others[0]) if end is not None), default=None)
            high = min((end for end in (own[1], others[1]) if end is not None), default=None)
            if low is not None and low == high and (low, high) not in (own, others):
                raise InputError(f"the boxes only touch, at {_text(low)}")
            sides.append((low, high))
        return Box(tuple(sides))

    def to_json(self) -> list[list[int | str | None]]:
        return [[None if end is None else to_json(end) for end in side] for side in self.sides]

    def __str__(self) -> str:
        if self.is_whole:
            return f"R^{len(self.sides)}"
        sides = [_interval(low, high) for low, high in self.sides]
        if len(sides) > 1 and len(set(sides)) == 1:
            return f"{sides[0]}^{len(sides)}"
        return " x ".join(sides)


def _pairs(spec: Any) -> list[tuple[Any, Any]]:
    if isinstance(spec, Box):
        return list(spec.sides)
    if isinstance(spec, str):
        spec = [side.split(":") for side in spec.split(",")]
    try:
        if getattr(spec, "ndim", 0) > 2 and spec.shape[-1] == 2:  # a pair for each entry of an image
            spec = spec.reshape(-1, 2)
        sides = list(spec.tolist() if hasattr(spec, "tolist") else spec)
        if all(isinstance(end, str) or not hasattr(end, "__len__") for end in sides):
            sides = [sides]
        return [(low, high) for low, high in sides]
    except (TypeError, ValueError):
        raise InputError("box: expected LOW:HIGH, or (low, high), once or for each input") from None


def _end(value: Any, sign: str, position: int) -> Side:
    if value is None:
        return None
    word = "" if isinstance(value, Rational) else str(value).strip().lower()
    if word.lstrip("+-") in ("inf", "infinity"):
        if word.startswith("-") != (sign == "-"):
            raise InputError(f"the box is empty: input {position} has {word} at the wrong end")
        return None
    return printed_rational(value, f"an end of the box's side {position}")


def _interval(low: Side, high: Side) -> str:
    if low is not None and low == high:
        return f"{{{_text(low)}}}"
    left = "(-inf" if low is None else f"[{_text(low)}"
    right = "inf)" if high is None else f"{_text(high)}]"
    return f"{left}, {right}"


def _text(end: Fraction) -> str:
    """A decimal where that is exact, as it was most likely typed so; otherwise the fraction."""
    if abs(end) < _LARGEST_DECIMAL:
        decimal = repr(float(end)).removesuffix(".0")
        if Fraction(decimal) == end:
            return decimal
    return str(end)
