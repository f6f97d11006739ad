"""One tree of halved boxes, with the signs that bound propagation settles in each, shared by many cubes."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property

import numpy as np

from exactfd.core.jit import jit
from exactfd.core.numbers import nearest_floats
from exactfd.facts.balanced import Balanced
from exactfd.facts.charts import Charts
from exactfd.facts.evidence import Cube, Halve, Proof
from exactfd.facts.farkas import Reach
from exactfd.facts.signs import pack
from exactfd.facts.zonotopes import propagate, workspace

MAX_NODES = 2_000_000  # a certificate of that many boxes takes minutes to check
_FINEST = 1 << 6  # a radius below which rounding hides any gain: the cube touches a region, or has one
_HALVINGS = 24  # of one input, from ONE to _FINEST
_INPUT, _UPPER_FIRST, _CHILD = range(3)


class BoxTree:
    """Bounds go through the layers whose quantised matrices are given. Node i is face i of the charts."""

    def __init__(self, model: Balanced, charts: Charts, quantised: list[np.ndarray]) -> None:
        self.model, self.faces, self.depth = model, charts.faces, len(quantised)
        self.q = np.concatenate([matrix.ravel() for matrix in quantised])
        self.layout = np.array([(a.fan_in, a.width, a.relu) for a in model.layers[: self.depth]], np.int64)
        forms, self.bounds, blame = workspace(self.layout)
        settled = []
        for face in self.faces:
            propagate(self.q, self.layout, face, forms, self.bounds, blame, False)
            settled.append(np.column_stack([self.bounds[:, 0] > 0, self.bounds[:, 1] < 0]).ravel())
        # Bit 2u says that unit u is positive on the node, and bit 2u + 1 that it is negative.
        self.settled = np.packbits(settled, axis=1, bitorder="little")
        self.links, self.count = np.zeros((len(settled), 3), np.int32), np.array([len(settled)], np.int64)
        unit = np.array([Fraction(2) ** int(power) for power in model.zoom])
        self._frame = nearest_floats(np.array([charts.anchors - model.origin, charts.steps]) / unit)

    @cached_property
    def root(self) -> tuple[int, Reach]:
        """The signs that are ruled out on a bounded domain, and the gates' reach."""
        bounds = self.bounds[self.model.gate_of[: len(self.bounds)] >= 0]
        on, off = bounds[:, 0] > 0, bounds[:, 1] < 0
        reach = {
            gate: (Fraction(max(-low, 0), one), Fraction(max(high, 0), one))
            for gate, (low, high, one) in enumerate(bounds.tolist())
            if one > 0
        }
        return pack(np.column_stack([on, on | off, off])), reach

    def refutes(self, cube: Cube) -> bool:
        """Whether the bounds on the whole domain suffice."""
        return all(_any_bit(face, self._refuting(cube)) for face in self.settled[: len(self.faces)])

    def search(self, cube: Cube, chunk: int) -> Iterator[np.ndarray | None]:
        """Halve boxes until each refutes the cube, and then yield None; or stop where that is hopeless.

        After every `chunk` halvings it yields the centre of its box, in the model's floats.
        """
        refuting, inputs = self._refuting(cube), self.model.net.inputs
        stack, top = np.zeros((self._height, 2 * inputs + 3), np.int64), len(self.faces) - 1
        stack[top::-1] = np.column_stack([self.faces, np.arange(top + 1)])
        while True:
            if self.count[0] + 2 * chunk > len(self.settled):
                room = ((0, len(self.links) + 2 * chunk), (0, 0))
                self.links, self.settled = np.pad(self.links, room), np.pad(self.settled, room)
            tree = self.links, self.settled, self.count
            top, stuck = _deepen(self.q, self.layout, *tree, refuting, stack, top, chunk)
            if top < 0:
                yield None
                return
            with np.errstate(all="ignore"):
                anchors, steps = self._frame
                centre = np.nan_to_num(anchors + steps * (stack[top, :inputs] / stack[top, inputs]))
            yield centre
            if stuck or self.count[0] > MAX_NODES:
                return

    def proof(self, cubes: list[Cube]) -> Proof:
        """One proof of cubes for which `search` has yielded None."""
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
        return np.array([2 * self.model.unit_of[gate] + on for gate, on in cube], np.int64)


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
) -> tuple[int, bool]:
    """Go on with a depth-first search, whose stack has rows (centres, radii, node). Returns its top."""
    inputs = layout[0, 0] + 1
    forms, bounds, blame = workspace(layout)
    while top >= 0:
        box, node = stack[top], stack[top, -1]
        if _any_bit(settled[node], refuting):
            top -= 1
            continue
        fresh = links[node, _CHILD] == 0
        if fresh:
            if chunk == 0:
                return top, False
            chunk -= 1
            propagate(q, layout, box, forms, bounds, blame, node >= 0)
            best = 0.0
            for i in range(inputs):
                score = lean = 0.0
                for place in refuting:
                    low, high = bounds[place >> 1, 0], bounds[place >> 1, 1]
                    if low <= 0:
                        # The literal that is nearest to being refuted counts most.
                        weight = (high - low) / (1.0 + (high if place & 1 else -low))
                        score += weight * abs(blame[place >> 1, i])
                        lean += weight * blame[place >> 1, i] * (1 if place & 1 else -1)
                if score > best:
                    best, links[node, _INPUT], links[node, _UPPER_FIRST] = score, i, lean > 0
            if best == 0 or box[inputs + links[node, _INPUT]] <= _FINEST:
                return top, True
        i, child = links[node, _INPUT], count[0] if fresh else links[node, _CHILD]
        centre, radius = box[i], box[inputs + i] // 2
        for j in range(2 * inputs):
            stack[top + 1, j] = box[j]
        for upper in range(2):
            half = stack[top + (upper == links[node, _UPPER_FIRST])]
            half[i], half[inputs + i], half[-1] = centre + (2 * upper - 1) * radius, radius, child + upper
            if fresh:
                propagate(q, layout, half, forms, bounds, blame, node < 0)
                for j in range(settled.shape[1]):
                    settled[child + upper, j] = settled[node, j]
                for u in range(len(bounds)):
                    signs = (bounds[u, 0] > 0) + 2 * (bounds[u, 1] < 0)
                    settled[child + upper, u >> 2] |= signs << 2 * (u & 3)
        if fresh:
            links[node, _CHILD], count[0] = child, child + 2
        top += 1
    return top, False


@jit()
def _preorder(
    links: np.ndarray, settled: np.ndarray, refuting: np.ndarray, faces: int, height: int
) -> np.ndarray:
    """The input halved at each node where some cube is open."""
    inputs, found = np.empty(len(links), np.int64), 0
    cubes = np.empty(len(refuting), np.int64)  # those open at a node are a prefix
    for k in range(len(cubes)):
        cubes[k] = k
    stack, top = np.zeros((height, 2), np.int64), faces - 1
    for face in range(faces):
        stack[top - face, 0], stack[top - face, 1] = face, len(cubes)
    while top >= 0:
        node, still = stack[top, 0], 0
        for k in range(stack[top, 1]):
            if not _any_bit(settled[node], refuting[cubes[k]]):
                cubes[still], cubes[k] = cubes[k], cubes[still]
                still += 1
        if still:
            inputs[found], found = links[node, _INPUT], found + 1
            stack[top, 0], stack[top + 1, 0] = links[node, _CHILD] + 1, links[node, _CHILD]
            stack[top, 1] = stack[top + 1, 1] = still
        top += 1 if still else -1
    return inputs[:found]
