from fractions import Fraction
from functools import reduce

import numpy as np
import pytest
from flint import fmpz_mat
from hypothesis import given

import exactfd as fd
from exactfd import strategies
from exactfd.core.algebra import primes
from exactfd.errors import OutOfBudget
from exactfd.symbolic import lattice, layer_relations, shallow_network
from exactfd.symbolic.pieces import pieces
from tests import reference
from tests.cases import CASES


def hermite_kernel(vectors):
    form, transform = fmpz_mat(vectors).hnf(True)
    return transform.tolist()[form.rank() :]


def same_lattice(a, b):
    return len(a) == len(b) and (not a or fmpz_mat(a).hnf() == fmpz_mat(b).hnf())


@pytest.mark.parametrize("most", [lattice.MAX_LLL, 0])
def test_the_basis_is_saturated_and_reduced(most, monkeypatch):
    monkeypatch.setattr(lattice, "MAX_LLL", most)
    rng, needed_saturation = np.random.default_rng(0), 0
    for _ in range(150):
        bits = (rng.random((rng.integers(1, 16), rng.integers(1, 10))) < rng.random()).astype(int).tolist()
        found = fd.relations(bits)
        assert same_lattice(found.relations, hermite_kernel(bits))
        assert found.rank == np.linalg.matrix_rank(bits)
        echelon, denominator, _ = fmpz_mat(bits).transpose().rref()
        needed_saturation += any(entry % denominator for entry in echelon.entries())
        basis = np.array(found.relations)
        if found and most:
            r = np.linalg.qr(basis.T, mode="r")
            lengths = r.diagonal() ** 2
            assert (abs(np.triu(r, 1)) <= 0.52 * abs(r.diagonal())[:, None]).all()
            assert (lengths[1:] + r.diagonal(1) ** 2 >= 0.98 * lengths[:-1]).all()
        elif found:
            gram = basis @ basis.T
            assert (2 * abs(np.triu(gram, 1)) <= np.minimum.outer(gram.diagonal(), gram.diagonal())).all()
    assert needed_saturation > 3


def test_a_long_walk_needs_no_large_echelon_form(monkeypatch):
    rng = np.random.default_rng(3)
    for _ in range(40):
        flips = np.identity(width := rng.integers(20, 45), int)[rng.permutation(width + 6) % width]
        flips[rng.integers(len(flips), size=rng.integers(4))] = rng.integers(0, 2, width)
        bits = (np.vstack([rng.integers(0, 2, width), flips]).cumsum(axis=0) % 2).tolist()
        assert same_lattice(fd.relations(bits).relations, hermite_kernel(bits))
    sizes, plain = [], lattice._saturated
    monkeypatch.setattr(lattice, "_saturated", lambda m, budget: sizes.append(m.size) or plain(m, budget))
    found = fd.relations(initial=rng.integers(0, 2, 300))
    assert len(found) == 1 and not (found[0] @ found.bits).any() and max(sizes) < 10


def test_large_denominators():
    bits = np.random.default_rng(1).integers(0, 2, (50, 40)).tolist()
    assert same_lattice(fd.relations(bits).relations, hermite_kernel(bits))


def test_the_route_for_large_matrices_gives_the_same_lattice(monkeypatch):
    monkeypatch.setattr(lattice, "MAX_ONE_CALL", 0)
    rng = np.random.default_rng(4)
    for shape in [(50, 40), (4, 9), *rng.integers(2, 14, (30, 2))]:
        bits = rng.integers(0, 2, shape).tolist()
        assert same_lattice(fd.relations(bits).relations, hermite_kernel(bits))


def test_a_prime_that_hides_a_pivot_is_passed_over(monkeypatch):
    monkeypatch.setattr(lattice, "MAX_ONE_CALL", 0)
    p = next(primes())
    assert abs(lattice.integer_kernel(np.array([[1, 1, 0], [1, 1 + p, 0]]))).tolist() == [[0, 0, 1]]


def test_the_budget_covers_the_lattice_too():
    with pytest.raises(OutOfBudget):
        fd.relations(np.random.default_rng(0).integers(0, 2, (600, 300)), budget=0)


def test_layers_stand_for_their_kronecker_product():
    rng = np.random.default_rng(2)
    for _ in range(30):
        patterns = [[rng.integers(0, 2, width) for width in (3, 2, 2)] for _ in range(14)]
        indicators = [reduce(np.kron, pattern).tolist() for pattern in patterns]
        assert same_lattice(fd.relations(patterns).relations, hermite_kernel(indicators))


def test_a_gram_matrix_past_64_bits():
    tail = ["1" * 16] * 20
    assert fd.relations([[first, *tail] for first in ("01", "11", "10")]).relations == [[1, -1, 1]]


@given(strategies.initial_patterns())
def test_an_initial_pattern_has_the_closed_form(initial):
    expected = (-np.diff([1, *initial, 0])).tolist()
    assert (
        fd.relations(initial=initial).relations
        == fd.relations(shallow_network(initial)).relations
        == [expected]
    )


def test_equations():
    found = fd.relations(["110", "011", "101", "111", "000"])
    assert [found.equation(relation) for relation in found] == ["s5 = 0", "s1 = -s2 - s3 + 2 s4"]
    assert (found.trivial, len(found.nontrivial)) == ([[0, 0, 0, 0, 1]], 1)


@pytest.mark.parametrize("name", CASES)
def test_pieces_have_interior_points_and_true_slopes(name):
    net, box = CASES[name]
    regions = pieces(net, 1000, box)
    assert {tuple(row) for row in regions.signs.tolist()} == set(reference.regions(net, box))
    step = Fraction(1, 2**3000)
    for x, signs, slope in zip(net.user_points(regions.points), regions.signs, regions.slopes(), strict=True):
        assert reference.signs_at(net, x) == tuple(signs)
        for i, direction in enumerate(np.eye(net.inputs, dtype=int).astype(object)):
            for h in (step, -step):
                assert list((np.array(net(x + h * direction)) - net(x)) / h) == list(slope[:, i])


@pytest.mark.parametrize("shape", [(2, 5, 1), (2, 4, 4, 2), (2, 3, 3, 3, 1)])
@pytest.mark.parametrize("output_relu", [False, True])
def test_a_networks_relations_hold_among_its_slopes(shape, output_relu):
    found = fd.relations(fd.Network.random(shape, 3, "normal", output_relu=output_relu))
    slopes = found.slopes()
    assert found.relations and not found.broken_by(slopes)
    slopes[np.flatnonzero(found[0])[0]] += 1
    assert found[0] in found.broken_by(slopes)


def test_each_layer_has_its_distinct_patterns():
    net = fd.Network.random((1, 4, 3, 1), 5, "normal")
    signs = np.array(list(reference.regions(net))) > 0
    for (_, found), bits in zip(layer_relations(net).items(), (signs[:, :4], signs[:, 4:]), strict=True):
        assert sorted(found.bits.tolist()) == np.unique(bits, axis=0).astype(int).tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either"),
        ({"patterns": []}, "one or more"),
        ({"patterns": 3}, "one or more"),
        ({"patterns": ["01", "011"]}, "pattern 2"),
        ({"patterns": ["01"] * 4000}, "limit"),
        ({"initial": "01" * 10**5}, "limit"),
        ({"initial": "01,10"}, "expected one"),
        ({"initial": "01", "box": (0, 1)}, "box"),
        ({"patterns": fd.Network.random((2, 1))}, "no ReLU"),
        ({"patterns": fd.Network.random((4, 30, 1))}, "limit"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(fd.InputError, match=message):
        fd.relations(**arguments)
