"""`sequences`: every sequence of an architecture, found in shards."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from exactfd.core.budget import Budget, Progress
from exactfd.core.files import PathLike
from exactfd.errors import InputError
from exactfd.network import Network
from exactfd.symbolic.patterns import spell
from exactfd.symbolic.sequences.deciding import POOL, Branch, Extender, Refutation
from exactfd.symbolic.sequences.fitting import first_layers
from exactfd.symbolic.sequences.listing import Row, Sequences
from exactfd.symbolic.sequences.prefixes import Prefix, check_one_input
from exactfd.symbolic.sequences.witnesses import witnesses

MAX_CANDIDATES = 2_000_000  # by `estimate_candidates`: up to an hour of one core, and 2 GB for the list
MAX_NEURONS = 24  # hidden, and the same for outputs: more hidden ones have too many candidates anyway
_SHARD_CANDIDATES = 1000  # a few seconds of work. Stored folders depend on this


def sequences(
    architecture: Any,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: PathLike | None = None,
    progress: Progress | None = None,
) -> Sequences:
    """Every sequence of hidden patterns that a generic network with one input and biases can have.

    Sequences that differ by permuting the neurons of a layer are listed once. `out` is a folder for the
    finished shards, from which the same call resumes.

    >>> found = sequences((1, 2, 1, 1))
    >>> len(found), found.undecided, found.by_dimension[6]
    (38, 0, 12)
    """
    from exactfd.core import shards

    widths = check_one_input(architecture)
    hidden = widths[1:-1]
    if max(sum(hidden), widths[-1]) > MAX_NEURONS or estimate_candidates(hidden) > MAX_CANDIDATES:
        raise InputError(
            f"the architecture is past the limit of {MAX_CANDIDATES:,} candidate sequences and {MAX_NEURONS} "
            "neurons; 1,3,3,1 is within it, and `realise` decides one sequence of a larger one"
        )
    starts = _starts_per_first_layer(hidden) << hidden[0]
    step = max(1, starts * _SHARD_CANDIDATES // estimate_candidates(hidden))
    tasks = [(start, min(start + step, starts)) for start in range(0, starts, step)]
    settings = {"command": "sequences", "architecture": list(widths)}
    rows: list[Row] = []
    refuted: Counter[str] = Counter()
    for shard in shards.run(partial(run_shard, widths), tasks, jobs, scheduler, out, settings, progress):
        rows += map(Row._make, shard["rows"])
        refuted.update(shard["refuted"])
    return Sequences(widths, rows, refuted["by_rule"], refuted["by_solver"])


def estimate_candidates(hidden: tuple[int, ...]) -> int:
    """About how many sequences there would be if a neuron could change on any pieces, in any order."""
    # Counts by the number of pieces on which the next layer can change. A lone neuron is off on half of them.
    by_pieces = {hidden[0] + (hidden[0] > 1): 2.0 ** hidden[0]}
    for width in hidden[1:]:
        # The coefficient of x^k counts the ways to cut a piece into k.
        cuts = [0, 2] if width == 1 else [0, *(math.perm(width, count) for count in range(width + 1))]
        grown: Counter[int] = Counter()
        for pieces, count in by_pieces.items():
            ways = np.polynomial.polynomial.polypow(np.array(cuts, float), pieces, maxpower=None)
            grown.update(dict(enumerate(ways * count * 2**width / math.factorial(width))))
        by_pieces = +grown  # type: ignore[assignment]
        if sum(by_pieces.values()) > MAX_CANDIDATES:
            break
    return math.ceil(sum(by_pieces.values()))


def _starts_per_first_layer(hidden: tuple[int, ...]) -> int:
    """A *start* is an initial pattern of the first layer with a candidate for the next neuron, if any."""
    return 1 if len(hidden) == 1 else 2 << hidden[0]


def run_shard(widths: tuple[int, ...], task: tuple[int, int]) -> dict[str, Any]:
    """The sequences that follow from a range of starts, and how many prefixes were refuted."""
    hidden = widths[1:-1]
    start, stop = task
    search = _PrefixSearch(widths, np.random.default_rng(start))
    each = _starts_per_first_layer(hidden)
    for initial in range(start // each, (stop - 1) // each + 1):
        negated = np.array([initial >> neuron & 1 for neuron in reversed(range(hidden[0]))], bool)
        prefix = Prefix.first_layer(hidden).negated(negated)
        branch = Branch(prefix, first_layers(prefix, POOL, search.rng))
        first = initial * each
        search.visit(branch, islice(prefix.candidates(), max(start - first, 0), stop - first))
    return {"rows": search.rows, "refuted": search.refuted}


@dataclass
class _PrefixSearch:
    """A depth-first search over prefixes. One that is undecided is extended like any other."""

    widths: tuple[int, ...]
    rng: np.random.Generator
    rows: list[Row] = field(default_factory=list)
    refuted: Counter[str] = field(default_factory=Counter)

    def visit(self, branch: Branch, candidates: Iterator[np.ndarray]) -> None:
        if branch.prefix.is_complete:
            self.rows.append(self._row(branch))
            return
        extender = Extender(branch, self.rng, Budget())
        for on in candidates:
            found = extender.decide(on)
            if isinstance(found, Refutation):
                self.refuted["by_solver" if found.by_solver else "by_rule"] += 1
                continue
            for child in found.negations() if found.prefix.ends_a_layer else [found]:
                self.visit(child, child.prefix.candidates())

    def _row(self, branch: Branch) -> Row:
        from exactfd.rank.functional import dimension

        prefix = branch.prefix
        row = Row(" ".join(map(spell, prefix.patterns())), *_relation_counts(prefix))
        if branch.pool is None:
            return row
        generic_rank = self._rank_at_random(prefix)
        for net in witnesses(prefix, branch.pool, self.widths[-1], self.rng):
            row = row._replace(dimension=dimension(net, budget=None).value, parameters=net.theta.tolist())
            if row.dimension is not None and row.dimension >= generic_rank:
                break  # otherwise its short numbers have a coincidence
        return row

    @cached_property
    def _random_network(self) -> Network:
        return Network.random(self.widths, init="normal")

    def _rank_at_random(self, prefix: Prefix) -> int:
        from exactfd.symbolic.jacobian.evaluation import rank_at

        return rank_at(self._random_network, prefix.bits)


def _relation_counts(prefix: Prefix) -> tuple[int, int]:
    """The patterns with no open path from the input, and the independent relations among the others."""
    from flint import fmpz_mat

    gram = np.ones((len(prefix.bits),) * 2, np.int64)
    for columns in prefix.layers:
        layer = prefix.bits[:, columns].astype(np.int64)
        gram *= layer @ layer.T
    trivial = int((gram.diagonal() == 0).sum())
    return trivial, len(gram) - trivial - fmpz_mat(gram.tolist()).rank()
