"""Reasons, which need no solver, why a neuron cannot have given signs (proofs/sequences.md)."""

from itertools import product

import numpy as np

from exactfd.symbolic.sequences.prefixes import Prefix


def refute(prefix: Prefix, on: np.ndarray) -> str | None:
    """Why the next neuron cannot be on at just these nodes, or None if no rule says so."""
    for rule in (_affine_on_pieces, _one_bias, _relation):
        if reason := rule(prefix, on):
            return reason
    return None


def _affine_on_pieces(prefix: Prefix, on: np.ndarray) -> str | None:
    changes = on[1:] != on[:-1]
    name = prefix.name(prefix.neurons)
    if (changes & ~prefix.moving(prefix.next_layer)).any():
        return f"{name} changes where no path from the input to it is open, so it is constant"
    if (np.diff(prefix.pieces[changes]) == 0).any():
        return changes_twice(prefix)
    return None


def changes_twice(prefix: Prefix) -> str:
    name = prefix.name(prefix.neurons)
    return f"{name} changes twice on a piece that the earlier layers do not cut, where it is affine"


def _one_bias(prefix: Prefix, on: np.ndarray) -> str | None:
    """Wherever an earlier layer is all off, a neuron has one value."""
    for layer in range(prefix.next_layer):
        all_off = ~prefix.bits[:, prefix.layers[layer]].any(axis=1)
        if len(set(on[:-1][all_off].tolist())) > 1:
            name = prefix.name(prefix.neurons)
            return f"{name} has both signs where layer {layer + 1} is all off, though it has one value there"
    return None


def _relation(prefix: Prefix, on: np.ndarray) -> str | None:
    """In the second layer, a neuron's values at the first layer's nodes satisfy Liang's relation."""
    if prefix.next_layer != 1:
        return None
    corners = np.concatenate([[0], np.flatnonzero(np.diff(prefix.pieces)) + 1, [len(on) - 1]])
    coefficients = _relation_signs(prefix)
    if coefficients is None:
        return None
    name = prefix.name(prefix.neurons)
    own = coefficients * np.where(on[corners], 1, -1)
    if (own >= 0).all() or (own <= 0).all():
        return f"{name} breaks the relation among the first layer's patterns: all its terms have one sign"
    for other in range(prefix.widths[0], prefix.neurons):
        other_on = prefix.bits[np.minimum(corners, len(prefix.bits) - 1), other]
        others = coefficients * np.where(other_on, 1, -1)
        if _combination_breaks(own, others, _order(prefix, on, other)):
            return (
                f"{name} and {prefix.name(other)} change in such an order that a combination of them "
                "breaks the relation among the first layer's patterns"
            )
    return None


def _relation_signs(prefix: Prefix) -> np.ndarray | None:
    """The signs of the relation among the values at the first layer's nodes, or None if it is trivial."""
    width = prefix.widths[0]
    initial = prefix.bits[0, prefix.switching[prefix.switching < width]].astype(int)
    of_slopes = -np.diff(initial, prepend=1, append=0)
    if np.count_nonzero(of_slopes) == 1:
        return None
    inner = -np.diff(of_slopes[1:-1], prepend=0, append=0)
    return np.sign([-of_slopes[0], *inner, of_slopes[-1]])


def _order(prefix: Prefix, on: np.ndarray, other: int) -> np.ndarray:
    """For each piece, 1 if the next neuron changes there before the other, -1 if after, 0 unless both do.

    It is the sign of the change, across the piece, of |next neuron| / |other|.
    """
    order = np.zeros(prefix.pieces[-1] + 1, int)
    for region in np.flatnonzero(on[1:] != on[:-1]):
        for before in np.flatnonzero(prefix.switching == other):
            if prefix.pieces[before] == prefix.pieces[region]:
                order[prefix.pieces[region]] = 1 if region <= before else -1
    return order


def _combination_breaks(own: np.ndarray, others: np.ndarray, order: np.ndarray) -> bool:
    """Whether some combination of two neurons must make every term of the relation positive."""
    for own_sign, other_sign in product((1, -1), repeat=2):
        own_helps = own_sign * own > 0
        other_helps = other_sign * others > 0
        if ((own != 0) & ~own_helps & ~other_helps).any():
            continue
        needs_large = np.flatnonzero(own_helps & ~other_helps).tolist()
        needs_small = np.flatnonzero(other_helps & ~own_helps).tolist()
        if all(_grows(order, small, large) for small, large in product(needs_small, needs_large)):
            return True
    return False


def _grows(order: np.ndarray, start: int, end: int) -> bool:
    """Whether the ratio of the two neurons must be greater at node `end` than at node `start`."""
    if start < end:
        return bool((order[start:end] == 1).all())
    return bool((order[end:start] == -1).all())
