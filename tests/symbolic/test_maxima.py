import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import exactfd as fd
from exactfd.papers import maxima as claims
from exactfd.symbolic.maxima.rewriting import architecture_bound, upper_bound
from tests import reference

KNOWN = {
    (1, 1): 2,
    (1, 1, 1, 1): 4,
    (1, 1, 1, 1, 1): 4,
    (1, 1, 1, 1, 1, 2): 6,
    (1, 2, 1, 1, 1, 1): 7,
    (1, 1, 2, 1, 1, 1): 8,
    (1, 1, 1, 2, 1, 1, 1): 8,
    (1, 2, 1, 1, 2, 1): 10,
    (2, 2, 1, 1, 1, 2, 1): 12,
    (1, 3, 3, 1): 16,
    (1, 6, 6, 1): 49,
}


@pytest.mark.parametrize("output_relu", [False, True])
@pytest.mark.parametrize(("shape", "value"), KNOWN.items())
def test_the_witness_has_the_maximum_by_the_plain_reference(shape, value, output_relu):
    found = fd.maximal_dimension(shape, output_relu=output_relu)
    assert (found.value, found.status, found.computed.value) == (value, "proved", value)
    assert (found.witness.architecture, found.witness.output_relu) == (shape, output_relu)
    assert value > 20 or reference.dimension(found.witness) == value


def test_the_rewrites_remove_each_run():
    for depth in range(9):
        for hidden in product((1, 2, 3), repeat=depth):
            assert upper_bound((1, *hidden, 1)) == claims.by_runs((1, *hidden, 1))


def test_the_table_in_the_manual():
    page = (Path(__file__).parents[2] / "docs" / "maxima.md").read_text()
    rows = re.findall(r"^\| ([\d,]+) \| (\d+) \| (\d+) \| (\d+) \|$", page, re.MULTILINE)
    assert len(rows) > 10
    for shape, bound, runs, value in rows:
        found = fd.maximal_dimension(shape)
        assert (found.architecture_bound, found.computed.value) == (int(bound), int(value)), shape
        assert int(bound) - int(runs) == int(value)
    shapes = [(1, *hidden, 1) for depth in range(1, 5) for hidden in product((1, 2, 3, 4), repeat=depth)]
    assert sum(upper_bound(shape) < architecture_bound(shape) for shape in shapes) == 8


def centred(shape, rng, biases):
    """Every wall is near the image of a few inputs, and small integers make many coincidences."""
    h, layers = rng.integers(-4, 5, (9, shape[0])), []
    for width in shape[1:]:
        w = rng.integers(-3, 4, (width, h.shape[1]))
        b = -(h @ w.T)[rng.integers(9, size=width), range(width)] + rng.integers(-1, 2, width)
        layers.append((w, b if biases else None))
        h = np.maximum(h @ w.T + b * biases, 0)
    return fd.Network(layers)


@pytest.mark.parametrize(
    ("shape", "biases"),
    [((1, 1, 1, 1, 1), True), ((1, 1, 1, 2, 1, 1, 1), True), ((2, 2, 1, 2, 2), False), ((1, 3, 1, 2), False)],
)
def test_no_sample_passes_the_upper_bound(shape, biases):
    rng = np.random.default_rng(0)
    best = max(fd.dimension(centred(shape, rng, biases)).value for _ in range(150))
    assert 2 < best <= upper_bound(shape, biases) < centred(shape, rng, biases).architecture_bound


@pytest.mark.parametrize(
    ("shape", "value"), [((1, 4, 4, 3), 6), ((1, 4, 1, 3), 4), ((1, 1, 4, 3), 3), ((3, 4, 1, 4, 2), 13)]
)
def test_without_biases(shape, value):
    found = fd.maximal_dimension(shape, biases=False)
    assert found.value == reference.dimension(found.witness) == value


def test_a_search_that_is_cut_short_gives_bounds(cli):
    run = cli("architecture", "2,2,2,2,2,2,2,2,2,1", "--no-biases", "--budget", 0, "--json")
    assert (run.status, run.json["maximum"], run.json["status"]) == (3, None, "bounded")
    assert run.json["lower"] < run.json["upper"] == 18


def test_the_theorem_answers_at_any_size():
    found = fd.maximal_dimension((784, 2000, 1, 1, 1, 2000, 10))
    assert found.value == found.architecture_bound - 1 and found.to_json()["lower_from"] == "theorem"
    with pytest.raises(fd.InputError, match="limit"):
        found.witness  # noqa: B018


def test_the_command(cli, tmp_path):
    found = cli("architecture", "1,1,1,2,1,1,1", "--witness", tmp_path / "w.json", "--json").json
    assert cli("architecture", "1,5,4,1", "--witness", tmp_path / "w.nnet").status == 0
    assert cli("dim", tmp_path / "w.nnet", "--json").json["dimension"] == 30
    assert [found[key] for key in ("maximum", "lower", "upper", "architecture_bound")] == [8, 8, 8, 9]
    assert cli("dim", tmp_path / "w.json", "--json").json["dimension"] == 8
    assert "is 16 of at most 16, proved" in cli("architecture", "1,3,3,1").out
    for wrong in (["1,0,1"], ["net.json"], ["1,2,1", "--witness", tmp_path / "absent" / "w.json"]):
        run = cli("architecture", *wrong)
        assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)


def test_a_survey_knows_the_maximum_below_the_architecture_bound():
    found = fd.survey((1, 1, 1, 1, 1), 300, init="normal")
    assert found.architecture_bound == 5 and "exactly 4" in str(found)
    assert "at least" in str(fd.survey((1, 3, 3, 1), 2))


def test_the_claims_hold_and_their_falsified_forms_do_not():
    assert [row.verdict for row in fd.verify("maxima")] == ["holds", "holds"]

    def only_three_in_a_row(shape):
        hidden = shape[1:-1]
        runs = sum(hidden[i : i + 3] == (1, 1, 1) for i in range(len(hidden)))
        return fd.Network.random(shape).architecture_bound - runs

    assert claims.with_biases(False, only_three_in_a_row).scope == "(1, 1, 1, 2, 1, 1, 1)"
    assert claims.without_biases(False, lambda shape: 2 * shape[-1]).verdict == "refuted"
    witness = fd.maximal_dimension((1, 1, 1, 1, 1)).witness
    assert claims.with_biases_on(witness).verdict == "holds"
    assert claims.with_biases_on(witness, lambda shape: 3).verdict == "refuted"
