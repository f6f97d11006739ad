"""Each verdict is computed: it turns over when the thesis's number, or the experiment, is changed."""

import pytest

from exactfd.papers.liang.claims.figures import CLAIMS

CHECKS = {claim.id: claim.check for claim in CLAIMS}
FLAT = {"1e-13": [0.0] * 9}
# The verdict, and changes to the experiment's module that must give the other one.
CASES = {
    "liang-fig-2.3": ("reproduced", {"bends.THESIS_BENDS": 3}),
    "liang-fig-3.1": ("reproduced", {"gaps.THESIS_SLOPE": -1.8}),
    "liang-fig-3.2": ("not-reproduced", {"gaps.THESIS_TURN": 0.84}),
    "liang-3.2-any-density": (
        "not-reproduced",
        {"gaps._DENSITIES": {"normal": lambda rng: rng.normal(size=10_000)}},
    ),
    "liang-fig-3.3": ("not-reproduced", {"coverage.THESIS_SHARE": 0.99}),
    "liang-fig-3.4": ("not-reproduced", {"coverage.THESIS_SHARE": 0.77}),
    "liang-fig-3.5": ("not-reproduced", {"coverage.THESIS_SAMPLE": 89}),
    "liang-3.3-share": ("reproduced", {"histograms.THESIS_SHARE": 0.6}),
    "liang-fig-3.6": ("reproduced", {"histograms.THESIS_BOUND": 11}),
    "liang-fig-3.7": ("reproduced", {"histograms.THESIS_BOUND": 17}),
    "liang-fig-3.8": ("reproduced", {"histograms.THESIS_BOUND": 24}),
    "liang-fig-3.9": ("not-reproduced", {"difference.THESIS": FLAT}),
    "liang-4.1-experiment": ("not-reproduced", {"expectation.THESIS_MEAN": 3.29}),
}


def test_every_row_has_a_case():
    assert set(CASES) == set(CHECKS)


@pytest.mark.parametrize("name", CASES)
def test_the_verdict_and_that_it_can_turn(monkeypatch, name):
    verdict, changes = CASES[name]
    finding = CHECKS[name](False)
    assert (finding.verdict, finding.evidence) == (verdict, "experiment")
    assert [line.split(":")[0] for line in finding.details[:3]] == ["thesis", "here", "criterion"]
    for target, value in changes.items():
        monkeypatch.setattr(f"exactfd.papers.liang.experiments.{target}", value)
    assert CHECKS[name](False).verdict != verdict


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_the_thesis_sizes_give_the_same_verdict(name):
    assert CHECKS[name](True).verdict == CASES[name][0]
