"""All the regions of a domain."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactfd.checker import programs
from exactfd.checker.algebra import MAX_ENTRIES, row_keys
from exactfd.checker.box import Box, Side
from exactfd.checker.cells import cells
from exactfd.checker.circuit import Circuit
from exactfd.checker.reading import need
from exactfd.checker.smoothness import smooth


class Regions(NamedTuple):
    """For each region: its pattern, and whether it is smooth."""

    patterns: np.ndarray
    smooth: np.ndarray


def regions_in_groups(circuit: Circuit, domain: Box) -> Iterator[Regions]:
    """Each region once."""
    seen: set[bytes] = set()
    for signs in signs_in_groups(circuit, domain):
        patterns = circuit.patterns(signs)
        row_of = dict(zip(row_keys(patterns), range(len(patterns)), strict=True))
        new = [row for key, row in row_of.items() if key not in seen]
        seen.update(row_of)
        yield Regions(patterns[new], smooth(circuit, signs[new]))


def signs_in_groups(circuit: Circuit, domain: Box) -> Iterator[np.ndarray]:
    """Those of every cell."""
    if programs.has_many_corners(circuit, domain):
        return (np.array([signs], np.int8) for signs in programs.signs_of_cells(circuit, domain))
    return (found.signs for found in cells(circuit, domain))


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
    for found in cells(circuit, domain):
        closures = found.rays.coordinates(found.cones.members).reshape(len(found.signs), -1)
        for signs, pattern, closure in zip(found.signs, circuit.patterns(found.signs), closures, strict=True):
            key = pattern.tobytes()
            signs_of[key] = signs
            ends = _ends(closure.tolist())
            ends_of[key] = _hull(ends, ends_of.get(key, ends))
    signs = np.array(list(signs_of.values()))
    return Regions(circuit.patterns(signs), smooth(circuit, signs)), list(ends_of.values())


def _ends(closure: list[int]) -> Side:
    """From the two rays (a, s) and (b, t) of a cell, or from t alone if the input does not matter."""
    if len(closure) == 1:
        return Side()
    a, s, b, t = closure
    ends = [fmpq(a, s) if s else None, fmpq(b, t) if t else None]
    return Side(*ends) if a * t < b * s else Side(*reversed(ends))


def _hull(a: Side, b: Side) -> Side:
    low = None if a.low is None or b.low is None else min(a.low, b.low)
    high = None if a.high is None or b.high is None else max(a.high, b.high)
    return Side(low, high)
