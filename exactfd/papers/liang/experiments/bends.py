"""Figure 2.3: the graph of a (1, 2, 1) network, which bends once for each hidden neuron."""

from collections import Counter
from fractions import Fraction
from itertools import pairwise
from typing import Any

from flint import fmpq

from exactfd.network import Network
from exactfd.papers.context import Context
from exactfd.papers.liang.experiments.common import comparison, network, size
from exactfd.plots.curves import Curve, Panel, draw_curves
from exactfd.rank.univariate import Shallow
from exactfd.rank.univariate.line import fraction

WIDTH = THESIS_BENDS = 2


def _graph(net: Network) -> list[tuple[Fraction, Fraction]]:
    """The exact graph: a point at each end of a region, and one beyond on either side."""
    ends = Shallow(net, net.inner_box()).ends[1:-1]
    reach = max(ends[-1] - ends[0], fmpq(1))
    return [(x, net([x])[0]) for x in map(fraction, [ends[0] - reach, *ends, ends[-1] + reach])]


def _bends(net: Network) -> int:
    slopes = [(y1 - y0) / (x1 - x0) for (x0, y0), (x1, y1) in pairwise(_graph(net))]
    return sum(left != right for left, right in pairwise(slopes))


def figure_2_3(context: Context) -> dict[str, Any]:
    count = size(context, 20, 200, 2000)
    plain = Counter(_bends(network(WIDTH, seed)) for seed in range(count))
    clipped = Counter(_bends(network(WIDTH, seed, output_relu=True)) for seed in range(count))
    if context.out is not None:
        graph = _graph(network(WIDTH, 0))
        x = [float(place) for place, _ in graph]
        y = [float(height) for _, height in graph]
        context.table(f"{context.name}.csv", ["x", "y"], zip(x, y, strict=True))
        curves = [Curve("the network of seed 0", x, y), Curve("bends", x[1:-1], y[1:-1], "ko")]
        panel = Panel(curves, {"xlabel": "input", "ylabel": "output"})
        draw_curves(context.path(f"{context.name}.png"), "Figure 2.3: a (1,2,1) network", panel)
    return comparison(
        plain[THESIS_BENDS] == count,
        f"{THESIS_BENDS} bends",
        f"{THESIS_BENDS} bends in {plain[THESIS_BENDS]:,} of {count:,} networks",
        "every network has that many changes of its exact slope",
        f"{count:,} networks of 1,2,1",
        [f"with the output ReLU, which hides and adds bends: {THESIS_BENDS} in {clipped[THESIS_BENDS]:,}"],
    )
