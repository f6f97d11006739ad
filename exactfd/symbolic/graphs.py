"""The augmented computational graph (Liang, Definition 1.3.13)."""

from collections.abc import Iterator
from typing import Any

from exactfd.errors import InputError
from exactfd.network import Network, check_architecture
from exactfd.symbolic.notation import BIAS, Edge
from exactfd.symbolic.patterns import Pattern, in_layers, read_pattern, spell

MAX_EDGES = 500_000  # a symbol and networkx's dictionaries take about 1 kB an edge


class Skeleton:
    """The vertices and edges of an architecture, or of a network, whose layers may lack biases or a ReLU."""

    def __init__(self, source: Any) -> None:
        self.net = source if isinstance(source, Network) else None
        self.widths = check_architecture(source) if self.net is None else self.net.architecture
        self.depth = len(self.widths) - 1
        self.biased = [self.net is None or self.net.layers[i].has_bias for i in range(self.depth)]
        # The output may always have a gate, as it has in the thesis.
        self.gated = [self.net is None or self.net.layers[i].relu for i in range(self.depth - 1)] + [True]

    def edges(self) -> Iterator[Edge]:
        """In the order of the network's parameters."""
        for layer in range(1, self.depth + 1):
            sources = [*range(1, self.widths[layer - 1] + 1), *[BIAS] * self.biased[layer - 1]]
            for target in range(1, self.widths[layer] + 1):
                yield from (Edge(layer, source, target) for source in sources)

    def edge(self, spec: Any) -> Edge:
        layer, source, target = edge = Edge.of(spec)
        if not (
            1 <= layer <= self.depth
            and 1 <= target <= self.widths[layer]
            and (self.biased[layer - 1] if source == BIAS else 1 <= source <= self.widths[layer - 1])
        ):
            raise InputError(f"{edge.name} is no parameter of this {','.join(map(str, self.widths))} network")
        return edge

    def fit(self, spec: Any) -> Pattern:
        """A pattern with an entry for every neuron. Those without a ReLU, and an output left out, are on."""
        given = read_pattern(spec)
        if tuple(map(len, given)) == self.widths[1:] and all(
            gated or all(bits) for bits, gated in zip(given, self.gated, strict=True)
        ):
            return given
        widths = [width for width, gated in zip(self.widths[1:], self.gated, strict=True) if gated]
        if len(given) == 1 and len(given[0]) in (sum(widths), sum(widths[:-1])):
            given = tuple(filter(None, in_layers(given[0], widths)))
        lengths = [len(layer) for layer in given]
        if lengths not in (widths, widths[:-1]):
            raise InputError(
                f"the pattern {spell(given):.60} has layers of length {','.join(map(str, lengths)):.60}: "
                f"expected {','.join(map(str, widths))}, of which the output's may be left out"
            )
        layers = iter(given)
        return tuple(
            next(layers, (1,) * width) if gated else (1,) * width
            for width, gated in zip(self.widths[1:], self.gated, strict=True)
        )


def graph(architecture: Any, pattern: Any = None) -> Any:
    """The augmented computational graph of an architecture or a network, as a `networkx.DiGraph`.

    Vertex (l, i) is the i-th of layer l, from 1, and (l, 0) is the one that feeds layer l + 1 its biases.
    Vertices have a `layer` and a `kind`; edges a sympy `symbol` and, for a network, an exact `value`.
    With a pattern, vertices also say whether they are `on`, and edges whether they lie on an `open` path.

    >>> g = graph((1, 3, 3, 1))
    >>> g.number_of_nodes(), g.number_of_edges(), g.edges[(1, 2), (2, 3)]["symbol"]
    (11, 22, w^2_23)
    """
    import networkx as nx

    skeleton = Skeleton(architecture)
    widths, depth = skeleton.widths, skeleton.depth
    if sum((widths[i] + skeleton.biased[i]) * widths[i + 1] for i in range(depth)) > MAX_EDGES:
        raise InputError(f"the graph has more than the limit of {MAX_EDGES:,} edges")
    result = nx.DiGraph(architecture=widths)
    for layer, width in enumerate(widths):
        if layer < depth and skeleton.biased[layer]:
            result.add_node((layer, BIAS), layer=layer, kind="bias")
        kind = "input" if layer == 0 else "output" if layer == depth else "hidden"
        result.add_nodes_from(((layer, i) for i in range(1, width + 1)), layer=layer, kind=kind)
    for edge in skeleton.edges():
        value = {} if skeleton.net is None else {"value": edge.value(skeleton.net)}
        result.add_edge((edge.layer - 1, edge.source), (edge.layer, edge.target), symbol=edge.symbol, **value)
    if pattern is not None:
        _mark(result, skeleton.fit(pattern))
    return result


def _mark(result: Any, pattern: Pattern) -> None:
    for (layer, i), data in result.nodes(data=True):
        data["on"] = layer == 0 or i == BIAS or bool(pattern[layer - 1][i - 1])
    reached = {vertex: data["kind"] in ("input", "bias") for vertex, data in result.nodes(data=True)}
    for vertex in result:  # vertices were added layer by layer
        reached[vertex] |= result.nodes[vertex]["on"] and any(reached[u] for u in result.pred[vertex])
    last_dark = max((layer for layer, bits in enumerate(pattern, 1) if not any(bits)), default=0)
    for u, v, data in result.edges(data=True):
        data["open"] = reached[u] and reached[v] and v[0] > last_dark
