"""The augmented computational graph (Liang, Definition 1.3.13)."""

from typing import Any

from exactfd.errors import InputError
from exactfd.symbolic.notation import BIAS, input_names
from exactfd.symbolic.patterns import Pattern
from exactfd.symbolic.skeleton import Skeleton, skeleton_of
from exactfd.symbolic.writing import LATEX, edges_text

MAX_EDGES = 500_000  # a symbol and networkx's dictionaries take about 1 kB an edge


def graph(architecture: Any, pattern: Any = None) -> Any:
    """The augmented computational graph of an architecture or a network, as a `networkx.DiGraph`.

    Vertex (l, i) is the i-th of layer l, from 1, and (l, 0) is the one that feeds layer l + 1 its biases.
    Vertices have a `layer` and a `kind`; edges a sympy `symbol` and, for a network, an exact `value`.
    With a pattern, vertices also say whether they are `on`, and edges whether they lie on an `open` path.

    >>> g = graph((1, 3, 3, 1))
    >>> g.number_of_nodes(), g.number_of_edges(), g.edges[(1, 2), (2, 3)]["symbol"]
    (11, 22, w^2_23)
    """
    skeleton = skeleton_of(architecture)
    return build_graph(skeleton, None if pattern is None else skeleton.fit(pattern))


def build_graph(skeleton: Skeleton, pattern: Pattern | None, limit: int = MAX_EDGES) -> Any:
    import networkx as nx

    if skeleton.edge_count > limit:
        raise InputError(f"the graph has more than the limit of {limit:,} edges")
    result = nx.DiGraph(architecture=skeleton.widths)
    for layer, width in enumerate(skeleton.widths):
        if layer < skeleton.depth and skeleton.biased[layer]:
            result.add_node((layer, BIAS), layer=layer, kind="bias")
        kind = {0: "input", skeleton.depth: "output"}.get(layer, "hidden")
        result.add_nodes_from(((layer, i) for i in range(1, width + 1)), layer=layer, kind=kind)
    for edge in skeleton.edges():
        ends = (edge.layer - 1, edge.source), (edge.layer, edge.target)
        data = {"symbol": edge.symbol}
        if skeleton.net is not None:
            data["value"] = edge.value(skeleton.net)
        if result.has_edge(*ends):
            data = {key: result.edges[ends][key] + entry for key, entry in data.items()}
        result.add_edge(*ends, **data)
    if pattern is not None:
        _mark(result, pattern)
    return result


def add_labels(result: Any, skeleton: Skeleton) -> None:
    """Give the inputs and the edges a `label` in LaTeX, for a picture."""
    for i, name in enumerate(input_names(skeleton.widths[0]), 1):
        result.nodes[0, i]["label"] = LATEX.variable(name)
    parallel: dict[Any, list[Any]] = {}
    for edge in skeleton.edges():
        parallel.setdefault(((edge.layer - 1, edge.source), (edge.layer, edge.target)), []).append(edge)
    for ends, edges in parallel.items():
        result.edges[ends]["label"] = edges_text(edges, LATEX)


def _mark(result: Any, pattern: Pattern) -> None:
    """The vertices were added layer by layer, so each loop sees a vertex after those that it depends on."""
    reached: dict[Any, bool] = {}
    for (layer, i), data in result.nodes(data=True):
        is_start = layer == 0 or i == BIAS
        data["on"] = is_start or bool(pattern[layer - 1][i - 1])
        fed = any(reached[u] for u in result.pred[layer, i])
        reached[layer, i] = is_start or (data["on"] and fed)
    leads_out: dict[Any, bool] = {}
    for vertex, data in reversed(list(result.nodes(data=True))):
        continues = data["kind"] == "output" or any(leads_out[v] for v in result.succ[vertex])
        leads_out[vertex] = data["on"] and continues
    for u, v, data in result.edges(data=True):
        data["open"] = reached[u] and leads_out[v]
