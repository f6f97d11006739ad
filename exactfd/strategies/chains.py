"""Strategies for dense chains, their architectures and their patterns."""

from fractions import Fraction
from itertools import pairwise
from random import Random
from typing import Any

from hypothesis import reject
from hypothesis import strategies as st

from exactfd.errors import InputError
from exactfd.network import Network, check_architecture
from exactfd.symbolic import generic, transversal
from exactfd.symbolic.patterns import Bits, Pattern

MAX_PARAMETERS = 1000  # hypothesis gives up on an example of more than 8 kB
_REPAIRS = 200  # each moves one neuron out of special position, and nearly always succeeds

Size = int | tuple[int, int]
_Layers = list[tuple[list[list[Any]], list[Any] | None]]


def sizes(size: Size, name: str, least: int = 1) -> st.SearchStrategy[int]:
    ends = tuple(size) if isinstance(size, tuple | list) else (size, size)
    if len(ends) != 2 or not all(isinstance(end, int) for end in ends) or not least <= ends[0] <= ends[1]:
        raise InputError(f"{name} is {size!r}: expected a whole number from {least} up, or (least, most)")
    return st.integers(*ends)


def _strategy(value: Any) -> st.SearchStrategy[Any]:
    return value if isinstance(value, st.SearchStrategy) else st.just(value)


def architectures(
    inputs: Size = (1, 3), hidden_layers: Size = (1, 3), width: Size = (1, 4), outputs: Size = 1
) -> st.SearchStrategy[tuple[int, ...]]:
    """Architectures. Each argument is a number or a range (least, most).

    >>> from hypothesis import find
    >>> find(architectures(inputs=2, hidden_layers=1), lambda widths: widths[1] > 2)
    (2, 3, 1)
    """
    widths = sizes(width, "width")
    hidden = sizes(hidden_layers, "hidden_layers", 0).flatmap(lambda count: st.tuples(*[widths] * count))
    ends = sizes(inputs, "inputs"), sizes(outputs, "outputs")
    return st.tuples(ends[0], hidden, ends[1]).map(lambda parts: (parts[0], *parts[1], parts[2]))


def _shapes(architecture: Any) -> st.SearchStrategy[tuple[int, ...]]:
    if isinstance(architecture, st.SearchStrategy):
        return architecture.map(check_architecture)
    return architectures() if architecture is None else st.just(check_architecture(architecture))


@st.composite
def _layers(
    draw: st.DrawFn, shapes: st.SearchStrategy[Any], entries: st.SearchStrategy[Any], biases: Any
) -> _Layers:
    steps = list(pairwise(draw(shapes)))
    if sum((fan_in + 1) * width for fan_in, width in steps) > MAX_PARAMETERS:
        raise InputError(f"the architecture has more than the limit of {MAX_PARAMETERS:,} parameters to draw")
    return [
        (
            [[draw(entries) for _ in range(fan_in)] for _ in range(width)],
            [draw(entries) for _ in range(width)] if draw(_strategy(biases)) else None,
        )
        for fan_in, width in steps
    ]


def _either(choice: bool | None) -> st.SearchStrategy[bool]:
    return st.booleans() if choice is None else _strategy(choice)


def networks(
    architecture: Any = None,
    *,
    entries: st.SearchStrategy[Any] | None = None,
    biases: bool | None = True,
    output_relu: bool | None = None,
) -> st.SearchStrategy[Network]:
    """Networks with `entries` for parameters, by default integers from -3 to 3: some generic, many not.

    `architecture` is one, or a strategy for them. `biases` and `output_relu` are drawn if None.

    >>> from hypothesis import find
    >>> find(networks((1, 1), output_relu=False), lambda net: net([0]) != (0,)).layers[0].matrix.tolist()
    [[0.0, 1.0]]
    """
    layers = _layers(
        _shapes(architecture), st.integers(-3, 3) if entries is None else entries, _either(biases)
    )
    return st.builds(Network, layers, _either(output_relu))


def generic_networks(
    architecture: Any = None, *, output_relu: bool | None = None
) -> st.SearchStrategy[Network]:
    """Networks with small integer parameters and no zero weight, proved generic and transversal.

    >>> from hypothesis import find
    >>> generic(find(generic_networks((1, 3, 1)), lambda net: True))
    generic
    """
    layers = _layers(_shapes(architecture), st.integers(-9, 9), True)
    return st.builds(_in_general_position, layers, _either(output_relu))


def _in_general_position(layers: Any, output_relu: bool) -> Network:
    """Repair rather than discard, since hypothesis is fond of zeros and repeats."""
    for weights, _ in layers:
        weights[:] = [[weight or 1 for weight in row] for row in weights]
    nudges = Random(0)
    for attempt in range(_REPAIRS):
        net = Network(layers, output_relu)
        decision = generic(net, None) and transversal(net, None)
        if decision.layer is None:
            if decision:
                return net
            raise InputError(f"cannot draw generic networks of this size: {decision}")
        weights, biases = layers[decision.layer - 1]
        neuron = decision.neurons[-1] - 1
        biases[neuron] += nudges.choice((-1, 1)) * nudges.randint(1, 1 + attempt // 4)
        if 1 < len(decision.neurons) <= len(weights[neuron]):
            weights[neuron] = [w + nudges.randint(-2, 2) or w for w in weights[neuron]]
    return reject()


def degenerate_networks(
    architecture: Any = None, *, output_relu: bool | None = None
) -> st.SearchStrategy[Network]:
    """Networks with planted flaws: zero or missing biases; repeated, opposite or pruned neurons; huge scales.

    >>> from hypothesis import find
    >>> find(degenerate_networks((2, 3, 1)), lambda net: not generic(net)).architecture
    (2, 3, 1)
    """
    layers = _layers(_shapes(architecture), st.integers(-3, 3), st.sampled_from([True, True, True, False]))
    return st.builds(Network, layers.flatmap(_flawed), _either(output_relu))


@st.composite
def _flawed(draw: st.DrawFn, layers: _Layers) -> _Layers:
    for _ in range(draw(st.integers(1, 3))):
        weights, biases = draw(st.sampled_from(layers[:-1] or layers))
        biases = biases or [0] * len(weights)
        source, target = (draw(st.integers(0, len(weights) - 1)) for _ in range(2))
        flaw = draw(st.sampled_from(["copy", "unbias", "scale"]))
        if flaw == "unbias":
            biases[:] = [0] * len(biases)
        elif flaw == "copy":
            factor = draw(st.sampled_from([1, -1, 0, 2]))
            weights[target] = [factor * w for w in weights[source]]
            biases[target] = factor * biases[source]
        else:
            scale = draw(st.sampled_from([Fraction(2**30), Fraction(1, 2**200), Fraction(1, 3)]))
            weights[:] = [[scale * w for w in row] for row in weights]
            biases[:] = [scale * b for b in biases]
    return layers


def patterns(architecture: Any = None) -> st.SearchStrategy[Pattern]:
    """A tuple of bits for each layer after the input, the output's included, as `open_paths` takes them.

    >>> from hypothesis import find
    >>> find(patterns((1, 2, 1)), lambda pattern: any(pattern[1]))
    ((0, 0), (1,))
    """
    return _shapes(architecture).flatmap(lambda widths: st.tuples(*map(initial_patterns, widths[1:])))


def initial_patterns(width: Size = (1, 12)) -> st.SearchStrategy[Bits]:
    """The first pattern of a (1, n, 1) network, as `relations(initial=...)` takes it.

    >>> from hypothesis import find
    >>> find(initial_patterns(2), any)
    (0, 1)
    """
    return sizes(width, "width").flatmap(lambda count: st.tuples(*[st.integers(0, 1)] * count))
