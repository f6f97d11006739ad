"""The classes on a slice, for drawing. Each cell and its class are exact; only their places are rounded."""

from dataclasses import dataclass

import numpy as np

from exactfd.core.budget import Budget
from exactfd.geometry.faces.classes import Classifier
from exactfd.geometry.faces.outlines import MAX_DRAWN
from exactfd.geometry.faces.subdivision import Subdivision
from exactfd.geometry.slices import Slice

TIED = -1  # in the place of a class, for a cell that lies in the boundary


@dataclass(frozen=True)
class ClassMap:
    """Each array of shapes has a row of points for each: one for a vertex, two for an edge."""

    pieces: np.ndarray  # intervals of a line, or triangles of a plane
    classes: np.ndarray  # of each piece
    walls: np.ndarray  # between cells
    boundary: np.ndarray  # the boundary's edges, in a plane
    lone_points: np.ndarray  # and its vertices that are on none of them


def class_map(section: Slice, classifier: Classifier, budget: Budget) -> ClassMap:
    """For a bounded window, and the classifier of the slice's network."""
    size = section.network.inputs
    whole = Subdivision(classifier.circuit, section.window, budget, section.extra_gates, most=MAX_DRAWN)
    faces = whole.faces
    greatest = classifier.greatest(faces.signs(np.arange(len(faces)), last=classifier.matches))
    on_boundary = greatest[:, classifier.tied].sum(axis=1) >= 2
    classes = np.where(on_boundary, TIED, np.array(classifier.classes)[greatest.argmax(axis=1)])[whole.cells]
    if size == 1:
        pieces = faces.ends(whole.cells, 2)
    else:
        cells, triangles = faces.triangles(whole.cells)
        pieces = faces.points[triangles]
        classes = classes[cells]
    walls = whole.walls()
    own = walls.gates < classifier.circuit.gates - classifier.matches
    edges = np.flatnonzero(on_boundary & (faces.dimensions == 1) & (size == 2))
    lone = on_boundary & (faces.dimensions == 0)
    lone[faces.facets_of(edges)[1]] = False
    return ClassMap(
        pieces, classes, faces.ends(walls.facets[own], size), faces.ends(edges, 2), faces.points[lone]
    )
