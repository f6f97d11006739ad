"""Many models multiply in one operation and add the biases in the next. Here the two become one step."""

from collections import Counter
from dataclasses import replace

from exactfd.core.graph import Graph
from exactfd.core.steps import Convolution, Dense, Shift
from exactfd.core.trimming import without_unread


def with_biases_joined(graph: Graph) -> Graph:
    readers = Counter(source for step in graph.steps for source in step.sources)
    holders = Counter(tensor.name for step in graph.steps for tensor in step.tensors.values())
    steps = list(graph.steps)
    for number, shift in enumerate(graph.steps):
        if not isinstance(shift, Shift) or shift.offsets.constant:
            continue
        (block,) = shift.sources
        layer = graph.steps[block - 1] if block and readers[block] == 1 else None
        if not isinstance(layer, Dense | Convolution) or layer.biases is not None:
            continue
        offsets = shift.offsets
        width = layer.weights.shape[0]
        spatial_axes = layer.weights.values.ndim - 2
        one_each = offsets.shape == (width,) + (1,) * spatial_axes or offsets.values.size == width == 1
        if offsets.shape == (width,) and not spatial_axes:
            steps[number] = replace(layer, biases=offsets)
        elif one_each and holders[offsets.name] == 1:
            mask = None if offsets.mask is None else offsets.mask.ravel()
            biases = replace(offsets, values=offsets.values.ravel(), mask=mask)
            steps[number] = replace(layer, biases=biases)
    return replace(graph, steps=without_unread(steps, len(steps)))
