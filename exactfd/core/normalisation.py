"""Fixed scaling and shifting at either end of a network."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from exactfd.core.box import Box
from exactfd.core.numbers import fractions, rational
from exactfd.errors import InputError


@dataclass(frozen=True)
class Normalisation:
    """The fixed map x -> scale * x + shift, coordinate by coordinate. It holds no parameters."""

    scale: tuple[Fraction, ...]
    shift: tuple[Fraction, ...]

    @classmethod
    def of(cls, scale: Iterable[Any], shift: Iterable[Any], place: str = "normalisation") -> "Normalisation":
        exact_scale = tuple(rational(entry, place) for entry in scale)
        exact_shift = tuple(rational(entry, place) for entry in shift)
        if len(exact_scale) != len(exact_shift) or 0 in exact_scale:
            raise InputError(f"{place}: expected a shift and a scale other than 0 for each coordinate")
        return cls(exact_scale, exact_shift)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return fractions(points) * np.array(self.scale) + np.array(self.shift)

    def inverse(self) -> "Normalisation":
        scale = tuple(1 / a for a in self.scale)
        shift = tuple(-b / a for a, b in zip(self.scale, self.shift, strict=True))
        return Normalisation(scale, shift)

    def image(self, box: Box) -> Box:
        sides = []
        for side, a, b in zip(box.sides, self.scale, self.shift, strict=True):
            low, high = (None if end is None else a * end + b for end in side)
            sides.append((low, high) if a > 0 else (high, low))
        return Box(tuple(sides))
