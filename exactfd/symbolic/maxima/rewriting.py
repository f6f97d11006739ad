"""The upper bound: hidden layers are replaced by others that can do no less, and have a smaller bound."""

from dataclasses import dataclass
from itertools import pairwise

Widths = tuple[int, ...]


@dataclass(frozen=True)
class Rewrite:
    """One use of a rule, at the hidden layer of this number. `widths` is the architecture after it."""

    rule: str
    layer: int
    widths: Widths


def architecture_bound(widths: Widths, biases: bool = True) -> int:
    """The parameters, less one for scaling each hidden neuron."""
    parameters = sum((fan_in + biases) * width for fan_in, width in pairwise(widths))
    return parameters - sum(widths[1:-1])


def upper_bound(widths: Widths, biases: bool = True) -> int:
    """No network of this architecture has a greater dimension, with or without an output ReLU."""
    steps = rewrites(widths, biases)
    return architecture_bound(steps[-1].widths if steps else widths, biases)


def rewrites(widths: Widths, biases: bool = True) -> list[Rewrite]:
    """Steps to an architecture whose own bound is the least that these rules give.

    >>> [(step.rule, step.widths) for step in rewrites((1, 1, 1, 2, 1, 1, 1))]
    [('unimodal', (1, 1, 1, 1, 2, 1, 1)), ('clamp', (1, 1, 1, 2, 1, 1))]
    """
    return _with_biases(widths) if biases else _without_biases(widths)


def _with_biases(widths: Widths) -> list[Rewrite]:
    """Remove each run 1,1,(2,1)*,1 of hidden widths, from the right, so that the others stay as they are."""
    steps = []
    for last in range(len(widths) - 2, 2, -1):
        first = _start_of_run(widths, last)
        if first is None:
            continue
        for layer in range(last - 3, first, -2):
            widths = (*widths[:layer], 1, 1, 2, 1, *widths[layer + 4 :])
            steps.append(Rewrite("unimodal", layer, widths))
        widths = (*widths[:first], *widths[first + 1 :])
        steps.append(Rewrite("clamp", first, widths))
    return steps


def _start_of_run(widths: Widths, last: int) -> int | None:
    """The first layer of the run 1,1,(2,1)*,1 that ends at layer `last`, if there is one."""
    if widths[last - 1 : last + 1] != (1, 1):
        return None
    layer = last - 1
    while layer > 2 and widths[layer - 2 : layer] == (1, 2):
        layer -= 2
    if layer > 1 and widths[layer - 1] == 1:
        return layer - 1
    return None


def _without_biases(widths: Widths) -> list[Rewrite]:
    steps = []
    hidden = widths[1:-1]
    if 1 in hidden[:-1]:
        layer = hidden.index(1) + 1
        widths = (*widths[: layer + 1], widths[-1])
        steps.append(Rewrite("ray", layer, widths))
    wide = [width for width in widths[1:-1] if width > 1]
    if widths[0] == 1 and wide not in ([], [2]):
        widths = (1, 2, *widths[len(wide) + 1 :])
        steps.append(Rewrite("two-rays", len(wide), widths))
    return steps
