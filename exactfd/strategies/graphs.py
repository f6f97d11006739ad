"""Strategies for networks with convolutions, skip connections, other gates, and tied or fixed weights."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from hypothesis import strategies as st

from exactfd.core.builder import Builder, Value
from exactfd.core.tensor import Tensor
from exactfd.errors import InputError
from exactfd.network import Network
from exactfd.strategies.chains import Size, sizes

_GATES = ("leaky", "prelu", "absolute", "clip")
_AFTERWARDS = ("residual", "concatenation", "max_pool", "average_pool", "batch_norm")
FEATURES = ("convolution", *_GATES, *_AFTERWARDS, "tied", "pruned", "frozen", "softmax")


def general_networks(
    inputs: Size = (1, 3),
    hidden_layers: Size = (1, 2),
    width: Size = (1, 3),
    outputs: Size = (1, 2),
    *,
    features: Iterable[str] = FEATURES,
    entries: st.SearchStrategy[Any] | None = None,
) -> st.SearchStrategy[Network]:
    """Networks that may have any of `features`. They shrink toward a dense ReLU chain.

    >>> from hypothesis import find
    >>> net = find(general_networks(features=["residual"]), lambda net: not net.is_chain)
    >>> "Sum" in [type(step).__name__ for step in net.graph.steps]
    True
    """
    allowed = set(features)
    if unknown := allowed.difference(FEATURES):
        raise InputError(f"{min(unknown)!r} is no feature: expected some of {', '.join(FEATURES)}")
    return _networks(
        sizes(inputs, "inputs"),
        sizes(hidden_layers, "hidden_layers", 0),
        sizes(width, "width"),
        sizes(outputs, "outputs"),
        allowed,
        st.integers(-3, 3) if entries is None else entries,
    )


@st.composite
def _networks(
    draw: st.DrawFn,
    inputs: st.SearchStrategy[int],
    hidden_layers: st.SearchStrategy[int],
    widths: st.SearchStrategy[int],
    outputs: st.SearchStrategy[int],
    allowed: set[str],
    entries: st.SearchStrategy[Any],
) -> Network:
    drawing = _Drawing(draw, draw(inputs), allowed, entries)
    x = drawing.build.input
    for _ in range(draw(hidden_layers)):
        x = drawing.hidden_layer(x, draw(widths))
    x = drawing.dense(x, draw(outputs))
    return Network(drawing.build.finish(x, softmax=drawing.choose("softmax") is not None))


class _Drawing:
    """Values are flat between layers. A convolution or a pool takes them as one channel on a line."""

    def __init__(
        self, draw: st.DrawFn, inputs: int, allowed: set[str], entries: st.SearchStrategy[Any]
    ) -> None:
        self.build = Builder(inputs)
        self._draw = draw
        self._allowed = allowed
        self._entries = entries
        self._tensors: list[Tensor] = []

    def choose(self, *features: str) -> str | None:
        """One of these that is allowed, or None for the plain choice."""
        return self._draw(st.sampled_from([None, *(name for name in features if name in self._allowed)]))

    def hidden_layer(self, x: Value, width: int) -> Value:
        build = self.build
        if self.choose("convolution"):
            size = self._draw(st.integers(1, min(x.shape[0], 3)))
            filters = build.convolution(build.reshape(x, (1, -1)), self._tensor(1, 1, size), self._tensor(1))
            z = build.reshape(filters, -1)
        else:
            z = self.dense(x, width)
        h = self._gate(z)
        match self.choose(*_AFTERWARDS):
            case "residual":
                return build.add(x, h if h.shape == x.shape else self.dense(h, x.shape[0]))
            case "concatenation":
                return build.concatenate(x, h)
            case "batch_norm":
                return build.batch_norm(h, 1, 4, self._tensor(*h.shape), self._tensor(*h.shape), epsilon=0)
            case "max_pool" if h.shape[0] > 1:
                return build.reshape(build.max_pool(build.reshape(h, (1, -1)), 2, stride=1), -1)
            case "average_pool" if h.shape[0] > 1:
                return build.reshape(build.average_pool(build.reshape(h, (1, -1)), 2, stride=1), -1)
        return h

    def dense(self, x: Value, width: int) -> Value:
        return self.build.dense(x, self._tensor(width, x.shape[0]), self._tensor(width))

    def _gate(self, z: Value) -> Value:
        match self.choose(*_GATES):
            case "leaky":
                return self.build.leaky_relu(z, "1/4")
            case "prelu":
                return self.build.leaky_relu(z, self._tensor(*z.shape))
            case "absolute":
                return self.build.absolute(z)
            case "clip":
                return self.build.clip(z, 0, 2)
        return self.build.relu(z)

    def _tensor(self, *shape: int) -> Tensor:
        kind = self.choose("tied", "pruned", "frozen")
        alike = [tensor for tensor in self._tensors if tensor.shape == shape]
        if kind == "tied" and alike:
            return self._draw(st.sampled_from(alike))
        values = self._array(self._entries, shape)
        mask = ~self._array(st.booleans(), shape).astype(bool) if kind == "pruned" else None
        self._tensors.append(Tensor.of(f"t{len(self._tensors) + 1}", values, kind != "frozen", mask))
        return self._tensors[-1]

    def _array(self, entries: st.SearchStrategy[Any], shape: tuple[int, ...]) -> np.ndarray:
        return np.array([self._draw(entries) for _ in range(math.prod(shape))], object).reshape(shape)
