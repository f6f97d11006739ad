"""Polyhedral cones by double description (Motzkin et al., "The double description method", 1953)."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import mul
from typing import NamedTuple

from exactfd.checker.reading import need

MAX_RAYS = 1 << 16  # of one cone, among which every pair is tried
REMEMBERED = 1 << 14  # rays, which neighbouring cones share

Ray = tuple[int, ...]


class Cone(NamedTuple):
    """The sum of its lines and its extreme rays. Each ray has a bit for each of the cuts that it lies on."""

    lines: list[Ray]
    rays: dict[Ray, int]
    cuts: int

    def generators(self) -> Iterator[Ray]:
        yield from self.rays
        for line in self.lines:
            yield line
            yield _opposite(line)

    def cut(self, form: Sequence[int]) -> tuple["Cone", "Cone"]:
        """The parts where a form is at least 0 and at most 0. It must take both signs on the cone."""
        for line in self.lines:
            if _dot(form, line):
                return self._cut_line(form, line)
        return self._cut_edges(form)

    def _cut_line(self, form: Sequence[int], line: Ray) -> tuple["Cone", "Cone"]:
        """The line becomes a ray on each side, and all else slides along it onto the wall."""
        up = line if _dot(form, line) > 0 else _opposite(line)
        slope = _dot(form, up)
        this_cut = 1 << self.cuts
        earlier_cuts = this_cut - 1
        lines = [_combine(slope, other, _dot(form, other), up) for other in self.lines if other is not line]
        wall = {_combine(slope, ray, _dot(form, ray), up): on | this_cut for ray, on in self.rays.items()}
        above = Cone(lines, wall | {up: earlier_cuts}, self.cuts + 1)
        below = Cone(lines, wall | {_opposite(up): earlier_cuts}, self.cuts + 1)
        return above, below

    def _cut_edges(self, form: Sequence[int]) -> tuple["Cone", "Cone"]:
        """Each edge from a ray above to a ray below gives a ray on the wall."""
        this_cut = 1 << self.cuts
        value = {ray: _dot(form, ray) for ray in self.rays}
        above = {ray: on for ray, on in self.rays.items() if value[ray] > 0}
        below = {ray: on for ray, on in self.rays.items() if value[ray] < 0}
        wall = {ray: on | this_cut for ray, on in self.rays.items() if value[ray] == 0}
        cuts_of_edge = len(form) - len(self.lines) - 2
        for upper, upper_on in above.items():
            simple = upper_on.bit_count() == cuts_of_edge + 1  # then any so many of its cuts give an edge
            for lower, lower_on in below.items():
                shared = upper_on & lower_on
                if shared.bit_count() >= cuts_of_edge and (simple or self._hold_just_two_rays(shared)):
                    wall[_combine(value[upper], lower, value[lower], upper)] = shared | this_cut
        need(len(self.rays) + len(wall) <= MAX_RAYS, "a cell has more vertices than the limit")
        return Cone(self.lines, above | wall, self.cuts + 1), Cone(self.lines, below | wall, self.cuts + 1)

    def _hold_just_two_rays(self, cuts: int) -> bool:
        return [on & cuts for on in self.rays.values()].count(cuts) == 2


def _dot(form: Sequence[int], ray: Ray) -> int:
    return sum(map(mul, form, ray))


def _opposite(ray: Ray) -> Ray:
    return tuple(-entry for entry in ray)


@lru_cache(REMEMBERED)
def _combine(a: int, u: Ray, b: int, v: Ray) -> Ray:
    """a u - b v, in lowest terms."""
    entries = [a * x - b * y for x, y in zip(u, v, strict=True)]
    divisor = math.gcd(*entries)
    return tuple([entry // divisor for entry in entries])
