"""A softmax forgets just the sum direction of its inputs, so it has the dimension of their differences."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from exactfd.core.circuit import Circuit
from exactfd.core.layer import FIXED, DenseLayer, SparseLayer
from exactfd.core.numbers import exact_array, exact_concatenation, fractions


def contrasts(circuit: Circuit, groups: Sequence[Sequence[int]], scale: Sequence[Fraction]) -> Circuit:
    """A circuit with the same gates, whose Jacobian has the rank of that of the softmax of each group.

    `scale` holds the fixed factor between each output and the softmax.
    """
    last = circuit.layers[-1]
    over_all = [list(group) for group in groups] == [list(range(circuit.outputs))]
    plain = isinstance(last, DenseLayer) and not last.relu and last.width > 1
    if over_all and plain and len(set(scale)) == 1:
        return _with_first_row_held(circuit)
    return _with_differences(circuit, groups, scale)


def _with_first_row_held(circuit: Circuit) -> Circuit:
    """Take the rows W_i - W_1 of a dense last layer as its parameters. W_1 then has no effect, and goes."""
    *body, last = circuit.layers
    assert isinstance(last, DenseLayer)
    rows = fractions(last.matrix)
    differences = rows[1:] - rows[0]
    layer = DenseLayer.of(differences[:, :-1], differences[:, -1] if last.has_bias else None, relu=False)
    *offsets, end = circuit.parameter_offsets
    start = offsets[-1]
    own = layer.matrix[:, : layer.block].ravel()
    theta = exact_concatenation([circuit.theta[:start], own, circuit.theta[end:]])
    provenance = circuit.provenance
    if provenance is not None:
        provenance = provenance._replace(
            places=np.delete(provenance.places, np.s_[start : start + last.block]),
            new_units=(*provenance.new_units[:-1], layer.width),
        )
    return Circuit([*body, layer], theta, [*offsets, end - last.block], provenance, circuit.tournaments)


def _with_differences(
    circuit: Circuit, groups: Sequence[Sequence[int]], scale: Sequence[Fraction]
) -> Circuit:
    """Add a fixed layer: each output, less the first of its group. Those first ones are left out."""
    leader = {output: group[0] for group in groups for output in group}
    starts = [0]
    sources: list[int] = []
    factors: list[Fraction] = []
    for output in range(circuit.outputs):
        if leader.get(output) == output:
            continue
        sources.append(output)
        factors.append(scale[output])
        if output in leader:
            sources.append(leader[output])
            factors.append(-scale[leader[output]])
        starts.append(len(sources))
    if not sources:  # softmaxes of single values are constant, which one unit with no entry stands for
        starts.append(0)
    values = exact_array(factors, "the output normalisation")
    layer = SparseLayer(
        circuit.outputs,
        0,
        np.array(starts, np.int64),
        np.array(sources, np.int32),
        terms=np.arange(len(sources), dtype=np.int32),
        coefficients=values,
        parameters=np.full(len(sources), FIXED),
        values=values,
    )
    provenance = circuit.provenance
    if provenance is not None:
        provenance = provenance._replace(
            steps=(*provenance.steps, "softmax"), new_units=(*provenance.new_units, layer.width)
        )
    offsets = [*circuit.parameter_offsets, circuit.parameter_offsets[-1]]
    return Circuit([*circuit.layers, layer], circuit.theta, offsets, provenance, circuit.tournaments)
