"""The faces of all the regions: how many there are, and which regions meet."""

from typing import NamedTuple

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.core.circuit import Circuit
from exactfd.core.limits import TooLarge
from exactfd.geometry.cutter.corners import CellList, cell_lists
from exactfd.geometry.cutter.plan import Plan
from exactfd.geometry.faces.complex import FaceComplex, signs_of_keys
from exactfd.geometry.maxima import region_patterns
from exactfd.geometry.restriction import Restriction


class Walls(NamedTuple):
    """Facets, each with the two cells that it lies between and the first gate that changes across it."""

    facets: np.ndarray
    cells: np.ndarray
    gates: np.ndarray


class Subdivision:
    """The cells in a box on which the first `inside` gates are positive, with their faces to some depth."""

    def __init__(
        self,
        net: Circuit,
        domain: Box,
        budget: Budget,
        inside: int = 0,
        depth: int | None = None,
        most: int | None = None,
    ) -> None:
        plan = Plan(net, domain, budget)
        self.net = net
        self.faces = FaceComplex(plan, budget, depth)
        numbers = []
        count = 0
        for cells in cell_lists(plan, budget):
            wanted = is_inside(plan, cells, inside)
            numbers.append(self.faces.add(cells, wanted[cells.owners])[wanted])
            count += len(numbers[-1])
            if most is not None and count > most:
                raise TooLarge(f"cannot draw more than {most:,} regions: choose a smaller box")
        self.cells = np.concatenate(numbers)

    def regions(self) -> np.ndarray:
        """The first cell of each region."""
        _, first = np.unique(self.faces.unions[self.cells], return_index=True)
        return self.cells[np.sort(first)]

    def patterns(self, faces: np.ndarray) -> np.ndarray:
        return region_patterns(self.net, self.faces.signs(faces))

    def walls(self) -> Walls:
        """The facets that lie between cells of different regions."""
        places, facets = self.faces.facets_of(self.cells)
        order = np.argsort(facets, kind="stable")
        facets = facets[order]
        cells = self.cells[places[order]]
        first = np.flatnonzero(facets[:-1] == facets[1:])
        first = first[self.faces.unions[cells[first]] != self.faces.unions[cells[first + 1]]]
        gates = [np.zeros(0, int)]
        for chunk in self.faces.chunks(first) if len(first) else ():
            changes = self.patterns(cells[chunk]) != self.patterns(cells[chunk + 1])
            gates.append((changes & (self.patterns(facets[chunk]) == 0)).argmax(axis=1))
        return Walls(facets[first], np.column_stack([cells[first], cells[first + 1]]), np.concatenate(gates))


def f_vector(part: Restriction, budget: Budget, inside: int = 0) -> tuple[int, ...]:
    """The number of faces in each dimension, up to that of the free inputs."""
    if not part.free:
        return (1,)
    return tuple(Subdivision(part.net, part.domain, budget, inside).faces.f_vector())


def is_inside(plan: Plan, cells: CellList, gates: int) -> np.ndarray:
    """For each cell, whether so many of the first gates are all positive."""
    if not gates:
        return np.ones(len(cells.positive), bool)
    keys = np.hstack([np.zeros_like(cells.positive), cells.positive])
    return signs_of_keys(plan, keys)[:, :gates].min(axis=1) > 0
