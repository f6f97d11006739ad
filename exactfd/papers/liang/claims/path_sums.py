"""Open paths and derivatives: Figure 1.1, Examples 2.1.2, 2.1.6 and 2.2.1, and Lemma 2.1.5."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from exactfd.core.layer import DenseLayer
from exactfd.core.numbers import fractions
from exactfd.errors import InputError
from exactfd.network import Network
from exactfd.papers.claim import Claim, Finding
from exactfd.papers.liang.claims.hypotheses import (
    connected,
    either,
    given,
    judged,
    refuted,
    relations_of,
    shallow,
)
from exactfd.symbolic import Decision, OpenPaths, open_paths, substitute
from exactfd.symbolic.notation import BIAS, Edge
from exactfd.symbolic.patterns import Pattern, in_layers, spell

_POINTS = 3  # where a user's network is differentiated
_EDGES = 8  # along which, at each point
_MOST_PATHS = 5000  # at one of those points; sympy sums about 10,000 a second
_MOST_PARAMETERS = 50_000  # each difference quotient passes through all of them in exact rationals

Derivative = Callable[[OpenPaths, Edge, int], Any]


def _product(names: str) -> Any:
    import sympy

    return sympy.Mul(*map(sympy.Symbol, names.split()))


def _patterns(architecture: Sequence[int]) -> Iterator[Pattern]:
    return (in_layers(bits, architecture[1:]) for bits in product((0, 1), repeat=sum(architecture[1:])))


def _composed(paths: OpenPaths) -> list[Any]:
    """The outputs with the gates frozen, layer by layer, with no use of paths."""
    h = paths.inputs
    for layer, gates in enumerate(paths.pattern, 1):
        h = [
            gate * sum(Edge(layer, i, j).symbol * value for i, value in enumerate([1, *h], BIAS))
            for j, gate in enumerate(gates, 1)
        ]
    return h


def figure(
    thorough: bool, printed: Sequence[str] = ("w^3_11 w^2_21 w^1_12", "w^3_31 w^2_23 w^1_12")
) -> Finding:
    paths = open_paths((1, 3, 3, 1), "010,101,1")
    return judged(
        Counter(paths.input_paths) == Counter(map(_product, printed)),
        "symbolic",
        "this pattern",
        f"From the input: {', '.join(map(str, paths.input_paths))}.",
        f"The thesis's count leaves out the {paths.bias_paths.count} open paths from biases.",
    )


def _columns(paths: OpenPaths, neuron: int, with_bias: bool) -> Any:
    """The second-layer column times its weight, less the first-layer columns times their parameters."""
    first = [Edge(1, 1, neuron)]
    if with_bias:
        first.append(Edge(1, BIAS, neuron))
    second = Edge(2, neuron, 1)
    return second.symbol * paths.derivative(second) - sum(
        edge.symbol * paths.derivative(edge) for edge in first
    )


def columns(thorough: bool, with_bias: bool = True) -> Finding:
    most = 7 if thorough else 3
    for n in range(1, most + 1):
        for pattern, neuron in product(_patterns((1, n, 1)), range(1, n + 1)):
            if rest := _columns(open_paths((1, n, 1), pattern), neuron, with_bias).expand():
                return refuted(
                    f"n = {n}", f"For pattern {spell(pattern)} and neuron {neuron}, {rest} is left."
                )
    return Finding(
        "holds",
        "symbolic",
        f"all patterns, n <= {most}",
        ("w^2_j1 dF/dw^2_j1 = w^1_1j dF/dw^1_1j + b^1_j dF/db^1_j. To divide by w^2_j1, it must not be 0.",),
    )


@given(shallow, connected)
def columns_on(net: Network, with_bias: bool = True) -> Finding:
    # A neuron's three columns are 0 unless it and the output are on, and depend on no other gate.
    paths = open_paths(net, [1] * net.hidden)
    neurons = range(1, min(net.hidden, _MOST_PATHS // 10) + 1)
    rests = (_columns(paths, j, with_bias and net.chain()[0].has_bias) for j in neurons)
    which = "every neuron" if len(neurons) == net.hidden else f"neurons 1 to {len(neurons)}"
    scope = f"this network, {which}"
    return judged(not any(substitute(rest, net).expand() for rest in rests), "symbolic", scope)


def backpropagation(thorough: bool, derivative: Derivative = OpenPaths.derivative) -> Finding:
    shapes = [(1, 2, 1), (2, 1, 2), (1, 2, 2, 1)]
    if thorough:
        shapes += [(1, 3, 3, 1), (2, 2, 2, 2, 2)]
    for shape in shapes:
        for pattern in _patterns(shape):
            paths = open_paths(shape, pattern)
            for edge, (k, output) in product(paths.skeleton.edges(), enumerate(_composed(paths), 1)):
                if (output.diff(edge.symbol) - derivative(paths, edge, k)).expand():
                    return refuted(str(shape), f"It fails for {edge.name} and pattern {spell(pattern)}.")
    return Finding(
        "holds",
        "symbolic",
        f"all patterns and parameters of {', '.join(map(str, shapes))}",
        ("The statement's z_j^(l-1) is read as z_i^(l-1), as the proof has it.",),
    )


def _quotient(net: Network, x: np.ndarray, edge: Edge) -> Fraction:
    """The first output's derivative. It is affine in one parameter for as long as no gate changes."""
    from exactfd.geometry.points import signs_at

    step = Fraction(1, 1 << 20)
    layers = list(net.layers)
    signs = signs_at(net, x[None])
    while True:
        layer = net.chain()[edge.layer - 1]
        matrix = fractions(layer.matrix).copy()
        matrix[edge.target - 1, edge.source - 1] += step
        layers[edge.layer - 1] = DenseLayer(matrix, layer.has_bias, layer.relu)
        if (signs_at(moved := Network(layers), x[None]) == signs).all():
            return (moved(x)[0] - net(x)[0]) / step
        step *= step


@given()
def backpropagation_on(net: Network, derivative: Derivative = OpenPaths.derivative) -> Finding:
    import sympy

    from exactfd.geometry.points import signs_at

    if net.parameters > _MOST_PARAMETERS:
        raise InputError(f"the network has more than the limit of {_MOST_PARAMETERS:,} parameters")
    rng = np.random.default_rng(0)
    count = 0
    drawn = rng.normal(size=(20 * _POINTS, net.inputs))
    points = drawn[signs_at(net, drawn).all(axis=1)][:_POINTS]
    if not len(points):
        return Finding("not-checkable", "none", f"a neuron is 0 at each of {len(drawn)} random points")
    for x in points:
        paths = open_paths(net, at=x)
        edges = [edge for edge in paths.skeleton.edges() if isinstance(edge, Edge)]  # in a chain, all
        at_x = dict(zip(paths.inputs, map(sympy.Rational, x), strict=True))
        live = [edge for edge in edges if paths.outgoing(edge.layer, edge.target)] or edges
        short = [edge for edge in live if _terms(paths, edge) <= _MOST_PATHS]
        for edge in (short[i] for i in rng.permutation(len(short))[:_EDGES]):
            summed = substitute(derivative(paths, edge, 1), net).xreplace(at_x)
            if summed != sympy.Rational(_quotient(net, x, edge)):
                return refuted("this network", f"It fails for {edge.name} at {x.tolist()}.")
            count += 1
    if not count:
        raise InputError(f"each derivative has more than the limit of {_MOST_PATHS:,} paths")
    return Finding(
        "holds", "sampled", f"this network: {count} derivatives against exact difference quotients"
    )


def _terms(paths: OpenPaths, edge: Edge) -> int:
    return paths.incoming(edge.layer - 1, edge.source).count + paths.outgoing(edge.layer, edge.target).count


def worked_derivative(thorough: bool, parameter: str = "w^2_32") -> Finding:
    shape = (1, 3, 3, 3, 1)
    paths = open_paths(shape, "111,111,111,1")
    outgoing = sum(map(_product, ("w^4_11 w^3_21", "w^4_21 w^3_22", "w^4_31 w^3_23")))
    printed = (_product("w^1_13 x") + _product("b^1_3")) * outgoing
    found = paths.derivative(parameter), _composed(paths)[0].diff(Edge.of(parameter).symbol)
    holds = not any((value - printed).expand() for value in found)
    return judged(holds, "symbolic", "all neurons on", f"dF/d{parameter} = {found[0]}")


def four_graphs(thorough: bool, kind: str = "input_paths") -> Finding:
    shape = (1, 3, 3, 1)
    whole = open_paths(shape, "110,011,1")
    parts = [open_paths(shape, (a, b, "1")) for a, b in product(("010", "100"), ("001", "010"))]

    def surplus(name: str) -> Any:
        return sum(getattr(part, name).sum() for part in parts) - getattr(whole, name).sum()

    return judged(
        not surplus(kind),
        "symbolic",
        "these five patterns",
        f"As the thesis notes, paths from biases do not add up: {surplus('bias_paths')} is left over.",
    )


def _deep(net: Network) -> Decision:
    deep = sum(layer.relu for layer in net.chain()[:-1]) > 1
    return either(deep, "two or more hidden layers", "fewer than two hidden layers with a ReLU")


@given(_deep)
def four_graphs_on(net: Network) -> Finding:
    found = relations_of(net)
    broken = found.broken_by(found.slopes())
    details = [f"It fails for {found.equation(relation, 'm')}." for relation in broken[:1]]
    scope = f"this network: all {len(found):,} basic relations among its regions' open paths"
    return judged(not broken, "exhaustive", scope, *details)


CLAIMS = [
    Claim("liang-fig-1.1", "Pattern 010,101,1 of (1,3,3,1) has two open paths from the input", figure),
    Claim(
        "liang-2.1.2",
        "In (1,n,1), second-layer weight columns are combinations of the first layer's",
        columns,
        columns_on,
    ),
    Claim(
        "liang-2.1.5",
        "A partial derivative is the incoming paths times the outgoing paths",
        backpropagation,
        backpropagation_on,
    ),
    Claim("liang-2.1.6", "The worked derivative by w^2_32 in (1,3,3,3,1)", worked_derivative),
    Claim(
        "liang-2.2.1",
        "In a deeper network open input paths add up, and so slopes do: G is the sum of four graphs",
        four_graphs,
        four_graphs_on,
    ),
]
