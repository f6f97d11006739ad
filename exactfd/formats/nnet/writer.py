"""Writing a ReLU chain as .nnet, with every digit of every number."""

from collections.abc import Iterable
from decimal import Context, Decimal, Inexact
from fractions import Fraction
from typing import Any

from exactfd.core.circuit import Circuit
from exactfd.core.graph import Graph
from exactfd.core.normalisation import Normalisation
from exactfd.core.numbers import MAX_DIGITS
from exactfd.formats.guards import cannot_hold

_EXACT = Context(prec=MAX_DIGITS, traps=[Inexact])


def encode(graph: Graph, circuit: Circuit) -> bytes:
    _check_form(graph, circuit)
    widths = circuit.architecture
    lines = [
        "// Written by exactfd",
        _line([len(circuit.layers), circuit.inputs, circuit.outputs, max(widths)]),
        _line(widths),
        _line([0]),
        *_clamp(graph),
        *_statistics(graph),
    ]
    for layer in circuit.chain():
        lines += map(_line, layer.weights.tolist())
        lines += map(_line, layer.matrix[:, -1:].tolist())
    return "\n".join([*lines, ""]).encode()


def _check_form(graph: Graph, circuit: Circuit) -> None:
    if graph.softmax:
        raise cannot_hold(".nnet", "a softmax")
    if not circuit.is_relu_chain or circuit.output_relu:
        raise cannot_hold(".nnet", "anything but free dense layers, with a ReLU after each hidden one")
    if not all(layer.has_bias for layer in circuit.chain()):
        raise cannot_hold(".nnet", "a layer without biases")


def _clamp(graph: Graph) -> list[str]:
    sides = graph.clamp.sides if graph.clamp else [(None, None)] * graph.inputs
    if all(side == (0, 0) for side in sides):
        raise cannot_hold(".nnet", "inputs that are all clamped to 0")
    lows = [Decimal("-inf") if low is None else low for low, _ in sides]
    highs = [Decimal("inf") if high is None else high for _, high in sides]
    return [_line(lows), _line(highs)]


def _statistics(graph: Graph) -> list[str]:
    """The means and the ranges: one for each input, and one for all outputs."""
    inputs = graph.input_map.inverse() if graph.input_map else _identity(graph.inputs)
    outputs = graph.output_map or _identity(1)
    if len(set(outputs.scale)) > 1 or len(set(outputs.shift)) > 1:
        raise cannot_hold(".nnet", "outputs that are scaled differently")
    return [_line([*inputs.shift, outputs.shift[0]]), _line([*inputs.scale, outputs.scale[0]])]


def _identity(size: int) -> Normalisation:
    return Normalisation.of([1] * size, [0] * size)


def _line(numbers: Iterable[Any]) -> str:
    return "".join(f"{_decimal(number)}," for number in numbers)


def _decimal(number: Any) -> Decimal:
    if not isinstance(number, Fraction):
        return Decimal(number)
    try:
        return _EXACT.divide(number.numerator, number.denominator)
    except Inexact:
        raise cannot_hold(".nnet", f"the number {number!s:.40}, which is no decimal") from None
