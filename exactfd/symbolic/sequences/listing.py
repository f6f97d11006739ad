"""The result of `sequences`: the list, its counts, and its files."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from exactfd.core.files import PathLike, check_writable, replacing
from exactfd.errors import InputError
from exactfd.network import Network
from exactfd.symbolic.maxima.rewriting import upper_bound
from exactfd.symbolic.patterns import Pattern, spell
from exactfd.symbolic.relating import Relations, relations
from exactfd.symbolic.sequences.witnesses import network_of


class Row(NamedTuple):
    """A sequence as a shard stores it. It has no `dimension` and no `parameters` if it is undecided."""

    patterns: str
    trivial: int
    nontrivial: int
    dimension: int | None = None
    parameters: list[float] | None = None


@dataclass(frozen=True, repr=False)
class PatternSequence:
    """The hidden patterns from left to right, a generic network that has them, and its proved dimension."""

    architecture: tuple[int, ...]
    row: Row

    @cached_property
    def patterns(self) -> tuple[Pattern, ...]:
        texts = (pattern.split(",") for pattern in self.row.patterns.split())
        return tuple(tuple(tuple(map(int, layer)) for layer in layers) for layers in texts)

    @property
    def dimension(self) -> int | None:
        return self.row.dimension

    @cached_property
    def witness(self) -> Network | None:
        if self.row.parameters is None:
            return None
        remaining = iter(self.row.parameters)
        layers = []
        for fan_in, width in pairwise(self.architecture):
            layers.append(np.fromiter(remaining, float, width * (fan_in + 1)).reshape(width, -1))
        return network_of(layers)

    @cached_property
    def relations(self) -> Relations:
        return relations(self.patterns, budget=None)

    def to_json(self) -> dict[str, Any]:
        return {
            "patterns": list(map(spell, self.patterns)),
            "dimension": self.dimension,
            "relations": self.relations.relations,
            "witness": None if self.witness is None else self.witness.to_json(),
        }

    def __repr__(self) -> str:
        state = "undecided" if self.dimension is None else f"dimension {self.dimension}"
        return f"<{self.row.patterns}: {state}>"


class Sequences:
    """The realised sequences, as a list. Those that are neither realised nor refuted are in `open`.

    `refuted_by_rule` and `refuted_by_solver` count prefixes, each up to negating its last layer's neurons.
    The list is complete by proof if the second is 0, and otherwise as far as z3 is trusted.
    """

    def __init__(self, architecture: tuple[int, ...], rows: list[Row], by_rule: int, by_solver: int) -> None:
        self.architecture = architecture
        self._rows = [row for row in rows if row.dimension is not None]
        self.open = [PatternSequence(architecture, row) for row in rows if row.dimension is None]
        self.undecided = len(self.open)
        self.refuted_by_rule = by_rule
        self.refuted_by_solver = by_solver
        self.maximum = upper_bound(architecture)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int | slice) -> PatternSequence | list[PatternSequence]:
        if isinstance(index, slice):
            return [PatternSequence(self.architecture, row) for row in self._rows[index]]
        return PatternSequence(self.architecture, self._rows[index])

    def __iter__(self) -> Iterator[PatternSequence]:
        return (PatternSequence(self.architecture, row) for row in self._rows)

    @cached_property
    def by_dimension(self) -> dict[int, int]:
        counts = Counter(row.dimension or 0 for row in self._rows)
        return dict(sorted(counts.items()))

    @cached_property
    def relation_counts(self) -> dict[str, int]:
        """How many have a nontrivial relation; and of those, reach the maximum, or lose a dimension to it."""
        related = [row for row in self._rows if row.nontrivial]
        return {
            "nontrivial": len(related),
            "at_maximum": sum(row.dimension == self.maximum for row in related),
            "costly": sum(map(self._is_costly, related)),
        }

    def _is_costly(self, row: Row) -> bool:
        """A region has a row for its slope and one for its intercept, and a relation takes one away.

        That costs a dimension if the rows that are left are fewer than the architecture's maximum.
        """
        regions = row.patterns.count(" ") + 1
        return self.architecture[-1] * (2 * regions - row.trivial - row.nontrivial) < self.maximum

    def to_json(self) -> dict[str, Any]:
        return {
            "architecture": list(self.architecture),
            "count": len(self),
            "undecided": self.undecided,
            "by_dimension": {str(value): count for value, count in self.by_dimension.items()},
            "maximum": self.maximum,
            "relations": self.relation_counts,
            "refuted_by_rule": self.refuted_by_rule,
            "refuted_by_solver": self.refuted_by_solver,
        }

    def save(self, path: PathLike) -> None:
        """All sequences, the undecided last: as a JSON list, or one a line if the name ends in .jsonl."""
        check_listing(path)
        lines = (json.dumps(item.to_json()) for items in (self, self.open) for item in items)
        with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
            if Path(path).suffix.lower() == ".jsonl":
                file.writelines(f"{line}\n" for line in lines)
            else:
                file.writelines(f"{',' if number else '['}\n{line}" for number, line in enumerate(lines))
                file.write("\n]\n")

    def __str__(self) -> str:
        name = ",".join(map(str, self.architecture))
        counts = self.relation_counts
        lines = [f"{name} has {len(self):,} sequences, and {self.undecided:,} undecided", ""]
        lines.append("dimension  sequences")
        lines += [f"{value:>9}  {count:>9,}" for value, count in self.by_dimension.items()]
        lines.append("")
        lines.append(
            f"{counts['nontrivial']:,} have a nontrivial relation: "
            f"it costs a dimension in {counts['costly']:,}, "
            f"and {counts['at_maximum']:,} still reach the maximum of {self.maximum}"
        )
        refuted = f"refuted: {self.refuted_by_rule:,} by rules"
        if self.refuted_by_solver:
            refuted += f", and {self.refuted_by_solver:,} by z3, which gives no certificate"
        return "\n".join([*lines, refuted])

    def __repr__(self) -> str:
        return f"<{len(self):,} sequences of {self.architecture}, {self.undecided:,} undecided>"


def check_listing(path: PathLike | None) -> None:
    """Refuse, before the long work, a file that the list could not be written to."""
    if path is not None and Path(path).suffix.lower() not in (".json", ".jsonl"):
        raise InputError(f"cannot write {path}: expected a name that ends in .json or .jsonl")
    check_writable(path)
