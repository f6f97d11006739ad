"""Open paths, and the function and its derivatives as sums over them (Liang, Lemma 2.1.5)."""

import math
import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from exactfd.errors import InputError
from exactfd.network import Network
from exactfd.symbolic.graphs import add_labels, build_graph
from exactfd.symbolic.notation import BIAS, AnyEdge, input_names
from exactfd.symbolic.patterns import Pattern, spell
from exactfd.symbolic.skeleton import Skeleton, skeleton_of
from exactfd.symbolic.writing import Style, Term, monomial

MAX_PATHS = 100_000  # in one sum or listing, which takes seconds; iterating has no limit
MAX_FACTORS = 2_000_000  # the edges of those paths, which in a deep network are the greater cost

Path = tuple[AnyEdge, ...]
Vertex = tuple[int, int]


@dataclass(frozen=True, eq=False, repr=False)
class Paths:
    """The open paths from `starts` to some ends in one layer. They are never held in memory.

    `onward[l][i]` counts those from vertex (l, i). Iterating gives their monomials, as sympy products.
    """

    skeleton: Skeleton
    onward: Sequence[np.ndarray]
    starts: Sequence[Vertex]

    @property
    def count(self) -> int:
        """As `len`, but of any size."""
        return sum(self.onward[layer][i] for layer, i in self.starts)

    @property
    def factors(self) -> int:
        """The number of edges in all the paths together."""
        last = len(self.onward) - 1
        return sum(self.onward[layer][i] * (last - layer) for layer, i in self.starts)

    def __len__(self) -> int:
        return self.count

    def __bool__(self) -> bool:
        return self.count > 0

    def with_inputs(self) -> Iterator[tuple[Path, str]]:
        """Each path as its edges, with the name of the input at which it starts, or "" for none."""
        names = input_names(self.skeleton.widths[0])
        live = [counts.astype(bool) for counts in self.onward]

        @cache
        def leaving(layer: int, i: int) -> list[AnyEdge]:
            wanted = live[layer + 1].copy()
            wanted[BIAS] = False
            return self.skeleton.leaving(layer, i, wanted)

        for layer, i in self.starts:
            name = names[i - 1] if layer == 0 and i != BIAS else ""
            pending: list[tuple[Path, int]] = [((), i)] if live[layer][i] else []
            while pending:
                path, end = pending.pop()
                reached = layer + len(path)
                if reached == len(live) - 1:
                    yield path, name
                else:
                    pending += [((*path, edge), edge.target) for edge in reversed(leaving(reached, end))]

    def edges(self) -> Iterator[Path]:
        """Each path as its edges, from its start."""
        return (path for path, _ in self.with_inputs())

    def __iter__(self) -> Iterator[Any]:
        return map(_monomial, self.edges())

    def sum(self, times_inputs: bool = False) -> Any:
        """The sum of the monomials. With `times_inputs`, a path from an input is multiplied by it."""
        import sympy

        check_size(self)
        return sympy.Add(
            *(_monomial(path, name if times_inputs else "") for path, name in self.with_inputs())
        )

    def terms(self, style: Style) -> list[Term]:
        """The terms of `sum(times_inputs=True)`, to be written out."""
        check_size(self)
        return [monomial(path, style, name) for path, name in self.with_inputs()]

    def value(self, net: Network) -> dict[str, Fraction]:
        """That sum at a network's parameters: the coefficient of each input, and of "" the constant."""
        check_size(self)
        totals: dict[str, Fraction] = defaultdict(Fraction)
        for path, name in self.with_inputs():
            totals[name] += path_value(path, net)
        return totals

    def __repr__(self) -> str:
        return f"<{self.count:,} paths>"


def check_size(*sets: Paths) -> None:
    """Refuse paths that are too many, together, to sum or to print."""
    if sum(paths.count for paths in sets) > MAX_PATHS:
        raise InputError(f"there are more paths than the limit of {MAX_PATHS:,}: count them instead")
    if sum(paths.factors for paths in sets) > MAX_FACTORS:
        raise InputError(f"the paths have more than the limit of {MAX_FACTORS:,} factors: count them instead")


def _monomial(path: Path, variable: str = "") -> Any:
    import sympy

    factors = [edge.symbol for edge in path]
    if variable:
        factors.append(sympy.Symbol(variable))
    return sympy.Mul(*factors)


class Passage(NamedTuple):
    """The open paths through one edge, in two parts. It adds their product to its parameter's derivative."""

    incoming: Paths
    coefficient: Fraction | int
    outgoing: Paths


class OpenPaths:
    """The complete paths whose neurons are all on: `input_paths`, then `bias_paths`.

    Inputs and outputs are those of the layers: inside a fixed normalisation, and before a softmax.
    """

    def __init__(self, skeleton: Skeleton, pattern: Pattern) -> None:
        self.skeleton = skeleton
        self.pattern = pattern
        self.widths = skeleton.widths
        self._on = [np.ones(self.widths[0] + 1, bool), *(np.array([1, *bits], bool) for bits in pattern)]
        self._to_output: dict[int, Paths] = {}
        self._all = self._ending(skeleton.depth, range(1, self.widths[-1] + 1))
        self.input_paths = Paths(skeleton, self._all.onward, self._all.starts[: self.widths[0]])
        self.bias_paths = Paths(skeleton, self._all.onward, self._all.starts[self.widths[0] :])
        self.count = self._all.count

    def __iter__(self) -> Iterator[Any]:
        return iter(self._all)

    def __len__(self) -> int:
        return self.count

    def __bool__(self) -> bool:
        return self.count > 0

    def _ending(self, layer: int, ends: Container[int]) -> Paths:
        """The open paths from the inputs and the biases to some vertices of one layer."""
        counts = np.array([int(i in ends) for i in range(self.widths[layer] + 1)], object)
        counts[~self._on[layer]] = 0
        onward = [counts]
        for later in range(layer, 0, -1):
            counts = counts.copy()
            counts[BIAS] = 0  # no edge leads into a bias vertex
            counts = self.skeleton.pull_back(later, counts)
            counts[~self._on[later - 1]] = 0
            onward.append(counts)
        inputs = [(0, i) for i in range(1, self.widths[0] + 1)]
        biases = [(start, BIAS) for start in range(layer + 1)]
        return Paths(self.skeleton, onward[::-1], inputs + biases)

    @property
    def inputs(self) -> list[Any]:
        """The inputs' symbols: x, or x_1, x_2, ..."""
        import sympy

        return [sympy.Symbol(name) for name in input_names(self.widths[0])]

    def picture_graph(self, limit: int) -> Any:
        """The graph with these paths marked and with labels, unless it has more than `limit` edges."""
        marked = build_graph(self.skeleton, self.pattern, limit)
        add_labels(marked, self.skeleton)
        return marked

    def incoming(self, layer: int, index: int) -> Paths:
        """The open paths that end at a vertex. An input or a bias vertex has one, of no edges."""
        return self._ending(layer, [index])

    def to_output(self, output: int = 1) -> Paths:
        """The complete open paths that end at one output."""
        if output not in range(1, self.widths[-1] + 1):
            raise InputError(f"output is {output!r}: expected 1 to {self.widths[-1]}")
        if output not in self._to_output:
            self._to_output[output] = self._ending(self.skeleton.depth, [output])
        return self._to_output[output]

    def outgoing(self, layer: int, index: int, output: int = 1) -> Paths:
        """The open paths from a neuron to an output."""
        return Paths(self.skeleton, self.to_output(output).onward, [(layer, index)])

    def passages(self, parameter: Any, output: int = 1) -> list[Passage]:
        """One for each edge that holds the parameter and lies on an open path to the output."""
        found = []
        for edge in self.skeleton.uses(parameter):
            outgoing = self.outgoing(edge.layer, edge.target, output)
            if outgoing and (incoming := self.incoming(edge.layer - 1, edge.source)):
                found.append(Passage(incoming, edge.coefficient, outgoing))
        check_size(*(passage.incoming for passage in found))
        check_size(*(passage.outgoing for passage in found))
        return found

    def function(self, output: int = 1) -> Any:
        """An output on the pattern's region, as a polynomial in the inputs and the parameters."""
        return self.to_output(output).sum(times_inputs=True)

    def derivative(self, parameter: Any, output: int = 1) -> Any:
        """A partial derivative: the sum over paths into the parameter's edge, times that over paths out."""
        import sympy

        terms = []
        for incoming, coefficient, outgoing in self.passages(parameter, output):
            terms.append(sympy.Rational(coefficient) * incoming.sum(times_inputs=True) * outgoing.sum())
        return sympy.Add(*terms)

    def __repr__(self) -> str:
        counts = f"{self.input_paths.count:,} from the input, {self.bias_paths.count:,} from biases"
        return f"<open paths of {spell(self.pattern):.80}: {counts}>"


def open_paths(architecture: Any, pattern: Any = None, *, at: Any = None) -> OpenPaths:
    """The open paths of an architecture or a network for a pattern, or of a network `at` an input.

    >>> paths = open_paths((1, 3, 3, 1), "010,101,1")
    >>> list(paths.input_paths), len(paths.bias_paths)
    ([w^1_12*w^2_21*w^3_11, w^1_12*w^2_23*w^3_31], 5)
    >>> paths.derivative("w^2_21")
    w^3_11*(b^1_2 + w^1_12*x)
    """
    skeleton = skeleton_of(architecture)
    if (pattern is None) == (at is None):
        raise InputError("give either a pattern or an input at which to take it")
    if at is not None:
        pattern = _pattern_at(skeleton.net, at)
    return OpenPaths(skeleton, skeleton.fit(pattern))


def _pattern_at(net: Network | None, point: Any) -> list[list[int]]:
    from exactfd.geometry.points import signs_at

    if net is None:
        raise InputError("only a network has a pattern at an input; an architecture has no parameters")
    signs = signs_at(net, net.inner_points([point]))[0].tolist()
    pattern = []
    for depth, layer in enumerate(net.layers):
        pattern.append(signs[net.gates_of(depth)] + [1] * (layer.width - layer.gates))
    return pattern


def path_value(path: Path, net: Network) -> Fraction:
    return math.prod((edge.value(net) for edge in path), start=Fraction(1))


def substitute(expression: Any, net: Network) -> Any:
    """A sympy expression with each parameter's symbol replaced by its exact value in `net`.

    >>> net = Network([([[1], [-1]], [0, "1/3"]), ([[1, 2]], [1])])
    >>> substitute(open_paths(net, at=-1).function(), net)
    5/3 - 2*x
    """
    import sympy

    skeleton = skeleton_of(net)
    form = r"[wb](\^.*|\d+_[\d_]+)" if net.is_chain else r"(?!x_\d+$).+_\d+"
    values = {}
    for symbol in expression.free_symbols:
        if re.fullmatch(form, symbol.name):
            values[symbol] = sympy.Rational(skeleton.parameter(symbol).value(net))
    return expression.xreplace(values)
