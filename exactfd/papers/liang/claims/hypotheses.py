"""The hypotheses of the thesis's lemmas, decided for one network."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, wraps
from typing import Any

from exactfd.core.budget import Budget
from exactfd.errors import InputError, OutOfBudget
from exactfd.network import Network
from exactfd.papers.claim import Finding
from exactfd.symbolic import Decision, Relations, generic, relations, transversal
from exactfd.symbolic.pieces import Pieces, pieces

MAX_REGIONS = 5000  # of a user's network: each gets exact points and slopes
SECONDS = 15.0  # for each step on a user's network, so that all the lemmas together take about a minute

Hypothesis = Callable[[Network], Decision]


def judged(holds: bool, evidence: str, scope: str, *details: str) -> Finding:
    """The finding of a check in which any failure is a counterexample."""
    return Finding("holds", evidence, scope, details) if holds else refuted(scope, *details)


def refuted(scope: str, *details: str) -> Finding:
    return Finding("refuted", "counterexample", scope, details)


def either(holds: bool, yes: str, no: str) -> Decision:
    return Decision(holds, yes if holds else no)


def shallow(net: Network) -> Decision:
    fits = len(net.layers) == 2 and net.inputs == net.outputs == 1 and net.layers[0].gates > 0
    return either(fits, "(1, n, 1)", "not (1, n, 1) with a ReLU on its hidden layer")


def connected(net: Network) -> Decision:
    zeros = [i for i, weight in enumerate(net.chain()[-1].weights[0], 1) if not weight]
    return either(
        not zeros, "no outgoing weight is 0", f"neuron {min(zeros, default=0)} has outgoing weight 0"
    )


def biased(net: Network) -> Decision:
    return either(all(layer.has_bias for layer in net.chain()), "has biases", "a layer has no biases")


# Several lemmas ask the same of one network, which never changes.
@lru_cache(maxsize=1)
def is_generic(net: Network) -> Decision:
    return generic(net, SECONDS)


@lru_cache(maxsize=1)
def is_transversal(net: Network) -> Decision:
    return transversal(net, SECONDS)


@lru_cache(maxsize=1)
def pieces_of(net: Network) -> Pieces:
    return pieces(net, MAX_REGIONS, budget=Budget(SECONDS))


@lru_cache(maxsize=1)
def relations_of(net: Network) -> Relations:
    return relations(net, budget=SECONDS)


@lru_cache(maxsize=1)
def dimension_of(net: Network) -> Any:
    from exactfd.rank.functional import dimension

    return dimension(net, budget=SECONDS)


@lru_cache(maxsize=1)
def _layers_alone(net: Network) -> Network:
    return Network(net.layers)


def given(*hypotheses: Hypothesis) -> Callable[[Callable[..., Finding]], Callable[..., Finding]]:
    """Run a check of one network only if these hold, and otherwise name the first that fails.

    The thesis has no normalisation and no clamp, so the check sees the layers alone, on all of R^n.
    """

    def decorate(check: Callable[..., Finding]) -> Callable[..., Finding]:
        @wraps(check)
        def on(whole: Network, **statement: Any) -> Finding:
            net = _layers_alone(whole)
            decisions = []
            try:
                for hypothesis in hypotheses:
                    decisions.append(hypothesis(net))
                    if decisions[-1].holds is False:
                        return Finding("not-applicable", "none", decisions[-1].reason)
                finding = check(net, **statement)
            except (InputError, OutOfBudget) as limit:
                finding = Finding("not-checkable", "none", str(limit))
            if finding.verdict == "refuted" and not all(decisions):
                finding = replace(finding, verdict="not-checkable", scope="a hypothesis is undecided")
            notes = []
            if decisions:
                notes.append(f"Hypotheses: {'; '.join(decision.reason for decision in decisions)}.")
            if whole.input_map or whole.output_map or whole.clamp or whole.softmax:
                notes.append("This is about the layers alone, without any normalisation, clamp or softmax.")
            return replace(finding, details=(*finding.details, *notes))

        return on

    return decorate
