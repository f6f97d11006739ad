"""One tree of halved boxes, with the signs that bound propagation settles in each, shared by many cubes."""

from collections.abc import Generator
from fractions import Fraction
from functools import cached_property

import numpy as np

from exactfd.core.jit import jit
from exactfd.core.numbers import nearest_floats
from exactfd.facts.balanced import Balanced
from exactfd.facts.evidence import Cube, Halve, Proof, Reach
from exactfd.facts.propagation.charts import Charts
from exactfd.facts.propagation.zonotopes import HIGH, LOW, layout_of, propagate, workspace
from exactfd.facts.signs import pack

MAX_NODES = 6_000_000  # a certificate of that many boxes takes 100 MB
_MAX_BYTES = 1 << 28  # of one tree's signs, which may then have room for as many more
_FINEST = 1 << 6  # a radius below which rounding hides any gain: the cube touches a region, or has one
_HALVINGS = 24  # of one input, from ONE to _FINEST
_PRODUCTS_AT_ONCE = 6  # in one operation, as they are vectorised
_VISIT_COST = 30  # operations, for a node that is already there
_UNIT_COST = 50  # operations for each unit of a propagation, besides its products
_INPUT, _UPPER_FIRST, _CHILD = range(3)  # the columns of `links`
_UNCHOSEN, _CHOSEN = 0, -1  # in the place of a leaf's child: whether the input to halve is chosen yet


class BoxTree:
    """Bounds go through the layers whose quantised matrices are given. Node i is face i of the charts.

    In a node's row of `settled`, bit 2u says that unit u is positive, and bit 2u + 1 that it is negative.
    """

    def __init__(self, model: Balanced, charts: Charts, quantised: list[np.ndarray]) -> None:
        self.model = model
        self.faces = charts.faces
        self.depth = len(quantised)
        self.q = np.concatenate(quantised)
        self.layout = layout_of(model.layers[: self.depth])
        forms, self.bounds, blame = workspace(self.layout)
        settled = []
        self.initial_work = 0
        for face in self.faces:
            self.initial_work += propagate(self.q, self.layout, face, forms, self.bounds, blame, False)
            settled.append(np.column_stack([self.bounds[:, LOW] > 0, self.bounds[:, HIGH] < 0]).ravel())
        self.settled = np.packbits(settled, axis=1, bitorder="little")
        self.links = np.zeros((len(settled), 3), np.int32)
        self.count = np.array([len(settled)], np.int64)
        self._anchors = nearest_floats((charts.anchors - model.origin) / model.input_units)
        self._steps = nearest_floats(charts.steps / model.input_units)

    @cached_property
    def root(self) -> tuple[int, Reach]:
        """The signs that are ruled out on a bounded domain, and the gates' reach."""
        bounds = self.bounds[self.model.gate_of[: len(self.bounds)] >= 0]
        on = bounds[:, LOW] > 0
        off = bounds[:, HIGH] < 0
        reach = {
            gate: (Fraction(max(-low, 0), t), Fraction(max(high, 0), t))
            for gate, (low, high, t) in enumerate(bounds.tolist())
            if t > 0
        }
        return pack(np.column_stack([on, on | off, off])), reach

    def refutes(self, cube: Cube) -> bool:
        """Whether the bounds on the whole domain suffice."""
        return all(_any_bit(face, self._refuting(cube)) for face in self.settled[: len(self.faces)])

    def search(self, cube: Cube, chunk: int) -> Generator[tuple[int, np.ndarray | None], None, None]:
        """Halve boxes until each refutes the cube, or until that is hopeless.

        After every `chunk` halvings it yields its work, and the centre of its box in the model's floats. In
        the place of the centre, None says that the cube is refuted.
        """
        refuting = self._refuting(cube)
        top = len(self.faces) - 1
        stack = np.zeros((self._height, self.faces.shape[1] + 1), np.int64)
        stack[top::-1] = np.column_stack([self.faces, np.arange(top + 1)])
        while True:
            self._make_room(2 * chunk)
            top, stuck, work = _deepen(
                self.q, self.layout, self.links, self.settled, self.count, refuting, stack, top, chunk
            )
            yield work, None if top < 0 else self._centre(stack[top])
            if top < 0 or stuck or self.count[0] > min(MAX_NODES, _MAX_BYTES // self.settled.shape[1]):
                return

    def proof(self, cubes: list[Cube]) -> Proof:
        """One proof of cubes that `search` has refuted."""
        longest = max(map(len, cubes))
        refuting = np.array([np.resize(self._refuting(cube), longest) for cube in cubes])
        halves = np.array([Halve(i) for i in range(self.model.net.inputs + 1)], dtype=object)
        inputs = _preorder(self.links, self.settled, refuting, len(self.faces), self._height)
        return Proof(tuple(cubes), tuple(halves[inputs]), self.depth)

    @property
    def _height(self) -> int:
        """Of the stack of a depth-first search."""
        return _HALVINGS * self.model.net.inputs + len(self.faces) + 1

    def _refuting(self, cube: Cube) -> np.ndarray:
        """The bits of `settled` that each contradict a literal."""
        return np.array([2 * self.model.unit_of[gate] + on for gate, on in cube], np.int64)

    def _make_room(self, nodes: int) -> None:
        if self.count[0] + nodes > len(self.settled):
            room = ((0, len(self.settled) + nodes), (0, 0))
            self.links = np.pad(self.links, room)
            self.settled = np.pad(self.settled, room)

    def _centre(self, box: np.ndarray) -> np.ndarray:
        inputs = self.model.net.inputs
        with np.errstate(all="ignore"):
            return np.nan_to_num(self._anchors + self._steps * (box[:inputs] / box[inputs]))


@jit()
def _any_bit(octets: np.ndarray, places: np.ndarray) -> bool:
    found = False
    for place in places:
        found |= octets[place >> 3] >> (place & 7) & 1 != 0
    return found


@jit()
def _deepen(
    q: np.ndarray,
    layout: np.ndarray,
    links: np.ndarray,
    settled: np.ndarray,
    count: np.ndarray,
    refuting: np.ndarray,
    stack: np.ndarray,
    top: int,
    chunk: int,
) -> tuple[int, bool, int]:
    """Go on with a depth-first search, whose stack has rows (centres, radii, node).

    Returns the new top, whether the box there cannot usefully be halved, and the work done.
    """
    coordinates = layout[0, 0] + 1
    forms, bounds, blame = workspace(layout)
    work = 0
    while top >= 0:
        box = stack[top]
        node = box[-1]
        work += _VISIT_COST
        if _any_bit(settled[node], refuting):
            top -= 1
            continue
        fresh = links[node, _CHILD] <= _UNCHOSEN
        if fresh and chunk == 0:
            return top, False, work
        # numba compiles a copy of `propagate` for each literal True, so `fresh` stands in for that.
        if links[node, _CHILD] == _UNCHOSEN:
            work += _work(propagate(q, layout, box, forms, bounds, blame, fresh), bounds)
            _choose_input(bounds, blame, refuting, links[node])
        if links[node, _CHILD] == _UNCHOSEN or box[coordinates + links[node, _INPUT]] <= _FINEST:
            return top, True, work
        i = links[node, _INPUT]
        child = count[0] if fresh else links[node, _CHILD]
        centre = box[i]
        radius = box[coordinates + i] // 2
        for j in range(2 * coordinates):
            stack[top + 1, j] = box[j]
        for upper in range(2):
            half = stack[top + (upper == links[node, _UPPER_FIRST])]
            half[i] = centre + radius if upper else centre - radius
            half[coordinates + i] = radius
            half[-1] = child + upper
            if fresh:
                work += _work(propagate(q, layout, half, forms, bounds, blame, fresh), bounds)
                _settle(settled[child + upper], settled[node], bounds)
                if not _any_bit(settled[child + upper], refuting):
                    _choose_input(bounds, blame, refuting, links[child + upper])
        if fresh:
            chunk -= 1
            count[0] = child + 2
            links[node, _CHILD] = child
        top += 1
    return top, False, work


@jit(inline="always")
def _choose_input(bounds: np.ndarray, blame: np.ndarray, refuting: np.ndarray, link: np.ndarray) -> None:
    """Enter the input that most widens the cube's gates, and the half that is nearer to the cube."""
    best = 0.0
    for i in range(blame.shape[1]):
        score = 0.0
        lean = 0.0
        for place in refuting:
            unit = place >> 1
            on = place & 1
            low = bounds[unit, LOW]
            high = bounds[unit, HIGH]
            if low <= 0:
                # The literal that is nearest to being refuted counts most.
                weight = (high - low) / (1.0 + (high if on else -low))
                score += weight * abs(blame[unit, i])
                lean += weight * blame[unit, i] * (1 if on else -1)
        if score > best:
            best = score
            link[_INPUT] = i
            link[_UPPER_FIRST] = lean > 0
            link[_CHILD] = _CHOSEN


@jit(inline="always")
def _work(products: int, bounds: np.ndarray) -> int:
    return products // _PRODUCTS_AT_ONCE + _UNIT_COST * len(bounds)


@jit(inline="always")
def _settle(own: np.ndarray, inherited: np.ndarray, bounds: np.ndarray) -> None:
    for j in range(len(own)):
        own[j] = inherited[j]
    for u in range(len(bounds)):
        signs = (bounds[u, LOW] > 0) + 2 * (bounds[u, HIGH] < 0)
        own[u >> 2] |= signs << 2 * (u & 3)


@jit()
def _preorder(
    links: np.ndarray, settled: np.ndarray, refuting: np.ndarray, faces: int, height: int
) -> np.ndarray:
    """The input halved at each node where some cube is open."""
    inputs = np.empty(len(links), np.int64)
    found = 0
    cubes = np.empty(len(refuting), np.int64)  # those open at a node are a prefix
    for k in range(len(cubes)):
        cubes[k] = k
    nodes = np.zeros(height, np.int64)
    open_above = np.zeros(height, np.int64)
    top = faces - 1
    for face in range(faces):
        nodes[top - face] = face
        open_above[top - face] = len(cubes)
    while top >= 0:
        node = nodes[top]
        still_open = 0
        for k in range(open_above[top]):
            if not _any_bit(settled[node], refuting[cubes[k]]):
                cubes[still_open], cubes[k] = cubes[k], cubes[still_open]
                still_open += 1
        if not still_open:
            top -= 1
            continue
        inputs[found] = links[node, _INPUT]
        found += 1
        nodes[top] = links[node, _CHILD] + 1
        nodes[top + 1] = links[node, _CHILD]
        open_above[top] = still_open
        open_above[top + 1] = still_open
        top += 1
    return inputs[:found]
