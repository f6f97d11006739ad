"""The affine map that a network computes on a region: a matrix [A | b], in the user's units on both sides."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from exactfd.core.circuit import Circuit
from exactfd.core.layer import DenseLayer, Layer
from exactfd.core.numbers import TINY, nearest_floats
from exactfd.core.passes import exact
from exactfd.core.passes.floats import ROUNDOFF
from exactfd.geometry.derived import scaling_layer, with_layers
from exactfd.geometry.integers import ratios
from exactfd.network import Network

_SPARE_TERMS = 3  # roundings in a layer besides those of its sums


def affine_map(net: Network, pattern: np.ndarray) -> np.ndarray:
    """In fractions. It is worked out from the outputs back, as there are usually few of them."""
    on = pattern > 0
    circuit = in_user_units(net)
    last = len(circuit.layers) - 1
    # The last row is the constant 1, which gathers the denominators.
    forms = np.identity(net.outputs + 1, object)
    forms = exact.activate(circuit.layers[last], forms, on[circuit.gates_of(last)])
    *_, forms = exact.backward(circuit, on, forms, last)
    return ratios(forms[:-1], forms[-1, -1])


def rounded_affine_maps(net: Network, patterns: np.ndarray, tolerance: float) -> np.ndarray:
    """In floats, for each pattern, with no relative error above `tolerance`."""
    circuit = in_user_units(net)
    last = len(circuit.layers) - 1
    on = np.repeat(patterns > 0, net.outputs, axis=0)
    forms = np.tile(np.eye(net.outputs, net.outputs + 1), (len(patterns), 1))
    forms[:, : circuit.layers[last].gates] *= on[:, circuit.gates_of(last)]
    *_, (maps, errors) = pulled_back(circuit, on, forms, last)
    with np.errstate(all="ignore"):
        sure = np.isfinite(maps) & (errors <= tolerance * np.abs(maps))
    maps = maps.reshape(len(patterns), net.outputs, -1)
    for i in np.flatnonzero(~sure.reshape(len(patterns), -1).all(axis=1)):
        maps[i] = nearest_floats(affine_map(net, patterns[i]))
    return maps


def pulled_back(
    circuit: Circuit, on: np.ndarray, forms: np.ndarray, depth: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Affine forms in the pre-activations of a layer, rewritten in floats with the gates frozen.

    They come with bounds on their errors: in the values of each earlier layer, and last in the inputs.
    """
    sizes = np.abs(forms)  # the same sums, without cancellation
    terms = 0
    for below in range(depth, -1, -1):
        layer = circuit.layers[below]
        terms += _longest_column(layer) + _SPARE_TERMS
        with np.errstate(all="ignore"):
            forms = _through(forms, layer.operator)
            sizes = _through(sizes, layer.magnitudes)
            sizes += TINY * (sizes > 0)
            errors = ROUNDOFF * terms * sizes
        yield forms, errors
        if below:
            off = ~on[..., circuit.gates_of(below - 1)]
            np.copyto(forms[:, : off.shape[-1]], 0, where=off)
            np.copyto(sizes[:, : off.shape[-1]], 0, where=off)


def _through(forms: np.ndarray, operator: Any) -> np.ndarray:
    back = forms[:, :-1] @ operator
    back[:, -1] += forms[:, -1]
    return back


def _longest_column(layer: Layer) -> int:
    if isinstance(layer, DenseLayer):
        return layer.width
    return int(np.bincount(layer.sources).max(initial=0))


@lru_cache(maxsize=1)  # regions are asked for their maps one after another
def in_user_units(net: Network) -> Circuit:
    """The network's layers and gates, between layers for its fixed maps of the inputs and outputs."""
    before = [] if net.input_map is None else [scaling_layer(net.input_map)]
    after = [] if net.output_map is None else [scaling_layer(net.output_map)]
    return with_layers(net, before, after)
