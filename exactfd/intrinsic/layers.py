"""The local intrinsic dimension of data as it passes through a network's layers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from exactfd.core import steps
from exactfd.core.circuit import Circuit
from exactfd.core.graph import Graph
from exactfd.core.lowering import lower
from exactfd.core.normalisation import Normalisation
from exactfd.core.numbers import nearest_floats
from exactfd.core.passes import floats
from exactfd.errors import InputError
from exactfd.formats.data.rows import as_rows
from exactfd.intrinsic.cloud import Cloud, blocks, distinct, rounding_of
from exactfd.intrinsic.estimates import Estimates, estimate
from exactfd.intrinsic.metrics import NoEstimate, check_metric
from exactfd.network import Network

MAX_HELD = 1 << 29  # points times the width of a layer: 4 GB of float64
PASS_ENTRIES = 1 << 21  # points times the widest layer, in one pass
_WEIGHTED = steps.Dense, steps.Convolution
_ENDS_A_LAYER = steps.Relu, steps.LeakyRelu, steps.Clip, steps.Maximum, steps.Pool


@dataclass(frozen=True)
class LayerEstimates:
    """The data after `layer` layers. If these leave too little of it to estimate, `cause` says how.

    `step` names the layer's last step, unless the network is a dense chain.
    """

    layer: int
    width: int
    estimates: Estimates | None
    cause: str = ""
    step: str | None = None

    @property
    def name(self) -> str:
        if not self.layer:
            return "input"
        return self.step or f"layer {self.layer}"

    def to_json(self) -> dict[str, Any]:
        place = {"layer": self.layer, "name": self.name, "width": self.width}
        if self.estimates is None:
            nothing = dict.fromkeys(("dimension", "interval", "mean", "median"))
            return place | nothing | {"points": 0, "cause": self.cause}
        return place | self.estimates.to_json()

    def __repr__(self) -> str:
        return f"<{self.name}, width {self.width}: {self.estimates or self.cause}>"


def lid_through(
    net: Network, X: Any, k: int = 100, method: str = "mle", **options: Any
) -> list[LayerEstimates]:
    """The estimates at the input and after each layer, its activation included. `options` are `estimate`'s.

    A pooling step is a layer of its own. Points that a layer maps to one place count once from there on.

    >>> net = Network([([[1, 1], [2, 2]], [0, 0]), ([[1, 1]], [0])])
    >>> square = np.random.default_rng(0).random((500, 2))
    >>> [round(stage.estimates.dimension) for stage in lid_through(net, square, k=20)]
    [2, 1, 1]
    """
    rows = inputs_of(net, X)
    if options.get("queries") is not None:
        raise InputError("queries cannot be followed through a network: pass them as the data")
    options["metric"] = check_metric(options.get("metric")) or "euclidean"
    if options["metric"] == "precomputed":
        raise InputError("distances cannot be followed through a network: give the points")
    found = [LayerEstimates(0, net.inputs, estimate(X, k, method, **options))]
    options["strict"] = False
    for number, (step, values) in enumerate(_activations(net, distinct(rows, rounding_of(X))), 1):
        try:
            found.append(
                LayerEstimates(number, values.shape[1], estimate(values, k, method, **options), step=step)
            )
        except NoEstimate as error:
            found.append(LayerEstimates(number, values.shape[1], None, str(error), step))
    return found


def inputs_of(net: Network, X: Any) -> np.ndarray:
    """`X` as rows, if they fit the network."""
    if not isinstance(net, Network):
        raise InputError(f"the network is {net!r:.60}: expected a Network, as exactfd.load gives")
    rows = as_rows(X)
    if rows.shape[1] != net.inputs:
        raise InputError(f"the data has {rows.shape[1]} columns but the network has {net.inputs} inputs")
    if np.ndim(X) > 2:
        net.as_points(X[:1])  # refuses images with their channels at the other end
    return rows


@dataclass(frozen=True)
class _Segment:
    """The steps that lead to one layer's values. If it `is_cut`, no later step reads anything before it."""

    circuit: Circuit
    step: str | None
    is_cut: bool = True


def _activations(net: Network, points: Cloud) -> Iterator[tuple[str | None, np.ndarray]]:
    """The name of each layer's last step, and its values in float64."""
    # A matrix product may round equal rows differently, which would make them near neighbours.
    source = points
    if net.clamp is not None or net.input_map is not None:
        source = distinct(_inner_floats(net, points.data[points.rows]))
    segments = _chain_segments(net) if net.is_chain else _graph_segments(net.graph)
    for number, segment in enumerate(segments, 1):
        values = _outputs(segment.circuit, source)
        if number == len(segments):
            values = _normalised(values, net.output_map)
        values = as_rows(values, f"the output of {segment.step or f'layer {number}'}")
        yield segment.step, values
        if segment.is_cut:
            source = distinct(values)


def _chain_segments(net: Network) -> list[_Segment]:
    return [_Segment(Circuit([layer]), None) for layer in net.layers]


def _graph_segments(graph: Graph) -> list[_Segment]:
    """Each segment begins at the last cut, so inside a residual block it repeats the block's first steps."""
    segments = []
    start = 0
    for block, step in enumerate(graph.steps, 1):
        later = graph.steps[block:]
        readers = [other for other in later if block in other.sources]
        has_no_activation = isinstance(step, _WEIGHTED) and all(isinstance(r, _WEIGHTED) for r in readers)
        if later and not has_no_activation and not isinstance(step, _ENDS_A_LAYER):
            continue
        own_steps = tuple(
            replace(own, sources=tuple(source - start for source in own.sources))
            for own in graph.steps[start:block]
        )
        is_cut = all(source >= block for other in later for source in other.sources)
        segments.append(_Segment(lower(Graph(graph.shapes[start], own_steps)), step.name, is_cut))
        if is_cut:
            start = block
    return segments


def _outputs(circuit: Circuit, points: Cloud) -> np.ndarray:
    if len(points) * circuit.outputs > MAX_HELD:
        raise InputError(
            f"{len(points):,} points in a layer of width {circuit.outputs:,} are past the limit of "
            f"{MAX_HELD:,} values: give fewer points"
        )
    values = np.empty((len(points), circuit.outputs))
    for part in blocks(len(points), max(circuit.architecture), PASS_ENTRIES):
        batch = points.data[points.rows[part]].astype(np.float64, copy=False)
        values[part] = floats.outputs(circuit, batch)
    return values


def _inner_floats(net: Network, rows: np.ndarray) -> np.ndarray:
    """`net.inner_points`, in floats."""
    if net.clamp is not None:
        lows = [-np.inf if low is None else float(low) for low, _ in net.clamp.sides]
        highs = [np.inf if high is None else float(high) for _, high in net.clamp.sides]
        rows = np.clip(rows, lows, highs)
    return _normalised(rows, net.input_map)


def _normalised(values: np.ndarray, fixed: Normalisation | None) -> np.ndarray:
    if fixed is None:
        return values
    scale = nearest_floats(np.array(fixed.scale, dtype=object))
    shift = nearest_floats(np.array(fixed.shift, dtype=object))
    with np.errstate(all="ignore"):
        return values * scale + shift
