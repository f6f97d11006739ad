"""All the regions of a domain."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactfd.checker.algebra import MAX_ENTRIES
from exactfd.checker.box import Box, Side
from exactfd.checker.cells import cells
from exactfd.checker.circuit import Circuit
from exactfd.checker.cones import Cone
from exactfd.checker.reading import need
from exactfd.checker.smoothness import smooth

_CELLS_AT_ONCE = 256  # enough to share numpy's overhead, and few enough to stop soon


class Regions(NamedTuple):
    """For each region: its pattern, and whether it is smooth."""

    patterns: np.ndarray
    smooth: np.ndarray


def regions_in_groups(circuit: Circuit, domain: Box) -> Iterator[Regions]:
    """Each region once."""
    seen: set[bytes] = set()
    found = cells(circuit, domain)
    while group := [signs for signs, _ in islice(found, _CELLS_AT_ONCE)]:
        signs = np.array(group)
        patterns = circuit.patterns(signs)
        new = []
        for row, packed in enumerate(np.packbits(patterns, axis=1)):
            if packed.tobytes() not in seen:
                seen.add(packed.tobytes())
                new.append(row)
        yield Regions(patterns[new], smooth(circuit, signs[new]))


def all_regions(circuit: Circuit, domain: Box) -> Regions:
    groups = []
    entries = 0
    for group in regions_in_groups(circuit, domain):
        entries += group.patterns.size
        need(entries <= 2 * MAX_ENTRIES, "there are more regions than the limit")
        groups.append(group)
    return Regions(*map(np.concatenate, zip(*groups, strict=True)))


def intervals(circuit: Circuit, domain: Box) -> tuple[Regions, list[Side]]:
    """The regions of one input, and the ends of each."""
    signs_of: dict[bytes, np.ndarray] = {}
    ends_of: dict[bytes, Side] = {}
    for signs, cone in cells(circuit, domain):
        key = circuit.patterns(signs[None]).tobytes()
        signs_of[key] = signs
        ends = _ends(cone)
        ends_of[key] = _hull(ends, ends_of.get(key, ends))
    signs = np.array(list(signs_of.values()))
    return Regions(circuit.patterns(signs), smooth(circuit, signs)), list(ends_of.values())


def _ends(cone: Cone) -> Side:
    if len(cone.rays) < 2:
        return Side()
    (a, s), (b, t) = cone.rays
    ends = [fmpq(x, scale) if scale else None for x, scale in cone.rays]
    return Side(*ends) if a * t < b * s else Side(*reversed(ends))


def _hull(a: Side, b: Side) -> Side:
    low = None if a.low is None or b.low is None else min(a.low, b.low)
    high = None if a.high is None or b.high is None else max(a.high, b.high)
    return Side(low, high)
