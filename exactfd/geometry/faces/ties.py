"""The faces on which two classes tie for the greatest output."""

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.geometry.cutter.corners import CellList, cell_lists
from exactfd.geometry.cutter.plan import Plan
from exactfd.geometry.faces.classes import Classifier
from exactfd.geometry.faces.complex import FaceComplex, signs_of_keys
from exactfd.geometry.faces.subdivision import is_inside


class TieSet:
    """Within the cells on which the first `inside` gates are positive. The search skips cells far from it."""

    def __init__(self, classifier: Classifier, domain: Box, budget: Budget, inside: int = 0) -> None:
        plan = Plan(classifier.circuit, domain, budget)
        self.faces = FaceComplex(plan, budget)
        self._found: list[tuple[np.ndarray, np.ndarray]] = []
        for cells in cell_lists(plan, budget, classifier.sides[classifier.tied]):
            if len(cells.positive):
                self._add_ties(classifier, cells, is_inside(plan, cells, inside))

    def _add_ties(self, classifier: Classifier, cells: CellList, wanted: np.ndarray) -> None:
        """On a cell one class is greatest throughout. Each other one ties with it on a face, or nowhere."""
        greatest = classifier.greatest(signs_of_keys(self.faces.plan, cells.keys(), classifier.matches))
        winners = np.logical_and.reduceat(greatest, cells.starts[:-1]).argmax(axis=1)
        centres = np.add.reduceat(cells.rays[:, : self.faces.plan.root.size], cells.starts[:-1])
        if len(classifier.tied) == 2:
            first, second = classifier.tied
            choices = [(greatest[:, first] & greatest[:, second], winners == second)]
        else:
            others = np.flatnonzero(greatest.any(axis=0))
            choices = [(greatest[:, k] & (winners != k)[cells.owners], winners > k) for k in others]
        for rays, is_later in choices:
            numbers = self.faces.add(cells, rays & wanted[cells.owners])
            facing = centres * np.where(is_later, 1, -1)[:, None]
            self._found.append((numbers[numbers >= 0], facing[numbers >= 0]))

    def facing(self) -> np.ndarray:
        """For each face between two classes, a ray (x, t) on the side where the later one wins."""
        rays = np.zeros((len(self.faces), self.faces.plan.root.size))
        for numbers, own in self._found:
            rays[numbers] = own
        return rays
