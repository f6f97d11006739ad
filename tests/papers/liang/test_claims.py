import json
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import sympy

import exactfd as fd
from exactfd.papers.liang.claims import (
    CLAIMS,
    dimensions,
    expectations,
    path_sums,
    probability,
    sequences,
    slopes,
)
from exactfd.papers.liang.claims.sequences import Lemma
from exactfd.symbolic import shallow_network
from tests import reference
from tests.cases import CASES

CHECKS = {claim.id.removeprefix("liang-"): claim.check for claim in CLAIMS}
REFUTED = {"2.1.7", "2.1.8", "2.1.13", "2.1.15", "2.1.16", "3.2.1"}


def misprinted(paths, edge, output):
    """Lemma 2.1.5 to the letter, with paths that end at z_j^(l-1)."""
    return (
        paths.incoming(edge.layer - 1, edge.target).sum(times_inputs=True)
        * paths.outgoing(edge.layer, edge.target, output).sum()
    )


def tied(paths):
    total = paths.input_paths.sum()
    return total.xreplace(dict.fromkeys(total.free_symbols, sympy.Symbol("w")))


def unrelated_weights(width):
    return [
        fd.Network([shallow_network(bits).layers[0], ([[1, 10][:width]], [1])])
        for bits in np.ndindex(*[2] * width)
    ]


def with_keywords(name, **statement):
    return name, partial(CHECKS[name], **statement)


PERTURBED = dict(
    [
        with_keywords("fig-1.1", printed=("w^3_11 w^2_21 w^1_12", "w^3_31 w^2_22 w^1_12")),
        with_keywords("1.3.10", dropped=1),
        with_keywords("2.1.1", stated=lambda widths: dimensions.printed_bound(widths) - 1),
        with_keywords("2.1.2", with_bias=False),
        with_keywords("2.1.3", bound=lambda n: Fraction(n, 2)),
        with_keywords("2.1.4", printed=(1, -1, 0, 1, 1, 0, 1)),
        with_keywords("2.1.5", derivative=misprinted),
        with_keywords("2.1.6", parameter="w^2_23"),
        with_keywords("2.1.7", family=partial(slopes.small_networks, weights=(1, -1), output_relu=False)),
        with_keywords("2.1.7-corrected", slope=lambda paths: paths.function()),
        with_keywords("2.1.8", family=unrelated_weights),
        with_keywords("2.1.8-corrected", slope=tied),
        ("2.1.11", Lemma(sequences.with_peak, sequences.no_relation, "").check),
        ("2.1.12", Lemma(sequences.monotone, lambda found: not found.relations, "").check),
        (
            "2.1.13",
            Lemma(lambda found: sequences._steps(found).count("ud") == 1, sequences.one_pair, "").check,
        ),
        (
            "2.1.13-corrected",
            Lemma(
                sequences.with_peak,
                partial(sequences.peaks_and_valleys, padded="u{}d"),
                "",
            ).check,
        ),
        with_keywords("2.1.14", allowed=0),
        with_keywords("2.1.15", base=2),
        with_keywords("2.1.15-corrected", base=3),
        with_keywords("2.1.16", excess=1),
        with_keywords("2.1.16-corrected", excess=2),
        with_keywords("2.2.1", kind="bias_paths"),
        with_keywords("3.1", scale=2),
        with_keywords("3.2.1", gaps=lambda n: [Fraction(3 * i * i) for i in range(1, n)]),
        with_keywords("3.2.1-corrected", law=lambda u: sympy.exp(-u)),
        with_keywords("3.3.4", missed=probability.some_missed),
        with_keywords("3.3-sandwich", slack=-1),
        with_keywords("4.1.1", bound=Fraction(3)),
        with_keywords("4.1.2", bound=lambda n: 1),
    ]
)


@pytest.mark.parametrize("name", CHECKS)
def test_the_verdict_and_its_opposite_for_a_perturbed_statement(name):
    verdicts = CHECKS[name](False).verdict, PERTURBED[name](False).verdict
    assert verdicts == (("refuted", "holds") if name in REFUTED else ("holds", "refuted"))
    assert (f"{name}-corrected" in CHECKS) == (name in REFUTED)


@pytest.mark.slow
@pytest.mark.parametrize("name", CHECKS)
def test_thorough_verdicts(name):
    assert CHECKS[name](True).verdict == ("refuted" if name in REFUTED else "holds")


def test_the_kind_of_a_network_fixes_its_dimension():
    parameters, seen = np.random.default_rng(5).normal(size=(600, 7)), {}
    for kind, row in zip(expectations.kinds(parameters), parameters, strict=True):
        dimension = reference.dimension(expectations.two_neurons(row))
        assert seen.setdefault(kind, dimension) == dimension


def test_bias_free_means_have_their_closed_form_and_match_samples():
    for n in range(1, 7):
        assert expectations.bias_free_mean(n, True) == 1 - Fraction(1, 2**n)
        assert expectations.bias_free_mean(n, False) == 2 - Fraction(2, 2**n)
    nets = (fd.Network.random((1, 2, 1), seed, biases=False, output_relu=True) for seed in range(400))
    assert np.mean([reference.dimension(net) for net in nets]) == pytest.approx(3 / 4, abs=0.12)


def test_exact_gaps_match_a_simulation():
    gaps = np.sort(np.diff(np.sort(np.random.default_rng(0).exponential(size=(200_000, 6)))))
    assert gaps.mean(axis=0) == pytest.approx(
        [float(mean) for mean in probability.exponential_gaps(6)], rel=0.01
    )


def on(net, *names):
    return {result.id.removeprefix("liang-"): result for result in fd.verify(names or "liang", on=net)}


def test_on_the_counterexamples():
    found = on(shallow_network("01").with_output_relu())
    assert {name for name, result in found.items() if result.verdict == "refuted"} == {"2.1.16"}
    assert {name for name, result in found.items() if result.verdict == "not-applicable"} == {
        "2.1.11",
        "2.1.12",
        "2.2.1",
    }
    found = on(fd.Network([([[1], [-1]], [0, 1]), ([[2, -1]], [0])], True), "liang-2.1.7")
    assert [result.verdict for result in found.values()] == ["refuted", "holds"]
    found = on(fd.Network([([[1], [1]], [0, -1]), ([[1, -1]], [1])], True), "liang-2.1.8")
    assert found["2.1.8"].verdict == "refuted"
    assert [result.verdict for result in on(shallow_network("0101"), "liang-2.1.13").values()] == [
        "refuted",
        "holds",
    ]


@pytest.mark.parametrize(
    ("layers", "name", "hypothesis"),
    [
        ([([[1, 1]], [0]), ([[1]], [1])], "2.1.14", "not (1, n, 1)"),
        (
            [([[1], [2]], [1, 2]), ([[1, 1]], [1])],
            "2.1.7",
            "not generic: in layer 1, the zero sets of neurons 1, 2",
        ),
        ([([[1], [1]], [0, -1]), ([[1, 1]], [-1])], "2.1.7", "not transversal: layer 2, neuron 1"),
        ([([[1], [1]], [0, -1]), ([[1, 0]], [1])], "2.1.2", "neuron 2 has outgoing weight 0"),
        ([([[1], [1]], [0, -1]), ([[1, 1]], [1])], "2.1.16", "trivial"),
        ([([[1], [1]], [0, -1]), ([[1, 1]], [-5])], "2.1.16-corrected", "off in 2"),
    ],
)
def test_the_failing_hypothesis_is_named(layers, name, hypothesis):
    result = on(fd.Network(layers, True), f"liang-{name}")[name]
    assert result.verdict == "not-applicable" and hypothesis in result.scope


def test_checks_on_a_network_can_fail():
    net = shallow_network("011")
    for finding in (
        dimensions.decisive_on(net, dropped=1),
        dimensions.bound_on(net, stated=lambda widths: 6),
        dimensions.full_on(net, excess=0),
        dimensions.sandwich_on(net, slack=-1),
        path_sums.columns_on(net, with_bias=False),
        path_sums.backpropagation_on(net, derivative=misprinted),
    ):
        assert finding.verdict == "refuted"


@pytest.mark.parametrize("name", list(CASES)[::2])
def test_no_true_lemma_is_refuted_on_a_degenerate_network(name):
    found = on(CASES[name][0])
    assert {name for name, result in found.items() if result.verdict == "refuted"} <= REFUTED


def test_the_certificates_are_valid_and_state_what_refutes_each_claim():
    def claim(name):
        path = Path(__file__).parents[3] / "proofs" / f"liang-{name}.json"
        assert fd.check(path)
        return json.loads(path.read_text())["claim"]

    def sums(name):
        rows = np.array([[*map(int, at["pattern"]), at["slopes"][0][0]] for at in claim(name)["points"]])
        agrees = rows[0] == rows[1:].sum(axis=0)
        return agrees[:-2].all(), agrees[:-1].all(), agrees[-1]

    assert sums("2.1.7") == sums("2.1.7-distinct") == (True, True, False)
    assert sums("2.1.8") == sums("2.1.8-output-on") == (False, False, True)
    assert np.count_nonzero(claim("2.1.13")["relations"], axis=1).tolist() == [5]
    terms = [np.count_nonzero(claim(f"2.1.15-{bits}")["relations"]) for bits in ("00", "01", "10", "11")]
    assert terms == [1, 3, 1, 1]
    dimension, relation = claim("2.1.16"), claim("2.1.16-relation")
    assert dimension["network"]["tensors"] == relation["network"]["tensors"]
    assert (dimension["lower"], relation["relations"]) == (5, [[1, -1, 1]])
