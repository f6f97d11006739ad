"""Many pointed cones at once, by double description (Motzkin et al., "The double description method").

Rays and walls are known here by their numbers alone. A set of walls is a row of bits.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from exactfd.checker.algebra import ranges

_PAIRS_AT_ONCE = 1 << 18  # bounds the memory of a search for edges


def to_bits(flags: np.ndarray) -> np.ndarray:
    padded = np.zeros((len(flags), flags.shape[1] // 64 * 64 + 64), bool)
    padded[:, : flags.shape[1]] = flags
    return np.packbits(padded, axis=1).view(np.uint64)


def to_flags(bits: np.ndarray) -> np.ndarray:
    return np.unpackbits(bits.view(np.uint8), axis=1).view(bool)


class Cones(NamedTuple):
    """Cone i has the next sizes[i] of `members` as its extreme rays, and was cut from the cone parents[i]."""

    sizes: np.ndarray
    members: np.ndarray
    parents: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Cones"]) -> "Cones":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def number(self) -> int:
        return len(self.sizes)

    @property
    def owners(self) -> np.ndarray:
        """The cone of each member."""
        return np.repeat(np.arange(self.number), self.sizes)

    def where(self, chosen: np.ndarray) -> "Cones":
        return Cones(self.sizes[chosen], self.members[np.repeat(chosen, self.sizes)], self.parents[chosen])

    def union(self, bits: np.ndarray) -> np.ndarray:
        """For each cone, the union of its rays' sets."""
        return np.bitwise_or.reduceat(bits[self.members], np.cumsum(self.sizes) - self.sizes)

    def edges(self, tight: np.ndarray, sides: np.ndarray, dimension: int) -> tuple[np.ndarray, np.ndarray]:
        """The edges from a member on the positive side to one on the negative, as places in `members`.

        `tight` holds for each member the walls that it lies on, of some that together bound its cone.
        """
        owners = self.owners
        above = np.flatnonzero(sides > 0)
        below = np.flatnonzero(sides < 0)
        simple = _count(tight) == dimension - 1  # then all but any one of its walls give an edge
        found = []
        for which, partners in _pairs(owners[above], np.bincount(owners[below], minlength=self.number)):
            first = above[which]
            second = below[partners]
            enough = _count(tight[first] & tight[second]) >= dimension - 2
            first = first[enough]
            second = second[enough]
            is_edge = simple[first] | simple[second]
            doubtful = np.flatnonzero(~is_edge)
            shared = tight[first[doubtful]] & tight[second[doubtful]]
            is_edge[doubtful] = self._rays_on(shared, owners[first[doubtful]], tight) == 2
            found.append(np.stack([first[is_edge], second[is_edge]]))
        first, second = np.hstack(found)
        return first, second

    def _rays_on(self, walls: np.ndarray, cones: np.ndarray, tight: np.ndarray) -> np.ndarray:
        """How many rays of cones[i] lie on all of walls[i]."""
        counts = np.zeros(len(cones), np.int64)
        for which, members in _pairs(cones, self.sizes):
            on_all = ~(walls[which] & ~tight[members]).any(axis=1)
            counts += np.bincount(which[on_all], minlength=len(cones))
        return counts

    def cut(self, sides: np.ndarray, new_rays: np.ndarray, new_owners: np.ndarray) -> "Cones":
        """Each cone's two parts. They share the members whose side is 0, and the rays new on its wall."""
        members = np.concatenate([self.members, new_rays])
        owners = np.concatenate([self.owners, new_owners])
        sides = np.concatenate([sides, np.zeros(len(new_rays), sides.dtype)])
        parts = np.concatenate([2 * owners[sides >= 0], 2 * owners[sides <= 0] + 1])
        members = np.concatenate([members[sides >= 0], members[sides <= 0]])
        return Cones(
            np.bincount(parts), members[np.argsort(parts, kind="stable")], np.repeat(self.parents, 2)
        )


def _count(bits: np.ndarray) -> np.ndarray:
    return np.bitwise_count(bits).sum(axis=1, dtype=np.int32)


def _pairs(groups: np.ndarray, sizes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each i with each place of group groups[i], some at a time. Groups of these sizes lie end to end."""
    starts = np.cumsum(sizes) - sizes
    at_once = 1 + _PAIRS_AT_ONCE // int(sizes.max())
    for offset in range(0, len(groups), at_once):
        some = groups[offset : offset + at_once]
        places, which = ranges(starts[some], sizes[some])
        yield offset + which, places
