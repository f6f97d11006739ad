"""Expected dimensions: Proposition 2.1.3, restated as 4.1.2, and Lemma 4.1.1."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np

from exactfd.network import Network
from exactfd.papers.claim import Claim, Finding
from exactfd.papers.liang.claims.hypotheses import refuted

_RISK = 1e-9  # of a sampled mean's leaving its interval, by Hoeffding's inequality


def _dimension(net: Network) -> int:
    from exactfd.rank.functional import dimension

    return dimension(net, budget=None).lower


@cache
def bias_free_mean(width: int, output_relu: bool) -> Fraction:
    """The expected dimension, if weights are independent, continuous and symmetric about 0.

    It depends only on how many neurons face right and on the sign of the output on each side.
    """
    total = 0
    for right, sides in product(range(width + 1), product((1, -1), repeat=2)):
        facing = np.where(np.arange(width) < right, 1, -1)
        layers = [(facing[:, None], None), (np.where(facing > 0, *sides)[None], None)]
        total += math.comb(width, right) * _dimension(Network(layers, output_relu))
    return Fraction(total, 4 * 2**width)


def bias_free(thorough: bool, bound: Callable[[int], Fraction | int] = int) -> Finding:
    widths = range(1, (30 if thorough else 8) + 1)
    for n, output_relu in product(widths, (True, False)):
        if (mean := bias_free_mean(n, output_relu)) > bound(n):
            return refuted(
                f"n = {n}", f"The mean is {mean}, {'with' if output_relu else 'without'} the output ReLU."
            )
    means = {relu: ", ".join(str(bias_free_mean(n, relu)) for n in widths[:5]) for relu in (True, False)}
    return Finding(
        "holds",
        "exhaustive",
        f"all n <= {widths[-1]}, for symmetric weights",
        (
            f"It is far from tight. From n = 1 on, the means are {means[True]}.",
            f"With no output ReLU they are {means[False]}.",
        ),
    )


def kinds(parameters: np.ndarray) -> np.ndarray:
    """For rows (w1, w2, b1, b2, v1, v2, c), a number that fixes the dimension of almost every such network.

    It records the initial pattern, and whether the output is on at each breakpoint and toward each end.
    """
    w, b, v, c = np.split(parameters, [2, 4, 6], axis=1)
    order = np.argsort(-b / w, axis=1)
    w, b, v = (np.take_along_axis(part, order, axis=1) for part in (w, b, v))
    bends = [
        (v * np.maximum(b - w * (b / w)[:, [j]], 0) * (np.arange(2) != j)).sum(axis=1) + c[:, 0]
        for j in (0, 1)
    ]
    # Toward an end where no neuron is on, the output stays as at the last breakpoint.
    ends = [(v * np.maximum(side * w, 0)).sum(axis=1) for side in (-1, 1)]
    ends = [np.where(end == 0, bend, end) for end, bend in zip(ends, bends, strict=True)]
    return np.packbits(np.column_stack([w, *bends, *ends]) > 0, axis=1)[:, 0]


def two_neurons(row: np.ndarray) -> Network:
    return Network([(row[:2, None], row[2:4]), (row[None, 4:6], row[6:])], output_relu=True)


def width_two(thorough: bool, bound: Fraction = Fraction(57, 16)) -> Finding:
    count = 4_000_000 if thorough else 200_000
    parameters = np.random.default_rng(0).normal(size=(count, 7))
    _, first, sizes = np.unique(kinds(parameters), return_index=True, return_counts=True)
    mean = float(sizes @ [_dimension(two_neurons(parameters[i])) for i in first]) / count
    margin = 5 * math.sqrt(math.log(2 / _RISK) / (2 * count))  # dimensions lie between 0 and 5
    verdict = "not-checkable"
    if mean + margin <= bound:
        verdict = "holds"
    elif mean - margin > bound:
        verdict = "refuted"
    return Finding(
        verdict,
        "sampled",
        f"{count:,} N(0,1) networks with the output ReLU",
        (
            f"The mean is {mean:.3f} +- {margin:.3f} (at a risk of {_RISK:g}); the bound is {float(bound)}.",
            f"The networks fall into {len(first)} kinds, and the dimension of one of each is proved.",
            "Scaling all biases alike changes no dimension, so their variance does not matter.",
        ),
    )


_BIAS_FREE = "Without biases, (1,n,1) has expected dimension at most n"

CLAIMS = [
    Claim("liang-2.1.3", _BIAS_FREE, bias_free),
    Claim("liang-4.1.1", "(1,2,1) has expected dimension at most 57/16", width_two),
    Claim("liang-4.1.2", _BIAS_FREE + " (2.1.3 again)", bias_free),
]
