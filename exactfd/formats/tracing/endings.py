"""What may follow the piecewise linear part of a model: a softmax, and functions that change no dimension."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from exactfd.core.window import OUTSIDE
from exactfd.formats.guards import unsupported
from exactfd.formats.reading import Rows

Groups = tuple[tuple[int, ...], ...]


def _log_sigmoid(z: np.ndarray) -> np.ndarray:
    return -np.logaddexp(0, -z)


# The derivative of each is never 0, so it only rescales rows of the Jacobian.
MONOTONE: dict[str, Rows] = {
    "sigmoid": lambda z: np.exp(_log_sigmoid(z)),
    "log_sigmoid": _log_sigmoid,
    "tanh": np.tanh,
    "softplus": lambda z: np.logaddexp(0, z),
    "exp": np.exp,
    "log": np.log,
}
SOFTMAXES = ("softmax", "log_softmax")
POSITIVE = ("sigmoid", "softplus", "exp", "softmax")


@dataclass(frozen=True, eq=False)
class FinalActivation:
    """The model computes `function` of a block. Entry i of the result stands for entry `reads[i]`.

    `groups` lists the entries of the block that go through each softmax.
    """

    function: Rows
    reads: np.ndarray
    groups: Groups = ()
    place: str = ""
    positive: bool = False

    @classmethod
    def none(cls, size: int) -> "FinalActivation":
        return cls(np.asarray, np.arange(size))

    @classmethod
    def softmax(cls, table: np.ndarray, name: str, place: str) -> "FinalActivation":
        """Over each row of a table that holds every entry of the block once."""

        def function(rows: np.ndarray) -> np.ndarray:
            logits = rows[:, table]
            logarithms = np.empty_like(rows)
            logarithms[:, table] = logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)
            return np.exp(logarithms) if name == "softmax" else logarithms

        groups = tuple(map(tuple, table.tolist()))
        return cls(function, np.arange(table.size), groups, place, name in POSITIVE)

    def then(self, function: Rows, positive: bool = False) -> "FinalActivation":
        """Followed by a strictly monotone function of each entry."""
        return replace(self, function=lambda rows: function(self.function(rows)), positive=positive)

    def selected(self, indices: np.ndarray) -> "FinalActivation":
        """With only these entries of the result, in this order."""
        if (indices == OUTSIDE).any():
            raise unsupported(self.place, "it is padded afterwards")
        chosen = indices.ravel()
        return replace(self, function=lambda rows: self.function(rows)[:, chosen], reads=self.reads[chosen])

    def needed(self) -> np.ndarray:
        """The entries of the block that have the dimension of the result, in order of appearance.

        Probabilities add up to 1, so all but one of a group say as much as all. Fewer say less, and how
        much less is no piecewise linear question.
        """
        needed = dict.fromkeys(self.reads.tolist())
        for group in self.groups:
            missing = [entry for entry in group if entry not in needed]
            if 1 < len(missing) < len(group):
                raise unsupported(self.place, "only some of its probabilities are output; output them all")
            if len(missing) < len(group):
                needed.update(dict.fromkeys(missing))
        return np.array(list(needed))

    def on_entries(self, entries: np.ndarray, size: int) -> "FinalActivation":
        """The same result, from a block that has only these entries of one of this size."""
        moved = np.full(size, OUTSIDE)
        moved[entries] = np.arange(len(entries))
        groups = [moved[list(group)] for group in self.groups]
        kept = tuple(tuple(group.tolist()) for group in groups if group[0] != OUTSIDE)

        def function(rows: np.ndarray) -> np.ndarray:
            return self.function(np.where(moved == OUTSIDE, 0, rows[:, moved]))

        return replace(self, function=function, reads=moved[self.reads], groups=kept)


def side_by_side(endings: Sequence[FinalActivation], spans: Sequence[slice]) -> FinalActivation:
    """One after the other, each on its span of a joined block."""
    parts = list(zip(endings, spans, strict=True))
    groups = []
    for ending, span in parts:
        groups += [tuple(span.start + entry for entry in group) for group in ending.groups]
    return FinalActivation(
        lambda rows: np.hstack([ending.function(rows[:, span]) for ending, span in parts]),
        np.concatenate([span.start + ending.reads for ending, span in parts]),
        tuple(dict.fromkeys(groups)),
        next(ending.place for ending in endings if ending.place),
        all(ending.positive for ending in endings),
    )
