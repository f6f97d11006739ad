from dataclasses import replace
from pathlib import Path

import pytest
import sympy as sp

from exactfd import Network
from exactfd.intrinsic.infinite import InfiniteNetwork
from exactfd.papers.audit import verify
from exactfd.papers.barbe.claims import CLAIMS, extensions, infinite, local, networks, rules

REFUTED = {"barbe-eq-23", "barbe-6.3", "barbe-eq-34", "barbe-6.4"}
PERTURBED = {
    "barbe-def-1": lambda: local.definition(False, power=2),
    "barbe-1": lambda: local.representation(False, sign=-1),
    "barbe-eq-6": lambda: local.correction_at_v(False, as_printed=True),
    "barbe-eq-7": lambda: local.correction_at_zero(False, shift=1),
    "barbe-eq-8": lambda: local.approximation(False, shift=1),
    "barbe-2": lambda: rules.composition(False, 2, lambda term: term + 1),
    "barbe-3": lambda: rules.composition(False, 3, lambda term: term**2),
    "barbe-4": lambda: rules.composition(False, 4, sp.Mul),
    "barbe-5": lambda: rules.composition(False, 5, lambda *terms: terms[0]),
    "barbe-6": lambda: rules.affine(False, False, share_of_bias=1),
    "barbe-7": lambda: rules.affine(False, True, share_of_bias=1),
    "barbe-8": lambda: rules.sigmoid(False, sign=1),
    "barbe-9": lambda: rules.relu(False, "abs(x)"),
    "barbe-eq-23": lambda: infinite.existence(False, moment=1),
    "barbe-eq-23-corrected": lambda: infinite.existence(False, moment=0),
    "barbe-eq-29": lambda: infinite.split(False, sign=1),
    "barbe-6.3": lambda: infinite.classifier(False, lambda p, q: p * q < 0),
    "barbe-6.3-corrected": lambda: infinite.ordered_classifier(False, surplus=-1),
    "barbe-eq-34": lambda: extensions.interchange(False, power=1),
    "barbe-eq-34-corrected": lambda: extensions.interchange(False, power=0),
    "barbe-eq-35": lambda: extensions.perturbation(False, shift=1),
    "barbe-6.4": lambda: extensions.universality(False, bias=True),
    "barbe-6.4-corrected": lambda: extensions.universality(False, bias=False),
}
CHECKABLE = [claim for claim in CLAIMS if claim.id != "barbe-eq-30"]


@pytest.mark.parametrize("thorough", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("claim", CHECKABLE, ids=lambda claim: claim.id)
def test_verdict_and_its_opposite(claim, thorough):
    expected = ("refuted", "holds") if claim.id in REFUTED else ("holds", "refuted")
    assert (claim.check(thorough).verdict, PERTURBED[claim.id]().verdict) == expected


def test_other_falsified_forms_of_equations_6_and_29():
    assert local.correction_at_v(False, shift=1).verdict == "refuted"
    assert infinite.split(False, with_masses=False).verdict == "refuted"


def test_what_is_not_computed_claims_no_evidence():
    (result,) = verify("barbe-eq-30")
    assert (result.verdict, result.evidence) == ("not-checkable", "none")


def test_each_claim_has_a_proof_with_its_command():
    text = "".join(path.read_text() for path in (Path(__file__).parents[3] / "proofs").glob("barbe-*.md"))
    commands = {
        word for line in text.splitlines() if line.startswith("exactfd verify") for word in line.split()
    }
    assert {claim.id.removesuffix("-corrected") for claim in CLAIMS} <= commands


def test_exact_integrals_agree_with_quadrature():
    hats = InfiniteNetwork("relu(1 - abs(w - 1)) - relu(1 - abs(w - 3))")
    assert float(hats(1)) == pytest.approx(-2, abs=1e-4)
    assert "F_u(1) = -2." in str(verify("barbe-6.3"))
    u = "w2 * exp(-sqrt(w1^2 + w2^2))"
    ends = InfiniteNetwork(u, "step")([[1, 0.7], [1, 0.8]]).value
    exact = extensions._both_sides(0, 1)[0].subs(extensions.e, 0.75)
    assert 0.75 * (ends[1] - ends[0]) / 0.1 == pytest.approx(float(exact), rel=0.03)


@pytest.mark.parametrize(
    ("architecture", "inapplicable"),
    [((1, 3, 1, 3, 2), []), ((1, 4, 1), [2, 3]), ((3, 5, 4, 1), [2, 3, 4, 6]), ((2, 1), [2, 3, 4, 5, 6])],
)
def test_on_a_network(architecture, inapplicable):
    net = Network.random(architecture, 1)
    found = {claim.id: claim.on(net).verdict for claim in CLAIMS if claim.on}
    assert found == dict.fromkeys(found, "holds") | {f"barbe-{n}": "not-applicable" for n in inapplicable}


def test_on_a_network_names_the_hypothesis_and_can_fail(monkeypatch):
    assert "is 0" in networks.composition(Network([([[1], [0]], None), ([[1, 1]], [1])]), 4).scope
    honest = networks.network_id

    def shifted(*arguments, **options):
        found = honest(*arguments, **options)
        slopes = tuple(slope + 1 for slope in found.weighted)
        return replace(found, weighted=slopes, inward=slopes)

    monkeypatch.setattr(networks, "network_id", shifted)
    net = Network.random((1, 3, 1, 3, 2), 1)
    assert {claim.on(net).verdict for claim in CLAIMS if claim.on} == {"refuted"}
