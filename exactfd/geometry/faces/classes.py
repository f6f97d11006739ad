"""A classifier with a maximum over its outputs appended, whose matches are 0 on the decision boundary."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from exactfd.core.circuit import Tournaments
from exactfd.core.layer import DenseLayer, Layer
from exactfd.errors import InputError
from exactfd.geometry.derived import fixed_layer, geometric_circuit, scaling_layer
from exactfd.network import Network

MAX_CLASSES = 1024  # the rounds of the maximum are written out, at the square of this


class Classifier:
    """`classes` are the outputs that compete. A single output competes with 0, as classes 0 and 1.

    `sides` has a row for each of them: for each appended gate, the sign with which it wins there, or 0.
    `tied` are the places in `classes` of those whose ties make the boundary.
    """

    def __init__(self, net: Network, pair: Any = None) -> None:
        layers = list(net.layers)
        if net.outputs == 1 and net.output_relu:
            layers[-1] = _without_gates(layers[-1])
        if net.output_map is not None:
            layers.append(scaling_layer(net.output_map))
        pair = _checked_pair(pair, max(net.outputs, 2))
        self.classes = _rivals(net, pair)
        self.tied = list(range(len(self.classes)) if pair is None else map(self.classes.index, pair))
        rivals = np.array([[0.0], [1.0]]) if net.outputs == 1 else np.identity(net.outputs)[self.classes]
        first_match = sum(layer.gates for layer in layers)
        rounds, self.sides = _tournament(rivals)
        self.matches = len(rivals) - 1
        parents, sides = _tree(self.sides)
        earlier = net.tournaments or Tournaments(np.full(net.gates, -1), np.zeros(net.gates, bool))
        tournaments = Tournaments(
            np.append(earlier.parents[:first_match], np.where(parents < 0, -1, first_match + parents)),
            np.append(earlier.sides[:first_match], sides),
        )
        self.circuit = geometric_circuit(layers + rounds, tournaments)

    def greatest(self, signs: np.ndarray) -> np.ndarray:
        """For rows of the circuit's signs, which classes are greatest there."""
        matches = signs[:, -self.matches :]
        return ~((matches > 0) @ (self.sides.T < 0) | (matches < 0) @ (self.sides.T > 0))


def _without_gates(layer: Layer) -> Layer:
    return replace(layer, relu=False) if isinstance(layer, DenseLayer) else replace(layer, gates=0)


def _checked_pair(pair: Any, count: int) -> tuple[int, int] | None:
    if pair is None:
        return None
    try:
        first, second = pair
    except (TypeError, ValueError):
        first = second = None
    if first == second or not all(isinstance(k, Integral) and k in range(count) for k in (first, second)):
        raise InputError(f"classes is {pair!r:.40}: expected two different numbers from 0 to {count - 1}")
    return int(first), int(second)


def _rivals(net: Network, pair: tuple[int, int] | None) -> list[int]:
    """All the outputs; or if a softmax takes only some, those that it does."""
    groups = [group for group in net.softmax if len(group) > 1] or [tuple(range(max(net.outputs, 2)))]
    if pair is not None:
        groups = [group for group in groups if set(pair) <= set(group)]
    if len(groups) != 1:
        raise InputError("the outputs are not all in one softmax: name two classes of the same one")
    if len(groups[0]) > MAX_CLASSES:
        raise InputError(f"the network has {len(groups[0]):,} classes; the limit is {MAX_CLASSES:,}")
    return list(groups[0])


def _tournament(rivals: np.ndarray) -> tuple[list[Layer], np.ndarray]:
    """Layers for the maximum of some rows times the outputs, by max(a, b) = a + relu(b - a); and `sides`."""
    layers: list[Layer] = []
    sides = np.zeros((len(rivals), len(rivals) - 1), np.int8)
    place = np.arange(len(rivals))  # of the rival that stands for each class
    played = 0
    while len(rivals) > 1:
        matches = len(rivals) // 2
        playing = np.flatnonzero(place < 2 * matches)
        sides[playing, played + place[playing] // 2] = np.where(place[playing] % 2, 1, -1)
        firsts = rivals[::2]
        units = np.vstack([rivals[1::2] - firsts[:matches], firsts])
        layers.append(fixed_layer(units.shape[1], matches, np.arange(units.shape[1]), units))
        rivals = np.hstack([np.eye(len(firsts), matches), np.identity(len(firsts))])
        place //= 2
        played += matches
    return layers, sides


def _tree(sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The next match of each match's winner, and the state with which it wins there."""
    parents = np.full(sides.shape[1], -1)
    states = np.zeros(sides.shape[1], bool)
    for own in sides:
        path = np.flatnonzero(own)
        parents[path[:-1]] = path[1:]
        states[path[:-1]] = own[path[1:]] > 0
    return parents, states
