"""Whether an interval of one input has probability at least epsilon."""

from typing import Any

from flint import arb, ctx, fmpq

from exactfd.checker.reading import fields, need, rationals

NO, OPEN, YES = range(3)
_PRECISIONS = (1 << 6, 1 << 9, 1 << 12, 1 << 16)  # bits of the balls, which enclose the true values


class Law:
    """The input is location + scale * u, with u standard normal, standard Cauchy or uniform on (0, 1)."""

    def __init__(self, value: Any, epsilon: fmpq, input_map: list[tuple[fmpq, fmpq]]) -> None:
        self.kind, self.epsilon = value["kind"], epsilon
        names = "low high" if self.kind == "uniform" else "location scale"
        first, second = rationals(fields(value, f"kind {names}")[1:])
        scale = second - first if self.kind == "uniform" else second
        need(scale > 0 and len(input_map) == 1, "a law needs a positive scale, and a network of one input")
        self.location, self.scale = input_map[0][0] * first + input_map[0][1], input_map[0][0] * scale
        self.text = f"{self.kind}:{first},{second}"

    def reaches(self, low: Any, high: Any) -> int:
        """NO, OPEN or YES, for an interval in inner coordinates."""
        ends = [None if end is None else (end - self.location) / self.scale for end in (low, high)]
        a, b = ends if self.scale > 0 else ends[::-1]
        mass = self._rational_mass(a, b)
        if mass is not None:
            return YES if mass >= self.epsilon else NO
        # A tail can be too small for any precision, but it is not 0.
        if self.epsilon >= (fmpq(1, 2) if (a is not None and a >= 0) or (b is not None and b <= 0) else 1):
            return NO
        for precision in _PRECISIONS:
            with ctx.workprec(precision):
                excess = (
                    (1 if a is None else self._above(a)) - (0 if b is None else self._above(b)) - self.epsilon
                )
            if excess > 0 or excess < 0:
                return YES if excess > 0 else NO
        return OPEN

    def _rational_mass(self, a: Any, b: Any) -> Any:
        if self.kind == "uniform":
            return (fmpq(1) if b is None else min(b, 1)) - (0 if a is None else max(a, 0))
        if not a and not b:
            return fmpq((a is None) + (b is None), 2)
        cotangent = -b if a is None else a if b is None else (1 + a * b) / (b - a)
        return (2 - cotangent) / 4 if self.kind == "cauchy" and cotangent in (-1, 0, 1) else None

    def _above(self, x: fmpq) -> arb:
        if self.kind == "cauchy":
            return arb.atan2(arb(1), arb(x)) / arb.pi()
        return (arb(x) / arb(2).sqrt()).erfc() / 2
