"""A region's closure in exact numbers: its vertices, rays and volume."""

import math
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from flint import fmpq, fmpz_mat

from exactfd.geometry.cutter.root import Root


class Polyhedron:
    """From a cone's extreme rays in the cutter's coordinates, with their walls. Results are in inner ones."""

    def __init__(self, root: Root, rays: list[list[int]], walls: list[list[int]]) -> None:
        self._root = root
        self._rays = rays
        self._walls = walls

    def vertices(self) -> np.ndarray:
        return self._rows([(ray, ray[-1]) for ray in self._rays if ray[-1]])

    def rays(self) -> np.ndarray:
        """Unbounded directions, each with a largest coordinate of 1 or -1. A line gives two."""
        rays = self._rows([(ray, max(map(abs, ray))) for ray in self._rays if not ray[-1]])
        return np.concatenate([rays, self._root.lines, -self._root.lines])

    def centre(self) -> np.ndarray:
        """An interior point. Scaling the rays by powers of two, not to t = 1, keeps its digits few."""
        lengths = [(ray[-1] or max(map(abs, ray))).bit_length() for ray in self._rays]
        shifts = np.array([[max(lengths) - length] for length in lengths], object)
        total = (np.array(self._rays, object) << shifts).sum(axis=0).tolist()
        return self._rows([(total, total[-1])])[0]

    def volume(self) -> Fraction | float:
        inputs = len(self._root.domain.sides)
        if len(self._root.kept) < inputs or not all(ray[-1] for ray in self._rays):
            return math.inf
        on_wall: dict[int, int] = defaultdict(int)
        for i, walls in enumerate(self._walls):
            for wall in walls:
                on_wall[wall] |= 1 << i
        whole = (1 << len(self._rays)) - 1
        total = fmpq()
        for simplex in _triangulate(whole, inputs, set(on_wall.values())):
            rays = [ray for i, ray in enumerate(self._rays) if simplex >> i & 1]
            total += fmpq(abs(fmpz_mat(rays).det()), math.prod(ray[-1] for ray in rays))
        return Fraction(int(total.p), int(total.q) * math.factorial(inputs))

    def _rows(self, scaled: list[tuple[list[int], int]]) -> np.ndarray:
        rows = np.full((len(scaled), len(self._root.domain.sides)), Fraction(0))
        for row, (ray, scale) in zip(rows, scaled, strict=True):
            row[self._root.kept] = [Fraction(x, scale) for x in ray[:-1]]
        return rows


def _triangulate(face: int, dimension: int, walls: set[int]) -> Iterator[int]:
    """Join a face's first vertex to each facet that misses it. Sets of vertices are words of bits."""
    if face.bit_count() == dimension + 1:
        yield face
        return
    apex = face & -face
    parts = {face & wall for wall in walls} - {face}
    for part in parts:
        is_facet = not any(part & other == part != other for other in parts)
        if is_facet and not part & apex:
            for simplex in _triangulate(part, dimension - 1, parts):
                yield simplex | apex
