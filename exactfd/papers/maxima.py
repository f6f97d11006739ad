"""The rule for the greatest dimension of an architecture (proofs/maxima.md), as claims for `verify`.

A check's keyword argument is the statement. The tests change it to show that the verdict changes too.
"""

import re
from collections.abc import Callable, Iterator
from itertools import product

from exactfd.network import Network
from exactfd.papers.claim import Claim, Finding, Wording
from exactfd.symbolic.maxima import maximal_dimension
from exactfd.symbolic.maxima.rewriting import Widths, architecture_bound

_ENDS = (1, 1), (2, 2)  # inputs and outputs


def by_runs(widths: Widths) -> int:
    """The architecture bound, less one for each run 1,1,(2,1)*,1 of hidden widths."""
    word = "".join(str(min(width, 3)) for width in widths[1:-1])
    return architecture_bound(widths) - len(re.findall(r"(?=11(?:21)*1)", word))


def by_rays(widths: Widths) -> int:
    """With one input and no biases."""
    hidden = widths[1:-1]
    if not hidden or hidden[0] == 1:
        return widths[-1]
    return widths[-1] + 1 if 1 in hidden else 2 * widths[-1]


def _hidden_widths(depth: int) -> Iterator[Widths]:
    for count in range(depth + 1):
        yield from product((1, 2, 3), repeat=count)


def _judge(cases: list[Widths], biases: bool, stated: Callable[[Widths], int], scope: str) -> Finding:
    for number, widths in enumerate(cases):
        found = maximal_dimension(widths, biases=biases, output_relu=bool(number % 3), budget=None)
        if found.computed is None or found.computed.value != stated(widths):
            return Finding(
                "refuted", "counterexample", str(widths), (str(found), f"Stated: {stated(widths)}.")
            )
    short = sum(stated(widths) < architecture_bound(widths, biases) for widths in cases)
    details = (
        f"In each of {len(cases):,} architectures, a witness's proved dimension meets the rewritten bound.",
        f"{short:,} of them fall short of the architecture bound. The proof covers all sizes.",
    )
    return Finding("holds", "exhaustive", scope, details)


def with_biases(thorough: bool, stated: Callable[[Widths], int] = by_runs) -> Finding:
    depth = 7 if thorough else 5
    cases = [(first, *hidden, last) for first, last in _ENDS for hidden in _hidden_widths(depth)]
    scope = f"up to {depth} hidden layers of widths up to 3, with one input and output or two"
    return _judge(cases, True, stated, scope)


def without_biases(thorough: bool, stated: Callable[[Widths], int] = by_rays) -> Finding:
    depth = 5 if thorough else 3
    cases = [(1, *hidden, last) for last in (1, 2, 3) for hidden in _hidden_widths(depth)]
    return _judge(cases, False, stated, f"up to {depth} hidden layers of widths up to 3, and up to 3 outputs")


def with_biases_on(net: Network, stated: Callable[[Widths], int] = by_runs) -> Finding:
    from exactfd.rank.functional import dimension

    layers = net.chain() if net.is_chain else ()
    if not layers or not all(layer.has_bias for layer in layers):
        return Finding("not-applicable", "none", "it is not a dense chain with biases")
    if not all(layer.relu for layer in layers[:-1]):
        return Finding("not-applicable", "none", "a hidden layer has no ReLU")
    greatest = stated(net.architecture)
    if greatest == architecture_bound(net.architecture):
        return Finding(
            "holds", "symbolic", "this architecture", (f"The rule gives its bound, {greatest:,}.",)
        )
    found = dimension(net)
    details = (found.headline, f"The rule gives {greatest:,} for the architecture.")
    if found.lower > greatest:
        return Finding("refuted", "counterexample", "this network", details)
    if found.upper > greatest:
        return Finding("not-checkable", "none", "its dimension was not proved in time", details)
    return Finding("holds", "exhaustive", "this network", details)


CLAIMS = [
    Claim(
        "maxima-biases",
        "With biases, the greatest dimension is the bound, less one for each run 1,1,(2,1)*,1 of widths",
        with_biases,
        with_biases_on,
        wording=Wording(
            r"A dense chain of widths $(n_0, \ldots, n_m)$ with biases, a ReLU on each hidden layer and "
            r"perhaps on the output, has the greatest functional dimension $n_m + \sum n_i n_{i+1} - r$. "
            "Here $r$ counts the stretches of consecutive hidden widths 1,1,1 or 1,1,2,1,1 or 1,1,2,1,2,1,1 "
            "and so on, which may overlap."
        ),
    ),
    Claim(
        "maxima-no-biases",
        "With one input, m outputs and no biases, the greatest dimension is m, m + 1 or 2m",
        without_biases,
        wording=Wording(
            "A dense chain with one input, $m$ outputs, no biases and a ReLU on each hidden layer has the "
            "greatest functional dimension $m$ if it has no hidden layer or the first has width one, $m + 1$ "
            "if only a later one has, and $2m$ otherwise."
        ),
    ),
]
