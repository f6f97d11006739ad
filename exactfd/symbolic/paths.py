"""Open paths, and the function and its derivatives as sums over them (Liang, Lemma 2.1.5)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise, product
from typing import Any

from exactfd.errors import InputError
from exactfd.network import Network
from exactfd.symbolic.graphs import Skeleton
from exactfd.symbolic.notation import BIAS, Edge, input_names
from exactfd.symbolic.patterns import Pattern, spell

MAX_PATHS = 100_000  # in one sum or listing, which sympy builds in seconds; iterating has no limit

Path = tuple[Edge, ...]


@dataclass(frozen=True)
class Bundle:
    """All paths that start in layer `start` and pass through one of `stops[k]` in layer `start` + k."""

    start: int
    stops: tuple[Sequence[int], ...]


@dataclass(frozen=True, repr=False)
class Paths:
    """A set of paths that is never held in memory. Iterating gives their monomials, as sympy products."""

    bundles: tuple[Bundle, ...]

    @property
    def count(self) -> int:
        """As `len`, but of any size."""
        return sum(math.prod(map(len, bundle.stops)) for bundle in self.bundles)

    def __len__(self) -> int:
        return self.count

    def __bool__(self) -> bool:
        return self.count > 0

    def edges(self) -> Iterator[Path]:
        """Each path as its edges, from its start."""
        for bundle in self.bundles:
            yield from (_path(bundle.start, stops) for stops in product(*bundle.stops))

    def __iter__(self) -> Iterator[Any]:
        return map(_monomial, self.edges())

    def check_size(self) -> None:
        """Refuse a set that is too large to sum or to print."""
        if self.count > MAX_PATHS:
            raise InputError(f"there are more paths than the limit of {MAX_PATHS:,}: count them instead")

    def sum(self, inputs: Sequence[Any] = ()) -> Any:
        """The sum of the monomials. Given `inputs`, a path from the i-th input is multiplied by the i-th."""
        import sympy

        self.check_size()
        terms = []
        for bundle in self.bundles:
            for stops in product(*bundle.stops):
                from_input = inputs and bundle.start == 0 and stops[0] != BIAS
                terms.append(_monomial(_path(bundle.start, stops), inputs[stops[0] - 1] if from_input else 1))
        return sympy.Add(*terms)

    def __repr__(self) -> str:
        return f"<{self.count:,} paths>"


def _path(start: int, stops: Sequence[int]) -> Path:
    return tuple(Edge(layer, *ends) for layer, ends in enumerate(pairwise(stops), start + 1))


def _monomial(path: Path, factor: Any = 1) -> Any:
    import sympy

    return sympy.Mul(factor, *(edge.symbol for edge in path))


class OpenPaths:
    """The complete paths whose neurons are all on: `input_paths`, then `bias_paths`.

    For a network with a fixed normalisation, inputs and outputs are those of its layers.
    """

    def __init__(self, skeleton: Skeleton, pattern: Pattern) -> None:
        self.skeleton, self.pattern = skeleton, pattern
        self._on = (
            tuple(range(1, skeleton.widths[0] + 1)),
            *(tuple(i for i, bit in enumerate(bits, 1) if bit) for bits in pattern),
        )
        bundles = self._ending(skeleton.depth, self._on[-1])
        self.input_paths, self.bias_paths, self._all = Paths(bundles[:1]), Paths(bundles[1:]), Paths(bundles)
        self.count = self._all.count

    def __iter__(self) -> Iterator[Any]:
        return iter(self._all)

    def __len__(self) -> int:
        return self.count

    def __bool__(self) -> bool:
        return self.count > 0

    def _ending(self, layer: int, ends: Sequence[int]) -> tuple[Bundle, ...]:
        stops = (*self._on[:layer], ends)
        biased = (start for start in range(layer) if self.skeleton.biased[start])
        return Bundle(0, stops), *(Bundle(start, ((BIAS,), *stops[start + 1 :])) for start in biased)

    def _only(self, layer: int, index: int) -> tuple[int, ...]:
        return (index,) if index in self._on[layer] else ()

    def _output(self, output: int) -> tuple[int, ...]:
        if output not in range(1, self.skeleton.widths[-1] + 1):
            raise InputError(f"output is {output!r}: expected 1 to {self.skeleton.widths[-1]}")
        return self._only(self.skeleton.depth, output)

    @property
    def inputs(self) -> list[Any]:
        """The inputs' symbols: x, or x_1, x_2, ..."""
        import sympy

        return [sympy.Symbol(name) for name in input_names(self.skeleton.widths[0])]

    def incoming(self, layer: int, index: int) -> Paths:
        """The open paths that end at a vertex. An input or a bias vertex has one, of no edges."""
        if index == BIAS:
            return Paths((Bundle(layer, ((BIAS,),)),))
        return Paths(self._ending(layer, self._only(layer, index)))

    def outgoing(self, layer: int, index: int, output: int = 1) -> Paths:
        """The open paths from a neuron to an output."""
        stops = [*self._on[layer:-1], self._output(output)]
        stops[0] = (index,) if index in stops[0] else ()
        return Paths((Bundle(layer, tuple(stops)),))

    def function(self, output: int = 1) -> Any:
        """An output on the pattern's region, as a polynomial in the inputs and the parameters."""
        return Paths(self._ending(self.skeleton.depth, self._output(output))).sum(self.inputs)

    def derivative(self, parameter: Any, output: int = 1) -> Any:
        """A partial derivative: the sum over paths into the parameter's edge, times that over paths out."""
        layer, source, target = self.skeleton.edge(parameter)
        return self.incoming(layer - 1, source).sum(self.inputs) * self.outgoing(layer, target, output).sum()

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
    skeleton = Skeleton(architecture)
    if (pattern is None) == (at is None):
        raise InputError("give either a pattern or an input at which to take it")
    if at is not None:
        if skeleton.net is None:
            raise InputError("only a network has a pattern at an input; an architecture has no parameters")
        from exactfd.geometry.points import signs_at

        pattern = signs_at(skeleton.net, skeleton.net.inner_points([at]))[0]
        pattern = pattern if len(pattern) else [1] * skeleton.net.outputs
    return OpenPaths(skeleton, skeleton.fit(pattern))


def path_value(path: Path, net: Network) -> Fraction:
    return math.prod((edge.value(net) for edge in path), start=Fraction(1))


def substitute(expression: Any, net: Network) -> Any:
    """A sympy expression with each parameter's symbol replaced by its exact value in `net`.

    >>> net = Network([([[1], [-1]], [0, "1/3"]), ([[1, 2]], [1])])
    >>> substitute(open_paths(net, at=-1).function(), net)
    5/3 - 2*x
    """
    import sympy

    skeleton = Skeleton(net)
    parameters = (symbol for symbol in expression.free_symbols if symbol.name.startswith(("w^", "b^")))
    return expression.xreplace({p: sympy.Rational(skeleton.edge(p).value(net)) for p in parameters})
