"""The network of a claim: its circuit, what stands at either end of that, and its name in a verdict."""

from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from exactfd.checker import migration
from exactfd.checker.box import Box, Side
from exactfd.checker.circuit import Circuit
from exactfd.checker.model.layering import assemble
from exactfd.checker.model.softmax import contrasts
from exactfd.checker.model.steps import run_steps
from exactfd.checker.model.tensors import check_block, read_shape, read_tensors
from exactfd.checker.numbers import Rationals, digest, rationals
from exactfd.checker.reading import Fields, choice, indices, items, members, need


class Normalisation(NamedTuple):
    """The map x -> scale * x + shift, coordinate by coordinate."""

    scale: list[fmpq]
    shift: list[fmpq]

    @classmethod
    def read(cls, value: Any, size: int) -> "Normalisation":
        fields = Fields(value, "scale shift")
        scale = fields.read("scale", rationals, size)
        need(all(scale), "a scale is 0")
        return cls(scale, fields.read("shift", rationals, size))

    @classmethod
    def identity(cls, size: int) -> "Normalisation":
        return cls([fmpq(1)] * size, [fmpq(0)] * size)

    def apply(self, points: np.ndarray) -> np.ndarray:
        """To rows of integers (t x, t)."""
        numerators, denominator = Rationals.of([*self.scale, *self.shift])
        scale, shift = np.split(numerators, 2)
        t = points[:, -1:]
        return np.hstack([points[:, :-1] * scale + t * shift, t * denominator])


class Network:
    """An input is moved to the nearest point of `clamp`, and `input_map` takes it to *inner* coordinates.
    The outputs of `circuit` go through `output_map`, and then each group in `softmax` through a softmax."""

    def __init__(self, value: Any) -> None:
        if "layers" in members(value):
            value = migration.network_to_version_2(value)
        required = "format version input_shape tensors steps"
        fields = Fields(value, required, "softmax input_map output_map clamp notes")
        fields.read("format", choice, "exactfd-network")
        fields.read("version", choice, 2)
        self.input_shape = check_block(fields.read("input_shape", read_shape))
        tensors = read_tensors(fields)
        self.weights = sum(tensor.size for tensor in tensors.values() if not tensor.constant)
        self.circuit = assemble(run_steps(fields, self.input_shape, tensors))
        self.inputs = self.circuit.inputs
        self.outputs = self.circuit.outputs
        self.input_map = _normalisation(fields, "input_map", self.inputs)
        self.output_map = _normalisation(fields, "output_map", self.outputs)
        self.clamp: Box = fields.read("clamp", _clamp, self.inputs, default=Box.whole(self.inputs))
        self.softmax = fields.each("softmax", indices, self.outputs)
        grouped = list(chain(*self.softmax))
        need(all(self.softmax) and len(set(grouped)) == len(grouped), "softmax: expected disjoint groups")

    @cached_property
    def contrasts(self) -> Circuit:
        """The circuit whose Jacobian has the rank of the network's."""
        return contrasts(self.circuit, self.softmax, self.output_map.scale)

    def read_domain(self, claim: Fields) -> Box:
        """The part of a claim's box that is not clamped away, in the user's units."""
        return self.clamp.meet(claim.read("box", Box.read, self.inputs, default=self.clamp))

    def inner_box(self, box: Box) -> Box:
        return Box(
            [side.image(scale, shift) for side, scale, shift in zip(box.sides, *self.input_map, strict=True)]
        )

    def inner_points(self, points: np.ndarray) -> np.ndarray:
        """Rows of integers (t x, t) in lowest terms, from the user's units to inner coordinates."""
        if not self.clamp.limited and self.input_map == Normalisation.identity(self.inputs):
            return points
        inner = self.input_map.apply(self.clamp.nearest(points))
        return inner // np.gcd.reduce(inner, axis=1, keepdims=True)

    def __str__(self) -> str:
        circuit = self.circuit
        if circuit.chain:
            shape = ",".join(map(str, [self.inputs, *(layer.width for layer in circuit.layers)]))
        else:
            inputs = "x".join(map(str, self.input_shape or (1,)))
            shape = f"from R^{inputs} to R^{self.outputs} with {circuit.gates:,} gates"
        details = [f"{circuit.parameters:,} parameters"]
        if circuit.parameters < self.weights:
            details.append(f"{self.weights - circuit.parameters:,} weights held fixed")
        if circuit.layers[-1].gated:
            details.append("output ReLU")
        if self.softmax:
            details.append("softmax")
        return f"the network {shape} ({', '.join(details)}, digest {self._digest()})"

    def _digest(self) -> str:
        pairs = [*zip(*self.input_map, strict=True), *zip(*self.output_map, strict=True), *self.clamp.sides]
        parts = [" ".join(map(str, chain(*pairs)))]
        parts += [layer.spell_for_digest() for layer in self.circuit.layers]
        if self.softmax or not self.circuit.chain:
            parts.append(f"{self.circuit.parameters} {self.softmax} {self.circuit.parents.tolist()}")
        return digest(";".join(parts))


def _normalisation(fields: Fields, key: str, size: int) -> Normalisation:
    return fields.read(key, Normalisation.read, size, default=Normalisation.identity(size))


def _clamp(value: Any, inputs: int) -> Box:
    return Box([Side.read(side) for side in items(value, inputs)])
