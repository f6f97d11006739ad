"""Whether a network is generic, and whether it is transversal, with a witness if it is not.

Both concern the layers of a dense chain that have a ReLU, on all of R^n in inner coordinates.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, pairwise

import numpy as np

from exactfd.core.budget import DEFAULT_SECONDS, Budget
from exactfd.core.layer import DenseLayer
from exactfd.errors import OutOfBudget
from exactfd.network import Network

MAX_SUBSETS = 200_000  # of one layer's neurons: each costs a rank
MAX_EXACT_RANK = 128  # rows that are dependent modulo a prime; flint's exact rank of more can take minutes
MAX_DIRECTIONS = 12  # that the first layer tells apart: it cuts 2^this regions, each with its vertices
_MOST_MINIMISED = 32  # neurons in a witness that is then made minimal, at one exact rank each
_PRIME = (1 << 61) - 1


@dataclass(frozen=True)
class Decision:
    """`holds` is None if undecided. If False, `neurons` of `layer`, all counted from 1, are at fault."""

    holds: bool | None
    reason: str
    layer: int | None = None
    neurons: tuple[int, ...] = ()
    point: tuple[Fraction, ...] | None = None

    def __bool__(self) -> bool:
        return self.holds is True

    def __repr__(self) -> str:
        return self.reason


def generic(net: Network, budget: float | None = DEFAULT_SECONDS) -> Decision:
    """Whether any k zero sets of a layer meet in codimension k, or not at all if k exceeds its inputs.

    >>> generic(Network([([[1], [-2]], [1, -2]), ([[1, 1]], [0])]))
    not generic: in layer 1, the zero sets of neurons 1, 2 meet, though they outnumber the layer's inputs
    """
    clock = Budget(budget)
    verdict = Decision(True, "generic")
    for number, layer in enumerate(net.chain("the notion of a generic network"), 1):
        if not layer.relu:
            continue
        rows = layer.integers[0].tolist()
        try:
            fault = _fault(rows, clock)
        except OutOfBudget as error:
            verdict = Decision(None, f"undecided whether generic: in layer {number}, {error}")
            continue
        if fault:
            neurons = tuple(i + 1 for i in fault)
            why = _describe(neurons, layer.fan_in)
            return Decision(False, f"not generic: in layer {number}, {why}", number, neurons)
    return verdict


def _describe(neurons: tuple[int, ...], inputs: int) -> str:
    if len(neurons) == 1:
        return f"neuron {neurons[0]} has only zero weights"
    subject = f"the zero sets of neurons {', '.join(map(str, neurons))}"
    if len(neurons) > inputs:
        return f"{subject} meet, though they outnumber the layer's inputs"
    return f"{subject} do not meet in codimension {len(neurons)}"


def _fault(rows: list[list[int]], budget: Budget) -> Sequence[int]:
    """A set of rows of [W | b] that is not in general position, or none."""
    inputs = len(rows[0]) - 1
    seen: dict[tuple[int, ...], int] = {}
    for i, row in enumerate(rows):  # one neuron or two, the usual faults, in linear time
        if not any(row[:-1]):
            return [i]
        first = seen.setdefault(_direction(row if inputs == 1 else row[:-1]), i)
        if first != i:
            return [first, i]
    if inputs == 1:
        return []
    through_origin = [i for i, row in enumerate(rows) if not row[-1]]
    if len(through_origin) > inputs:
        return _minimal(rows, through_origin[: inputs + 1])
    for size in (min(len(rows), inputs), inputs + 1):
        if math.comb(len(rows), size) > MAX_SUBSETS:
            raise OutOfBudget(f"the sets of {size} neurons are more than the limit of {MAX_SUBSETS:,}")
        for subset in combinations(range(len(rows)), size):
            budget.check()
            if _dependent(rows, subset):
                return _minimal(rows, list(subset))
    return []


def _direction(vector: list[int]) -> tuple[int, ...]:
    """The same for all multiples of a vector that is not 0."""
    divisor = math.gcd(*vector)
    if next(filter(None, vector)) < 0:
        divisor = -divisor
    return tuple(entry // divisor for entry in vector)


def _dependent(rows: list[list[int]], subset: Sequence[int]) -> bool:
    from flint import fmpz_mat, nmod_mat

    with_biases = len(subset) == len(rows[0])
    matrix = fmpz_mat([rows[i] if with_biases else rows[i][:-1] for i in subset])
    if nmod_mat(matrix, _PRIME).rank() == len(subset):
        return False
    if len(subset) > MAX_EXACT_RANK:
        raise OutOfBudget(f"an exact rank of {len(subset)} rows is past the limit of {MAX_EXACT_RANK}")
    return bool(matrix.rank() < len(subset))


def _minimal(rows: list[list[int]], subset: list[int]) -> list[int]:
    if len(subset) > _MOST_MINIMISED:
        return subset
    for i in list(subset):
        rest = [j for j in subset if j != i]
        if _dependent(rows, rest):
            subset = rest
    return subset


def transversal(net: Network, budget: float | None = DEFAULT_SECONDS) -> Decision:
    """Whether no pre-activation vanishes on a whole cell, of any dimension, that the earlier layers cut.

    Once the directions that the network ignores are left out, every cell has a vertex, itself a cell.
    So it is enough that no neuron is 0 at a vertex of the earlier layers.

    >>> transversal(Network([([[1]], [-2]), ([[1]], [0])], output_relu=True))
    not transversal: layer 2, neuron 1 is 0 on the earlier layers' cell through (2)
    """
    from exactfd.geometry import TooLarge
    from exactfd.geometry.points import signs_at

    clock = Budget(budget)
    layers = net.chain("the notion of a transversal network")
    gated = [depth for depth, layer in enumerate(layers) if layer.relu]
    if not gated:
        return Decision(True, "transversal")
    first = _composed(net, gated[0])
    if constant := [i for i, row in enumerate(first) if not row.any()]:
        return _vanishing(gated[0], constant[0], np.zeros(net.inputs, int))
    for previous, depth in pairwise(gated):
        try:
            vertices = _vertices(net, first, previous, clock)
            signs = signs_at(Network(net.layers[: depth + 1]), vertices, clock)[:, net.gate_offsets[depth] :]
        except (OutOfBudget, TooLarge) as error:
            return Decision(None, f"undecided whether transversal: at layer {depth + 1}, {error}")
        if not signs.all():
            vertex, neuron = np.argwhere(signs == 0)[0]
            return _vanishing(depth, int(neuron), vertices[vertex])
    return Decision(True, "transversal")


def _vanishing(depth: int, neuron: int, point: np.ndarray) -> Decision:
    exact = tuple(map(Fraction, point.tolist()))
    where = f"the earlier layers' cell through ({', '.join(map(str, exact))})" if depth else "all inputs"
    reason = f"not transversal: layer {depth + 1}, neuron {neuron + 1} is 0 on {where}"
    return Decision(False, reason, depth + 1, (neuron + 1,), exact)


def _composed(net: Network, depth: int) -> np.ndarray:
    """A positive multiple of [W | b] of the first layer with a ReLU, as a function of the inputs."""
    forms = net.layers[depth].integers[0]
    for layer in reversed(net.layers[:depth]):
        numerators, denominator = layer.integers
        forms = forms @ np.vstack([numerators, np.array([0] * layer.fan_in + [denominator], object)])
    return forms


def _vertices(net: Network, first: np.ndarray, last: int, budget: Budget) -> np.ndarray:
    """The vertices that layers up to `last` cut, in a coordinate subspace on which the first is injective."""
    from flint import fmpz_mat, nmod_mat

    from exactfd.geometry import iter_regions

    weights = fmpz_mat(first[:, :-1].tolist())
    if nmod_mat(weights, _PRIME).rank() > MAX_DIRECTIONS:
        raise OutOfBudget(f"the first layer's rank is past the limit of {MAX_DIRECTIONS}")
    echelon, _, rank = weights.rref()
    kept = [next(j for j, entry in enumerate(row) if entry) for row in echelon.tolist()[:rank]]
    found: list[tuple[Fraction, ...]] = [()]
    if kept:
        bottom = net.chain()[0]
        narrowed = DenseLayer(bottom.matrix[:, [*kept, -1]], bottom.has_bias, bottom.relu)
        cut = Network([narrowed, *net.layers[1 : last + 1]])
        distinct: set[tuple[Fraction, ...]] = set()
        for region in iter_regions(cut, budget=budget.remaining):
            budget.check()
            distinct.update(region.vertices)
        found = sorted(distinct)
    points = np.full((len(found), net.inputs), Fraction(0))
    points[:, kept] = found
    return points
