"""The relation among the n + 1 patterns of (1, n, 1): Example 2.1.4, and Lemmas 2.1.11 to 2.1.15."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, partial
from itertools import pairwise, product

from exactfd.network import Network
from exactfd.papers.claim import Claim, Drawing, Finding
from exactfd.papers.liang.claims import drawings
from exactfd.papers.liang.claims.hypotheses import (
    either,
    given,
    is_generic,
    judged,
    refuted,
    relations_of,
    shallow,
)
from exactfd.symbolic import Decision, Relations, Sweep, relations, sweep
from exactfd.symbolic.patterns import spell
from exactfd.symbolic.relating import terms

_LISTED = 12  # patterns in one line of details


def _steps(found: Relations) -> str:
    """How the number of 1s moves from each pattern to the next: u for up, d for down."""
    return "".join("u" if b > a else "d" for a, b in pairwise(found.bits.sum(axis=1).tolist()))


def monotone(found: Relations) -> Decision:
    return either(len(set(_steps(found))) == 1, "monotone", "the number of 1s is not monotone")


def without_peak(found: Relations) -> Decision:
    return either("ud" not in _steps(found), "no peak", "the number of 1s ascends and then descends")


def with_peak(found: Relations) -> Decision:
    return either("ud" in _steps(found), "a peak", "the number of 1s never ascends and then descends")


def any_shape(found: Relations) -> Decision:
    return Decision(True, "any shape")


def no_relation(found: Relations) -> bool:
    return not found.nontrivial


def one_pair(found: Relations) -> bool:
    # There is one relation up to a multiple, so whichever pattern is the largest, it must have three terms.
    return [terms(relation) for relation in found] == [3]


def peaks_and_valleys(found: Relations, padded: str = "d{}u") -> bool:
    """With this padding an end can be a valley, but never a peak."""
    turns = [{"du": 1, "ud": -1}.get(a + b, 0) for a, b in pairwise(padded.format(_steps(found)))]
    return found.relations == [turns]


def at_most_one(found: Relations) -> bool:
    return len(found) <= 1


def _describe(found: Relations) -> list[str]:
    listed = ", ".join(f"s{i} = {spell(pattern)}" for i, pattern in enumerate(found.patterns[:_LISTED], 1))
    if len(found.bits) > _LISTED:
        listed += ", ..."
    equations = [f"The relations are the multiples of {found.equation(relation)}." for relation in found]
    return [f"Patterns: {listed}", *equations]


@cache
def _all_relations(width: int) -> list[Relations]:
    return [relations(initial=initial) for initial in product((0, 1), repeat=width)]


@dataclass(frozen=True)
class Lemma:
    """A statement about the sequence of patterns: if its shape meets the hypothesis, the conclusion holds."""

    hypothesis: Callable[[Relations], Decision]
    conclusion: Callable[[Relations], bool]
    note: str

    def check(self, thorough: bool) -> Finding:
        most = 14 if thorough else 8
        for n in range(1, most + 1):
            for found in _all_relations(n):
                if self.hypothesis(found) and not self.conclusion(found):
                    scope = f"initial pattern {spell(found.patterns[0])}, and none shorter"
                    return refuted(scope, *_describe(found), self.note).drawn(drawings.ones(found))
        return Finding("holds", "exhaustive", f"all n <= {most}", (self.note,))

    def on(self, net: Network) -> Finding:
        return given(shallow, is_generic, lambda net: self.hypothesis(relations_of(net)))(self._judge)(net)

    def _judge(self, net: Network) -> Finding:
        found = relations_of(net)
        return judged(self.conclusion(found), "exhaustive", "this network", *_describe(found))

    def claim(self, name: str, statement: str) -> Claim:
        return Claim(name, statement, self.check, self.on)


def example(thorough: bool, printed: Sequence[int] = (1, -1, 0, 1, -1, 0, 1)) -> Finding:
    found = relations(initial="011011")
    return judged(not (list(printed) @ found.bits).any(), "exhaustive", "this sequence", *_describe(found))


@cache
def _swept(width: int) -> Sweep:
    return sweep(width, jobs=1)


def _sweep_limit(thorough: bool) -> int:
    return 24 if thorough else 16


def uniqueness(thorough: bool, allowed: int = 1) -> Finding:
    most = _sweep_limit(thorough)
    counts = set()
    for n in range(1, most + 1):
        counts |= {n + 1 - rank for rank in _swept(n).by_rank}
        if max(counts) > allowed:
            return refuted(f"n = {n}", f"Some sequence has {max(counts)} independent relations.")
    found = " or ".join(map(str, sorted(counts)))
    note = f"Counted up to multiples, and with the trivial one, every sequence has exactly {found}."
    return Finding("holds", "exhaustive", f"all n <= {most}", (note,))


def probability(thorough: bool, base: int = 4) -> Finding:
    most = _sweep_limit(thorough)
    for n in range(2, most + 1):
        counted = _swept(n)
        stated = 1 - Fraction(n + 1, base**n)
        if counted.probability != stated:
            each = (
                f"  {spell(found.patterns[0])}: {found.equation(found[0])}" for found in _all_relations(n)
            )
            return refuted(
                f"n = {n}",
                f"A nontrivial one has probability {counted.probability}, not {stated}. By initial pattern:",
                *each,
                "The proof divides by 2^n twice.",
            ).drawn(_probabilities_drawn(base))
    return Finding("holds", "exhaustive", f"all n from 2 to {most}")


def _probabilities_drawn(base: int) -> Drawing:
    widths = range(2, 11)
    counted = {n: _swept(n).probability for n in widths}
    stated = {n: 1 - Fraction(n + 1, base**n) for n in widths}
    return drawings.probabilities(counted, stated)


_TRIVIAL = "The trivial relation, that the zero pattern is 0, is not counted."

CLAIMS = [
    Claim("liang-2.1.4", "For initial pattern 011011, s1 + s7 - s5 + s4 = s2", example),
    Lemma(without_peak, no_relation, _TRIVIAL).claim(
        "liang-2.1.11", "No relation if the number of 1s is monotone, or descends and then ascends"
    ),
    Lemma(monotone, no_relation, _TRIVIAL).claim(
        "liang-2.1.12", "No relation if the number of 1s is monotone"
    ),
    Lemma(with_peak, one_pair, "The thesis's own Example 2.1.4 also needs five terms.").claim(
        "liang-2.1.13",
        "If the number of 1s has a peak, the largest pattern is a combination of exactly one pair",
    ),
    Lemma(with_peak, peaks_and_valleys, "With p peaks it has 2p + 1 terms: a pair just if p = 1.").claim(
        "liang-2.1.13-corrected", "The one relation is that the peaks add up to the valleys"
    ),
    Claim(
        "liang-2.1.14",
        "The patterns of (1,n,1) have at most one relation",
        uniqueness,
        Lemma(any_shape, at_most_one, "").on,
    ),
    Claim("liang-2.1.15", "In (1,n,1), a relation exists with probability 1 - (n+1)/4^n", probability),
    Claim(
        "liang-2.1.15-corrected",
        "A nontrivial relation has probability 1 - (n+1)/2^n",
        partial(probability, base=2),
    ),
]
