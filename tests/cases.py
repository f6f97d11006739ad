"""Small degenerate networks for all the tests: a named table, and a seeded generator.

A *case* is a pair (network, box); the box is None or a list of (low, high), with None for an infinite end.
"""

import math
import random
from fractions import Fraction
from itertools import pairwise

from exactfd.core.normalisation import Normalisation
from exactfd.network import Network

ULP_ABOVE_ONE = math.nextafter(1, 2)
SUBNORMAL = 5e-324
SQUARE = [(-1, 1), (-1, 1)]


def _case(*hidden, box=None, **options):
    """The given hidden layers under one output with unrelated weights."""
    output = [[(-1) ** i * (i + 2) for i in range(len(hidden[-1][0]))]], [1]
    return Network([*hidden, output], **options), box


def _scaled(layer, factor):
    return [[w * factor for w in row] for row in layer[0]], [b * factor for b in layer[1]]


_TRIANGLE = [[1, 0], [0, 1], [-1, -1]], [0, 0, 1]
_MIXER = [[1, -2, 1], [-1, 1, 3]], [-1, -2]

CASES = {
    "no gates": (Network([([[1, 2]], [3])]), None),
    "one neuron": _case(([[1]], [0])),
    "generic": _case(_TRIANGLE, _MIXER),
    "absolute value": _case(([[1], [-1]], [0, 0])),
    "repeated wall": _case(([[1, 2], [2, 4], [1, -1]], [1, 2, 0]), _MIXER),
    "opposite walls": _case(([[1, 2], [-1, -2], [1, -1]], [1, -1, 0]), _MIXER),
    "parallel walls": _case(([[1, 1], [1, 1], [-2, -2]], [0, 1, 1]), _MIXER),
    "concurrent walls": _case(([[1, 0], [0, 1], [1, 1], [1, -1]], [-1, -2, -3, 1])),
    "zero biases": _case((_TRIANGLE[0], [0, 0, 0]), (_MIXER[0], [0, 0])),
    "no biases": (Network([(_TRIANGLE[0], None), (_MIXER[0], None), ([[1, -1]], None)]), None),
    "dark layer": (Network([([[1], [2]], [0, -1]), ([[1, -3]], None), ([[2]], None)], True), None),
    "zeroed neuron": _case(([[1, 0], [0, 0], [1, 1]], [0, 0, 1]), _MIXER),
    "constant neurons": _case(([[0, 0], [0, 0], [1, 1]], [1, -1, 1]), _MIXER),
    "all zero": _case(([[0, 0], [0, 0]], [0, 0]), ([[0, 0]], [0])),
    "cancelling neurons": _case(([[1, 1], [1, 1], [1, 0]], [1, 1, 0]), ([[1, -1, 0], [1, -1, 1]], [0, 0])),
    "wall on an earlier wall": _case(_TRIANGLE, ([[1, 0, 0], [1, -1, 0]], [0, 0])),
    "never on": _case(_TRIANGLE, ([[-1, -1, -1], [1, -1, 2]], [-1, -1])),
    "always on": _case(_TRIANGLE, ([[1, 1, 1], [1, -1, 2]], [1, -1])),
    "ignored direction": _case(([[1, 1, 2], [2, 2, -1], [1, 1, 1]], [1, 0, -1]), _MIXER),
    "narrow first layer": _case(([[1, -2, 3, 1, 2]], [1]), ([[1], [-1]], [-1, 2])),
    "walls on the box": _case(([[1, 0], [0, -1], [1, 1], [1, -1]], [1, 1, -2, 0]), box=SQUARE),
    "half-infinite box": _case(_TRIANGLE, _MIXER, box=[(0, None), (None, Fraction(1, 3))]),
    "strip": _case(([[1, 0], [2, 0]], [0, -1]), box=[(-1, 1), (None, None)]),
    "thin box": _case(_TRIANGLE, _MIXER, box=[(1, 1 + Fraction(1, 10**30)), (-1, 1)]),
    "huge box": _case(_TRIANGLE, _MIXER, box=[(-(10**400), 10**400)] * 2),
    "walls one ulp apart": _case(([[1, 1], [1, 1], [1, ULP_ABOVE_ONE]], [1, ULP_ABOVE_ONE, 1]), _MIXER),
    "layer scaled up": _case(_scaled(_TRIANGLE, 2**30), _MIXER),
    "layer scaled down": _case(_scaled(_TRIANGLE, 2.0**-200), _MIXER),
    "overflow": _case(_scaled(_TRIANGLE, 2.0**1000), _scaled(_MIXER, 2.0**1000)),
    "beyond floats": _case(_scaled(_TRIANGLE, Fraction(1, 10**400)), _scaled(_MIXER, 10**400)),
    "subnormal weights": _case(([[SUBNORMAL, 1], [1, SUBNORMAL], [SUBNORMAL, 0]], [0, SUBNORMAL, 1]), _MIXER),
    "decimals": _case(([["0.1", "0.2"], ["0.3", "0.6"], ["1/3", -1]], ["0.3", "0.9", 0]), _MIXER),
    "linear first layer": _case((*_TRIANGLE, False), _MIXER),
    "linear bottleneck": _case(_TRIANGLE, ([[1, -2, 1]], [0], False), ([[1], [-1]], [-1, 0])),
    "output relu": _case(_TRIANGLE, _MIXER, output_relu=True),
    "several outputs": (Network([_TRIANGLE, _MIXER], output_relu=True), SQUARE),
    "octahedron": _case(
        ([[a, b, c] for a in (1, -1) for b in (1, -1) for c in (1, -1)], [1] * 8), box=[(-1, 1)] * 3
    ),
    "four inputs": _case(
        ([[1, 0, 0, 0], [0, 1, 0, 0], [1, 1, 1, 1], [1, -1, 1, -1]], [0, 0, 0, 0]),
        ([[1, 1, -1, 0]], [0]),
        box=[(-1, 1)] * 4,
    ),
    "normalised and clamped": _case(
        _TRIANGLE,
        _MIXER,
        input_map=Normalisation.of(["1/3", -2], [1, "0.1"]),
        output_map=Normalisation.of([5], [-1]),
        clamp=[(-9, 9), (None, 2)],
    ),
}


def random_case(seed, inputs=3, width=3, depth=3):
    """A case with at most so many inputs, neurons a layer and hidden layers; most are degenerate."""
    rng = random.Random(seed)
    net = random_network(rng, inputs, width, depth)
    return net, random_box(rng, net.inputs)


def random_network(rng, inputs=3, width=3, depth=3):
    """`rng` is a `random.Random`."""
    hidden = [rng.randint(1, width) for _ in range(rng.randint(1, depth))]
    widths = [rng.randint(1, inputs), *hidden, rng.choice([1, 1, 1, 2, 3])]
    draw = rng.choice(
        [
            lambda: rng.randint(-1, 1),
            lambda: rng.randint(-2, 2),
            lambda: rng.randint(-5, 5),
            lambda: Fraction(rng.randint(-4, 4), rng.choice([1, 2, 3, 10])),
            lambda: rng.gauss(0, 1),
        ]
    )
    biases = rng.choice(["drawn"] * 5 + ["zero", "none", "mixed", "mixed"])
    layers = []
    for fan_in, fan_out in pairwise(widths):
        rows = [[Fraction(draw()) for _ in range(fan_in + 1)] for _ in range(fan_out)]
        while rng.random() < 0.3:
            _spoil(rng, rows)
        kind = rng.choice(["drawn", "zero", "none"]) if biases == "mixed" else biases
        bias = None if kind == "none" else [row[-1] * (kind == "drawn") for row in rows]
        relu = rng.random() < (0.9 if len(layers) < len(hidden) else 0.25)
        layers.append(([row[:-1] for row in rows], bias, relu))
    return Network(layers)


def random_box(rng, inputs):
    """None, a cube, or sides that are small rationals or infinite."""
    kind = rng.random()
    if kind < 0.6:
        return None if kind < 0.4 else [(-1, 1)] * inputs
    ends = [-2, -1, Fraction(-1, 2), 0, Fraction(1, 3), 1, 3]
    sides = [sorted(rng.sample(ends, 2)) for _ in range(inputs)]
    return [tuple(None if rng.random() < 0.25 else end for end in side) for side in sides]


def _spoil(rng, rows):
    """Make the rows [W | b] of a layer degenerate in one way."""
    i, j, other = rng.randrange(len(rows)), rng.randrange(len(rows[0])), rng.choice(rows)
    kind = rng.choice(
        ["multiple", "multiple", "parallel", "sum", "row", "column", "ulp", "scale", "subnormal"]
    )
    if kind == "multiple":
        factor = rng.choice([1, -1, 2, -3])
        rows[i] = [factor * w for w in other]
    elif kind == "parallel":
        rows[i] = [*other[:-1], rows[i][-1]]
    elif kind == "sum":
        rows[i] = [v + w for v, w in zip(other, rng.choice(rows), strict=True)]
    elif kind == "row":
        rows[i] = [Fraction(0)] * len(other)
    elif kind == "column":
        for row in rows:
            row[j] = Fraction(0)
    elif kind == "ulp":
        rows[i] = list(other)
        rows[i][j] = Fraction(math.nextafter(other[j], rng.choice([-math.inf, math.inf])))
    elif kind == "scale":
        factor = Fraction(2) ** rng.choice([30, -200])
        rows[:] = [[factor * w for w in row] for row in rows]
    else:
        rows[i][j] = Fraction(SUBNORMAL) * rng.choice([-1, 1, 3])
