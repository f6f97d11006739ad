"""A network and its domain, and the signs of its gates at points."""

import hashlib
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from exactfd.checker.algebra import times
from exactfd.checker.reading import choice, fields, homogeneous, items, need, rational, rationals

Box = list[tuple[Any, Any]]
"""The two ends of each side: an `fmpq`, or None if infinite."""


class Layer(NamedTuple):
    """`matrix` is [[W, b], [0, 1]] times its last entry, so it takes (inputs, t) to a multiple of (z, t)."""

    matrix: np.ndarray
    width: int
    bias: bool
    relu: bool
    block: int  # parameters of each neuron
    first: int  # the number of its first parameter
    gates: slice


class Network:
    def __init__(self, value: Any) -> None:
        optional = "output_relu input_map output_map clamp format version notes"
        layers, output_relu, input_map, output_map, clamp, name, version, _ = fields(
            value, "layers", optional
        )
        choice(name, None, "exactfd-network")
        choice(version, None, 1)
        choice(output_relu, None, True, False)
        need(items(layers), "the network has no layers")
        self.layers: list[Layer] = []
        self.parameters = self.gates = 0
        for number, layer in enumerate(layers, 1):
            weights, biases, relu = fields(layer, "weights", "biases relu")
            need(items(weights) and items(weights[0]), f"layer {number} has no weights")
            usual = number < len(layers) or bool(output_relu)
            relu = usual if relu is None else choice(relu, usual, usual and number == len(layers))
            self._add(weights, biases, relu)
        self.inputs, self.outputs = self.layers[0].matrix.shape[1] - 1, self.layers[-1].width
        self.input_map, self.output_map = _map(input_map, self.inputs), _map(output_map, self.outputs)
        self.clamp = _box(clamp, [(None, None)] * self.inputs)

    def _add(self, weights: list[Any], biases: Any, relu: bool) -> None:
        width, fan_in = len(weights), self.layers[-1].width if self.layers else len(weights[0])
        rows = zip(weights, [0] * width if biases is None else items(biases, width), strict=True)
        entries = [entry for row, b in rows for entry in (*rationals(row, fan_in), rational(b))]
        matrix = homogeneous(entries + [fmpq(0)] * fan_in).reshape(width + 1, fan_in + 1)
        bias, gates = biases is not None, slice(self.gates, self.gates + width * relu)
        self.layers.append(Layer(matrix, width, bias, relu, fan_in + bias, self.parameters, gates))
        self.parameters, self.gates = self.parameters + width * (fan_in + bias), gates.stop

    def __str__(self) -> str:
        widths = ",".join(str(width) for width in (self.inputs, *(layer.width for layer in self.layers)))
        digest = hashlib.sha256(
            " ".join(map(str, chain(*self.input_map, *self.output_map, *self.clamp))).encode()
        )
        for layer in self.layers:
            digest.update(
                f";{layer.width} {layer.bias} {layer.relu} {' '.join(map(hex, layer.matrix.flat))}".encode()
            )
        relu = "output ReLU, " * self.layers[-1].relu
        return (
            f"the network {widths} ({self.parameters:,} parameters, {relu}digest {digest.hexdigest()[:16]})"
        )

    def domain(self, box: Any) -> Box:
        """The part of a box that is not clamped away, in the user's units."""
        return _box(box, self.clamp)

    def inner_box(self, box: Box) -> Box:
        return [
            tuple(None if end is None else scale * end + shift for end in side[:: 1 if scale > 0 else -1])
            for side, (scale, shift) in zip(box, self.input_map, strict=True)
        ]

    def inner_points(self, points: Any) -> np.ndarray:
        """Points in the user's units, clamped and mapped, as rows of integers (x, t)."""
        rows = []
        for point in items(points):
            inner = []
            for x, (low, high), (a, b) in zip(
                rationals(point, self.inputs), self.clamp, self.input_map, strict=True
            ):
                x = low if low is not None and x < low else high if high is not None and x > high else x
                inner.append(a * x + b)
            rows.append(homogeneous(inner))
        need(rows, "there are no points")
        return np.array(rows)

    def signs(self, z: np.ndarray) -> np.ndarray:
        """The sign of each gate at some points, from `first_layer` of them."""
        signs = np.zeros((len(z), self.gates), np.int8)
        for depth, layer in enumerate(self.layers):
            if layer.gates.start < self.gates:
                z = times(z, layer.matrix.T) if depth else z
            if layer.relu:
                signs[:, layer.gates] = np.sign(z[:, :-1])
                z = np.maximum(z, 0)
        return signs

    def first_layer(self, points: np.ndarray) -> np.ndarray:
        return times(points, self.layers[0].matrix.T)

    def pull_back(self, forms: np.ndarray, depth: int, on: np.ndarray) -> np.ndarray:
        """Linear forms in the inputs of layer `depth`, as forms in (x, t) with the gates frozen at `on`."""
        for layer in reversed(self.layers[:depth]):
            used = (forms != 0).any(axis=0)
            if layer.relu:
                used[:-1] &= on[layer.gates]
            forms = times(forms[:, used], layer.matrix[used])
        return forms

    def off_walls(self, signs: np.ndarray) -> bool:
        """Whether a point with these signs is inside a region: each gate that is 0 there is 0 nearby."""
        return not any(
            self.pull_back(layer.matrix[:-1][signs[layer.gates] == 0], depth, signs > 0).any()
            for depth, layer in enumerate(self.layers)
            if not signs[layer.gates].all()
        )

    def smooth(self, signs: np.ndarray) -> np.ndarray:
        """For each row, whether every gate that is 0 has a dark layer at or after its own."""
        smooth, dark = np.ones(len(signs), bool), np.zeros(len(signs), bool)
        for layer in self.layers:
            dark = (dark & (not layer.bias)) | ((signs[:, layer.gates] < 0).all(axis=1) & layer.relu)
            smooth = (smooth & signs[:, layer.gates].all(axis=1)) | dark
        return smooth


def margins(points: np.ndarray, box: Box) -> np.ndarray:
    """For each row (x, t): 1 if it is strictly inside the box, 0 on its boundary, and -1 outside."""
    least = np.ones(len(points), np.int8)
    for i, side in enumerate(box):
        for end, sign in zip(side, (1, -1), strict=True):
            if end is not None:
                least = np.minimum(
                    least, sign * np.sign(points[:, i] * int(end.q) - points[:, -1] * int(end.p))
                )
    return least.astype(np.int8)


def describe(box: Box) -> str:
    sides = [("(-inf" if a is None else f"[{a}") + (", inf)" if b is None else f", {b}]") for a, b in box]
    text = f"{sides[0]}^{len(box)}" if len(set(sides)) == 1 < len(box) else " x ".join(sides)
    return text.replace("(-inf, inf)", "R")


def _box(value: Any, within: Box) -> Box:
    if value is None:
        return within
    box = []
    for side, outer in zip(items(value, len(within)), within, strict=True):
        low, high = (
            tighter([*rationals([] if end is None else [end]), *([] if old is None else [old])], default=None)
            for tighter, end, old in zip((max, min), items(side, 2), outer, strict=True)
        )
        need(low is None or high is None or low < high, "the box is empty")
        box.append((low, high))
    return box


def _map(value: Any, size: int) -> list[tuple[fmpq, fmpq]]:
    if value is None:
        return [(fmpq(1), fmpq(0))] * size
    scale, shift = (rationals(part, size) for part in fields(value, "scale shift"))
    need(all(scale), "a normalisation has a scale of 0")
    return list(zip(scale, shift, strict=True))
