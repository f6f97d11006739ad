"""All that the cutters of one network and domain share."""

import math
from typing import NamedTuple

import numpy as np
from flint import fmpz_mat

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.core.circuit import Circuit
from exactfd.geometry.cutter.enclosures import HUGE, enclosed_forms, enclosed_rays
from exactfd.geometry.cutter.gated import INPUTS, GatedLayer, gated_layers, source_widths, with_gates_in_front
from exactfd.geometry.cutter.root import Root, spanning_gates
from exactfd.geometry.cutter.state import WORD
from exactfd.geometry.integers import primitive, quotients


class LayerRow(NamedTuple):
    """A row of the state's `layers`."""

    offset: int
    fan_in: int
    first_gate: int
    width: int
    first_stage: int
    inputs_read: int
    first_source_stage: int
    first_source_gate: int

    @property
    def gates(self) -> slice:
        return slice(self.first_gate, self.first_gate + self.width)


class StageRow(NamedTuple):
    """A row of the state's `stages`."""

    layer: int
    first: int
    gates: int


class Plan:
    """The cutter's gates are `extra_gates` of its own, and then the network's.

    It needs a first layer that depends on every unbounded direction that any gate does. Where a skip
    connection brings in others, the extra gates cut along those, so a pattern may come more than once.
    """

    def __init__(self, net: Circuit, domain: Box, budget: Budget | None = None) -> None:
        self.net = net
        self._gated = gated_layers(net, budget or Budget())
        self.extra_gates = 0
        first_layer = None
        if self._gated and (None, None) in domain.sides:
            self._add_extra_gates(domain)
            first_layer = self._gated[0].rows.integers[0]
        self.gates = self.extra_gates + net.gates
        self.root = Root(first_layer, domain)
        self.rays = enclosed_rays(self.root.rays)
        self.pivots = np.array(self.root.pivots, np.int64)

        floats = [self._kept_columns(layer, layer.rows.floats) for layer in self._gated]
        self.weights = np.concatenate([np.empty(0), *(matrix.T.ravel() for matrix in floats)])
        self.first_forms = enclosed_forms(floats[0] if floats else np.empty((0, self.root.size)))
        self.widest_window = max((matrix.shape[1] for matrix in floats), default=0)
        self._lay_out(floats)

        self.same_wall = np.arange(self.gates + len(self.root.walls))
        lengths = np.array([sum(map(abs, wall)) for wall in self.root.walls], object)
        self.scales = np.concatenate([np.full(self.gates, np.inf), quotients(lengths, 1)])
        self._exact: list[tuple[fmpz_mat, int]] = []

    def _add_extra_gates(self, domain: Box) -> None:
        readers = [layer for layer in self._gated if layer.first_source == INPUTS]
        if len(readers) == 1:
            return
        weights = np.vstack([layer.rows.integers[0][:, : self.net.inputs] for layer in readers])
        later = [gate for gate in spanning_gates(weights, domain) if gate >= readers[0].width]
        if later:
            self._gated = with_gates_in_front(self._gated, weights[later])
            self.extra_gates = len(later)

    def _kept_columns(self, layer: GatedLayer, matrix: np.ndarray) -> np.ndarray:
        if layer.first_source != INPUTS:
            return matrix
        return matrix[:, [*self.root.kept, *range(self.net.inputs, matrix.shape[1])]]

    def _lay_out(self, floats: list[np.ndarray]) -> None:
        self.layer_list: list[LayerRow] = []
        self.stage_list = [StageRow(0, 0, len(self.pivots))]
        offset = 0
        gate = 0
        for depth, (layer, matrix) in enumerate(zip(self._gated, floats, strict=True)):
            source = self.layer_list[max(layer.first_source, 0)] if depth else None
            row = LayerRow(
                offset,
                fan_in=matrix.shape[1] - 1,
                first_gate=gate,
                width=layer.width,
                first_stage=len(self.stage_list),
                inputs_read=len(self.root.kept) if layer.first_source == INPUTS else 0,
                first_source_stage=source.first_stage if source else 1,
                first_source_gate=source.first_gate if source else 0,
            )
            self.layer_list.append(row)
            for start in range(0, layer.width, WORD):
                self.stage_list.append(StageRow(depth, gate + start, min(WORD, layer.width - start)))
            offset += matrix.size
            gate += layer.width
        self.layers = np.array(self.layer_list, np.int64).reshape(-1, len(LayerRow._fields))
        self.stages = np.array(self.stage_list, np.int64)

    def exact_layer(self, depth: int) -> tuple[fmpz_mat, int]:
        """A layer in integers, to multiply the numerators of its sources' forms; and its own denominator.

        The first call also fills in its `same_wall` and `scales`, which only degenerate networks need.
        """
        while len(self._exact) <= depth:
            known = len(self._exact)
            self._exact[known : known + 1] = [self._exact_layer(known)]  # another thread may have added it
        return self._exact[depth]

    def _exact_layer(self, depth: int) -> tuple[fmpz_mat, int]:
        layer = self._gated[depth]
        numerators, denominator = layer.rows.integers
        numerators = self._kept_columns(layer, numerators)
        first = self.layer_list[depth].first_gate
        self._match_walls(numerators, first)
        if depth:
            common = self._exact[depth - 1][1]
            window = range(layer.first_source, depth)
            factors = [common if source == INPUTS else common // self._exact[source][1] for source in window]
            widths = source_widths(self._gated, depth, len(self.root.kept))
            numerators = numerators * np.repeat(np.array([*factors, common], object), [*widths, 1])
            denominator *= common
        self.scales[first : first + layer.width] = denominator if denominator < HUGE else math.inf
        return fmpz_mat(numerators.tolist()), denominator

    def _match_walls(self, numerators: np.ndarray, first: int) -> None:
        """Gates with proportional rows have the same wall."""
        seen: dict[tuple[int, ...], int] = {}
        for gate, row in enumerate(numerators.tolist(), first):
            lead = next(filter(None, row), 0)
            if lead:
                wall = primitive(row if lead > 0 else [-weight for weight in row])
                self.same_wall[gate] = seen.setdefault(wall, gate)
