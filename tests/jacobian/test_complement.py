"""The Schur complement of a batch, against the plain reference and against the rows written out."""

import json
import random

import numpy as np
import pytest
from flint import nmod_mat

import exactfd as fd
from exactfd.certificates import dimension_certificate
from exactfd.checker import check_value
from exactfd.core.algebra import matmul, primes
from exactfd.core.budget import Budget
from exactfd.core.passes.modular import Frozen
from exactfd.geometry.points import signs_at
from exactfd.jacobian import entries
from exactfd.jacobian.complement import BatchComplement
from exactfd.jacobian.entries import BatchJacobian
from exactfd.jacobian.relations import RowList, with_constant
from exactfd.rank import policy
from tests import reference, reference_graphs
from tests.cases import random_case
from tests.graphs import random_graph_case
from tests.stress import lattice_points, only, with_vanishing_weights


def check(net, points, p, largest_side=10_000):
    """Compare with flint on the whole Jacobian, and return the complement."""
    rows = RowList(net, signs_at(net, points) > 0, with_constant(points))
    listed = rows.rows(np.arange(rows.count), p)
    whole = Frozen(net, p).rows(listed.gates, listed.x, listed.y, np.arange(net.parameters))
    jacobian = BatchJacobian(net, rows.gates, rows.points, p, Budget())
    complement = BatchComplement(jacobian, largest_side, Budget())
    for found in complement.independent_rows():
        assert nmod_mat(whole[found].tolist(), p).rank() == len(found)
    if complement.complete:
        assert len(found) == nmod_mat(whole.tolist(), p).rank()
    relations = complement.relations(rows.count)
    if relations is not None:
        assert not matmul(relations, whole, p).any()
        assert nmod_mat(relations.tolist(), p).rank() == len(relations) == rows.count - len(found)
    return complement


def sparse_points(count, inputs, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(count, inputs)) * (rng.random((count, inputs)) < rng.random(inputs) ** 2)


@pytest.mark.parametrize("p", [3, next(primes())])
@pytest.mark.parametrize("count", [1, 9, 40, 150])
@pytest.mark.parametrize("architecture", [(12, 9, 5, 3), (12, 3, 6, 5), (2, 12, 12, 1), (7, 4)])
def test_rank_and_relations_are_those_of_the_whole_jacobian(architecture, count, p):
    check(fd.Network.random(architecture, count), sparse_points(count, architecture[0]), p)


def test_a_complement_of_several_blocks():
    complement = check(fd.Network.random((30, 24, 8, 4), 0), sparse_points(170, 30), next(primes()))
    assert len(complement.local_rows) > 80 and complement.columns > 512


@pytest.mark.parametrize("seed", range(30))
def test_any_circuit(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(entries, "_MOST_KEPT", 0)
    net = random_graph_case(seed)[0].contrasts
    check(net, sparse_points(1 + seed % 12, net.inputs, seed), next(primes(net.denominator)))


@pytest.mark.parametrize("side", ["complement", "complement alone"])
@pytest.mark.parametrize("seed", range(24))
def test_values_and_certificates(seed, side):
    rng = random.Random(seed)
    plain = reference_graphs if seed % 2 else reference
    net = random_graph_case(seed)[0] if seed % 2 else random_case(seed)[0]
    if seed % 4 == 0:
        net = with_vanishing_weights(net, rng)
    points = lattice_points(net, rng)
    with only(side):
        result = fd.dimension(net, None, points, "off")
    assert result.value == plain.dimension(net, None, points)
    assert result.status == "proved" or side == "complement alone"
    assert check_value(json.loads(json.dumps(dimension_certificate(result)))).valid


def test_repeated_points_are_proved_past_the_limits_of_the_plain_proofs():
    points = np.random.default_rng(0).normal(size=(1500, 1500))
    points[-1] = points[0]
    result = fd.dimension(fd.Network.random((1500, 64, 10), 0), points=points)
    assert policy.MAX_ROWS < 15_000
    assert (result.value, result.status) == (14_990, "proved")


@pytest.mark.parametrize(("limit", "value"), [("MAX_SIDE", 20), ("MAX_ENTRIES_HELD", 1000)])
def test_past_a_limit_of_memory_there_is_a_lower_bound_and_no_guess(limit, value, monkeypatch):
    net = fd.Network.random((6, 8, 8, 2), 0)
    points = sparse_points(200, 6)
    truth = fd.dimension(net, points=points).value
    monkeypatch.setattr(policy, limit, value)
    with only("complement alone"):
        result = fd.dimension(net, points=points)
    assert 0 < result.lower < truth <= result.upper
    assert (result.status, result.error_bound) == ("bounded", None)
    assert "cannot close the gap" in result.notes[-1]
    assert "memory" in result.notes[-1]
