"""The searches for the steepest region. Each has an `upper` bound on the regions that it has not offered.

Branch and bound goes best first: on boxes for few inputs, and on gates for many. For the latter see
Bhowmick, D'Souza and Raghavan, *LipBaB: Computing Exact Lipschitz Constant of ReLU Networks*.
"""

import heapq
import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import count
from typing import Any

import numpy as np

from exactfd.core.box import Box
from exactfd.core.limits import TooLarge
from exactfd.core.numbers import nearest_floats
from exactfd.core.passes import floats
from exactfd.facts.evidence import Cube, Proof, Witness
from exactfd.facts.lipschitz.steepest import Steepest
from exactfd.facts.lipschitz.tangents import Tangents
from exactfd.facts.propagation import zonotopes
from exactfd.facts.propagation.charts import ONE, Charts
from exactfd.facts.propagation.intervals import IntervalBounds
from exactfd.facts.prover import Prover
from exactfd.geometry import stream

MAX_NODES = 3_000_000  # waiting in one search: about a gigabyte
_SAMPLE_PRODUCTS = 2e7  # in one round of random points
_MOST_POINTS = 512  # in one round
_LEAF_REGIONS = 4_000_000  # by Zaslavsky's bound, far above the truth. Smaller boxes repeat many regions
_FINEST = 1 << 8  # a radius below which rounding hides any gain
_PROVER_TURN = 2e7  # operations to decide whether a node's gates occur together, before it is split anyway


class Problem:
    """What the searches share. `on` and `off` are the gates that keep their state on the whole domain."""

    def __init__(self, steepest: Steepest, domain: Box) -> None:
        self.steepest = steepest
        self.net = net = steepest.net
        self.budget = steepest.budget
        self.domain = domain
        self.prover = Prover(net, domain)
        self.model = self.prover.model
        self.tangents = Tangents(net, steepest.norm)
        intervals = IntervalBounds(net, domain)
        self.on = intervals.always_on
        self.off = intervals.never_on
        self.root = self.tangents.bound(self.on, self.off).value
        self.leader: np.ndarray | None = None
        """The float point that seemed steepest."""
        self._record = 0.0

    def try_points(self, points: np.ndarray) -> None:
        """Offer the steepest of some float points, if it seems to beat the lower bound."""
        self.budget.spend(len(points) * self.net.products)
        patterns = floats.pattern(self.net, list(floats.forward(self.net, points)))
        estimates = self.steepest.estimates(patterns)
        if self.leader is None or estimates.max() > self._record:
            self._record = estimates.max()
            self.leader = points[estimates.argmax()]
            if witness := self.model.witness(self.leader, ()):
                self.offer(witness)

    def offer(self, witness: Witness) -> None:
        self.steepest.offer(witness.gates[None], lambda _: witness.point)

    def offer_regions(self, box: Box) -> Iterator[None]:
        for block in stream(self.net, box, self.budget):
            self.steepest.offer(block.signs > 0, block.point)
            yield


class RandomPoints:
    """Random points, half of them near the steepest so far. It only raises the lower bound."""

    upper = math.inf

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def steps(self) -> Iterator[None]:
        problem = self.problem
        model = problem.model
        descent = problem.prover.descent
        size = int(min(_MOST_POINTS, 2 + _SAMPLE_PRODUCTS / (1 + model.net.outputs * model.net.products)))
        while True:
            points = descent.inner_points(size)
            if problem.leader is not None:
                # Each coordinate moves its own share of the way, from all of it down to a sliver's width.
                shares = np.exp(descent.rng.uniform(-10, 0, (size // 2, 1)))
                shares = shares * descent.rng.random((size // 2, model.net.inputs))
                points[: size // 2] = (1 - shares) * problem.leader + shares * points[: size // 2]
            problem.try_points(points)
            yield


class Listing:
    """Every region, in turn."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.upper = math.inf

    def steps(self) -> Iterator[None]:
        try:
            yield from self.problem.offer_regions(self.problem.domain)
        except TooLarge:
            return
        self.upper = 0.0


class _BestFirst:
    """A heap of nodes, each with a bound. The node in hand stays counted until its children are in."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._heap: list[tuple[float, int, Any]] = []
        self._order = count()
        self._in_hand = problem.root
        self._given_up = 0.0  # the greatest bound of the nodes that cannot be settled

    @property
    def upper(self) -> float:
        return max(self._in_hand, self._given_up, -self._heap[0][0] if self._heap else 0.0)

    def steps(self) -> Iterator[None]:
        self._start()
        while self._heap and -self._heap[0][0] > self.problem.steepest.lower:
            if len(self._heap) > MAX_NODES:
                return
            self._in_hand = -self._heap[0][0]
            yield from self._expand(heapq.heappop(self._heap)[-1])
            yield
        self._in_hand = 0.0

    def _push(self, bound: float, node: Any) -> None:
        if bound > self.problem.steepest.lower:
            # Of equal bounds the newest goes first, which leads down to a leaf.
            heapq.heappush(self._heap, (-min(bound, self._in_hand), -next(self._order), node))

    def _give_up(self) -> None:
        self._given_up = max(self._given_up, self._in_hand)

    def _start(self) -> None:
        raise NotImplementedError

    def _expand(self, node: Any) -> Iterator[None]:
        raise NotImplementedError


class Halving(_BestFirst):
    """A node is a box of the charts, with the gates that a zonotope settles in it. Small ones are listed."""

    def _start(self) -> None:
        problem = self.problem
        layers = problem.model.layers
        self._charts = charts = Charts(layers[0], problem.domain)
        self._anchors = nearest_floats(charts.anchors)
        self._steps = nearest_floats(charts.steps)
        quantised = [
            zonotopes.quantise(layer, None if depth else charts) for depth, layer in enumerate(layers)
        ]
        self._q = np.concatenate(quantised)
        self._layout = zonotopes.layout_of(layers)
        self._workspace = zonotopes.workspace(self._layout)
        self._centres: list[np.ndarray] = []
        for face in charts.faces:
            self._add(face, problem.on, problem.off)

    def _add(self, box: np.ndarray, on: np.ndarray, off: np.ndarray) -> None:
        problem = self.problem
        _, bounds, blame = self._workspace
        work = zonotopes.propagate(self._q, self._layout, box, *self._workspace, True)
        units = problem.model.unit_of
        on = on | (bounds[units, zonotopes.LOW] > 0)
        off = off | (bounds[units, zonotopes.HIGH] < 0)
        unknown = ~(on | off)
        problem.budget.spend(work + problem.tangents.work(unknown))
        bound = problem.tangents.bound(on, off)
        radii = box[len(box) // 2 :]
        scores = (bound.blame[unknown] @ np.abs(blame[units[unknown]])) * (radii > _FINEST)
        coordinate = int(scores.argmax()) if scores.max() > 0 else -1
        self._push(bound.value, (box.tobytes(), np.packbits([on, off]).tobytes(), coordinate))

    def _expand(self, node: tuple[bytes, bytes, int]) -> Iterator[None]:
        problem = self.problem
        net = problem.net
        box = np.frombuffer(node[0], np.int64)
        on, off = (
            np.unpackbits(np.frombuffer(node[1], np.uint8), count=2 * net.gates).view(bool).reshape(2, -1)
        )
        coordinate = node[2]
        self._try_centre(box)
        unknown = net.gates - int(np.count_nonzero(on | off))
        few = sum(math.comb(unknown, k) for k in range(net.inputs + 1)) <= _LEAF_REGIONS
        if problem.domain.is_bounded and (few or coordinate < 0):
            try:
                yield from problem.offer_regions(self._as_box(box))
            except TooLarge:
                self._give_up()
        elif coordinate < 0:
            self._give_up()
        else:
            radius = box[net.inputs + 1 + coordinate] // 2
            for shift in (-radius, radius):
                half = box.copy()
                half[coordinate] += shift
                half[net.inputs + 1 + coordinate] = radius
                self._add(half, on, off)

    def _try_centre(self, box: np.ndarray) -> None:
        """The boxes with the greatest bounds are the likeliest to hold a steep region."""
        inputs = self.problem.net.inputs
        with np.errstate(all="ignore"):
            self._centres.append(self._anchors + self._steps * (box[:inputs] / box[inputs]))
        if len(self._centres) == 64:
            self.problem.try_points(np.array(self._centres))
            self._centres = []

    def _as_box(self, box: np.ndarray) -> Box:
        centres, radii = box.reshape(2, -1).tolist()
        sides = []
        for anchor, step, centre, radius in zip(
            self._charts.anchors, self._charts.steps, centres, radii, strict=False
        ):
            low, high = (anchor + step * Fraction(centre + side, ONE) for side in (-radius, radius))
            sides.append((low, high))
        return Box(tuple(sides))


class Splitting(_BestFirst):
    """A node is a cube. It is dropped if it is a fact, and a leaf counts only if it has a region."""

    def _start(self) -> None:
        self._add(())

    def _add(self, cube: Cube) -> None:
        problem = self.problem
        on = problem.on.copy()
        off = problem.off.copy()
        for gate, is_on in cube:
            (on if is_on else off)[gate] = True
        problem.budget.spend(problem.tangents.work(~(on | off)))
        bound = problem.tangents.bound(on, off)
        self._push(bound.value, (cube, int(bound.blame.argmax()) if bound.blame.any() else None))

    def _expand(self, node: tuple[Cube, int | None]) -> Iterator[None]:
        cube, gate = node
        problem = self.problem
        while True:
            (answer,) = problem.prover.decide([cube], problem.budget.turn(_PROVER_TURN))
            if answer is not None or gate is not None or not problem.prover.is_open(cube):
                break
            problem.budget.check()
            yield
        if isinstance(answer, Proof):
            return
        if answer is not None:
            problem.offer(answer)
        if gate is not None:
            for is_on in (False, True):
                self._add(tuple(sorted([*cube, (gate, is_on)])))
        elif answer is None:
            self._give_up()
