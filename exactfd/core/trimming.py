"""Taking out of a graph the steps that no output needs, and the fixed scaling at its two ends."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from exactfd.core.graph import Graph
from exactfd.core.normalisation import Normalisation
from exactfd.core.numbers import fractions
from exactfd.core.steps import Reshape, Scale, Select, Shift, Step


def without_unread(steps: Sequence[Step], output: int) -> tuple[Step, ...]:
    """The steps that block `output` depends on."""
    needed = {output}
    for block in range(output, 0, -1):
        if block in needed:
            needed.update(steps[block - 1].sources)
    return _without(steps, set(range(1, len(steps) + 1)) - needed)


def with_normalisations(graph: Graph) -> Graph:
    """The graph with its leading and trailing constant scalings and shifts as `input_map` and `output_map`.

    They change no dimension, and without them a scaled dense layer is dense again.
    """
    readers = Counter(source for step in graph.steps for source in step.sources)
    leading: list[int] = []
    for block in range(1, len(graph.steps) + 1):
        if readers[block - 1] != 1 or not _is_invertible(graph, block):
            break
        leading.append(block)
    trailing: list[int] = []
    for block in range(len(graph.steps), len(leading), -1):
        if not _is_invertible(graph, block) or isinstance(graph.steps[block - 1], Select):
            break
        trailing.insert(0, block)
    scalings = {block for block in leading + trailing if isinstance(graph.steps[block - 1], Scale | Shift)}
    return replace(
        graph,
        steps=_without(graph.steps, scalings),
        input_map=_composed(graph, leading),
        output_map=_composed(graph, trailing),
    )


def _is_invertible(graph: Graph, block: int) -> bool:
    """Whether the step that writes a block only scales, shifts or reorders the block before, by constants."""
    step = graph.steps[block - 1]
    if step.sources != (block - 1,):
        return False
    if isinstance(step, Scale):
        return step.factors.constant and bool((step.factors.values != 0).all())
    if isinstance(step, Shift):
        return step.offsets.constant
    if isinstance(step, Select):
        everything = np.arange(np.prod(graph.shapes[block - 1], dtype=int))
        return np.array_equal(np.sort(step.indices, axis=None), everything)
    return isinstance(step, Reshape)


def _composed(graph: Graph, blocks: list[int]) -> Normalisation | None:
    """What a run of invertible steps does to each entry of its source, wherever that entry has moved."""
    if not any(isinstance(graph.steps[block - 1], Scale | Shift) for block in blocks):
        return None
    size = np.prod(graph.shapes[blocks[0]], dtype=int)
    origin = np.arange(size)
    scale = np.ones(size, object)
    shift = np.zeros(size, object)
    for block in blocks:
        step = graph.steps[block - 1]
        if isinstance(step, Select):
            origin = origin[step.indices.ravel()]
        elif isinstance(step, Scale):
            factors = np.broadcast_to(fractions(step.factors.values), graph.shapes[block]).ravel()
            scale[origin] *= factors
            shift[origin] *= factors
        elif isinstance(step, Shift):
            shift[origin] += np.broadcast_to(fractions(step.offsets.values), graph.shapes[block]).ravel()
    if (scale == 1).all() and (shift == 0).all():
        return None
    return Normalisation.of(scale, shift)


def _without(steps: Sequence[Step], dropped: set[int]) -> tuple[Step, ...]:
    """The steps that write the other blocks. What read a dropped block now reads that block's source."""
    renumbered = [0]
    kept: list[Step] = []
    for block, step in enumerate(steps, 1):
        sources = tuple(renumbered[source] for source in step.sources)
        if block in dropped:
            renumbered.append(sources[0])
        else:
            kept.append(replace(step, sources=sources))
            renumbered.append(len(kept))
    return tuple(kept)
