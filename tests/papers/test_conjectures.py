import itertools

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import exactfd as fd
from exactfd import strategies
from exactfd.symbolic import generic, transversal
from tests import reference


@given(strategies.generic_networks())
def test_generic_networks_are_generic(net):
    assert generic(net) and transversal(net)
    assert all(layer.weights.all() for layer in net.layers)


def test_most_degenerate_networks_are():
    seen = []
    fd.falsify(
        lambda net: seen.append(bool(generic(net) and transversal(net))),
        strategies.degenerate_networks(),
        examples=60,
    )
    assert sum(seen) < len(seen) / 3


@given(st.data())
def test_sizes_are_kept(data):
    shape = data.draw(strategies.architectures(inputs=2, hidden_layers=(0, 2), width=(3, 4), outputs=(1, 2)))
    assert shape[0] == 2 and len(shape) <= 4 and set(shape[1:-1]) <= {3, 4}
    assert tuple(map(len, data.draw(strategies.patterns(shape)))) == shape[1:]
    net = data.draw(strategies.networks(shape, biases=False, output_relu=True))
    assert net.architecture == shape and net.output_relu and net.layers[0].biases is None


def test_theorem_2_1_16_is_refuted_unaided():
    def theorem(net):
        assume(fd.relations(net).nontrivial)
        return fd.dimension(net).value <= 2 * net.architecture[1]

    shallow = strategies.architectures(inputs=1, hidden_layers=1)
    search = fd.falsify(theorem, strategies.generic_networks(shallow, output_relu=True))
    assert search.found and search.finished and search.discarded
    assert search.counterexample.architecture == (1, 2, 1) and reference.dimension(search.counterexample) == 5
    assert "s(" in repr(search)


def test_a_true_conjecture_reports_the_effort():
    search = fd.falsify(
        lambda net: net([1])[0] >= 0, strategies.networks((1, 2, 1), output_relu=True), examples=40
    )
    assert (search.found, search.counterexample, search.tried) == (False, None, 40)
    assert repr(search) == "no counterexample in 40 examples"


def test_asserts_shrink_and_other_errors_are_raised():
    def small(number):
        assert number < 17

    assert fd.falsify(small, st.integers()).counterexample == 17
    with pytest.raises(ZeroDivisionError):
        fd.falsify(lambda number: 1 / number, st.integers())


def test_the_budget_impossible_assumptions_and_fickle_predicates():
    assert not fd.falsify(bool, budget=0).finished
    search = fd.falsify(lambda number: assume(False), st.integers(), examples=5)
    assert not search and search.tried == 0 and search.discarded
    calls = itertools.count()
    with pytest.raises(fd.InputError, match="different answers"):
        fd.falsify(lambda number: next(calls) > 0, st.integers())


def test_refusals():
    for call in (
        lambda: fd.falsify(3),
        lambda: fd.falsify(bool, examples=0),
        lambda: fd.falsify(bool, "wide"),
        lambda: fd.falsify(bool, (100, 100, 1)),
        lambda: strategies.architectures(width=(3, 2)),
    ):
        with pytest.raises(fd.InputError):
            call()
