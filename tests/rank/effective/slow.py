"""Masses and effective dimensions from the tests' reference, with mpmath for the laws."""

import random
from collections import Counter
from fractions import Fraction

import mpmath

from exactfd.core.normalisation import Normalisation
from exactfd.network import Network
from tests import reference
from tests.cases import random_box, random_network
from tests.rank.univariate.test_shallow import reference_rank

mp = mpmath.mp.clone()
mp.dps = 120
INF = float("inf")


def line_case(seed):
    """A degenerate network of one input, sometimes mirrored and clamped, and a box."""
    rng = random.Random(seed)
    net = random_network(rng, inputs=1, depth=rng.choice([1, 3]))
    if rng.random() < 0.3:
        net = Network(net.layers, input_map=Normalisation.of([rng.choice([-2, "1/3"])], [1]), clamp=(-4, 5))
    return net, random_box(rng, 1)


def interval(net, box, signs):
    """The ends of a region of a one-input network, in the user's units."""
    low, high = net.domain(box).sides[0]
    low, high, rest = -INF if low is None else low, INF if high is None else high, iter(signs)
    forms = [(1, 0) if net.input_map is None else (net.input_map.scale[0], net.input_map.shift[0])]
    for layer in net.layers:
        inputs, forms = [*forms, (0, 1)], []
        for row in layer.matrix.tolist():
            a, b = (sum(Fraction(w) * form[k] for w, form in zip(row, inputs, strict=True)) for k in (0, 1))
            sign = next(rest) if layer.relu else 1
            if layer.relu and a:
                low, high = (max(low, -b / a), high) if a * sign > 0 else (low, min(high, -b / a))
            forms.append((a, b) if sign > 0 else (0, 0))
    return low, high


def real(x):
    return mp.mpf(x) if x in (INF, -INF) else mp.mpf(Fraction(x).numerator) / Fraction(x).denominator


def law_masses(net, box, kind, first, second):
    def cdf(x):
        if kind == "uniform":
            return real(min(max(x, first), second) - first) / real(second - first)
        u = (real(x) - first) / second
        return mp.ncdf(max(min(u, 1000), -1000)) if kind == "normal" else mp.atan(u) / mp.pi + 0.5

    ends = {signs: interval(net, box, signs) for signs in reference.regions(net, box)}
    return {signs: cdf(high) - cdf(low) for signs, (low, high) in ends.items()}


def data_masses(net, box, points):
    regions, sides = reference.regions(net, box), net.domain(box).sides

    def inside(point):
        pairs = zip(point, sides, strict=True)
        return all((low is None or low <= x) and (high is None or x <= high) for x, (low, high) in pairs)

    counts = Counter(reference.signs_at(net, point) for point in points if inside(point))
    return {signs: Fraction(counts[signs], len(points)) for signs in regions}


def effective(net, masses, epsilon, zeros=None):
    """The effective patterns, and the dimension over those that count."""
    heavy = [signs for signs, mass in masses.items() if mass >= epsilon]
    counted = [signs for signs in heavy if zeros != "exclude" or reference.is_smooth(net, signs)]
    return heavy, reference_rank(net, counted)
