"""Dimensions: Definition 1.3.10, Theorems 2.1.1 and 2.1.16, and the sandwich of Section 3.3."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cache
from itertools import pairwise, product

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.numbers import fractions
from exactfd.errors import OutOfBudget
from exactfd.network import Network
from exactfd.papers.claim import Claim, Finding
from exactfd.papers.liang.claims import drawings
from exactfd.papers.liang.claims.hypotheses import (
    SECONDS,
    biased,
    connected,
    dimension_of,
    either,
    given,
    is_generic,
    is_transversal,
    judged,
    pieces_of,
    refuted,
    relations_of,
    shallow,
)
from exactfd.symbolic import Decision, formula, open_paths, sequence, shallow_network
from exactfd.symbolic.patterns import spell

_SHAPES = ((1, 4, 1), (1, 3, 3, 1), (2, 3, 1), (2, 3, 3, 2), (3, 3, 2, 1))
_BATCH = 24  # points of the sandwich's batch
_ALL_SPLITS = 4  # with up to this many regions in the batch, every way to call some effective is tried


def _networks(seeds: int) -> Iterator[tuple[str, Network]]:
    for seed, shape in product(range(seeds), _SHAPES):
        name = f"{shape} with N(0,1) seed {seed}"
        output_relu = seed % 2 == 1
        if output_relu:
            name += " and the output ReLU"
        yield name, Network.random(shape, seed, "normal", output_relu=output_relu)


def _value(net: Network, points: np.ndarray | None = None) -> int:
    from exactfd.rank.functional import dimension

    if points is None:
        result = dimension_of(net)
    else:
        result = dimension(net, points=points, zeros="off", budget=SECONDS)
    if result.status != "proved":
        raise OutOfBudget(f"a dimension is only known to lie between {result.lower:,} and {result.upper:,}")
    return result.lower


def decisive_set(net: Network) -> np.ndarray:
    """Entry (k, 0) is a point inside region k, and (k, i) is one that differs from it in input i alone."""
    from exactfd.geometry.points import signs_at

    budget = Budget(SECONDS)
    regions = pieces_of(net)
    points = np.repeat(fractions(regions.points)[:, None], net.inputs + 1, axis=1)
    for i in range(net.inputs):
        outside = np.arange(len(regions))
        step = Fraction(1)
        while len(outside):
            budget.check()
            points[outside, i + 1, i] = points[outside, 0, i] + step
            outside = outside[(signs_at(net, points[outside, i + 1]) != regions.signs[outside]).any(axis=1)]
            step /= 16
    return points


@given(is_generic, is_transversal)
def decisive_on(net: Network, dropped: int = 0) -> Finding:
    points = decisive_set(net)[:, dropped:].reshape(-1, net.inputs)
    batch = _value(net, points)
    full = _value(net)
    detail = f"Its {len(points):,} points give {batch:,}, and the full dimension is {full:,}."
    return judged(batch == full, "sampled", "this network, one decisive set", detail)


def _on_samples(check: Callable[[Network], Finding], seeds: int, how: str) -> Finding:
    count = 0
    for name, net in _networks(seeds):
        finding = check(net)
        if finding.verdict == "refuted":
            return refuted(name, *finding.details)
        count += finding.verdict == "holds"
    return Finding("holds" if count else "not-checkable", "sampled", f"{count} random networks, {how}")


def decisive(thorough: bool, dropped: int = 0) -> Finding:
    return _on_samples(lambda net: decisive_on(net, dropped=dropped), 40 if thorough else 2, "one set each")


def printed_bound(widths: Sequence[int]) -> int:
    return widths[-1] + sum(a * b for a, b in pairwise(widths))


def bound(thorough: bool, stated: Callable[[Sequence[int]], int] = printed_bound) -> Finding:
    """On every region the outputs are linear in the paths' monomials, so no Jacobian has a greater rank
    than the monomials' own. That is at most the rank of their exponents, whatever the parameters."""
    from flint import fmpz_mat

    widest = deepest = 4 if thorough else 3
    for depth in range(1, deepest + 1):
        for widths in product(range(1, widest + 1), repeat=depth + 1):
            paths = open_paths(widths, [1] * sum(widths[1:]))
            edges = list(paths.skeleton.edges())
            complete = map(set, (*paths.input_paths.edges(), *paths.bias_paths.edges()))
            rank = fmpz_mat([[int(edge in path) for edge in edges] for path in complete]).rank()
            if rank > stated(widths):
                found = _value(Network.random(widths, 0, "normal"))
                if found > stated(widths):
                    return refuted(f"{widths} with N(0,1) seed 0", f"Its dimension is {found}.")
                return Finding("not-checkable", "none", f"{widths}: the paths' monomials have rank {rank}")
    return Finding(
        "holds",
        "symbolic",
        f"all parameters; up to {deepest} layers of widths <= {widest}",
        ("The outputs depend on the parameters only through the paths' monomials, whose rank is within it.",),
    )


@given()
def bound_on(net: Network, stated: Callable[[Sequence[int]], int] = printed_bound) -> Finding:
    result = dimension_of(net)
    most = stated(net.architecture)
    known = f"{result.lower:,}"
    if result.upper > result.lower:
        known += f" to {result.upper:,}"
    if result.lower <= most < result.upper:
        raise OutOfBudget(f"the dimension is only known to be {known}")
    details = [f"The dimension is {known}, and the bound {most:,}."]
    if result.upper == net.architecture_bound:
        details.append("Here the upper bound rests on the scaling of neurons, as this theorem does.")
    return judged(result.upper <= most, "symbolic", "this network", *details)


def _related(net: Network) -> Decision:
    found = relations_of(net)
    equations = ", ".join(found.equation(relation) for relation in found)
    return either(bool(found.nontrivial), equations, f"its only relation is the trivial {equations}")


@given(shallow, is_generic, is_transversal, _related)
def lowered_on(net: Network, excess: int = 0) -> Finding:
    found = _value(net)
    most = 2 * net.hidden + excess
    return judged(
        found <= most, "exhaustive", "this network", f"The dimension is {found:,}; the bound, {most:,}."
    )


def _realised(most: int) -> Iterator[Network]:
    return (
        shallow_network(bits).with_output_relu()
        for n in range(1, most + 1)
        for bits in product((0, 1), repeat=n)
    )


def lowered(thorough: bool, excess: int = 0) -> Finding:
    most = 8 if thorough else 4
    for net in _realised(most):
        finding = lowered_on(net, excess=excess)
        if finding.verdict == "refuted":
            regions = pieces_of(net)
            moral = f"Its hidden patterns have a relation, and the dimension is {_value(net)}."
            drawing = drawings.function(regions, range(len(regions)), moral)
            return refuted(
                f"n = {net.hidden}, the least with a nontrivial relation",
                f"F(x) = {formula(net)}",
                *finding.details,
                "No strict inequality here breaks nearby, so such parameters have positive probability.",
            ).drawn(drawing)
    return Finding("holds", "sampled", f"one network for each initial pattern, n <= {most}")


def _output_on(net: Network) -> Decision:
    regions = pieces_of(net)
    on = (regions.signs[:, net.hidden :] > 0).all(axis=1)
    missed = net.hidden + 1 - len(np.unique(regions.layers()[0][on], axis=0))
    return either(
        not missed, "the output is on in each interval", f"the output is off in {missed} whole intervals"
    )


@given(shallow, biased, is_generic, connected, _output_on)
def full_on(net: Network, excess: int = 1) -> Finding:
    found = _value(net)
    return judged(
        found == 2 * net.hidden + excess, "exhaustive", "this network", f"The dimension is {found:,}."
    )


def full(thorough: bool, excess: int = 1) -> Finding:
    """Up to factors that are not 0, the columns are x s_j, s_j and 1, where s_j is neuron j's gate."""
    from flint import fmpz_mat

    most = 12 if thorough else 8
    proved = 8 if thorough else 4
    for n in range(1, most + 1):
        for initial in product((0, 1), repeat=n):
            patterns = sequence(initial)
            ranks = [fmpz_mat(patterns).rank(), fmpz_mat([(*row, 1) for row in patterns]).rank()]
            if n <= proved and _value(shallow_network(initial)) != sum(ranks):
                return refuted(
                    f"F(x) = {formula(shallow_network(initial))}", f"Its dimension is not {sum(ranks)}."
                )
            if sum(ranks) != 2 * n + excess:
                return refuted(f"initial pattern {spell((initial,))}", f"The dimension is {sum(ranks)}.")
    return Finding(
        "holds",
        "exhaustive",
        f"all initial patterns, n <= {most}",
        ("Slopes give rank n and intercepts n + 1: the relation is what takes 2n + 2 down to 2n + 1.",),
    )


@given()
def sandwich_on(net: Network, slack: int = 0) -> Finding:
    """Whatever the measure and epsilon, they only choose which of the batch's regions are effective."""
    from exactfd.geometry.points import signs_at

    points = np.random.default_rng(0).normal(size=(_BATCH, net.inputs))
    _, region, sizes = np.unique(signs_at(net, points), axis=0, return_inverse=True, return_counts=True)
    if len(sizes) <= _ALL_SPLITS:
        splits = list(product((False, True), repeat=len(sizes)))
    else:
        place = np.argsort(np.argsort(-sizes, kind="stable"))
        splits = [tuple(place < len(sizes) * k // _ALL_SPLITS) for k in range(_ALL_SPLITS + 1)]

    @cache
    def rank(split: tuple[bool, ...]) -> int:
        return _value(net, points[np.array(split)[region.ravel()]]) if any(split) else 0

    batch = rank((True,) * len(sizes))
    for split in splits:
        effective = rank(split)
        extra = rank(tuple(not kept for kept in split))
        if not effective <= batch <= effective + extra + slack:
            return refuted("this network", f"Effective {effective}, batch {batch}, the other rows {extra}.")
    return Finding("holds", "sampled", f"this network: {_BATCH} points, {len(splits)} choices of regions")


def sandwich(thorough: bool, slack: int = 0) -> Finding:
    return _on_samples(
        lambda net: sandwich_on(net, slack=slack), 40 if thorough else 2, f"{_BATCH} points each"
    )


CLAIMS = [
    Claim(
        "liang-1.3.10",
        "For a generic, transversal network, a decisive set gives the full dimension",
        decisive,
        decisive_on,
    ),
    Claim("liang-2.1.1", "The dimension is at most n_m + sum n_i n_(i+1)", bound, bound_on),
    Claim(
        "liang-2.1.16",
        "Considering only hidden symmetries from the patterns, a relation lowers the bound for (1,n,1) to 2n",
        lowered,
        lowered_on,
    ),
    Claim(
        "liang-2.1.16-corrected",
        "With or without a relation, a generic (1,n,1) has dimension 2n+1 if no outgoing weight is 0 and "
        "the output is on somewhere in each interval",
        full,
        full_on,
    ),
    Claim(
        "liang-3.3-sandwich",
        "Effective batch dimension <= batch dimension <= effective + the other rows' rank",
        sandwich,
        sandwich_on,
    ),
]
