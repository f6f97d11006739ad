from decimal import Decimal
from fractions import Fraction

import flint
import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from exactfd import InputError
from exactfd.core.numbers import exact_array, over_common_denominator, printed_rational, rational, to_json

NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.fractions() | st.integers()


@pytest.mark.parametrize(
    "value",
    [
        *(-0.75, "-3/4", " -6 / 8 ", "-75e-2", "\N{MINUS SIGN}.75", Decimal("-0.75"), Fraction(-3, 4)),
        *(np.float16(-0.75), np.longdouble(-0.75), np.array(-0.75), sympy.Rational(-3, 4), flint.fmpq(-3, 4)),
    ],
    ids=repr,
)
def test_every_kind_of_number(value):
    assert rational(value) == Fraction(-3, 4)
    assert exact_array([[value]], "w").tolist() == [[-0.75]]


def test_a_float_is_binary_unless_taken_as_printed():
    assert rational(0.1) == Fraction(3602879701896397, 2**55)
    assert printed_rational(0.1) == printed_rational(np.float32(0.1)) == Fraction(1, 10)


@pytest.mark.parametrize(
    "value",
    [
        "",
        "1 2",
        "1_0",
        "1/0",
        "0x10",
        "nan",
        "1e999999999",
        "1e-999999999",
        np.inf,
        None,
        1j,
        sympy.pi,
        10**3000,
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_is_no_finite_number_of_sane_size_is_refused_by_place(value):
    with pytest.raises(InputError, match=r"^w, row 2, column 1 "):
        exact_array([[1, 2], [value, 3]], "w")


@given(st.lists(NUMBERS, min_size=1, max_size=4))
def test_arrays_are_exact_and_floats_just_when_all_entries_are(values):
    exact = list(map(Fraction, values))
    for spelling in (
        values,
        list(map(to_json, exact)),
        [f"{2 * x.numerator}/{2 * x.denominator}" for x in exact],
    ):
        array = exact_array(spelling, "w")
        assert list(map(Fraction, array)) == exact
        assert (array.dtype == float) == all(Fraction(float(x)) == x for x in exact)
        assert array.dtype == float or {type(entry) for entry in array} == {Fraction}
    numerators, denominator = over_common_denominator(array)
    assert [Fraction(p, denominator) for p in numerators] == exact


@pytest.mark.parametrize(
    "value", [2**53 + 1, -(2**63), 2**1024, Fraction(1, 2**1075), Fraction(3, 2**1075)], ids=hash
)
def test_numbers_at_the_edge_of_float64_are_not_rounded(value):
    for spelling in [value], [str(value)], np.array([value]):
        assert Fraction(exact_array(spelling, "w")[0]) == value


@pytest.mark.parametrize(
    "values",
    [
        [0.0],
        [0.1, -3.5],
        [4, -8],
        [5e-324],
        [5e-324, -1.7e308, -0.0],
        [2.0**63],
        [-(2.0**63)],
        [2.0**62, 0.5],
    ],
)
def test_many_floats_over_their_least_denominator(values):
    numerators, denominator = over_common_denominator(np.array([values] * 100, float))
    assert denominator == max(Fraction(value).denominator for value in values)
    assert numerators.tolist() == [[Fraction(value) * denominator for value in values]] * 100
    assert {type(entry) for entry in numerators.flat} == {int}


def test_an_array_is_copied():
    original = np.ones(2)
    assert not np.shares_memory(exact_array(original, "w"), original)
