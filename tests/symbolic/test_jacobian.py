from itertools import product

import numpy as np
import pytest
import sympy
from flint import fmpz_mat

import exactfd as fd
from exactfd.symbolic import with_identifiers
from exactfd.symbolic.jacobian import evaluation
from tests import reference

SMALL = [
    ((1, 2, 1), ["01", "11", "10"]),
    ((1, 1, 1, 1), ["0,1", "1,1", "1,0"]),
    ((1, 2, 1, 1), ["01,1", "11,1", "11,0"]),
    ((2, 2, 1), ["01", "11"]),
    ((1, 1, 2), ["1,10", "1,11", "0,11"]),
    ((1, 2, 1), ["11"]),
    ((1, 2, 1), ["00", "00,0"]),
]


@pytest.mark.parametrize(("shape", "patterns"), SMALL)
def test_the_matrix_is_that_of_the_path_sums(shape, patterns):
    found = fd.symbolic_jacobian(shape, patterns)
    rows = []
    for pattern, output in product(patterns, range(1, shape[-1] + 1)):
        paths = fd.open_paths(shape, pattern)
        f = with_identifiers(paths.function(output))
        terms = [*(f.diff(x) for x in paths.inputs), f.subs(dict.fromkeys(paths.inputs, 0))]
        rows += [[sympy.expand(term.diff(p)) for p in found.parameters] for term in terms]
    assert found.matrix == sympy.Matrix(rows) == sympy.sympify(str(found.matrix))
    assert found.rank == found.matrix.to_DM().to_field().rank()
    assert len(found.row_labels) == len(rows)


@pytest.mark.parametrize(("shape", "patterns"), SMALL)
def test_the_rank_drops_just_under_the_conditions(shape, patterns):
    found = fd.symbolic_jacobian(shape, patterns)
    matrix = sympy.lambdify(found.parameters, found.matrix.tolist(), "math")
    conditions = sympy.lambdify(found.parameters, found.drops, "math")
    dropped = 0
    for point in np.random.default_rng(0).integers(-1, 3, (1500, len(found.parameters))).tolist():
        predicted = any(not any(values) for values in conditions(*point))
        assert predicted == (fmpz_mat(matrix(*point)).rank() < found.rank)
        dropped += predicted
    assert bool(dropped) == bool(found.drops)
    assert all(part.as_poly().is_irreducible for condition in found.drops for part in condition)


@pytest.mark.parametrize("shape", [(1, 3, 3, 1), (2, 3, 2, 2), (1, 2, 1, 1, 1, 1)])
def test_the_generic_rank_is_the_dimension_of_a_generic_network(shape, monkeypatch):
    monkeypatch.setattr("exactfd.symbolic.jacobian.drops.MAX_ROWS", 0)
    for seed in range(4):
        net = fd.Network.random(shape, seed, "normal")
        found = fd.symbolic_jacobian(shape, list(reference.regions(net)))
        assert found.rank == reference.dimension(net)


def test_an_unlucky_evaluation_is_not_believed(monkeypatch):
    monkeypatch.setattr(evaluation, "rank_at", lambda net, gates: 2)
    found = fd.symbolic_jacobian(*SMALL[0])
    assert (found.rank, found.lower, found.upper) == (None, 2, 5)


def test_the_command(cli):
    arguments = "jacobian", "1,2,1,1", "--pattern", "01,1", "--pattern", "11,1", "--pattern", "11,0"
    expected = fd.symbolic_jacobian(*SMALL[2])
    found = cli(*arguments, "--json").json
    assert found["rank"] == 5 and sympy.Matrix(found["matrix"]) == expected.matrix
    assert sympy.sympify(found["drops"]) == expected.drops
    assert "w1_12 = w2_21 = 0" in cli(*arguments).out
    assert r"\[ w^{1}_{12} = w^{2}_{21} = 0 \]" in cli(*arguments, "--latex").out


def test_bounds_when_the_budget_ends(cli):
    run = cli("jacobian", "1,3,1", "--pattern=010", "--pattern=110", "--pattern=100", "--budget=0", "--json")
    assert (run.status, run.json["rank"], run.json["lower"], run.json["upper"]) == (3, None, 5, 6)


@pytest.mark.parametrize(
    "line", ["1,2,1", "1,2,1 --pattern 0112", "1,40,40,1 --pattern " + "1" * 80, "x --pattern 1"]
)
def test_bad_input_gets_one_line(cli, line):
    run = cli("jacobian", *line.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
