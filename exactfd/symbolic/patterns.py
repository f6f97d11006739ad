"""Binary activation patterns: reading them as people write them, and the sequences of (1, n, 1)."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from exactfd.errors import InputError
from exactfd.network import Network

Bits = tuple[int, ...]
Pattern = tuple[Bits, ...]
"""A tuple of 0s and 1s for each layer."""

_CHARACTERS = {"1": 1, "+": 1, "0": 0, "-": 0}
_ENTRIES = {1: 1, 0: 0, -1: 0} | _CHARACTERS


def read_pattern(spec: Any) -> Pattern:
    """From text such as "010,101,1", a sequence of bits or signs, or one such sequence for each layer.

    Only a positive sign is on. Single bits in a row, as in "0,1,1", are one layer.

    >>> read_pattern("010,101,1") == read_pattern([(-1, 1, 0), "+-+", [True]])
    True
    """
    try:
        parts = _split(spec) if isinstance(spec, str) else _listed(spec)
        if all(map(_is_one_bit, parts)):
            parts = [parts]
        pattern = tuple(tuple(_ENTRIES[bit] for bit in _listed(part)) for part in parts)
    except (KeyError, TypeError, ValueError):
        pattern = ()
    if not pattern or not all(pattern):
        raise InputError(f"pattern is {spec!r:.60}: expected 0s and 1s for each layer, such as 010,101,1")
    return pattern


def listed_patterns(specs: Any) -> list[Any]:
    """One or more patterns, still unread. A region stands for its own."""
    if isinstance(specs, str):
        specs = [specs]
    given = list(specs) if isinstance(specs, Iterable) else []
    if not given:
        raise InputError("expected a list of one or more patterns")
    return [getattr(spec, "pattern", spec) for spec in given]


def _is_one_bit(part: Any) -> bool:
    if isinstance(part, str):
        return len(part) == 1
    return not hasattr(part, "__len__")


def _listed(items: Any) -> list[Any]:
    return list(items.tolist() if hasattr(items, "tolist") else items)


def _split(text: str) -> list[str]:
    groups = re.findall(r"[(\[]([^()\[\]]*)[)\]]", text)
    if len(groups) > 1:  # as the thesis prints them: ((0, 1, 0), (1, 0, 1), (1))
        return [re.sub(r"[\s,]", "", group) for group in groups]
    return re.findall(r"[^\s,;|()\[\]]+", text)


def in_layers(bits: Sequence[int], widths: Sequence[int]) -> Pattern:
    return tuple(tuple(bits[a:b]) for a, b in pairwise((0, *accumulate(widths))))


def spell(pattern: Pattern) -> str:
    return ",".join("".join(map(str, layer)) for layer in pattern)


def read_initial(spec: Any) -> Bits:
    """The pattern of the leftmost region of a (1, n, 1) network."""
    layers = read_pattern(spec)
    if len(layers) > 1:
        raise InputError(f"the initial pattern has {len(layers)} layers: expected one, such as 011011")
    return layers[0]


def sequence(initial: Any) -> list[Bits]:
    """The n + 1 patterns of a (1, n, 1) network from left to right, its neurons in order of breakpoint.

    >>> sequence("01")
    [(0, 1), (1, 1), (1, 0)]
    """
    first = read_initial(initial)
    last = tuple(1 - bit for bit in first)
    return [last[:i] + first[i:] for i in range(len(first) + 1)]


def shallow_network(initial: Any) -> Network:
    """A generic (1, n, 1) network with this initial pattern, breakpoints 0 to n - 1 and positive output.

    >>> shallow_network("01")([3])
    (Fraction(4, 1),)
    """
    weights = 1 - 2 * np.array(read_initial(initial))
    hidden = weights[:, None], -weights * np.arange(len(weights))
    return Network([hidden, (np.ones((1, len(weights))), np.ones(1))])
