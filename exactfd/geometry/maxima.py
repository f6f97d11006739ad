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


def margins(net: Circuit, on: np.ndarray, forms: np.ndarray) -> np.ndarray:
    """From the gates' forms, with the gates frozen at `on`, those that are not negative on the region.

    For a plain gate that is its own form, up to sign. For a match it is how far its loser lies below the
    maximum: each input but the greatest loses just one match, however those between losers are frozen.
    """
    own = np.where(on[:, None], forms, -forms)
    return add_deficits(net, on, own)


def add_deficits(net: Circuit, on: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """To each match's row of `gaps`, add how far its winner lies below the maximum."""
    if net.tournaments is None:
        return gaps
    parents, sides = net.tournaments
    deficits = np.zeros_like(gaps)
    for depth in reversed(range(len(net.layers))):
        own = net.gates_of(depth)
        children = own.start + np.flatnonzero(parents[own] >= 0)
        deficits[children] = deficits[parents[children]]
        losers = children[on[parents[children]] != sides[children]]
        deficits[losers] += gaps[parents[losers]]
    return gaps + deficits
