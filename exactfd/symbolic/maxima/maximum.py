"""`maximal_dimension`: an upper bound by rewriting, and a witness network that meets it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from exactfd.core.budget import DEFAULT_SECONDS, Budget, Progress
from exactfd.errors import InputError
from exactfd.network import Network, check_architecture
from exactfd.symbolic.maxima.folding import folded_network
from exactfd.symbolic.maxima.homogeneous import homogeneous_network
from exactfd.symbolic.maxima.rewriting import Rewrite, Widths, architecture_bound, rewrites, upper_bound

if TYPE_CHECKING:
    from exactfd.rank.result import Dimension

MAX_WITNESS = 1_000_000  # parameters of a folded network, which is built in fractions
MAX_FOLDS = 60  # its layers of width 2 or more: each lengthens the fractions of all before it
# Up to these sizes the dimension of a folded network takes seconds, so the theorem need not be trusted.
MAX_CHECKED_PARAMETERS = 12_000
MAX_CHECKED_REGIONS = 20_000
_MOST_TRIES = 200  # networks without biases: a try of a small architecture takes about a millisecond
_TRIED_PARAMETERS = 50_000  # in all tries together. A wide network that can reach the bound does so at once


@dataclass(frozen=True, repr=False)
class MaximalDimension:
    """The greatest dimension lies from `lower` to `upper`, both proved. `value` is None unless they meet.

    `upper` is the architecture bound after the `rewrites`. `computed` is what `dimension` found for the
    witness. Where that is None, `lower` rests on the theorem alone.
    """

    architecture: Widths
    biases: bool
    output_relu: bool
    lower: int
    upper: int
    rewrites: tuple[Rewrite, ...]
    computed: "Dimension | None" = None
    seed: int = 0

    @property
    def value(self) -> int | None:
        return self.lower if self.lower == self.upper else None

    @property
    def status(self) -> str:
        return "bounded" if self.value is None else "proved"

    @property
    def architecture_bound(self) -> int:
        return architecture_bound(self.architecture, self.biases)

    @property
    def parameters(self) -> int:
        return self.architecture_bound + sum(self.architecture[1:-1])

    @property
    def has_rule(self) -> bool:
        """Whether the upper bound is proved to be reached, whatever the size."""
        return self.biases or self.architecture[0] == 1

    @cached_property
    def witness(self) -> Network:
        """A network whose dimension is at least `lower`."""
        if not self.biases:
            return homogeneous_network(self.architecture, self.output_relu, self.seed)
        if self.parameters > MAX_WITNESS:
            raise InputError(f"a witness would have more than the limit of {MAX_WITNESS:,} parameters")
        if sum(width > 1 for width in self.architecture[1:-1]) > MAX_FOLDS:
            raise InputError(f"a witness would have more than the limit of {MAX_FOLDS} layers wider than 1")
        return folded_network(self.architecture, self.output_relu)

    def to_json(self) -> dict[str, Any]:
        return {
            "maximum": self.value,
            "lower": self.lower,
            "upper": self.upper,
            "status": self.status,
            "architecture": list(self.architecture),
            "biases": self.biases,
            "output_relu": self.output_relu,
            "parameters": self.parameters,
            "architecture_bound": self.architecture_bound,
            "lower_from": "theorem" if self.computed is None else "witness",
            "rewrites": [{"rule": step.rule, "layer": step.layer} for step in self.rewrites],
        }

    def __str__(self) -> str:
        subject = f"The greatest dimension of {_spell(self.architecture)}"
        if not self.biases:
            subject += " without biases"
        ceiling = f"of at most {self.architecture_bound:,}"
        if self.value is None:
            headline = (
                f"{subject} is between {self.lower:,} and {self.upper:,}, {ceiling}: both bounds proved."
            )
        else:
            headline = f"{subject} is {self.value:,} {ceiling}, proved."
        lower = "a witness network, whose dimension was computed"
        if self.computed is None:
            lower = "the theorem on maxima; the witness's dimension was not computed"
        upper = "the architecture bound"
        if self.rewrites:
            upper += f" of {_spell(self.rewrites[-1].widths)}, which can do all that these layers can"
        return f"{headline}\n  lower bound  {lower}\n  upper bound  {upper}"

    def __repr__(self) -> str:
        value = f"{self.lower} to {self.upper}" if self.value is None else self.value
        return f"<MaximalDimension {value} of at most {self.architecture_bound}, {self.status}>"


def _spell(widths: Widths) -> str:
    return ",".join(map(str, widths))


def maximal_dimension(
    architecture: Any,
    *,
    biases: bool = True,
    output_relu: bool = False,
    budget: float | None = DEFAULT_SECONDS,
    progress: Progress | None = None,
) -> MaximalDimension:
    """The greatest functional dimension of a dense chain, over all values of its parameters.

    With biases it is the architecture bound, less one for each run 1,1,(2,1)*,1 in the hidden widths.
    Without them it is known for one input, and otherwise sought among networks for `budget` seconds.

    >>> maximal_dimension((1, 1, 1, 2, 1, 1, 1))
    <MaximalDimension 8 of at most 9, proved>
    """
    widths = check_architecture(architecture)
    limit = Budget(budget, progress)
    upper = upper_bound(widths, biases)
    found = MaximalDimension(
        widths, bool(biases), bool(output_relu), 0, upper, tuple(rewrites(widths, biases))
    )
    if not found.has_rule:
        return _best_of_tries(found, limit)
    found = replace(found, lower=upper)
    regions = math.prod(widths[1:-1]) if biases else 2
    if found.parameters > MAX_CHECKED_PARAMETERS or regions > MAX_CHECKED_REGIONS:
        return found
    computed = _dimension(found, limit)
    return replace(found, computed=computed) if computed.lower == upper else found


def _best_of_tries(found: MaximalDimension, budget: Budget) -> MaximalDimension:
    tries = min(_MOST_TRIES, _TRIED_PARAMETERS // found.parameters + 2)
    for seed in range(tries):
        computed = _dimension(replace(found, seed=seed), budget)
        if found.computed is None or computed.lower > found.lower:
            found = replace(found, seed=seed, lower=computed.lower, computed=computed)
        if found.value is not None or computed.interrupted or not budget.remaining:
            break
    return found


def _dimension(found: MaximalDimension, budget: Budget) -> "Dimension":
    from exactfd.rank.functional import dimension

    computed = dimension(found.witness, budget=budget.remaining, progress=budget.progress)
    if computed.lower > found.upper or computed.upper < (found.lower if found.has_rule else 0):
        raise AssertionError(f"a bug in exactfd: {computed!r} contradicts {found!r}")
    return computed
