"""The counterexamples to the thesis's claims, as curves."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np

from exactfd.core.numbers import nearest_floats
from exactfd.core.passes import floats
from exactfd.papers.claim import Drawing
from exactfd.plots.curves import Curve, Mark, Panel
from exactfd.symbolic import Relations, formula
from exactfd.symbolic.patterns import spell
from exactfd.symbolic.pieces import Pieces

FORMULA_WIDTH = 4  # a wider network is not written out
_MAX_MARKS = 8  # more labels would cover each other
_SAMPLES = 801


def function(regions: Pieces, used: Sequence[int], moral: str) -> Drawing:
    """The graph of a (1, n, 1) network, with the pattern and the slope in the regions `used`."""
    net = regions.net
    places = nearest_floats(regions.points[list(used)])
    margin = max(1.0, float(np.ptp(places)) / 4)
    x = np.linspace(places.min() - margin, places.max() + margin, _SAMPLES)
    heights = floats.outputs(net, places)[:, 0]
    slopes = regions.slopes().ravel()
    marks = []
    for region, place, height in zip(used[:_MAX_MARKS], places[:, 0], heights, strict=False):
        pattern = spell(tuple(bits[region] for bits in regions.layers()))
        marks.append(Mark(place, height, f"{pattern:.16}\nslope {float(slopes[region]):.3g}"))
    curve = Curve("", x, floats.outputs(net, x[:, None])[:, 0])
    name = f"$F(x) = {formula(net)}$. " if net.hidden <= FORMULA_WIDTH else ""
    return Drawing(name + moral, Panel([curve], {"xlabel": "x", "ylabel": "F(x)"}, marks=marks))


def ones(found: Relations) -> Drawing:
    """The number of 1s along a sequence of patterns, with each pattern's coefficient in the relation."""
    counts = found.bits.sum(axis=1).tolist()
    places = range(1, len(counts) + 1)
    marks = []
    for place, count, pattern, coefficient in zip(places, counts, found.patterns, found[0], strict=True):
        marks.append(Mark(place, count, f"{spell(pattern)}\n{coefficient:+}"))
    axes = {"xlabel": "region", "ylabel": "number of 1s", "xticks": places, "yticks": sorted(set(counts))}
    caption = "Each pattern, and its coefficient in the one relation. Every peak and every valley takes part."
    return Drawing(caption, Panel([Curve("", places, counts)], axes, marks=marks))


def probabilities(counted: Mapping[int, Fraction], stated: Mapping[int, Fraction]) -> Drawing:
    curves = [
        Curve("as stated", list(stated), list(map(float, stated.values())), "C3s--"),
        Curve("counted", list(counted), list(map(float, counted.values())), "C0o-"),
    ]
    caption = r"The probability of a nontrivial relation, counted over all $2^n$ first patterns."
    return Drawing(caption, Panel(curves, {"xlabel": "n", "ylabel": "probability", "ylim": (0, 1.05)}))


def exponents(orders: Mapping[str, Sequence[Fraction]]) -> list[Drawing]:
    """For each order of the gaps, their means beside the power law through the first two."""
    drawings = []
    places = np.arange(1, 4)
    between = np.linspace(1, 3, _SAMPLES)
    for order, means in orders.items():
        exponent = math.log2(means[1] / means[0])
        curves = [
            Curve(
                "the power law through the first two", between, float(means[0]) * between**exponent, "C3--"
            ),
            Curve("exact mean", places, list(map(float, means[:3])), "C0o"),
        ]
        axes = {"xlabel": "i", "ylabel": "mean gap", "xticks": places}
        caption = f"Six exponential breakpoints, with the gaps {order}. The third mean is off the curve."
        drawings.append(Drawing(caption, Panel(curves, axes)))
    return drawings
