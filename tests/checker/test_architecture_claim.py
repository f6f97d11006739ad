from copy import deepcopy

import pytest

import exactfd as fd
from exactfd.certificates import architecture_certificate
from exactfd.checker import check_value


def certificate(shape, **kind):
    return architecture_certificate(fd.maximal_dimension(shape, **kind))


@pytest.mark.parametrize("output_relu", [False, True])
@pytest.mark.parametrize("biases", [False, True])
@pytest.mark.parametrize(
    "shape",
    [(1, 1), (1, 3, 1), (1, 4, 4, 1), (1, 1, 1, 1, 1, 2), (1, 1, 1, 2, 1, 2, 1, 1, 1), (3, 2, 1, 1, 1, 2, 1)],
)
def test_a_maximum_is_certified(shape, biases, output_relu):
    found = fd.maximal_dimension(shape, biases=biases, output_relu=output_relu)
    verdict = check_value(architecture_certificate(found))
    assert verdict.valid and verdict.claim.endswith(f"is {found.value}"), verdict


def test_past_the_witness_only_the_upper_bound_is_certified(cli, tmp_path):
    run = cli("architecture", "9,500,1,1,1,500,9", "--certificate", tmp_path / "c.json")
    assert run.status == 0 and "upper bound" in run.err
    assert "is at most 10,010" in cli("check", tmp_path / "c.json").out


def test_the_command_writes_one(cli, tmp_path):
    assert cli("architecture", "1,2,1,1,1,1", "--certificate", tmp_path / "c.json").status == 0
    run = cli("check", tmp_path / "c.json")
    assert run.status == 0 and "with biases, is 7" in run.out


@pytest.mark.parametrize(
    "change",
    [
        {"lower": 9, "upper": 9},
        {"lower": 7, "upper": 7},
        {"biases": False},
        {"output_relu": True},
        {"widths": [1, 1, 1, 3, 1, 1, 1]},
        {"widths": [1, 1, 1, 2, 1, 1]},
        {"widths": [1, 1, 1, 2, 1, 1, 0]},
        {"widths": []},
    ],
)
def test_a_changed_claim_is_rejected(change):
    forged = certificate((1, 1, 1, 2, 1, 1, 1))
    forged["claim"] |= change
    assert not check_value(forged)


@pytest.mark.parametrize(
    ("shape", "biases", "rule", "layer"),
    [
        ((1, 1, 1, 1), True, "clamp", 0),
        ((1, 1, 1, 1), True, "clamp", 1),
        ((1, 1, 2, 1, 1, 1), True, "clamp", 3),
        ((1, 2, 1, 1, 1), True, "unimodal", 0),
        ((1, 1, 2, 1, 1), True, "unimodal", 1),
        ((1, 1, 3, 1, 1, 1), True, "unimodal", 1),
        ((1, 1, 3, 1), True, "ray", 1),
        ((1, 3, 1), True, "two-rays", 1),
        ((2, 2, 3, 1), False, "ray", 1),
        ((2, 3, 1), False, "two-rays", 1),
        ((1, 3, 2), False, "two-rays", 2),
        ((2, 1, 1, 1, 1), False, "clamp", 1),
    ],
)
def test_a_rule_is_rejected_where_it_does_not_apply(shape, biases, rule, layer):
    forged = certificate(shape, biases=biases)
    forged["proof"]["rewrites"] = [{"rule": rule, "layer": layer}]
    assert check_value(forged).reason.startswith("rewrites[0]")


def test_the_witness_must_be_a_plain_network_of_the_architecture():
    honest = certificate((1, 1, 1, 1, 1))
    larger = certificate((1, 2, 1))
    for witness, cause in (
        (larger["proof"]["witness"], "widths"),
        (None, "it gives 0"),
        (honest["proof"]["witness"] | {"lower": {"rule": "zero"}}, "it gives 0"),
    ):
        forged = deepcopy(honest)
        forged["proof"]["witness"] = witness
        assert cause in check_value(forged).reason
    honest["proof"]["witness"]["network"]["clamp"] = [[0, 1]]
    assert "clamp" in check_value(honest).reason
