"""Which matches of a maximum tell anything about the place of its greatest input."""

import numpy as np

from exactfd.core.circuit import Circuit


def contending(net: Circuit, signs: np.ndarray) -> np.ndarray:
    """For rows of signs: the gates outside maxima, and the matches whose winner equals its maximum.

    That is `net.deciding`, except that both sides of a tie count.
    """
    contend = np.ones(signs.shape, bool)
    if net.tournaments is None:
        return contend
    parents, sides = net.tournaments
    for depth in reversed(range(len(net.layers))):
        own = net.gates_of(depth)
        children = own.start + np.flatnonzero(parents[own] >= 0)
        next_match = signs[..., parents[children]]
        does_not_lose = np.where(sides[children], next_match >= 0, next_match <= 0)
        contend[..., children] = contend[..., parents[children]] & does_not_lose
    return contend


def region_patterns(net: Circuit, signs: np.ndarray) -> np.ndarray:
    """The patterns of the regions that hold these cells: a match between losers counts as off."""
    if net.tournaments is None:
        return signs
    return np.where(contending(net, signs), signs, np.int8(-1))


def margin_terms(net: Circuit, on: np.ndarray, gate: int) -> list[int]:
    """The gates whose absolute values add up to this one's *margin*, which is not negative on the region.

    That of a plain gate is its own. That of a match is how far its loser lies below the maximum: each input
    but the greatest loses just one match, however those between losers are frozen.
    """
    terms = [gate]
    if net.tournaments is not None:
        parents, sides = net.tournaments
        while parents[gate] >= 0:
            if on[parents[gate]] != sides[gate]:
                terms.append(int(parents[gate]))
            gate = parents[gate]
    return terms
