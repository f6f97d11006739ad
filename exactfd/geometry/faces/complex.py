"""Some faces of the cutter's cells, with all the faces of those."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.limits import TooLarge
from exactfd.geometry.cutter.corners import CellList
from exactfd.geometry.cutter.driver import Cutter
from exactfd.geometry.cutter.plan import Plan
from exactfd.geometry.cutter.search import unpack
from exactfd.geometry.cutter.state import AT_INFINITY, FIRST, WORD
from exactfd.geometry.faces.lattice import KeyTable, face_keys, facets
from exactfd.geometry.integers import quotients
from exactfd.geometry.maxima import region_patterns

MAX_FACE_BYTES = 1 << 30  # of keys and incidences: 8 million faces of a narrow network with four inputs

_MEMBERS_AT_ONCE = 1 << 17
_SIGNS_AT_ONCE = 1 << 24
_MEMBER_WORK = 200  # operations, for each ray of a face that is taken apart
_BLUR = 1e-6  # of the extent of the vertices; one whose bound on its error is larger is computed exactly


class FaceComplex:
    """Faces are numbered as they come. So are rays at infinity, which are no faces and have dimension -1.

    Here a face belongs to a cell of the cutter. Where regions are unions of cells, see `unions`.
    """

    def __init__(self, plan: Plan, budget: Budget, depth: int | None = None) -> None:
        """With a `depth`, only faces of so many dimensions less than the given ones are found."""
        self.plan = plan
        self.budget = budget
        self._depth = plan.root.size if depth is None else depth
        self._table = KeyTable(2 * len(plan.stages))
        self._bounded = [np.zeros(0, bool)]
        self._incidences = [np.zeros((0, 2), np.int32)]
        self._incidence_bytes = 0
        self._ray_numbers = [np.zeros(0, np.int32)]
        self._rays = [np.zeros((0, 2 * plan.root.size))]

    def __len__(self) -> int:
        return self._table.count

    def add(self, cells: CellList, chosen: np.ndarray) -> np.ndarray:
        """Add the face of each cell that its `chosen` rays span. Return their numbers, with -1 for none."""
        owners = cells.owners
        has_vertex = np.bincount(owners[chosen & cells.finite], minlength=len(cells.positive)) > 0
        rays = np.flatnonzero(chosen & has_vertex[owners])
        members, new = self._table.number(cells.keys(rays))
        self._bounded.append(cells.finite[rays[new]])
        self._ray_numbers.append(members[new])
        self._rays.append(cells.rays[rays[new]])
        starts = np.append(0, np.cumsum(np.bincount(owners[rays], minlength=len(has_vertex))[has_vertex]))
        numbers = np.full(len(has_vertex), -1)
        numbers[has_vertex] = self._add_faces(starts, members, self._depth)
        self.budget.report(f"{len(self):,} faces")
        return numbers

    def _add_faces(self, starts: np.ndarray, members: np.ndarray, depth: int) -> np.ndarray:
        numbers, new = self._table.number(face_keys(self._table.keys, starts, members))
        if self._table.keys.nbytes + self._incidence_bytes > MAX_FACE_BYTES:
            raise TooLarge(f"the faces take more than {MAX_FACE_BYTES >> 30} GB: choose a smaller box")
        if not len(new):
            return numbers
        at_infinity = self._table.keys[members, 0] & AT_INFINITY
        self._bounded.append(np.add.reduceat(at_infinity, starts[:-1])[new] == 0)
        lengths = np.diff(starts)
        for faces in np.array_split(new, 1 + lengths[new].sum() // _MEMBERS_AT_ONCE) if depth else ():
            self.budget.spend(_MEMBER_WORK * lengths[faces].sum())
            own_starts = np.append(0, np.cumsum(lengths[faces]))
            places = np.arange(own_starts[-1]) + np.repeat(starts[faces] - own_starts[:-1], lengths[faces])
            parents, facet_starts, facet_members = facets(
                self._table.keys, numbers[faces], own_starts, members[places]
            )
            children = self._add_faces(facet_starts, facet_members, depth - 1)
            self._incidences.append(np.column_stack([parents, children]))
            self._incidence_bytes += self._incidences[-1].nbytes
        return numbers

    @cached_property
    def incidences(self) -> np.ndarray:
        """A row (face, facet) for each facet of each face."""
        self._incidences = [np.concatenate(self._incidences)]
        return self._incidences[0]

    @cached_property
    def bounded(self) -> np.ndarray:
        """Whether each face is bounded, but for the lines that no gate depends on."""
        return np.concatenate(self._bounded)

    @cached_property
    def dimensions(self) -> np.ndarray:
        """Of each face, but for those lines."""
        dimensions = -(self._table.keys[:, 0] & AT_INFINITY).astype(np.int8)
        some_facet = np.full(len(self), -1)
        some_facet[self.incidences[:, 0]] = self.incidences[:, 1]
        faces = np.flatnonzero(some_facet >= 0)
        for _ in self.plan.root.kept:
            dimensions[faces] = dimensions[some_facet[faces]] + 1
        return dimensions

    def signs(self, faces: np.ndarray, last: int | None = None) -> np.ndarray:
        return signs_of_keys(self.plan, self._table.keys[faces], last)

    @cached_property
    def unions(self) -> np.ndarray:
        """For each face, a number that it shares with the others in one face of the network's regions."""
        net = self.plan.net
        if net.tournaments is None and not self.plan.extra_gates:
            return np.arange(len(self))
        numbers = [np.zeros(0, np.int32)]
        table = KeyTable(1 + math.ceil(2 * net.gates / WORD))
        for faces in self.chunks(np.arange(len(self))):
            patterns = region_patterns(net, self.signs(faces))
            bits = np.packbits(np.hstack([patterns == 0, patterns > 0]), axis=1)
            words = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).view(np.int64)
            numbers.append(table.number(np.column_stack([self._table.keys[faces, 0], words]))[0])
        return np.concatenate(numbers)

    def chunks(self, faces: np.ndarray) -> Iterator[np.ndarray]:
        """So few faces at a time that their signs can be spelt out."""
        for chunk in np.array_split(faces, 1 + len(faces) * self.plan.gates // _SIGNS_AT_ONCE):
            self.budget.spend(len(chunk) * self.plan.gates)
            yield chunk

    def f_vector(self) -> list[int]:
        """The number of faces of the network's regions in each dimension, from 0 to that of the inputs."""
        greatest = np.full(self.unions.max(initial=-1) + 1, -1, np.int8)
        np.maximum.at(greatest, self.unions, self.dimensions)
        inputs = self.plan.net.inputs
        lines = inputs - len(self.plan.root.kept)
        return np.bincount(greatest[greatest >= 0].astype(int) + lines, minlength=inputs + 1).tolist()

    def facets_of(self, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each facet of each of these faces in turn: the face's place among them, and the facet."""
        places = np.full(len(self), -1)
        places[faces] = np.arange(len(faces))
        parents = places[self.incidences[:, 0]]
        order = np.flatnonzero(parents >= 0)
        order = order[np.argsort(parents[order], kind="stable")]
        return parents[order], self.incidences[order, 1]

    def ends(self, faces: np.ndarray, count: int) -> np.ndarray:
        """So many points for each vertex or edge: the vertex itself, or the edge's ends with NaN for none."""
        ends = np.repeat(self.points[faces, None], count, axis=1)
        places, vertices = self.facets_of(faces)
        is_second = np.diff(places, prepend=-1) == 0
        ends[places, is_second.astype(int)] = self.points[vertices]
        return ends

    def triangles(self, polygons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A fan over each bounded polygon: for each triangle, the polygon's place and three vertices."""
        places, edges = self.facets_of(polygons)
        distinct, which = np.unique(edges, return_inverse=True)
        ends = self.facets_of(distinct)[1].reshape(-1, 2)[which]
        apexes = np.empty(len(polygons), ends.dtype)
        apexes[places] = ends[:, 0]
        opposite = (ends != apexes[places, None]).all(axis=1)
        return places[opposite], np.column_stack([apexes[places], ends])[opposite]

    @cached_property
    def points(self) -> np.ndarray:
        """For each vertex its inner coordinates in floats, and NaN for the other faces."""
        root = self.plan.root
        numbers = np.concatenate(self._ray_numbers)
        finite = self.bounded[numbers]
        numbers = numbers[finite]
        rays, errors = np.hsplit(np.concatenate(self._rays)[finite], 2)
        with np.errstate(all="ignore"):
            x = rays[:, :-1] / rays[:, -1:]
            x_errors = 2 * (errors[:, :-1] + np.abs(x) * errors[:, -1:]) / rays[:, -1:]
            known = (2 * errors[:, -1] < rays[:, -1]) & np.isfinite(x).all(axis=1)
            extent = np.subtract(*np.quantile(x[known], [0.9, 0.1], axis=0)) if known.any() else 0
            known &= (x_errors <= _BLUR * extent).all(axis=1)
        for i in np.flatnonzero(~known):
            self.budget.check()
            *numerators, t = self._exact_ray(numbers[i])
            x[i] = quotients(np.array(numerators, object), t)
        points = np.full((len(self), self.plan.net.inputs), np.nan)
        points[numbers] = 0
        points[np.ix_(numbers, root.kept)] = x
        return points

    def _exact_ray(self, vertex: int) -> list[int]:
        """A vertex is where the forms of all its zeros vanish, with the gates frozen as they are there."""
        zeros, positive = np.split(self._table.keys[vertex], 2)
        self._cutter.state.pattern[::2] = positive
        gates = self.plan.gates
        walls = [gates + wall for wall in range(len(self.plan.root.walls)) if zeros[0] >> wall & 1]
        for word, stage in zip(zeros[1:].tolist(), self.plan.stage_list[1:], strict=True):
            walls += [stage.first + bit for bit in range(stage.gates) if word >> bit & 1]
        return self._cutter.exact.rays(self._cutter.state, [walls])[0]

    @cached_property
    def _cutter(self) -> Cutter:
        return Cutter(self.plan)


def signs_of_keys(plan: Plan, keys: np.ndarray, last: int | None = None) -> np.ndarray:
    """The signs of the network's gates, or of so many of the last."""
    first_gate = plan.extra_gates if last is None else plan.gates - last
    # The stages that hold those gates, after one that `unpack` takes for stage 0.
    skipped = max(np.searchsorted(plan.stages[1:, FIRST], first_gate, side="right") - 1, 0)
    stages = plan.stages[skipped:].copy()
    offset = stages[1, FIRST] if len(stages) > 1 else 0
    stages[:, FIRST] -= offset
    zeros, positive = (words[:, skipped:] for words in np.hsplit(keys, 2))
    packed = np.stack([positive, ~(zeros | positive)], axis=2).reshape(len(keys), 2 * len(stages))
    signs = np.empty((len(keys), plan.gates - offset), np.int8)
    unpack(packed, stages, signs)
    return signs[:, first_gate - offset :]
