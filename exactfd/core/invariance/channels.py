"""The channels of a layer with no gate, and the mixings among those that are wired alike."""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from itertools import permutations
from typing import NamedTuple

import numpy as np

from exactfd.core.algebra.components import components
from exactfd.core.invariance.coordinates import Coordinates, Direction, Entries
from exactfd.core.layer import FIXED

_MAX_RATES = 300_000  # in all the mixings of one group; their rank takes some seconds


class _Wired(NamedTuple):
    """A channel, with the coordinates of its own entries and of those that read it, as they first appear."""

    units: np.ndarray
    incoming: np.ndarray
    outgoing: np.ndarray


def channels(coordinates: Coordinates, depth: int) -> list[np.ndarray]:
    """The units with no gate that have parameters, grouped so that those of a group share some."""
    layer = coordinates.layers[depth]
    entries = coordinates.entries[depth]
    chosen = (entries.targets >= layer.gates) & (entries.coordinates != FIXED)[entries.terms]
    if not chosen.any():
        return []
    owners = entries.targets[chosen]
    shared = layer.width + entries.coordinates[entries.terms[chosen]]
    labels = components(layer.width + coordinates.count, owners, shared)
    groups = defaultdict(list)
    for unit in np.flatnonzero(np.bincount(owners)).tolist():
        groups[labels[unit]].append(unit)
    return [np.array(units) for units in groups.values()]


def plain_mixings(coordinates: Coordinates, depth: int, members: list[np.ndarray]) -> list[Direction] | None:
    """All mixings of channels that read the same sources and have the same readers, by free weights alone.

    That is so between two dense layers or convolutions. None if it is not so here, or if they are too many.
    """
    if len(members) ** 3 > _MAX_RATES:
        return None
    wired = []
    shapes = set()
    own = coordinates.entries[depth]
    above = coordinates.entries[depth + 1]
    for units in members:
        position = np.full(coordinates.layers[depth].width + 1, -1)
        position[units] = np.arange(len(units))
        rows = _pattern(coordinates, own, position[own.targets], own.sources)
        columns = _pattern(coordinates, above, position[above.sources], above.targets)
        if rows is None or columns is None:
            return None
        shapes.add((len(units), rows[0], columns[0]))
        wired.append(_Wired(units, rows[1], columns[1]))
    if len(shapes) != 1 or len(members) ** 2 * (len(wired[0].incoming) + len(wired[0].outgoing)) > _MAX_RATES:
        return None
    return list(_mixings(coordinates, depth, wired))


def _pattern(
    coordinates: Coordinates, entries: Entries, positions: np.ndarray, others: np.ndarray
) -> tuple[bytes, np.ndarray] | None:
    """How the entries at a channel's positions share their coordinates, and those coordinates.

    None unless each has the factor 1, and a coordinate that can be set and is in no other entry.
    """
    chosen = np.flatnonzero(positions >= 0)
    chosen = chosen[np.lexsort((others[chosen], positions[chosen]))]
    terms = entries.terms[chosen]
    distinct, first, which, counts = np.unique(entries.coordinates[terms], True, True, True)
    settable = all(map(coordinates.is_settable, distinct.tolist()))
    if not settable or (coordinates.places[distinct] != counts).any() or (entries.factors[terms] != 1).any():
        return None
    order = np.argsort(first)
    return np.stack([positions[chosen], others[chosen], first[which]]).tobytes(), distinct[order]


def _mixings(coordinates: Coordinates, depth: int, wired: list[_Wired]) -> Iterator[Direction]:
    """The first channel takes on the second's weights, and the second's readers take off the first's."""
    for first, second in permutations(wired, 2):
        pairs = zip(first.units.tolist(), second.units.tolist(), strict=True)
        signs = np.repeat([1.0, -1.0], [len(first.incoming), len(second.outgoing)])
        yield coordinates.direction(
            "mixing",
            {depth: dict.fromkeys(pairs, Fraction(1))},
            np.concatenate([first.incoming, second.outgoing]),
            np.concatenate([second.incoming, first.outgoing]),
            signs,
        )
