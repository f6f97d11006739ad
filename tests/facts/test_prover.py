import random
from fractions import Fraction
from itertools import combinations, count, product
from unittest import mock

import numpy as np
import pytest

from exactfd.certificates.document import box_field
from exactfd.certificates.facts import spell_facts
from exactfd.checker.facts.cases import Facts
from exactfd.checker.network import Network as CheckedNetwork
from exactfd.checker.reading import Fields, Rejected
from exactfd.core.budget import Budget
from exactfd.facts import Proof, Prover, Witness, in_order, prover
from exactfd.facts.branching.relaxation import Relaxation
from exactfd.facts.branching.solver import Answer
from exactfd.facts.descent import Descent
from exactfd.facts.evidence import Farkas, Halve, Intervals, Known, Split
from exactfd.facts.propagation import boxes, intervals
from exactfd.geometry.points import signs_at
from exactfd.network import Network
from tests import reference, reference_graphs
from tests.cases import CASES, random_case
from tests.graphs import GRAPHS, lenet, random_graph_case


class Ticks(Budget):
    """Ends, or is interrupted, after so many looks at the clock."""

    def __init__(self, ticks, interrupt=False):
        super().__init__()
        self.ticks, self.interrupt = ticks, interrupt

    @property
    def remaining(self):
        self.ticks -= 1
        if self.ticks < 0 and self.interrupt:
            raise KeyboardInterrupt
        return 1e6 * (self.ticks >= 0)


def check(net, box, proofs):
    checked = CheckedNetwork(net.to_json())
    domain = checked.read_domain(Fields(box_field(net.domain(box)), "", "box"))
    facts = Facts(checked.contrasts, checked.inner_box(domain))
    for proof in spell_facts(proofs):
        facts.prove(proof)


def holds(cube, signs):
    return all((signs[gate] > 0) == on for gate, on in cube)


def random_cubes(net, seed, number=20):
    rng = random.Random(seed)
    sizes = [rng.randint(0, min(net.gates, rng.choice([2, 4, 20]))) for _ in range(number)]
    return [tuple((g, rng.random() < 0.5) for g in sorted(rng.sample(range(net.gates), k))) for k in sizes]


def short_cubes(net):
    gates = range(net.gates)
    groups = [*combinations(gates, 1), *combinations(gates, 2)]
    return [tuple(zip(g, ons, strict=True)) for g in groups for ons in product((False, True), repeat=len(g))]


def verify(net, box, cubes, answers):
    """Every answer is given, and carries its own evidence."""
    for cube, answer in zip(cubes, answers, strict=True):
        if isinstance(answer, Proof):
            assert any(set(fact) <= set(cube) for fact in answer.cubes)
        else:
            sides = zip(answer.point, net.inner_box(box).sides, strict=True)
            assert all(
                (a is None or a < Fraction(x)) and (b is None or Fraction(x) < b) for x, (a, b) in sides
            )
            signs = reference.signs_at(net, net.user_points(answer.point[None])[0])
            assert holds(cube, signs) and answer.gates.tolist() == [sign > 0 for sign in signs]
    check(net, box, [answer for answer in answers if isinstance(answer, Proof)])


def compare(net, box, seed):
    regions, cubes = reference.regions(net, box), random_cubes(net, seed)
    answers = Prover(net, net.inner_box(box)).decide(cubes)
    verify(net, box, cubes, answers)
    for answer in answers:
        if isinstance(answer, Witness):
            assert reference.signs_at(net, net.user_points(answer.point[None])[0]) in regions
        else:
            assert not any(holds(fact, signs) for fact in answer.cubes for signs in regions)


@pytest.mark.parametrize("name", CASES)
def test_named_cases_agree_with_the_reference(name):
    compare(*CASES[name], seed=0)


@pytest.fixture(params=["all methods", "no descent", "no halving", "no floats"])
def handicap(request, monkeypatch):
    """Each method must be right by itself, so the earlier ones are taken away."""

    def fail(self, afresh):
        yield 1
        return Answer()

    if request.param != "all methods":
        monkeypatch.setattr(Descent, "nearest", lambda self, cube, count: self.draw(0))
        monkeypatch.setattr(intervals.IntervalBounds, "fact_within", lambda self, cube: None)
    if request.param in ("no halving", "no floats"):
        monkeypatch.setattr(prover, "_MAX_HALVED_INPUTS", 0)
    if request.param == "no floats":
        monkeypatch.setattr(Relaxation, "solve", fail)
    return request.param


def test_random_degenerate_networks_agree_with_the_reference(handicap):
    for seed in range(20):
        compare(*random_case(seed + 100 * len(handicap)), seed)


def compare_graph(net, box, seed):
    """The reference knows regions by their points. A match between losers may change within a region."""
    regions = reference_graphs.regions(net, box)
    signs = signs_at(net, net.inner_points(list(regions.values())))
    cubes = random_cubes(net, seed)
    answers = Prover(net, net.inner_box(box)).decide(cubes)
    for cube, answer in zip(cubes, answers, strict=True):
        if isinstance(answer, Witness):
            assert reference_graphs.choices_at(net, net.user_points(answer.point[None])[0]) in regions
            assert holds(cube, signs_at(net, answer.point[None])[0])
        else:
            inside = [row for row in signs if net.tournaments is None or row.all()]
            assert any(set(fact) <= set(cube) for fact in answer.cubes)
            assert not any(holds(fact, row) for fact in answer.cubes for row in inside)
    check(net, box, [answer for answer in answers if isinstance(answer, Proof)])


@pytest.mark.parametrize("name", GRAPHS)
def test_named_graphs_agree_with_the_reference(name):
    compare_graph(GRAPHS[name], (-1, 2), seed=0)


def test_random_graphs_agree_with_the_reference(handicap):
    for seed in range(15):
        compare_graph(*random_graph_case(seed + 100 * len(handicap)), seed)


def test_a_large_convolution_is_never_written_out():
    net = lenet()
    first_of_second_filter_layer = net.gate_offsets[3]
    cubes = [((0, True), (1, False)), ((first_of_second_filter_layer, True),), ((net.gates - 1, True),)]
    answers = Prover(net, net.inner_box((0, 1))).decide(cubes, Budget().turn(1e9))
    assert isinstance(answers[0], Witness)
    assert not any("matrix" in vars(layer) for layer in net.layers if hasattr(layer, "terms"))


def test_a_run_with_no_deadline_repeats_exactly():
    net = Network.random((9, 7, 7, 7, 1), 3)
    runs = []
    for _ in range(2):
        budget = Budget()
        answers = Prover(net, net.inner_box((-1, 1))).decide(short_cubes(net), budget.turn(2e8))
        runs.append((budget.work, [type(answer) for answer in answers]))
    assert runs[0] == runs[1]


@pytest.mark.slow
def test_many_more_networks(handicap):
    for seed in range(1000, 1400):
        compare(*random_case(seed, width=4), seed)
        compare_graph(*random_graph_case(seed), seed)


@pytest.mark.parametrize("box", [None, (-1, 1), (0, None)])
@pytest.mark.parametrize("architecture", [(2, 8, 8, 6, 1), (7, 6, 5, 5, 5, 1)])
def test_generic_networks_need_no_exact_simplex(architecture, box):
    net = Network.random(architecture, 1)
    cubes = short_cubes(net)
    with mock.patch.object(Relaxation, "solve_exactly", side_effect=AssertionError):
        answers = Prover(net, net.inner_box(box)).decide(cubes)
    unique = {answer: cube for cube, answer in zip(cubes, answers, strict=True)}
    verify(net, box, [*unique.values()], [*unique])
    kinds = {
        type(step) for proof in in_order(a for a in unique if isinstance(a, Proof)) for step in proof.steps
    }
    assert kinds >= ({Halve} if net.inputs == 2 else {Split, Farkas})


def test_a_cube_that_holds_only_on_a_wall_is_a_fact():
    net, box = CASES["opposite walls"]
    (answer,) = Prover(net, net.inner_box(box)).decide([((0, False), (1, False))])
    assert answer.cubes == (((0, False), (1, False)),)
    check(net, box, [answer])


def test_a_neuron_that_vanishes_identically_is_off():
    net, box = CASES["cancelling neurons"]
    on, off = Prover(net, net.inner_box(box)).decide([((3, True),), ((0, True), (3, False))])
    assert isinstance(on, Proof) and isinstance(off, Witness)


def test_cubes_may_be_unsorted_repeated_or_contradictory():
    net, box = CASES["generic"]
    cubes = [[(np.int64(2), np.True_), (0, True), (0, True)], ((1, True), (1, False)), ()]
    verify(net, box, cubes, Prover(net, net.inner_box(box)).decide(cubes))


def test_branching_shortens_and_reuses_facts(monkeypatch):
    monkeypatch.setattr(prover, "_MAX_HALVED_INPUTS", 0)
    net = Network.random((5, 5, 5, 5, 5, 5, 1), 7)
    answers = Prover(net, net.inner_box()).decide(short_cubes(net))
    proofs = in_order(answer for answer in answers if isinstance(answer, Proof))
    assert any(isinstance(step, Known) for proof in proofs for step in proof.steps)
    check(net, None, proofs)
    net, _ = CASES["never on"]
    first, second = Prover(net, net.inner_box()).decide([((0, True), (3, True)), ((1, False), (3, True))])
    assert first is second and first.cubes == (((3, True),),)


def test_a_thin_region_in_many_dimensions_is_found():
    rng = np.random.default_rng(0)
    w = rng.normal(size=(20, 20))
    net = Network([(np.vstack([w, -w]), [-5.0] * 20 + [5 + 1e-4] * 20), (np.ones((1, 40)), [0])])
    cubes = [tuple((gate, True) for gate in range(40))]
    answers = Prover(net, net.inner_box()).decide(cubes)
    assert isinstance(answers[0], Witness)
    verify(net, None, cubes, answers)


@pytest.mark.parametrize("box", [None, (-1, 1)])
def test_short_budgets_add_up(box):
    net = Network.random((3, 6, 6, 6, 1), 2)
    cubes, deciding = random_cubes(net, 0, 40), Prover(net, net.inner_box(box))
    assert deciding.decide(cubes, Budget(0)) == [None] * len(cubes)
    calls = next(
        calls for calls in count(1) if None not in deciding.decide(cubes, Budget().turn(1e6)) or calls > 500
    )
    assert 1 < calls <= 500
    verify(net, box, cubes, deciding.decide(cubes, Budget(0)))


@pytest.mark.parametrize("box", [None, (-1, 1)])
def test_interrupts_lose_nothing(box):
    net = Network.random((3, 6, 6, 6, 1), 2)
    cubes, deciding = random_cubes(net, 0, 40), Prover(net, net.inner_box(box))
    for ticks in range(1, 6):
        with pytest.raises(KeyboardInterrupt):
            deciding.decide(cubes, Ticks(ticks, interrupt=True))
        with (
            mock.patch.object(Descent, "explore", side_effect=KeyboardInterrupt),
            pytest.raises(KeyboardInterrupt),
        ):
            deciding.decide(cubes)
    verify(net, box, cubes, deciding.decide(cubes))


def test_a_full_tree_hands_over_to_branching(monkeypatch):
    monkeypatch.setattr(boxes, "MAX_NODES", 10)
    monkeypatch.setattr(prover, "_HALVING_ENTRIES", 0)
    compare(Network.random((2, 5, 5, 1), 3), (-1, 1), 0)


def test_proofs_found_at_different_times_share_one_tree():
    net = Network.random((2, 8, 8, 1), 1)
    deciding, cubes = Prover(net, net.inner_box((-1, 1))), short_cubes(net)
    facts = [cube for cube in cubes if isinstance(deciding.decide([cube])[0], Proof)]
    shared = deciding.proofs(facts)
    assert len(shared) <= len(net.layers) < len(set(deciding.decide(facts)))
    assert all(any(set(f) <= set(cube) for proof in shared for f in proof.cubes) for cube in facts)
    check(net, (-1, 1), shared)


def test_a_very_wide_network_is_given_up_without_filling_the_memory():
    width = 50_000
    cancelling = np.resize([1.0, -1.0], (1, width))
    net = Network([(np.ones((width, 1)), np.arange(width)), (cancelling, [0])], output_relu=True)
    deciding = Prover(net, net.inner_box((0, 1)))
    shallow, deep = deciding.decide([((0, False),), ((width, True),)])
    assert deep is None and not deciding.is_open(((width, True),))
    check(net, (0, 1), [shallow])


def test_the_checker_takes_from_intervals_only_what_holds():
    accepted = 0
    for net, box in [*map(random_case, range(15)), *map(random_graph_case, range(15))]:
        points = net.inner_points(list(reference_graphs.regions(net, box).values()))
        signs = signs_at(net, points)
        for cube in short_cubes(net)[: 2 * net.gates]:
            try:
                check(net, box, [Proof((cube,), (Intervals(),))])
            except Rejected:
                assert not intervals.IntervalBounds(net, net.inner_box(box)).fact_within(cube)
            else:
                accepted += 1
                assert not any(holds(cube, row) for row in signs)
    assert accepted > 10


@pytest.mark.parametrize("power", [-2000, -700, 700, 2000])
def test_intervals_stay_sound_beyond_the_range_of_floats(power):
    scale = Fraction(2) ** power
    net = Network([([[scale], [scale]], [0, -scale / 2]), ([[1 / scale, -3 / scale]], ["1/4"])], True)
    bounds = intervals.IntervalBounds(net, net.inner_box((-1, 1)))
    assert not bounds.never_on.any() and not bounds.always_on.any()


def test_annealing_reaches_a_neuron_whose_sources_are_off_nearly_everywhere():
    inputs = 40
    signs = np.random.default_rng(0).choice([-1.0, 1.0], inputs)
    net = Network([([signs, -signs], [-0.9 * inputs, 0]), ([[1, 0]], [-1])], output_relu=True)
    descent = Prover(net, net.inner_box((-1, 1))).descent
    cube = ((2, True),)
    assert descent.search(cube, descent.nearest(cube, 12)) is None
    assert descent.explore(cube, descent.nearest(cube, 12)).gates[2]
