"""The vertices and edges of an architecture or a network, without building its graph.

Vertex (l, i) is the i-th unit of layer l, from 1, and (l, 0) is the one that feeds layer l + 1 its biases.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from exactfd.core.layer import FIXED
from exactfd.errors import InputError
from exactfd.network import Network, check_architecture
from exactfd.symbolic.notation import BIAS, AnyEdge, Connection, Edge, Parameter, TensorEntry
from exactfd.symbolic.patterns import Pattern, in_layers, listed_patterns, read_pattern, spell


class Skeleton(ABC):
    """The first `gates[l - 1]` units of layer l have a ReLU. It reads a bias vertex if `biased[l - 1]`."""

    net: Network | None
    widths: tuple[int, ...]
    gates: list[int]
    biased: list[bool]
    edge_count: int

    @property
    def depth(self) -> int:
        return len(self.widths) - 1

    @abstractmethod
    def edges(self) -> Iterator[AnyEdge]:
        """By layer and target. For a dense chain, that is the order of its parameters."""

    @abstractmethod
    def leaving(self, layer: int, source: int, wanted: np.ndarray) -> list[AnyEdge]:
        """The edges from vertex (layer, source) to the vertices i of the next layer with `wanted[i]`."""

    @abstractmethod
    def pull_back(self, layer: int, counts: np.ndarray) -> np.ndarray:
        """For each vertex of the layer before `layer`, the sum of `counts` over its edges' targets."""

    @abstractmethod
    def parameter(self, spec: Any) -> Parameter:
        """The parameter of this name, or an `InputError`."""

    @abstractmethod
    def uses(self, parameter: Any) -> list[AnyEdge]:
        """The edges that hold a parameter: several, if it is tied."""

    def fit(self, spec: Any) -> Pattern:
        """A pattern with an entry for every unit. Those without a ReLU, and an output left out, are on."""
        given = read_pattern(spec)
        if self._covers_every_unit(given):
            return given
        with_output = [count for count in self.gates if count]
        without_output = [count for count in self.gates[:-1] if count]
        if len(given) == 1 and len(given[0]) in (sum(with_output), sum(without_output)):
            given = tuple(filter(None, in_layers(given[0], with_output)))
        lengths = [len(bits) for bits in given]
        if lengths not in (with_output, without_output):
            optional = ", of which the output's may be left out" if self.gates[-1] else ""
            raise InputError(
                f"the pattern {spell(given):.60} has layers of length {','.join(map(str, lengths)):.60}: "
                f"expected {','.join(map(str, with_output))}{optional}"
            )
        remaining = iter(given)
        pattern = []
        for width, count in zip(self.widths[1:], self.gates, strict=True):
            bits = next(remaining, ()) if count else ()
            pattern.append(bits + (1,) * (width - len(bits)))
        return tuple(pattern)

    def fit_all(self, specs: Any) -> list[Pattern]:
        return [self.fit(spec) for spec in listed_patterns(specs)]

    def _covers_every_unit(self, pattern: Pattern) -> bool:
        if tuple(map(len, pattern)) != self.widths[1:]:
            return False
        return all(all(bits[count:]) for bits, count in zip(pattern, self.gates, strict=True))


class ChainSkeleton(Skeleton):
    """Of an architecture or a dense chain. Its output may always have a gate, as it has in the thesis."""

    def __init__(self, widths: tuple[int, ...], net: Network | None = None) -> None:
        self.net = net
        self.widths = widths
        self.gates = list(widths[1:])
        self.biased = [True] * self.depth
        if net is not None:
            self.gates[:-1] = [layer.gates for layer in net.layers[:-1]]
            self.biased = [layer.has_bias for layer in net.chain()]
        shapes = zip(pairwise(widths), self.biased, strict=True)
        self.edge_count = sum((fan_in + bias) * width for (fan_in, width), bias in shapes)

    def edges(self) -> Iterator[Edge]:
        for layer in range(1, self.depth + 1):
            sources = list(range(1, self.widths[layer - 1] + 1))
            if self.biased[layer - 1]:
                sources.append(BIAS)
            for target in range(1, self.widths[layer] + 1):
                yield from (Edge(layer, source, target) for source in sources)

    def leaving(self, layer: int, source: int, wanted: np.ndarray) -> list[AnyEdge]:
        return [Edge(layer + 1, source, target) for target in np.flatnonzero(wanted).tolist()]

    def pull_back(self, layer: int, counts: np.ndarray) -> np.ndarray:
        before = np.full(self.widths[layer - 1] + 1, counts.sum(), object)
        if not self.biased[layer - 1]:
            before[BIAS] = 0
        return before

    def parameter(self, spec: Any) -> Edge:
        edge = Edge.of(spec)
        if not self._has(edge):
            raise InputError(f"{edge.name} is no parameter of this {','.join(map(str, self.widths))} network")
        return edge

    def _has(self, edge: Edge) -> bool:
        if not (1 <= edge.layer <= self.depth and 1 <= edge.target <= self.widths[edge.layer]):
            return False
        if edge.source == BIAS:
            return self.biased[edge.layer - 1]
        return 1 <= edge.source <= self.widths[edge.layer - 1]

    def uses(self, parameter: Any) -> list[AnyEdge]:
        return [self.parameter(parameter)]


class CircuitSkeleton(Skeleton):
    """Of any other network: an edge for each entry of its layers."""

    net: Network

    def __init__(self, net: Network) -> None:
        self.net = net
        self.widths = net.architecture
        self.gates = [layer.gates for layer in net.layers]
        self.edge_count = net.products
        self._layers = [net.sparse(depth) for depth in range(self.depth)]
        # A layer's constant comes after its units, and the bias vertex before them.
        self._sources = [(layer.sources + 1) % (layer.fan_in + 1) for layer in self._layers]
        self._targets = [layer.targets + 1 for layer in self._layers]
        self.biased = [bool((sources == BIAS).any()) for sources in self._sources]
        self._stems = _stems(net.graph.tensors)

    def edges(self) -> Iterator[Connection]:
        for depth, layer in enumerate(self._layers):
            yield from (self._connection(depth, entry) for entry in range(layer.products))

    def leaving(self, layer: int, source: int, wanted: np.ndarray) -> list[AnyEdge]:
        order, starts = self._by_source[layer]
        entries = order[starts[source] : starts[source + 1]]
        entries = entries[wanted[self._targets[layer][entries]]]
        return [self._connection(layer, entry) for entry in entries]

    @cached_property
    def _by_source(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each layer, its entries in order of source, and where each source's begin."""
        tables = []
        for sources, width in zip(self._sources, self.widths, strict=False):
            order = np.argsort(sources, kind="stable")
            tables.append((order, np.searchsorted(sources[order], np.arange(width + 2))))
        return tables

    def pull_back(self, layer: int, counts: np.ndarray) -> np.ndarray:
        targets = self._targets[layer - 1]
        entries = np.flatnonzero(counts.astype(bool)[targets])
        before = np.zeros(self.widths[layer - 1] + 1, object)
        np.add.at(before, self._sources[layer - 1][entries], counts[targets[entries]])
        return before

    def parameter(self, spec: Any) -> TensorEntry:
        if isinstance(spec, TensorEntry):
            return spec
        text = re.sub(r"\s", "", str(spec))
        if indexed := re.fullmatch(r"(.+)\[([\d,]+)\]", text):
            text = "_".join([self._stems.get(indexed[1], ""), *indexed[2].split(",")])
        if text not in self._parameters_by_name:
            example = next(iter(self._parameters_by_name), None)
            hint = "the network has none" if example is None else f"expected a name such as {example}"
            raise InputError(f"{spec!s:.60} is no parameter of this network: {hint}")
        return self._parameters_by_name[text]

    @cached_property
    def _parameters_by_name(self) -> dict[str, TensorEntry]:
        entries = map(self._tensor_entry, range(self.net.parameters))
        return {entry.name: entry for entry in entries}

    def uses(self, parameter: Any) -> list[AnyEdge]:
        number = self.parameter(parameter).number
        found: list[AnyEdge] = []
        for depth, layer in enumerate(self._layers):
            entries = np.flatnonzero((layer.parameters == number)[layer.terms])
            found += [self._connection(depth, entry) for entry in entries.tolist()]
        return found

    def _connection(self, depth: int, entry: int) -> Connection:
        layer = self._layers[depth]
        term = layer.terms[entry]
        number = int(layer.parameters[term])
        return Connection(
            depth + 1,
            int(self._sources[depth][entry]),
            int(self._targets[depth][entry]),
            Fraction(layer.coefficients[term]),
            None if number == FIXED else self._tensor_entry(number),
        )

    def _tensor_entry(self, number: int) -> TensorEntry:
        tensor, place = self.net.parameter_entry(number)
        return TensorEntry(number, self._stems[tensor], place or (0,))


def _stems(tensors: Any) -> dict[str, str]:
    """For each tensor's name an identifier, such that no two parameters and no input share a name."""
    stems: dict[str, str] = {}
    taken = {"x"}
    for name in tensors:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
        if not stem[:1].isalpha():
            stem = f"t{stem}"
        while stem in taken or re.search(r"_\d+$", stem):  # a last number would pass for an index
            stem += "_at"
        taken.add(stem)
        stems[name] = stem
    return stems


def skeleton_of(source: Any) -> Skeleton:
    """From an architecture or a network."""
    if not isinstance(source, Network):
        return ChainSkeleton(check_architecture(source))
    if source.is_chain:
        return ChainSkeleton(source.architecture, source)
    return CircuitSkeleton(source)
