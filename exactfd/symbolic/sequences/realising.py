"""`realise`: whether a generic network with one input has one given sequence."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from exactfd.core.budget import DEFAULT_SECONDS, Budget, Progress
from exactfd.errors import InputError, OutOfBudget
from exactfd.network import Network
from exactfd.symbolic.patterns import listed_patterns, read_pattern
from exactfd.symbolic.sequences import rules
from exactfd.symbolic.sequences.deciding import POOL, Branch, Extender, Refutation
from exactfd.symbolic.sequences.fitting import first_layers
from exactfd.symbolic.sequences.prefixes import Prefix, check_one_input
from exactfd.symbolic.sequences.solver import history
from exactfd.symbolic.sequences.witnesses import witnesses
from exactfd.symbolic.skeleton import ChainSkeleton

# A large pool holds a form for each network, region and neuron: at these limits, about 200 MB.
MAX_NEURONS = 100
MAX_PATTERNS = 300


@dataclass(frozen=True)
class Realisation:
    """`realisable` is None if undecided. If `by_solver`, its False rests on z3 and has no certificate."""

    realisable: bool | None
    reason: str
    witness: Network | None = None
    by_solver: bool = False

    def __bool__(self) -> bool:
        return self.realisable is True

    def to_json(self) -> dict[str, Any]:
        witness = None if self.witness is None else self.witness.to_json()
        return vars(self) | {"witness": witness}

    def __repr__(self) -> str:
        verdict = {True: "Realisable", False: "Not realisable", None: "Undecided"}[self.realisable]
        return f"{verdict}: {self.reason}."


def realise(
    architecture: Any,
    patterns: Iterable[Any],
    budget: float | None = DEFAULT_SECONDS,
    progress: Progress | None = None,
) -> Realisation:
    """Whether a generic network with one input and biases has these patterns, from left to right.

    If the patterns have bits for the output too, it has a ReLU.

    >>> realise((1, 2, 1, 1), ["01,1", "11,1", "11,0", "10,0"]).witness
    <Network 1-2-1-1, 9 parameters>
    >>> realise((1, 1, 1, 1), ["0,0", "0,1", "1,1"])
    Not realisable: layer 2, neuron 1 changes where no path from the input to it is open, so it is constant.
    """
    widths = check_one_input(architecture)
    limit = Budget(budget, progress)
    prefix = _read(widths, patterns)
    if reason := _against_rules(prefix):
        return Realisation(False, reason)
    rng = np.random.default_rng(0)
    try:
        found = _follow(prefix, rng, limit)
    except OutOfBudget as error:
        return Realisation(None, str(error))
    if isinstance(found, Refutation):
        return Realisation(False, found.reason, by_solver=found.by_solver)
    if found.pool is not None:
        outputs = 0 if prefix.widths == widths[1:] else widths[-1]
        for net in witnesses(prefix, found.pool, outputs, rng):
            return Realisation(True, "a generic rational network has this sequence, as verified exactly", net)
    return Realisation(None, "no rule refutes it, the search found no network, and the solver gave up")


def _read(widths: tuple[int, ...], patterns: Iterable[Any]) -> Prefix:
    specs = listed_patterns(patterns)
    if len(specs) > MAX_PATTERNS or sum(widths[1:-1]) > MAX_NEURONS:
        raise InputError(f"the limit is {MAX_PATTERNS} patterns of {MAX_NEURONS} hidden neurons")
    skeleton = ChainSkeleton(widths)
    bits = np.array([sum(skeleton.fit(spec), ()) for spec in specs], bool)
    with_output = any(sum(map(len, read_pattern(spec))) == bits.shape[1] for spec in specs)
    gated = widths[1:] if with_output else widths[1:-1]
    if sum(gated) > MAX_NEURONS:
        raise InputError(f"the limit is {MAX_NEURONS} neurons with a ReLU")
    return Prefix(gated, bits[:, : sum(gated)])


def _against_rules(prefix: Prefix) -> str | None:
    changes = prefix.bits[1:] != prefix.bits[:-1]
    for number, count in enumerate(changes.sum(axis=1), 1):
        if count != 1:
            return f"patterns {number} and {number + 1} differ in {count} bits, and generic neighbours in one"
    for neuron, count in enumerate(changes.sum(axis=0)[: prefix.widths[0]]):
        if count != 1:
            return f"{prefix.name(neuron)} changes {count} times, and a generic neuron of that layer once"
    reason = None
    while prefix.neurons > prefix.widths[0]:  # backwards, so that the earliest neuron at fault is named
        shorter, on = prefix.without_last()
        if len(shorter.extended(on).bits) < len(prefix.bits):
            reason = rules.changes_twice(shorter)
        else:
            reason = rules.refute(shorter, on) or reason
        prefix = shorter
    return reason


def _follow(prefix: Prefix, rng: np.random.Generator, budget: Budget) -> Branch | Refutation:
    steps = history(prefix)
    first = steps[0][0] if steps else prefix
    found: Branch | Refutation = Branch(first, first_layers(first, POOL, rng))
    for before, on in steps:
        budget.report(prefix.name(before.neurons), before.neurons / prefix.neurons)
        if isinstance(found, Branch):
            found = Extender(found, rng, budget).decide(on)
    budget.check()
    return found
