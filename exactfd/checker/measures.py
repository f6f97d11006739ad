"""Whether a region has probability at least epsilon."""

from enum import IntEnum
from typing import Any

from flint import arb, ctx, fmpq

from exactfd.checker import numbers
from exactfd.checker.box import Box, Side
from exactfd.checker.model.slices import restricted_points
from exactfd.checker.network import Network
from exactfd.checker.reading import Fields, need, tag

_PRECISIONS = (1 << 6, 1 << 9, 1 << 12, 1 << 16)  # bits of the balls, which enclose the true values


class Counts(IntEnum):
    """What is left `OPEN` counts for an upper bound, and not for a lower one."""

    NO = 0
    OPEN = 1
    YES = 2


def read_measure(value: Any, net: Network, domain: Box) -> "Data | Law":
    if tag(value, "kind", "normal", "cauchy", "uniform", "data") == "data":
        return Data(value, net, domain)
    return Law(value, net, domain)


class Data:
    """`size` points of equal mass. `points` holds those in the domain, as the circuit takes them."""

    def __init__(self, value: Any, net: Network, domain: Box) -> None:
        given = Fields(value, "kind points").read("points", numbers.points, net.inputs)
        self.size = len(given)
        self.points = restricted_points(net.inner_points(given)[domain.margins(given) >= 0], domain)
        digest = numbers.digest(numbers.spell_for_digest(given))
        self.text = f"a data set of {self.size:,} points (digest {digest})"

    def reaches(self, count: int, epsilon: fmpq) -> Counts:
        """For a region that holds so many of the points."""
        return Counts.YES if count >= epsilon * self.size else Counts.NO


class Law:
    """The one inner input is location + scale * u, with u standard normal or Cauchy, or uniform on (0, 1)."""

    def __init__(self, value: Any, net: Network, domain: Box) -> None:
        need(net.inputs == 1 and not domain.fixed, "a law needs a network of one input, which is not fixed")
        self.kind = value["kind"]
        names = "low high" if self.kind == "uniform" else "location scale"
        fields = Fields(value, f"kind {names}")
        first, second = (fields.read(name, numbers.rational) for name in names.split())
        scale = second - first if self.kind == "uniform" else second
        need(scale > 0, "a law needs a positive scale")
        self.location = net.input_map.scale[0] * first + net.input_map.shift[0]
        self.scale = net.input_map.scale[0] * scale
        self.text = f"{self.kind}:{first},{second}"

    def reaches(self, interval: Side, epsilon: fmpq) -> Counts:
        standard = interval.image(1 / self.scale, -self.location / self.scale)
        mass = self._rational_mass(*standard)
        if mass is not None:
            return Counts.YES if mass >= epsilon else Counts.NO
        # A tail can be too small for any precision, but it is not 0.
        low, high = standard
        on_one_side = (low is not None and low >= 0) or (high is not None and high <= 0)
        if epsilon >= (fmpq(1, 2) if on_one_side else 1):
            return Counts.NO
        for precision in _PRECISIONS:
            with ctx.workprec(precision):
                above_low = 1 if low is None else self._mass_above(low)
                above_high = 0 if high is None else self._mass_above(high)
                excess = above_low - above_high - epsilon
            if excess > 0:
                return Counts.YES
            if excess < 0:
                return Counts.NO
        return Counts.OPEN

    def _rational_mass(self, low: Any, high: Any) -> Any:
        """The mass of an interval where that is known to be rational, and else None."""
        if self.kind == "uniform":
            within = Side(low, high).meet(Side(fmpq(0), fmpq(1)))
            return within.high - within.low
        if not low and not high:  # each end is 0 or infinite
            return fmpq([low, high].count(None), 2)
        if self.kind == "normal":
            return None
        # A Cauchy mass is an angle over pi, and is rational just if its cotangent is -1, 0 or 1.
        if low is None:
            cotangent = -high
        elif high is None:
            cotangent = low
        else:
            cotangent = (1 + low * high) / (high - low)
        return (2 - cotangent) / 4 if cotangent in (-1, 0, 1) else None

    def _mass_above(self, x: fmpq) -> arb:
        if self.kind == "cauchy":
            return arb.atan2(arb(1), arb(x)) / arb.pi()
        return (arb(x) / arb(2).sqrt()).erfc() / 2
