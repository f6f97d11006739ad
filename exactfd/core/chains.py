"""A dense chain as steps, and back. Most networks are chains, and lowering would take them entry by entry."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from exactfd.core import steps
from exactfd.core.circuit import Circuit, Provenance
from exactfd.core.graph import Graph
from exactfd.core.layer import DenseLayer
from exactfd.core.limits import MAX_LAYERS
from exactfd.core.tensor import Tensor


def chain_steps(layers: Sequence[DenseLayer]) -> tuple[steps.Step, ...]:
    chain: list[steps.Step] = []
    for number, layer in enumerate(layers, 1):
        weights = Tensor(f"layer{number}.weights", layer.weights)
        biases = None if layer.biases is None else Tensor(f"layer{number}.biases", layer.biases)
        chain.append(steps.Dense(f"layer{number}", (len(chain),), weights, biases))
        if layer.relu:
            chain.append(steps.Relu(f"relu{number}", (len(chain),)))
    return tuple(chain)


def as_chain(graph: Graph) -> Circuit | None:
    """What lowering gives for a plain chain of dense layers and ReLUs, or None for any other graph."""
    if not _is_plain(graph):
        return None
    layers: list[DenseLayer] = []
    names: list[str] = []
    places = []
    count = 0
    for step in graph.steps:
        if isinstance(step, steps.Relu):
            layers[-1] = replace(layers[-1], relu=True)
            names[-1] = step.name
        elif isinstance(step, steps.Dense):
            layer = _layer(step)
            layers.append(layer)
            names.append(step.name)
            places.append(count + _places(layer))
            count += layer.products
    shapes = {name: tensor.shape for name, tensor in graph.tensors.items()}
    widths = tuple(layer.width for layer in layers)
    return Circuit(layers, provenance=Provenance(np.concatenate(places), shapes, tuple(names), widths))


def _is_plain(graph: Graph) -> bool:
    entries = 0
    layers = 0
    may_gate = False
    for block, step in enumerate(graph.steps):
        if step.sources != (block,):
            return False
        if isinstance(step, steps.Dense) and math.prod(graph.shapes[block][:-1]) == 1:
            entries += sum(tensor.values.size for tensor in step.tensors.values())
            layers += 1
            may_gate = True
        elif isinstance(step, steps.Relu) and may_gate:
            may_gate = False
        elif not isinstance(step, steps.Reshape):
            return False
    # A tie, a mask or a frozen tensor would leave fewer parameters than entries.
    return 0 < layers <= MAX_LAYERS and graph.parameters == entries


def _layer(step: steps.Dense) -> DenseLayer:
    """Floats in a tensor are exact already, so they need none of the checks of `DenseLayer.of`."""
    weights = step.weights.values
    biases = np.zeros(len(weights)) if step.biases is None else step.biases.values
    if weights.dtype == object or biases.dtype == object:
        return DenseLayer.of(weights, None if step.biases is None else biases, relu=False)
    matrix = np.column_stack([weights, biases])
    matrix.setflags(write=False)
    return DenseLayer(matrix, has_bias=step.biases is not None, relu=False)


def _places(layer: DenseLayer) -> np.ndarray:
    """Parameters go by neuron, and tensors have all the weights before the biases."""
    weights = np.arange(layer.weights.size).reshape(layer.weights.shape)
    if not layer.has_bias:
        return weights.ravel()
    return np.column_stack([weights, weights.size + np.arange(layer.width)]).ravel()
