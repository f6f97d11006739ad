"""Change every field of valid certificates. Whatever the checker then accepts must be true."""

import copy
import json
import random
from fractions import Fraction

import pytest

import exactfd as fd
from exactfd.checker import check_file, check_value
from exactfd.checker.migration import to_version_2
from tests.checker.truth import STORED, VERSION_1, as_written, is_true, stored

ODD = [
    None,
    True,
    -1,
    10**30,
    "",
    "x",
    "1/0",
    "1 2",
    "0.5",
    "1e999999999",
    "\n",
    [],
    [[]],
    [0],
    {},
    {"rule": 1},
]
DELETE = object()


def places(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key), child
        yield from places(child, (*path, key))


def near(value):
    """Changes that mostly keep the type, and so get past the reader."""
    yield DELETE
    if isinstance(value, bool):
        yield not value
    elif isinstance(value, int):
        yield from {value + 1, value - 1, -value, 0} - {value}
    elif isinstance(value, list) and value:
        yield from (value[::-1], [*value, value[-1]], [*value[:-1], value[0]], [], None)
    elif isinstance(value, str) and "/" in value:
        yield from (str(Fraction(value) * 2), str(-Fraction(value)), 0)
    elif isinstance(value, str) and not value.strip("01"):
        yield from (value[:i] + "10"[int(bit)] + value[i + 1 :] for i, bit in enumerate(value))
    elif isinstance(value, str):
        yield from {"off", "exclude", "normal", "cauchy", "known", "breakpoints"} - {value}
    else:
        yield from (0, [0], [[-1, 1]], [[-1, 1]] * 2)


def changed(certificate, path, new):
    root = parent = copy.deepcopy(certificate)
    for key in path[:-1]:
        parent = parent[key]
    if new is DELETE:
        del parent[path[-1]]
    else:
        parent[path[-1]] = new
    return root


def overstated(certificate, side):
    """One bound made false, with a proof of the other that cannot fail."""
    claim, proof = certificate["claim"], certificate["proof"]
    if side == "lower":
        bounds, other = {"lower": claim["lower"] + 1, "upper": 10**6}, {"upper": {"rule": "ceiling"}}
    else:
        bounds, other = {"lower": 0, "upper": claim["upper"] - 1}, {"lower": {"rule": "zero"}}
    return certificate | {"claim": claim | bounds, "proof": proof | other}


def claim_of(certificate):
    return (to_version_2(certificate) if certificate["version"] == 1 else certificate)["claim"]


def corrupt(original, share):
    """Returns how many changed certificates were rejected."""
    rng = random.Random(len(str(original)))
    rejected = 0
    for path, value in places(original):
        for new in [*near(value), *rng.sample(ODD, 2 if share < 1 else len(ODD))]:
            if rng.random() > share:
                continue
            certificate = changed(original, path, new)
            verdict = check_value(certificate)
            assert is_true(claim_of(certificate)) if verdict else verdict.reason.isprintable(), (path, new)
            rejected += not verdict
            if len(path) > 2 and path[:2] in (("proof", "lower"), ("proof", "upper")):
                assert not check_value(overstated(certificate, path[1])), (path, new)
    return rejected


@pytest.mark.parametrize("name", STORED)
def test_version_1_stays_valid(name):
    assert fd.check(VERSION_1 / f"{name}.json")
    assert is_true(stored(name)["claim"])


@pytest.mark.parametrize("name", STORED)
def test_some_corruptions(name):
    assert corrupt(stored(name), 0.08) > 8
    assert corrupt(as_written(name), 0.04) > 2


@pytest.mark.slow
@pytest.mark.parametrize("name", STORED)
def test_all_corruptions(name):
    assert corrupt(stored(name), 1) > 200
    assert corrupt(as_written(name), 1) > 200


@pytest.mark.parametrize("name", [name for name in STORED if stored(name)["claim"]["kind"] == "dimension"])
@pytest.mark.parametrize("side", ["lower", "upper"])
def test_a_bound_off_by_one(name, side):
    verdict = check_value(overstated(stored(name), side))
    assert verdict.reason.startswith(f"{side} bound by ") and "but the claim is" in verdict.reason


@pytest.mark.parametrize(
    ("name", "path", "new", "reason"),
    [
        ("rows-dependencies", ("proof", "upper", "patterns", 5), DELETE, "missing from the list"),
        (
            "rows-dependencies",
            ("proof", "upper", "relations", 2, "entries", 0),
            5,
            "relation 2 does not hold",
        ),
        (
            "rows-dependencies",
            ("proof", "upper", "relations", 1),
            {"places": [0], "entries": [2]},
            "end at the same row",
        ),
        ("rows-dependencies", ("claim", "box"), {"low": [1, 1], "high": [2, 2]}, "not shown to count"),
        ("witnesses", ("proof", "lower", "witnesses", 0), DELETE, "not shown to count"),
        ("witnesses", ("claim", "box"), {"low": [0, 0], "high": [1, 1]}, "not strictly inside the domain"),
        ("witnesses", ("proof", "lower", "prime"), 268435399 - 2, "is not prime"),
        ("rows-kernel", ("proof", "upper", "prime"), 1, "is not prime"),
        ("rows-kernel", ("claim", "network", "tensors", 3, "values", 0), 9, "lower bound by rows"),
        ("batch-dependencies", ("proof", "upper", "points", 0), DELETE, "do not span"),
        ("facts-halve", ("proof", "upper", "facts", 1, "steps", 0), DELETE, "the steps end before"),
        ("facts-farkas", ("proof", "upper", "facts"), [], "is not stationary"),
        ("regions", ("claim", "box"), {"low": [0, 0], "high": [1, 1]}, "it gives"),
        ("relations-plain", ("claim", "relations", 0), [0, 0, 0, 0, 2], "the inverse is wrong"),
        ("points", ("claim", "points", 0, "values", 0), 77, "point 0: the values are"),
        ("points", ("version",), 3, "header: expected 1 or 2, found 3"),
    ],
)
def test_a_rejection_names_its_step(name, path, new, reason):
    assert reason in check_value(changed(stored(name), path, new)).reason


def fuzz(count, path):
    rng = random.Random(count)
    texts = [json.dumps(spelled(name)).encode() for name in STORED for spelled in (as_written, stored)]
    for _ in range(count):
        data = bytearray(rng.choice(texts))
        for _ in range(rng.choice([1, 1, 2, 5])):
            at, donor = rng.randrange(len(data)), rng.choice(texts)
            start = rng.randrange(len(donor))
            data[at : at + rng.choice([0, 1, 1, 8])] = rng.choice(
                [
                    bytes([rng.choice(b'0123456789-.e/,[]{}" \\\0\xff')]),
                    donor[start : start + rng.randrange(12)],
                ]
            )
        path.write_bytes(data)
        if check_file(path):
            assert is_true(claim_of(json.loads(data, parse_float=str))), data


def test_fuzz(tmp_path):
    fuzz(1000, tmp_path / "c.json")


@pytest.mark.slow
def test_long_fuzz(tmp_path):
    fuzz(100_000, tmp_path / "c.json")
