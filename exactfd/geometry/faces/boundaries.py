"""The decision boundary of a classifier, or the zero set of a single output, with its faces and topology."""

from functools import cached_property
from typing import Any

from exactfd.core.box import Box
from exactfd.core.budget import DEFAULT_SECONDS, Budget
from exactfd.errors import InputError
from exactfd.geometry.faces.classes import Classifier
from exactfd.geometry.faces.homology import betti_numbers
from exactfd.geometry.faces.meshes import Mesh, mesh_of
from exactfd.geometry.faces.ties import TieSet
from exactfd.geometry.restriction import Restriction
from exactfd.geometry.slices import restricted, window_around
from exactfd.network import Network


class Boundary:
    """A closed polyhedral complex in the free inputs of `domain`, or in the coordinates of a slice."""

    def __init__(self, part: Restriction, classifier: Classifier, budget: Budget, inside: int = 0) -> None:
        self.domain = part.box
        self._part = part
        self._classifier = classifier
        self._ties = TieSet(classifier, part.domain, budget, inside)
        inputs = len(part.free)
        counts = self._ties.faces.f_vector()
        # The boundary of a network that is not degenerate holds no whole region.
        self.f_vector = tuple(counts if counts[inputs] else counts[:inputs])
        self.betti = tuple(betti_numbers(self._ties.faces, inputs, budget))

    @cached_property
    def bounded(self) -> bool:
        faces = self._ties.faces
        has_lines = len(faces.plan.root.kept) < self._part.net.inputs
        return not len(faces) or bool(faces.bounded.all() and not has_lines)

    def window(self) -> Box:
        """A bounded box in inner coordinates to show it in: around all of it, or if unbounded, most."""
        return window_around(self._ties.faces.points, self._part.domain, whole=self.bounded)

    def mesh(self, *, budget: float | None = DEFAULT_SECONDS) -> Mesh:
        """Triangles in the user's units, for three free inputs. An unbounded boundary is cut off by a box."""
        return self.mesh_within(Budget(budget))

    def mesh_within(self, budget: Budget) -> Mesh:
        check_mesh_inputs(self._part)
        ties = self._ties if self.bounded else TieSet(self._classifier, self.window(), budget)
        ties.faces.budget = budget
        return mesh_of(ties, self._part)

    def __repr__(self) -> str:
        return f"<Boundary with faces {self.f_vector} and Betti numbers {self.betti}>"


def boundary(
    net: Network,
    box: Any = None,
    *,
    classes: Any = None,
    through: Any = None,
    budget: float | None = DEFAULT_SECONDS,
) -> Boundary:
    """Where the one output is 0, or where two classes tie for the greatest output: any two, or `classes`.

    With `through` two or three points, it is on their line or plane. It raises `OutOfBudget` after `budget`.

    >>> boundary(Network([([[1, 0], [0, 1], [-1, -1]], [0, 0, 0]), ([[1, 1, 1]], [-1])]))
    <Boundary with faces (6, 6) and Betti numbers (1, 1)>
    """
    return find_boundary(net, box, classes, through, Budget(budget))


def find_boundary(net: Network, box: Any, classes: Any, through: Any, budget: Budget) -> Boundary:
    part, inside = restricted(net, box, through)
    if not part.free:
        raise InputError("the box fixes every input, so there is no boundary to find in it")
    return Boundary(part, Classifier(part.net, classes), budget, inside)


def check_mesh_inputs(part: Restriction) -> None:
    if len(part.free) != 3:
        advice = ": fix the others, with LOW = HIGH in the box" * (len(part.free) > 3)
        raise InputError(f"a mesh needs three inputs, not {len(part.free)}{advice}")
