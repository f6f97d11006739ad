"""The integer relations among activation patterns (Liang, Sections 2.1 and 2.2)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from exactfd.core.budget import DEFAULT_SECONDS, Budget
from exactfd.errors import InputError
from exactfd.network import Network
from exactfd.symbolic.notation import combination
from exactfd.symbolic.patterns import (
    Pattern,
    in_layers,
    listed_patterns,
    read_initial,
    read_pattern,
    sequence,
    spell,
)
from exactfd.symbolic.pieces import Pieces, pieces, without_output_relu

MAX_PATTERNS = 3000  # the basis may be a dense square of this side, found in about half a minute
_SHOWN = 20  # relations in a repr
_PURPOSE = "finding the relations among patterns"


@dataclass(frozen=True, eq=False, repr=False)
class Relations:
    """A basis of the integer relations: each is a list of coefficients, one for each pattern.

    `bits` has a row for each pattern, made of layers of these `widths`. A pattern of several layers stands
    for the indicator of its open input paths, which is the Kronecker product of its layers.
    `regions` holds the points and slopes, if the patterns came from a network.
    """

    bits: np.ndarray
    widths: tuple[int, ...]
    relations: list[list[int]]
    regions: Pieces | None = None

    @property
    def patterns(self) -> list[Pattern]:
        return [in_layers(row, self.widths) for row in self.bits.tolist()]

    @property
    def rank(self) -> int:
        return len(self.bits) - len(self.relations)

    @property
    def trivial(self) -> list[list[int]]:
        """The relations of one term, which say only that a pattern is zero."""
        return [relation for relation in self if terms(relation) == 1]

    @property
    def nontrivial(self) -> list[list[int]]:
        return [relation for relation in self if terms(relation) > 1]

    def __len__(self) -> int:
        return len(self.relations)

    def __iter__(self) -> Iterator[list[int]]:
        return iter(self.relations)

    def __getitem__(self, index: int) -> list[int]:
        return self.relations[index]

    def slopes(self) -> np.ndarray:
        """As `Pieces.slopes`. With one hidden layer, they are taken before the output's ReLU."""
        if self.regions is None:
            raise InputError("only the patterns of a network have slopes")
        return self.regions.slopes()

    def broken_by(self, values: np.ndarray) -> list[list[int]]:
        """The relations that do not hold among `values`, which has an entry for each pattern."""
        broken = []
        for relation in self:
            total = sum(relation[i] * values[i] for i in np.flatnonzero(relation))
            if np.any(total != 0):
                broken.append(relation)
        return broken

    def sides(self, relation: Sequence[int]) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
        """A relation solved for its largest pattern: (coefficient, index) on the left and on the right."""
        used = np.flatnonzero(relation).tolist()
        left = min(used, key=lambda i: (abs(relation[i]), -self.bits[i].sum()))
        sign = 1 if relation[left] > 0 else -1
        right = [(-sign * relation[i], i) for i in used if i != left]
        return [(abs(relation[left]), left)], right

    def equation(self, relation: Sequence[int], letter: str = "s") -> str:
        """A relation as text. With "m" for a letter, it is the relation forced among the slopes."""
        texts = []
        for side in self.sides(relation):
            texts.append(combination((coefficient, f"{letter}{i + 1}") for coefficient, i in side))
        return " = ".join(texts)

    def to_json(self) -> dict[str, Any]:
        return {
            "patterns": self.bits.tolist(),
            "widths": list(self.widths),
            "rank": self.rank,
            "relations": self.relations,
            "equations": [self.equation(relation) for relation in self],
            "nontrivial": len(self.nontrivial),
        }

    def summary(self) -> str:
        count = f"{len(self):,} relation{'s' * (len(self) != 1)}"
        return (
            f"{len(self.bits):,} patterns of rank {self.rank:,}: {count}, {len(self.nontrivial):,} nontrivial"
        )

    def __repr__(self) -> str:
        lines = [self.equation(relation) for relation in self.relations[:_SHOWN]]
        if len(self) > _SHOWN:
            lines.append("...")
        return "\n  ".join([self.summary(), *lines])


def terms(relation: Sequence[int]) -> int:
    return len(relation) - relation.count(0)


def relations(
    patterns: Any = None, *, initial: Any = None, box: Any = None, budget: float | None = DEFAULT_SECONDS
) -> Relations:
    """A saturated, reduced basis of the integer relations among patterns.

    `patterns` is a list of them, or a dense chain, and then stands for those of its regions in `box`.
    With one hidden layer, these are that layer's patterns, as in the thesis; with more, open paths.
    `initial`, or a lone string, is the first pattern of a (1, n, 1) network, and stands for all n + 1.
    After `budget` seconds it raises `OutOfBudget`.

    >>> relations(initial="011011")
    7 patterns of rank 6: 1 relation, 1 nontrivial
      s2 = s1 + s4 - s5 + s7
    >>> relations(["110", "011", "101", "111"]).relations
    [[1, 1, 1, -2]]
    """
    if (patterns is None) == (initial is None):
        raise InputError("give either patterns, a network or an initial pattern")
    limit = Budget(budget)
    if isinstance(patterns, Network):
        net = patterns
        if sum(layer.relu for layer in net.chain(_PURPOSE)[:-1]) == 1:
            net = without_output_relu(net)
        regions = _regions(net, box, limit)
        return _relate(regions.layers(), limit, regions)
    if box is not None:
        raise InputError("a box goes with a network, not with patterns")
    if initial is not None or isinstance(patterns, str):
        first = read_initial(patterns if initial is None else initial)
        _check_count(len(first) + 1)
        return _relate([np.array(sequence(first), np.int8)], limit)
    return _relate(_read(patterns), limit)


def layer_relations(
    net: Network, box: Any = None, budget: float | None = DEFAULT_SECONDS
) -> dict[int, Relations]:
    """For each layer with a ReLU, counted from 1, the relations among the distinct patterns that it takes.

    >>> layer_relations(Network([([[-1], [1]], [1, 0]), ([[1, 1]], [0])]))[1].relations
    [[1, -1, 1]]
    """
    numbers = [number for number, layer in enumerate(net.chain(_PURPOSE), 1) if layer.relu]
    limit = Budget(budget)
    found = {}
    for number, bits in zip(numbers, _regions(net, box, limit).layers(), strict=True):
        _, first_seen = np.unique(bits, axis=0, return_index=True)
        found[number] = _relate([bits[np.sort(first_seen)]], limit)
    return found


def _regions(net: Network, box: Any, budget: Budget) -> Pieces:
    if not net.gates:
        raise InputError("the network has no ReLU, and so no patterns")
    return pieces(net, MAX_PATTERNS, box, budget)


def _check_count(count: int) -> None:
    if count > MAX_PATTERNS:
        raise InputError(f"{count:,} patterns are more than the limit of {MAX_PATTERNS:,}")


def _read(specs: Any) -> list[np.ndarray]:
    given = listed_patterns(specs)
    _check_count(len(given))
    patterns = list(map(read_pattern, given))
    for number, pattern in enumerate(patterns, 1):
        if list(map(len, pattern)) != list(map(len, patterns[0])):
            raise InputError(
                f"pattern {number}, {spell(pattern):.40}, "
                f"differs in length from the first, {spell(patterns[0]):.40}"
            )
    return [np.array(layer, np.int8) for layer in zip(*patterns, strict=True)]


def _relate(layers: list[np.ndarray], budget: Budget, regions: Pieces | None = None) -> Relations:
    from exactfd.symbolic.lattice import integer_kernel

    widths = tuple(layer.shape[1] for layer in layers)
    if len(layers) == 1 and widths[0] <= len(layers[0]):
        matrix = layers[0].T
    else:
        # Vectors have the relations of their Gram matrix, which here is the product of the layers'.
        kind = np.int64 if math.prod(widths) < 1 << 63 else object
        matrix = np.ones((len(layers[0]),) * 2, kind)
        for layer in layers:
            budget.check()
            matrix *= (layer.astype(float) @ layer.T).astype(np.int64).astype(kind)
    basis = integer_kernel(matrix, budget)
    first = (basis != 0).argmax(axis=1)
    basis *= np.sign(basis[np.arange(len(basis)), first])[:, None]
    return Relations(np.hstack(layers), widths, basis.tolist(), regions)
