"""Parameters that have no effect, given that some gates are never on, and some pairs never on together."""

import numpy as np

from exactfd.checker.circuit import Circuit
from exactfd.checker.facts.cubes import Cube, gates_in
from exactfd.checker.layers import FIXED


def without_effect(circuit: Circuit, facts: list[Cube]) -> np.ndarray:
    """A flag for each parameter, if each of its entries has a source that is not active, or a target that is
    not open, or joins two gates that are never on together."""
    may_be_on = np.ones(circuit.gates, bool)
    pairs = []
    for fact in facts:
        if not fact.off and fact.on.bit_count() == 1:
            may_be_on[fact.on.bit_length() - 1] = False
        elif not fact.off and fact.on.bit_count() == 2:
            later, earlier = gates_in(fact.on)
            pairs.append(earlier * circuit.gates + later)
    has_effect = np.zeros(circuit.parameters, bool)
    before = slice(0, 0)
    for layer, active, is_open in zip(
        circuit.layers, _active(circuit, may_be_on), _open(circuit, may_be_on), strict=True
    ):
        entries = layer.as_sparse.matrix
        parameters = layer.as_sparse.parameters[entries.terms]
        source_gates = entries.columns.astype(np.int64) + before.start
        target_gates = entries.rows + layer.gates.start
        joins_gates = (source_gates < before.stop) & (target_gates < layer.gates.stop)
        exclusive = joins_gates & np.isin(source_gates * circuit.gates + target_gates, pairs)
        acting = active[entries.columns] & is_open[entries.rows] & ~exclusive
        has_effect[parameters[acting & (parameters != FIXED)]] = True
        before = layer.gates
    return ~has_effect


def _active(circuit: Circuit, may_be_on: np.ndarray) -> list[np.ndarray]:
    """For each layer, its sources (h, t) that may be other than 0."""
    active = [np.ones(circuit.inputs + 1, bool)]
    for layer in circuit.layers[:-1]:
        fed = layer.support.apply(active[-1][None].astype(np.int64))[0] > 0
        fed[: layer.gated] = may_be_on[layer.gates]
        active.append(fed)
    return active


def _open(circuit: Circuit, may_be_on: np.ndarray) -> list[np.ndarray]:
    """For each layer, its units with a path of nonzero weights to an output, through units that may be on."""
    by_layer: list[np.ndarray] = []
    is_open = np.ones(circuit.outputs + 1, bool)
    for layer in reversed(circuit.layers):
        is_open[: layer.gated] &= may_be_on[layer.gates]
        by_layer.insert(0, is_open)
        is_open = layer.support.pull(is_open[None].astype(np.int64))[0] > 0
    return by_layer
