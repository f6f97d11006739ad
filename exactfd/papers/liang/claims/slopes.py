"""Relations among patterns and among slopes: Lemma 2.1.7, and its converse, Conjecture 2.1.8."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import numpy as np

from exactfd.network import Network
from exactfd.papers.claim import Claim, Drawing, Finding
from exactfd.papers.liang.claims import drawings
from exactfd.papers.liang.claims.hypotheses import (
    given,
    is_generic,
    is_transversal,
    pieces_of,
    refuted,
    relations_of,
    shallow,
)
from exactfd.symbolic import OpenPaths, formula, open_paths, relations, shallow_network, transversal
from exactfd.symbolic.notation import combination
from exactfd.symbolic.patterns import spell
from exactfd.symbolic.pieces import Pieces

_MOST_SUMS = 100_000  # of a user's slopes, in the search for one that equals another slope

Family = Callable[[int], Iterable[Network]]
Sum = tuple[int, tuple[int, ...]]
"""A region, and the regions that add up to it."""


def small_networks(
    width: int, weights: Sequence[int] = (1, -1, 2, -2), output_relu: bool = True
) -> Iterator[Network]:
    """Generic (1, width, 1) networks with breakpoints 0, 1, ... and small integers, the smallest first."""
    outputs = product(product(weights, repeat=width), (0, 1, -1, 2, -2))
    for outgoing, bias in sorted(outputs, key=lambda row: sum(map(abs, row[0])) + abs(row[1])):
        for initial in product((0, 1), repeat=width):
            yield Network([shallow_network(initial).layers[0], ([outgoing], [bias])], output_relu)


@dataclass(frozen=True)
class BrokenSum:
    """Regions of a (1, n, 1) network at which a sum holds for the patterns or the slopes, but not both."""

    regions: Pieces
    used: tuple[int, ...]

    def lines(self, title: str) -> list[str]:
        net = self.regions.net
        slopes = self.regions.slopes().ravel()
        layers = self.regions.layers()
        shown = f"F(x) = {formula(net)}" if net.hidden <= drawings.FORMULA_WIDTH else "this network"
        return [f"{title}: {shown}"] + [
            f"  at x = {self.regions.points[i, 0]}: pattern {spell(tuple(bits[i] for bits in layers))}, "
            f"slope {slopes[i]}"
            for i in self.used
        ]

    def drawing(self, moral: str) -> Drawing:
        return drawings.function(self.regions, self.used, moral)


def _sums(values: Sequence[Any], most_terms: int) -> Iterator[Sum]:
    """Each way in which a value is the sum of up to `most_terms` of the others."""
    places = defaultdict(list)
    for i, value in enumerate(values):
        places[value].append(i)
    for size in range(1, most_terms + 1):
        for others in combinations(range(len(values)), size):
            total = sum(values[j] for j in others)
            yield from ((i, others) for i in places.get(total, ()) if i not in others)


def _codes(bits: np.ndarray, most_terms: int) -> list[int]:
    """Rows as numbers, in a base so large that sums of `most_terms` never carry."""
    return [sum(bit * (most_terms + 1) ** j for j, bit in enumerate(row)) for row in bits.tolist()]


def lost_in_slopes(regions: Pieces) -> Iterator[Sum]:
    """Sums of whole labellings, and so of hidden patterns too, that the slopes do not share."""
    slopes = regions.slopes().ravel()
    for i, others in _sums(_codes(np.hstack(regions.layers()), 2), 2):
        if slopes[i] != slopes[list(others)].sum():
            yield i, others


def lost_in_patterns(regions: Pieces, most_terms: int = 2) -> Iterator[Sum]:
    """Sums of slopes that the hidden patterns, and so the whole labellings too, do not share."""
    hidden = regions.layers()[0].astype(int)
    for i, others in _sums(regions.slopes().ravel().tolist(), most_terms):
        if (hidden[i] != hidden[list(others)].sum(axis=0)).any():
            yield i, others


def distinct(witness: BrokenSum) -> bool:
    hidden = witness.regions.layers()[0][list(witness.used)]
    return len(np.unique(hidden, axis=0)) == len(hidden)


def output_on(witness: BrokenSum) -> bool:
    return bool((witness.regions.signs[list(witness.used), witness.regions.net.hidden :] > 0).all())


def smallest(
    lost: Callable[[Pieces], Iterator[Sum]], family: Family, wanted: Callable[[BrokenSum], bool] = bool
) -> BrokenSum | None:
    """The first transversal witness among the family's networks of one neuron, then of two."""
    for net in (net for width in (1, 2) for net in family(width)):
        regions = pieces_of(net)
        for i, others in lost(regions):
            if wanted(witness := BrokenSum(regions, (i, *others))) and transversal(net):
                return witness
    return None


def _verdict(first: BrokenSum | None, second: BrokenSum | None, title: str, moral: str) -> Finding:
    if first is None:
        return Finding("holds", "exhaustive", "small integer networks, n <= 2")
    lines = [*first.lines("Smallest"), moral, *(second.lines(title) if second else ())]
    finding = refuted(f"n = {first.regions.net.hidden}, with the thesis's output ReLU", *lines)
    if second is None:
        return finding.drawn(first.drawing("The smallest counterexample."))
    return finding.drawn(first.drawing("The smallest counterexample."), second.drawing(f"{title}."))


def lemma(thorough: bool, family: Family = small_networks) -> Finding:
    return _verdict(
        smallest(lost_in_slopes, family),
        smallest(lost_in_slopes, family, distinct),
        "With distinct hidden patterns",
        "The first pattern is the sum of the rest, with or without the output's bit. The first slope is not.",
    )


def converse(thorough: bool, family: Family = small_networks) -> Finding:
    return _verdict(
        smallest(lost_in_patterns, family),
        smallest(lost_in_patterns, family, output_on),
        "With the output on",
        "The first slope is the sum of the rest. The first pattern is not, with or without the output's bit.",
    )


def _input_sum(paths: OpenPaths) -> Any:
    return paths.input_paths.sum()


def _symbolic_slopes(most: int, slope: Callable[[OpenPaths], Any]) -> Iterator[tuple[Any, list[Any]]]:
    for n in range(1, most + 1):
        for initial in product((0, 1), repeat=n):
            found = relations(initial=initial)
            yield found, [slope(open_paths((1, n, 1), pattern)) for pattern in found.patterns]


def lemma_corrected(thorough: bool, slope: Callable[[OpenPaths], Any] = _input_sum) -> Finding:
    most = 9 if thorough else 5
    for found, slopes in _symbolic_slopes(most, slope):
        for relation in found.broken_by(np.array(slopes, object)):
            return refuted(
                f"initial pattern {spell(found.patterns[0])}", found.equation(relation, "m") + " fails."
            )
    return Finding("holds", "symbolic", f"all initial patterns, n <= {most}")


def converse_corrected(thorough: bool, slope: Callable[[OpenPaths], Any] = _input_sum) -> Finding:
    from flint import fmpz_mat

    most = 9 if thorough else 5
    for found, slopes in _symbolic_slopes(most, slope):
        terms = [polynomial.as_coefficients_dict() for polynomial in slopes]
        monomials = {monomial for row in terms for monomial in row}
        rank = fmpz_mat([[int(row.get(monomial, 0)) for monomial in monomials] for row in terms]).rank()
        if rank != found.rank or found.broken_by(np.array(slopes, object)):
            where = f"initial pattern {spell(found.patterns[0])}"
            return refuted(where, f"The slopes {slopes} have other relations than the patterns.")
    return Finding(
        "holds",
        "symbolic",
        f"all initial patterns, n <= {most}",
        (
            "As polynomials in the weights, the slopes have just the patterns' relations. Any other integer "
            "combination is a polynomial that is not 0, and there are countably many.",
        ),
    )


def _forced(net: Network, only_on: bool) -> Finding:
    regions = pieces_of(net)
    kept = np.flatnonzero((regions.signs[:, net.hidden :] > 0).all(axis=1) | (not only_on))
    if not len(kept):
        return Finding("not-applicable", "none", "the output is never on")
    found = relations(regions.layers()[0][kept]) if net.output_relu else relations_of(net)
    for relation in found.broken_by(regions.slopes().ravel()[kept]):
        used = np.flatnonzero(relation)
        total = combination((relation[i], f"s{number}") for number, i in enumerate(used, 1))
        witness = BrokenSum(regions, tuple(kept[used]))
        moral = f"The hidden patterns have {total} = 0, but not the slopes"
        return refuted("this network", *witness.lines(moral)).drawn(witness.drawing(f"{moral}."))
    return Finding("holds", "exhaustive", f"this network: every relation among {len(kept):,} regions")


@given(shallow, is_generic, is_transversal)
def lemma_on(net: Network) -> Finding:
    return _forced(net, only_on=False)


@given(shallow)
def lemma_corrected_on(net: Network) -> Finding:
    return _forced(net, only_on=True)


@given(shallow, is_generic, is_transversal)  # for (1, n, 1) these make it supertransversal
def converse_on(net: Network) -> Finding:
    regions = pieces_of(net)
    count = len(regions)
    most = 1
    while most < count - 1 and sum(math.comb(count, k) for k in range(most + 2)) <= _MOST_SUMS:
        most += 1
    summed = "its slopes" if most == count - 1 else f"up to {most} of its slopes"
    scope = f"this network: all sums of {summed}"
    for i, others in lost_in_patterns(regions, most):
        title = "The first slope is the sum of the rest, but not the first pattern"
        witness = BrokenSum(regions, (i, *others))
        return refuted("this network", *witness.lines(title)).drawn(witness.drawing(f"{title}."))
    return Finding("holds", "exhaustive", scope)


CLAIMS = [
    Claim(
        "liang-2.1.7",
        "In a generic, transversal (1,n,1), a sum of patterns gives a sum of slopes",
        lemma,
        lemma_on,
    ),
    Claim(
        "liang-2.1.7-corrected",
        "A relation among patterns gives one among slopes where the output is on or has no ReLU",
        lemma_corrected,
        lemma_corrected_on,
    ),
    Claim(
        "liang-2.1.8",
        "Conjecture: in a generic, supertransversal (1,n,1), a sum of slopes gives one of patterns",
        converse,
        converse_on,
    ),
    Claim(
        "liang-2.1.8-corrected",
        "Where the output is on or has no ReLU, the converse holds for almost all parameters",
        converse_corrected,
    ),
]
