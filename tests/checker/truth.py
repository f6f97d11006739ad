"""Whether a certificate's claim is true, decided without its proof and without the checker."""

import json
import math
from fractions import Fraction
from functools import cache, reduce
from itertools import combinations
from pathlib import Path

import numpy as np
from flint import fmpz_mat

import exactfd as fd
from exactfd.checker.migration import to_version_2
from tests import reference, reference_graphs

VERSION_1 = Path(__file__).parent / "version1"
STORED = sorted(path.stem for path in VERSION_1.glob("*.json"))


def as_written(name):
    return json.loads((VERSION_1 / f"{name}.json").read_text())


def stored(name):
    return to_version_2(as_written(name))


def is_true(claim):
    return {"dimension": _bounds, "regions": _count, "relations": _basis, "points": _values}[claim["kind"]](
        claim
    )


def _network(value):
    return fd.load(value)


def _box(claim):
    box = claim.get("box")
    return box and _exact(list(zip(box["low"], box["high"], strict=True)))


def _exact(values):
    return (
        None
        if values is None
        else np.frompyfunc(lambda x: x if x is None else Fraction(x), 1, 1)(np.array(values, object)).tolist()
    )


def _bounds(claim):
    question = {key: value for key, value in claim.items() if key not in ("lower", "upper")}
    return claim["lower"] <= _dimension(json.dumps(question)) <= claim["upper"]


@cache
def _dimension(text):
    claim = json.loads(text)
    net, box, points = _network(claim["network"]), _box(claim), _exact(claim.get("points"))
    if net.softmax or not net.is_chain:
        return reference_graphs.dimension(net, box, points)
    if claim.get("epsilon") is None:
        return reference.dimension(net, box, points, claim["zeros"]) or 0
    kind, *parameters = claim["measure"].values()
    measure = parameters[0] if kind == "data" else f"{kind}:{parameters[0]},{parameters[1]}"
    return fd.effective_dimension(net, claim["epsilon"], measure, box, points, claim["zeros"]).lower


def _count(claim):
    net = _network(claim["network"])
    smooth = [reference.is_smooth(net, signs) for signs in reference.regions(net, _box(claim))]
    return (len(smooth), smooth.count(False)) == (claim["count"], claim["nonsmooth"])


def _basis(claim):
    claim = claim | {"patterns": [pattern.split(",") for pattern in claim["patterns"]]}
    vectors = [
        reduce(np.kron, [np.array([*map(int, word)]) for word in words]).tolist()
        for words in claim["patterns"]
    ]
    rows, count = [[int(Fraction(x)) for x in row] for row in claim["relations"]], len(vectors)
    if claim.get("network"):
        net = _network(claim["network"])
        on = ["".join("01"[s > 0] for s in reference.signs_at(net, x)) for x in _exact(claim["points"])]
        if on != ["".join(words) for words in claim["patterns"]]:
            return False
    minors = (
        fmpz_mat([[row[j] for j in some] for row in rows]).det()
        for some in combinations(range(count), len(rows))
    )
    return (
        fmpz_mat(vectors).rank() == claim["rank"] == count - len(rows)
        and not np.dot(np.array(rows, object).reshape(-1, count), vectors).any()
        and math.gcd(*map(int, minors)) == 1
    )


def _values(claim):
    net, step = _network(claim["network"]), Fraction(1, 10**60)
    for entry in claim["points"]:
        x = np.array(_exact(entry["point"]))
        if list(net(x)) != _exact(entry["values"]):
            return False
        if entry.get("pattern") is not None:
            if entry["pattern"] != "".join("01"[s > 0] for s in reference.signs_at(net, x)):
                return False
            for h in (step, -step):
                slopes = [(np.array(net(x + h * e)) - net(x)) / h for e in np.identity(len(x), dtype=object)]
                if np.transpose(slopes).tolist() != _exact(entry["slopes"]):
                    return False
    return True
