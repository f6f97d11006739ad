from fractions import Fraction

import numpy as np
import pytest
from flint import nmod_mat
from hypothesis import given
from hypothesis import strategies as st

from exactfd import Network
from exactfd.core.algebra import Echelon, matmul, primes, rank, residues

P = next(primes())


@pytest.mark.parametrize("p", [3, P])
@pytest.mark.parametrize(
    ("height", "width", "planted"), [(1, 1, 0), (5, 9, 3), (150, 90, 70), (330, 600, 300), (620, 1250, 410)]
)
def test_echelon_form_is_flints(height, width, planted, p):
    rng = np.random.default_rng(height)
    left = rng.integers(0, p, (height, planted)) * (rng.random((height, planted)) < 0.5)
    matrix = matmul(left, rng.integers(0, p, (planted, width)) * (rng.random(width) < 0.9), p)
    space = Echelon(width, p)
    fresh = np.concatenate([space.add(part) for part in np.array_split(matrix, 3)])
    form, expected = nmod_mat(matrix.tolist(), p).rref()
    form = np.array([int(entry) for entry in form.entries()]).reshape(height, width)
    assert space.rank == expected == rank(matrix[fresh], p) == fresh.sum()
    assert (form[:expected, space.free] == space.tail[np.argsort(space.pivots)]).all()
    assert not matmul(matrix, space.kernel().T, p).any()


@pytest.mark.parametrize("height", [2, 70])
def test_sums_of_the_largest_residues_do_not_overflow(height):
    full = np.full((height, 1000), P - 1)
    assert (matmul(full, full.T, P) == 1000).all()


@pytest.mark.parametrize("shape", [(259, 505, 67), (17, 253, 1001), (513, 16, 513)])
def test_large_products_with_ragged_edges_are_flints(shape):
    rng = np.random.default_rng(0)
    a = rng.integers(0, P, shape[:2])
    b = rng.integers(0, P, shape[1:])
    expected = nmod_mat(a.tolist(), P) * nmod_mat(b.tolist(), P)
    assert matmul(a, b, P).ravel().tolist() == list(map(int, expected.entries()))


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_float_has_the_residue_of_its_exact_value(x):
    exact = Fraction(x)
    expected = exact.numerator * pow(exact.denominator, -1, P) % P
    assert residues(np.array([x]), P)[0] == residues(np.array([exact]), P)[0] == expected


def test_primes_avoid_the_denominators():
    assert next(primes(Network([([[Fraction(1, P)]], None)]).denominator)) < P
