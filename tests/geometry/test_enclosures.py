"""The error bounds themselves, against exact rationals: a loose sign rarely shows in a count."""

import math
from fractions import Fraction

import numpy as np
import pytest

from exactfd import boundary
from exactfd.core.numbers import fractions
from exactfd.geometry import regions
from exactfd.geometry.cutter.driver import Cutter
from exactfd.geometry.cutter.locate import Locator
from exactfd.geometry.cutter.plan import Plan
from exactfd.geometry.cutter.state import RAY, cell_rows
from exactfd.network import Network
from tests import reference
from tests.cases import CASES, random_case
from tests.geometry.test_linear import by_programs


def cells(net, box, most=40):
    """For some regions: the cutter, stopped at the region."""
    plan = Plan(net, net.inner_box(box))
    locator, packed = Locator(plan), Cutter(plan).take(20_000)
    for i in range(0, len(packed), len(packed) // most + 1):
        locator.visit(packed, i)
        yield locator.cutter


def encloses_a_multiple(stored, ray):
    low, high = Fraction(0), math.inf
    for x, error, true in zip(stored, stored[len(ray) :], ray, strict=False):
        if error == math.inf:
            continue
        if true:
            ends = sorted((Fraction(x) + sign * Fraction(error)) / true for sign in (-1, 1))
            low, high = max(low, ends[0]), min(high, ends[1])
        elif abs(x) > error:
            return False
    return low <= high and high > 0


GENERIC = [
    (Network.random(a, 5), box) for a in [(2, 20, 20, 20, 1), (4, 7, 7, 1)] for box in (None, (0.1, 0.7))
]


def test_each_stored_ray_encloses_the_true_one():
    for net, box in [*GENERIC, *CASES.values(), *map(random_case, range(100))]:
        for cutter in cells(net, box):
            s, rows = cutter.state, cell_rows(cutter.state)
            rays = cutter.exact.rays(s, [cutter.exact.walls(s, row) for row in rows])
            assert all(
                encloses_a_multiple(s.rays[row[RAY]].tolist(), ray)
                for row, ray in zip(rows, rays, strict=True)
            )


@pytest.mark.parametrize(
    "entry", [Fraction, lambda x: Fraction(x) / 3, lambda x: x * 2.0**-1060 if x > 0.3 else x]
)
def test_each_stored_form_encloses_the_true_one(entry):
    convert = np.frompyfunc(entry, 1, 1)
    net = Network([(convert(a.weights), convert(a.biases)) for a in Network.random((2, 9, 11, 6, 1)).layers])
    for cutter in cells(net, (-1, 1), most=10):
        forms = fractions(np.identity(3))
        for k, layer in enumerate(net.layers[:-1]):
            true = fractions(layer.matrix) @ forms
            stored = fractions(cutter.state.forms[:, net.gate_offsets[k] : net.gate_offsets[k + 1]].T)
            assert (abs(stored[:, :3] - true) <= stored[:, 3:]).all()
            assert (stored[:, 3:] < 1e-11).all()
            on = cutter.state.pattern[2 * k + 2] >> np.arange(layer.width) & 1
            forms = np.vstack([true * on[:, None], forms[-1]])


@pytest.mark.parametrize("bits", [4, 10, 16, 20, 24, 25, 26, 27, 30, 40])
def test_the_smallest_value_that_integers_allow_is_not_taken_for_zero(bits):
    # Neighbouring fractions differ by the least possible: the roots on a line, and then in a plane.
    n = 2**bits
    roots = [[n, 1 - n], [n + 1, -n], [2 * n + 1, 1 - 2 * n], [2 * n + 1, 1 - 2 * n]]
    for rows in (
        roots,
        [[n, 0, 1 - n], [0, n + 1, -n], [1, -1, 0], [n, n + 1, 1 - 2 * n], [n + 1, n, 1 - 2 * n]],
    ):
        rows = np.array([rows[0], *rows])  # the repeat is a first doubt, which turns the test for zero on
        net = Network([(rows[:, :-1], rows[:, -1]), (np.ones((1, len(rows))), None)])
        for box in (None, (-1, 2)):
            assert sorted(region.pattern for region in regions(net, box)) == sorted(
                reference.regions(net, box)
            )


def test_nothing_changes_when_the_processor_flushes_subnormals():
    torch = pytest.importorskip("torch")
    tiny = Fraction(1, 2**1060)
    # In the first layer, walls that only subnormal weights tilt; then gates that only such weights feed.
    first = [[1, tiny], [1, -tiny], [tiny, 1]], [0, tiny, -tiny]
    net = Network([first, ([[tiny, 0, -tiny], [1, -1, tiny]], [0, tiny]), ([[1, tiny]], [-tiny])])
    boxes = None, (-1, 1), (-tiny, 3 * tiny)
    expected = [sorted(reference.regions(net, box)) for box in boxes]
    faces = [boundary(net, box).f_vector for box in boxes]
    if not torch.set_flush_denormal(True):
        pytest.skip("this processor cannot flush subnormals")
    try:
        for box, patterns, f_vector in zip(boxes, expected, faces, strict=True):
            for found in (regions(net, box), by_programs(net, box)):
                assert sorted(region.pattern for region in found) == patterns
                assert all(reference.signs_at(net, region.point) == region.pattern for region in found)
            assert boundary(net, box).f_vector == f_vector
    finally:
        torch.set_flush_denormal(False)
