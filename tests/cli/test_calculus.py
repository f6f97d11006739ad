import pytest

import exactfd as fd


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("1-exp(-r^2) --at 0", {"id": "2", "weighted_id": "0"}),
        ("-x^3", {"id": "3", "weighted_id": "-3*x**3"}),
        ("x*y+1 --at x=1,y=2", {"id": "4/3"}),
        ("x-1 --at 1", {"id": None, "weighted_id": "1"}),
        ("a*x+b --variables x", {"weighted_id": "a*x"}),
        ("max(y1,y2) --of x --of x --at 1", {"id": "1", "rule": "2", "failed": ["-y1 + y2"]}),
        ("r^2+r^3 --represent 0", {"exponent": "2", "power": "x**2/w**2"}),
    ],
)
def test_formulas(cli, arguments, expected):
    found = cli("calculus", *arguments.split(), "--json").json
    assert {key: found[key] for key in expected} == expected


def test_a_network_at_a_kink(cli, tmp_path):
    fd.Network([([[1]], [-1]), ([[3]], [2])]).save(tmp_path / "net.json")
    found = cli("calculus", "--net", tmp_path / "net.json", "--at", 1, "--json").json
    assert found == {"id": ["3/2"], "weighted_id": [3], "inward": [0], "value": [2]}


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "x+",
        "open(x)",
        "9^9^9",
        "x*y --at 1",
        "x --at x=1,x=2",
        "--net 2,2,1",
        "--net 2,2,1 --at 1,1 --along 3",
        "x --theorem 2",
        "x --jsn",
        "--jsn",
        "log(x) --at -1",
        "x*y --represent 0",
    ],
)
def test_bad_input(cli, arguments):
    done = cli("calculus", *arguments.split())
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
