"""The lower bound, with biases: a network that reaches the maximum, built as in the proof.

The layers so far compute one function z of the first input. The next layer's neurons are s(z - t) or
s(t - z), for thresholds t, and a sum of them is the next z. So each layer folds the line once more.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from fractions import Fraction
from itertools import pairwise

import numpy as np

from exactfd.network import Network
from exactfd.symbolic.maxima.rewriting import Widths

_OUTER_CLIMB = Fraction(3, 2)  # of a sawtooth's end pieces: they cross 0, and stop short of the extremes
_MARGIN = 2  # the batch goes so far past the outer thresholds, which keeps the end pieces' slopes below 1


def folded_network(widths: Widths, output_relu: bool = False) -> Network:
    """A network of this architecture whose dimension is the greatest.

    >>> from exactfd.symbolic.notation import formula
    >>> formula(folded_network((1, 1, 1, 1)))
    's(-s(2 x + 1) + 4) + 1'
    """
    line = _Folded(widths[0])
    layers = []
    for width in widths[1:-1]:
        layers.append(line.cut() if width == 1 else line.fold(width))
    line.move(1, 1 - math.floor(min(line.batch)))  # so that an output ReLU hides nothing
    layers.append(np.array([line.form] * widths[-1]))
    return Network([(layer[:, :-1], layer[:, -1]) for layer in layers], output_relu)


class _Folded:
    """The function z, as an affine `form` in the last layer, and the values of it that matter.

    `batch` has its values on a batch that shows the whole dimension. `turns` has its values at all its
    breakpoints, and some others that it takes. `crossed` is an interval that it runs through often enough
    for the last layer's outputs there to span their space.
    """

    def __init__(self, inputs: int) -> None:
        self.form = np.array([Fraction(1)] + [Fraction(0)] * inputs)
        self.batch = {Fraction(0), Fraction(1)}
        self.turns = {Fraction(-1), Fraction(2)}
        self.crossed = [Fraction(0), Fraction(1)]

    @property
    def free_below(self) -> bool:
        return min(self.turns) < min(self.batch)

    @property
    def free_above(self) -> bool:
        return max(self.turns) > max(self.batch)

    def move(self, scale: int, shift: int) -> None:
        """Replace z by scale * z + shift."""
        self.form = self.form * scale
        self.form[-1] += shift
        self._follow(lambda z: scale * z + shift)
        self.crossed = sorted(scale * end + shift for end in self.crossed)

    def _follow(self, function: Callable[[Fraction], Fraction]) -> None:
        self.batch = set(map(function, self.batch))
        self.turns = set(map(function, self.turns))

    def _spread(self, low: Fraction, high: Fraction, first: int, last: int) -> None:
        """Move z so that the integers from `first` to `last` lie strictly between what were these values."""
        scale = 1
        while math.floor(scale * low) + 1 + last - first >= scale * high:
            scale *= 2
        self.move(scale, first - math.floor(scale * low) - 1)

    def cut(self) -> np.ndarray:
        """A layer of width one. It is on for the whole batch and, if z has a free extreme, off there."""
        if not self.free_below:
            self.move(-1, 0)
        if self.free_below:
            self._spread(min(self.turns), min(self.batch), 0, 0)
            self.batch.add(Fraction(0))
        else:
            self.move(1, 1 - math.floor(min(self.batch)))
        layer = np.array([self.form])
        self.form = np.array([Fraction(1), Fraction(0)])
        self._follow(lambda z: max(z, Fraction(0)))
        return layer

    def fold(self, width: int) -> np.ndarray:
        """A wider layer, with thresholds 1 to `width`. Its second neuron faces left, and the others right."""
        if not self.free_above:
            self.move(-1, 0)
        self._spread(*self._widest_gap(), 1 - _MARGIN, width + _MARGIN)
        self.batch |= {Fraction(1 - _MARGIN), Fraction(width + _MARGIN)}
        self.batch |= {piece + Fraction(third, 3) for piece in range(width + 1) for third in (1, 2)}
        thresholds = [Fraction(t) for t in range(1, width + 1)]
        self.turns.update(thresholds)
        layer = np.array([self.form] * width)
        layer[:, -1] -= thresholds
        layer[1] *= -1

        low = min(self.batch)
        high = max(self.batch)
        slopes = _tent(low, high) if width == 2 else _sawtooth(low, high, width)
        heights = [Fraction(1)]  # at the thresholds
        for slope in slopes[1:-1]:
            heights.append(heights[-1] + slope)

        def folded(z: Fraction) -> Fraction:
            piece = bisect_left(thresholds, z)
            nearest = max(piece - 1, 0)
            return heights[nearest] + slopes[piece] * (z - thresholds[nearest])

        jumps = [right - left for left, right in pairwise(slopes)]
        self.form = np.array([*jumps, heights[0] - jumps[1]])
        pieces = [(low, thresholds[0]), *pairwise([*thresholds[1:], high])]
        images = [sorted(map(folded, ends)) for ends in pieces]
        self._follow(folded)
        bottoms, tops = zip(*images, strict=True)
        self.crossed = [max(min(self.batch), *bottoms), min(max(self.batch), *tops)]
        return layer

    def _widest_gap(self) -> tuple[Fraction, Fraction]:
        """A part of `crossed` with no value of the batch, and none of a breakpoint."""
        low, high = self.crossed
        inside = sorted(value for value in self.batch | self.turns if low < value < high)
        return max(pairwise([low, *inside, high]), key=lambda ends: ends[1] - ends[0])


def _tent(low: Fraction, high: Fraction) -> list[Fraction]:
    """Three slopes: up to a peak, and down steeply enough to end lower at `high` than it began at `low`."""
    descent = max(2, (2 - low) // (high - 1) + 1)
    return [Fraction(1), Fraction(1 - descent), Fraction(-descent)]


def _sawtooth(low: Fraction, high: Fraction, width: int) -> list[Fraction]:
    """Slopes from about -1/2 at `low` to 1 at the first threshold, to -1 at the third, to 1, -1, ...

    The last ends about half way to the other extreme. The second is the sum of its neighbours, as it must be.
    """
    rise = _short(_OUTER_CLIMB / (1 - low))
    fall = -1 - rise / 2
    teeth = [Fraction(2 * (-1) ** piece) for piece in range(width - 3)]
    last = _short(_OUTER_CLIMB / (high - width)) * (-1) ** (width - 1)
    return [rise, rise + fall, fall, *teeth, last]


def _short(value: Fraction) -> Fraction:
    """Rounded down to three binary digits, so that every format can hold the network."""
    unit = Fraction(1)
    while 4 * unit > value:
        unit /= 2
    return value // unit * unit
