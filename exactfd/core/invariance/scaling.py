"""Scalings: each hidden unit u grows at a rate s_u, and so the entry from v to u at the rate s_u - s_v.

A fixed entry needs s_u = s_v, and entries that share a coordinate need the same difference. That leaves one
scaling for a hidden neuron, one for a channel, and one for all the channels that a shortcut joins.
"""

from collections import defaultdict
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from exactfd.core.algebra.components import components
from exactfd.core.invariance.coordinates import Coordinates, Direction, Generator
from exactfd.core.invariance.linear import LinearUnits
from exactfd.core.layer import FIXED
from exactfd.core.numbers import exact_concatenation

_STILL = 0  # the node of the inputs, the outputs and t, where s is 0. Hidden units are the other nodes
_MAX_TANGLED = 400  # classes whose rates are solved for; with more, those that share a coordinate are merged


class _Links(NamedTuple):
    """Entries, as the nodes that they join."""

    targets: np.ndarray
    sources: np.ndarray
    coordinates: np.ndarray

    def where(self, chosen: np.ndarray) -> "_Links":
        return _Links(*(part[chosen] for part in self))


def scalings(coordinates: Coordinates, linear: LinearUnits) -> list[Direction]:
    """A basis of them. A fixed offset need not stop one, if the shift that it comes to can be absorbed."""
    nodes = _Nodes(coordinates)
    held: set[int] = set()  # nodes whose fixed offset stops them after all
    while True:
        classes, links, solutions = _solve(nodes, held)
        links = links.where(links.targets != links.sources)
        members = _grouped(classes)
        rising = _grouped(links.targets)
        falling = _grouped(links.sources)
        directions = []
        stopped: set[int] = set()
        for solution in solutions:
            rates = {node: rate for number, rate in solution.items() for node in members[number].tolist()}
            parts = [(rising[number], rate) for number, rate in solution.items()]
            parts += [(falling[number], -rate) for number, rate in solution.items()]
            moved = links.coordinates[np.concatenate([chosen for chosen, _ in parts])]
            coefficients = np.concatenate([np.full(len(chosen), float(rate)) for chosen, rate in parts])
            direction = coordinates.direction("scaling", nodes.diagonal(rates), moved, moved, coefficients)
            if offsets := nodes.offsets_of(rates):
                shift = linear.follow("shift", {}, given=offsets)
                if shift is None:
                    stopped |= rates.keys() & nodes.offsets.keys()
                    continue
                direction = _sum(direction, shift)
            directions.append(direction)
        if not stopped:
            return directions
        held |= stopped


class _Nodes:
    """The hidden units, and the entries between them."""

    def __init__(self, coordinates: Coordinates) -> None:
        self._layers = layers = coordinates.layers
        self._firsts = list(accumulate((layer.width for layer in layers[:-1]), initial=1))
        self.count = self._firsts[-1]
        self.offsets: dict[int, Fraction] = {}  # of the units with no gate whose constant term is fixed
        parts = []
        for depth, (layer, entries) in enumerate(zip(layers, coordinates.entries, strict=True)):
            hidden = depth < len(layers) - 1
            constant = entries.sources == layer.fan_in
            targets = entries.targets + self._firsts[depth] if hidden else np.zeros_like(entries.targets)
            sources = entries.sources + self._firsts[depth - 1] if depth else np.zeros_like(entries.sources)
            sources[constant] = _STILL
            links = _Links(targets, sources, entries.coordinates.astype(np.int32)[entries.terms])
            offset = constant & (links.coordinates == FIXED) & (entries.targets >= layer.gates) & hidden
            for node, value in zip(
                targets[offset].tolist(), entries.factors[entries.terms[offset]], strict=True
            ):
                self.offsets[node] = self.offsets.get(node, 0) + Fraction(value)
            parts.append(links.where(~offset))
        links = _Links(*map(np.concatenate, zip(*parts, strict=True)))
        self.fixed = links.where(links.coordinates == FIXED)
        self.free = links.where(links.coordinates != FIXED)

    def diagonal(self, rates: dict[int, int]) -> Generator:
        generator: Generator = defaultdict(dict)
        for depth, unit, node in self._located(list(rates)):
            generator[depth][unit, unit] = Fraction(rates[node])
        return dict(generator)

    def offsets_of(self, rates: dict[int, int]) -> Generator:
        """The shift that keeps the fixed offsets as they are under a scaling."""
        generator: Generator = defaultdict(dict)
        for depth, unit, node in self._located([node for node in rates if node in self.offsets]):
            generator[depth][unit, self._layers[depth].width] = -rates[node] * self.offsets[node]
        return dict(generator)

    def _located(self, nodes: list[int]) -> list[tuple[int, int, int]]:
        depths = (np.searchsorted(self._firsts, nodes, side="right") - 1).tolist()
        return [(depth, node - self._firsts[depth], node) for depth, node in zip(depths, nodes, strict=True)]


def _solve(nodes: _Nodes, held: set[int]) -> tuple[np.ndarray, _Links, list[dict[int, int]]]:
    """Each node's class; a link between classes for each coordinate; and a basis of the classes' rates."""
    targets = np.concatenate([nodes.fixed.targets, np.array(sorted(held), np.int32)])
    sources = np.concatenate([nodes.fixed.sources, np.full(len(held), _STILL)])
    classes = components(nodes.count, targets, sources)
    links = nodes.free
    while True:
        links = _Links(classes[links.targets], classes[links.sources], links.coordinates)
        # Each coordinate's links must agree with its first. Those that do already are dropped.
        first = np.zeros(links.coordinates.max(initial=0) + 1, np.int64)
        first[links.coordinates[::-1]] = np.arange(len(links.coordinates))[::-1]
        leaders = first[links.coordinates]
        same_target = links.targets == links.targets[leaders]
        same_source = links.sources == links.sources[leaders]
        leading = leaders == np.arange(len(leaders))
        others = links.where(~(same_target & same_source))
        models = links.where(leaders[~(same_target & same_source)])
        implied = (others.targets == models.targets) | (others.sources == models.sources)
        tangled = np.unique(np.concatenate([*others[:2], *models[:2]])) if not implied.any() else None
        if tangled is not None and len(tangled) <= _MAX_TANGLED:
            solutions = _tangled_rates(tangled[tangled != _STILL], others, models)
            lone = np.setdiff1d(classes, [_STILL, *tangled])
            return classes, links.where(leading), [{number: 1} for number in lone.tolist()] + solutions
        merged = implied if tangled is None else slice(None)
        ends = [np.concatenate([part.targets[merged], part.sources[merged]]) for part in (others, models)]
        classes = components(nodes.count, *ends)[classes]
        links = links.where(leading | ~(same_target & same_source))


def _tangled_rates(classes: np.ndarray, others: _Links, models: _Links) -> list[dict[int, int]]:
    """A basis of the rates at which each link grows as its model does, as for a weight tied across layers."""
    from flint import fmpz_mat

    if not len(classes):
        return []
    ends = np.unique(
        np.column_stack([others.targets, others.sources, models.targets, models.sources]), axis=0
    )
    signs = np.array([1, -1, -1, 1])
    places = np.where(ends == _STILL, len(classes), np.searchsorted(classes, ends))
    gram = np.zeros((len(classes) + 1, len(classes) + 1), np.int64)  # it has the conditions' kernel
    np.add.at(gram, (places[:, :, None], places[:, None, :]), np.outer(signs, signs))
    kernel, nullity = fmpz_mat(gram[:-1, :-1].tolist()).nullspace()
    solutions = []
    for column in kernel.transpose().tolist()[:nullity]:
        rates = np.array([int(rate) for rate in column], object)
        rates //= np.gcd.reduce(rates)
        if max(abs(rates)) < 1 << 53:  # they become floats
            solutions.append({int(number): rate for number, rate in zip(classes, rates, strict=True) if rate})
    return solutions


def _grouped(labels: np.ndarray) -> dict[int, np.ndarray]:
    """The places of each label."""
    order = np.argsort(labels, kind="stable")
    distinct, firsts = np.unique(labels[order], return_index=True)
    groups = zip(distinct.tolist(), np.split(order, firsts[1:]), strict=False)
    return defaultdict(lambda: order[:0], groups)


def _sum(scaling: Direction, shift: Direction) -> Direction:
    depths = scaling.generator.keys() | shift.generator.keys()
    return replace(
        scaling,
        generator={k: scaling.generator.get(k, {}) | shift.generator.get(k, {}) for k in sorted(depths)},
        parameters=np.concatenate([scaling.parameters, shift.parameters]),
        multipliers=np.concatenate([scaling.multipliers, shift.multipliers]),
        coefficients=exact_concatenation([scaling.coefficients, shift.coefficients]),
    )
