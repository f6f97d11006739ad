"""Proofs that are right but for one hypothesis. Each would prove something false."""

import random
from itertools import product

import numpy as np
import pytest

import exactfd as fd
from exactfd.certificates import dimension_certificate
from exactfd.certificates.document import document
from exactfd.checker import check_value
from exactfd.checker.box import Box, Side
from exactfd.checker.facts.cases import Facts
from exactfd.checker.facts.zonotopes import UNIT, Zonotopes
from exactfd.checker.network import Network
from exactfd.checker.reading import Rejected
from tests import reference
from tests.cases import CASES, random_case
from tests.checker.truth import is_true

P = 1_000_003
ABSOLUTE = fd.Network([([[1], [-1]], [0, 0]), ([[1, 1]], [0])])
DEAD = fd.Network([([[0]], [0]), ([[1]], [0])])


def refusal(net, lower=(0, None), upper=(99, None), **domain):
    claim = {"network": net.to_json(), "zeros": "off", "lower": lower[0], "upper": upper[0]} | domain
    proof = {"lower": lower[1] or {"rule": "zero"}, "upper": upper[1] or {"rule": "ceiling"}}
    certificate = document("dimension", claim, proof)
    assert not is_true(certificate["claim"])
    return check_value(certificate).reason


def kernel(identities, facts=None):
    return {"rule": "kernel", "prime": P, "identities": identities, "facts": facts}


def farkas(y, m=()):
    return {"step": "farkas", "cube": 0, "y": y, "m": [*m]}


def box_of(sides):
    return Box([Side.read(side) for side in sides])


def rows_of(patterns, xs):
    rows = [{"pattern": pattern, "input": x, "output": [1]} for pattern in patterns for x in ([0, 1], [1, 1])]
    return {"rule": "rows", "prime": P, "rows": rows, "witnesses": [[x] for x in xs]}


def test_a_witness_on_a_wall():
    proof = rows_of(["10", "01", "00"], [1, -1, 0])
    assert "on a wall" in refusal(ABSOLUTE, (5, proof | {"rows": proof["rows"][:5]}))


def test_a_witness_that_is_not_smooth():
    proof = rows_of(["0"], [1])
    assert "not parametrically smooth" in refusal(
        DEAD, (1, proof | {"rows": proof["rows"][:1]}), zeros="exclude"
    )


def test_a_witness_of_a_region_that_is_not_effective():
    law = {"epsilon": "3/4", "measure": {"kind": "normal", "location": 0, "scale": 1}}
    assert "prove nothing" in refusal(ABSOLUTE, (2, rows_of(["10"], [1])), **law)


def test_an_identity_counted_twice():
    dead = fd.Network([([[0]], [-1]), ([[1]], [0])])
    stationary = [{"layer": 0, "units": [0]}]
    identities = [
        {"vector": {"places": [0], "entries": [k]}, "stationary": stationary} for k in (1, 2, P + 1)
    ]
    assert "it gives 2" in refusal(dead, upper=(0, kernel(identities)))


def test_facts_about_regions_used_on_a_batch():
    """No region has both gates off, but the point 0 does."""
    steps = [{"step": "split", "gate": 0, "sign": -1}, farkas([-1, -1]), farkas([1])]
    facts = [{"cubes": [{"off": [0, 1], "on": []}], "depth": 0, "steps": steps}]
    Facts(Network(ABSOLUTE.to_json()).circuit, Box.whole(1)).prove(facts[0])
    assert "not a batch" in refusal(
        ABSOLUTE, upper=(4, kernel([], facts)), points=[[x] for x in range(-2, 3)]
    )


def random_steps(rng, gates, inputs):
    def multipliers(low):
        return [rng.randint(low, 2) * (rng.random() < 0.6) for _ in range(gates)]

    def tree(levels):
        if levels and rng.random() < 0.3:
            split = {"step": "split", "gate": rng.randrange(gates), "sign": rng.randint(-1, 1)}
            halve = {"step": "halve", "coordinate": rng.randrange(inputs)}
            return [rng.choice([split, halve]), *tree(levels - 1), *tree(levels - 1)]
        return rng.choice([[], *[[farkas(multipliers(-2), rng.choice([[], [], multipliers(-1)]))]] * 3])

    return tree(2)


@pytest.mark.parametrize("seeds", [range(40), pytest.param(range(40, 600), marks=pytest.mark.slow)])
def test_random_proofs_prove_only_facts(seeds):
    proved = 0
    for seed in seeds:
        (net, box), rng = random_case(seed, inputs=2, width=2, depth=2), random.Random(seed)
        read, regions = Network(net.to_json()), reference.regions(net, box)
        domain = box_of(net.domain(box).to_json())
        for _ in range(150 if net.gates else 0):
            cube = [2 * g + rng.randrange(2) for g in rng.sample(range(net.gates), rng.randint(1, net.gates))]
            depth = rng.randint(0, len(net.layers)) * net.domain(box).is_bounded
            literals = {"off": [x // 2 for x in cube if not x % 2], "on": [x // 2 for x in cube if x % 2]}
            steps = random_steps(rng, net.gates, net.inputs)
            try:
                Facts(read.circuit, domain).prove({"cubes": [literals], "depth": depth, "steps": steps})
            except Rejected:
                continue
            assert not any(all((signs[x // 2] > 0) == x % 2 for x in cube) for signs in regions), (seed, cube)
            proved += 1
    assert proved > 100


@pytest.mark.parametrize("net", [*(net for net, _ in CASES.values()), fd.Network.random((3, 30, 30, 30, 2))])
def test_zonotopes_enclose_the_exact_values(net):
    read, rng = Network(net.to_json()), random.Random(0)
    zonotopes = Zonotopes(read.circuit, box_of([[-1, 1]] * net.inputs))
    for radius, t in product((UNIT, UNIT >> 3, UNIT >> 15, 1), ((UNIT, 0), (UNIT >> 4, UNIT >> 5))):
        part = (*((rng.randint(radius - UNIT, UNIT - radius), radius) for _ in range(net.inputs)), t)
        on, off, reach = zonotopes.propagate(part, len(net.layers))
        for corner in product((-1, 1), repeat=net.inputs + 1):
            z = np.array([c + side * r for (c, r), side in zip(part, corner, strict=True)], object)
            for depth, layer in enumerate(read.circuit.layers):
                z = layer.matrix.array.dot(z)
                for u in range(layer.gated):
                    gate = layer.gates.start + u
                    assert (z[u] > 0 or not on >> gate & 1) and (z[u] < 0 or not off >> gate & 1)
                    if depth in reach:
                        low, high, unit = reach[depth]
                        assert min(int(low[u]), 0) * z[-1] <= z[u] * unit <= max(int(high[u]), 0) * z[-1]
                z = np.maximum(z, 0) if layer.gated else z


@pytest.mark.parametrize("side", [[None, None], [3, None], [None, -3]])
@pytest.mark.parametrize("other", [[None, None], [-1, 2], [0, None]])
def test_no_face_hides_a_region_far_away(side, other):
    """Gate 2 is on only where |x| passes a million, and a sign at a time. No halving may refute it."""
    for sign in (sign for sign, end in zip((-1, 1), side, strict=True) if end is None):
        net = fd.Network([([[sign, 0], [0, 1]], [-1, 1]), ([[1, 0]], [-(10**6)]), ([[1]], [0])])
        read = Network(net.to_json())
        zonotopes = Zonotopes(read.circuit, box_of([side, other]))
        assert not all(zonotopes.propagate(face, 2)[1] >> 2 & 1 for face in zonotopes.faces())
        assert zonotopes.propagate(next(zonotopes.faces()), 2)[1] >> 2 & 1


@pytest.mark.parametrize("points", [None, [[1], [2]]])
def test_a_dimension_that_is_undefined_is_not_zero(points):
    net = fd.Network([([[0]], [0]), ([[1]], None)])
    certificate = dimension_certificate(fd.dimension(net, points=points, zeros="off"))
    assert check_value(certificate).claim.endswith("is 0")
    certificate["claim"]["zeros"] = "exclude"
    assert "the dimension is undefined" in check_value(certificate).reason
    certificate["claim"]["upper"] = 2
    assert check_value(certificate).claim.endswith("is undefined or between 0 and 2")
