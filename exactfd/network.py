"""A fully connected ReLU network with exact rational parameters."""

import json
import math
import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from exactfd.core.box import Box
from exactfd.core.files import PathLike, write_text
from exactfd.core.layer import Layer
from exactfd.core.numbers import exact_array, fractions, over_common_denominator, rational, to_json
from exactfd.errors import InputError

FORMAT, VERSION = "exactfd-network", 1
MAX_PARAMETERS = 50_000_000  # 400 MB as float64
MAX_LAYERS = 500


@dataclass(frozen=True)
class Normalisation:
    """The fixed map x -> scale * x + shift, coordinate by coordinate. It holds no parameters."""

    scale: tuple[Fraction, ...]
    shift: tuple[Fraction, ...]

    @classmethod
    def of(cls, scale: Iterable[Any], shift: Iterable[Any], place: str = "normalisation") -> "Normalisation":
        exact = cls(*(tuple(rational(entry, place) for entry in part) for part in (scale, shift)))
        if len(exact.scale) != len(exact.shift) or 0 in exact.scale:
            raise InputError(f"{place}: expected a shift and a scale other than 0 for each coordinate")
        return exact

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return fractions(points) * np.array(self.scale) + np.array(self.shift)

    def inverse(self) -> "Normalisation":
        pairs = zip(self.scale, self.shift, strict=True)
        return Normalisation(tuple(1 / a for a in self.scale), tuple(-b / a for a, b in pairs))

    def image(self, box: Box) -> Box:
        sides = []
        for side, a, b in zip(box.sides, self.scale, self.shift, strict=True):
            low, high = (None if end is None else a * end + b for end in side)
            sides.append((low, high) if a > 0 else (high, low))
        return Box(tuple(sides))


class Network:
    """Layers (W, b), with W of shape (out, in) and b None for no biases.

    Hidden layers have a ReLU, unless given as (W, b, False); the last has one if `output_relu`.
    An input in the user's units is clamped to `clamp` and passed through `input_map`, which gives its
    *inner* coordinates. The algorithms see only the layers and inner coordinates.

    Parameters are numbered by layer, then by neuron: its weights, then its bias. The neurons that have
    a ReLU are the *gates*, numbered from 0 in the same order.

    >>> net = Network([([[1], [-1]], [0, "1/3"]), ([[1, 0.5]], [1])])
    >>> net.architecture, net.parameters, net.architecture_bound, net([-1])
    ((1, 2, 1), 7, 5, (Fraction(5, 3),))
    """

    def __init__(
        self,
        layers: Iterable[Any],
        output_relu: bool = False,
        *,
        input_map: Normalisation | None = None,
        output_map: Normalisation | None = None,
        clamp: Any = None,
        notes: Iterable[str] = (),
    ) -> None:
        self.layers = _layers(layers, output_relu)
        self.architecture = check_architecture([self.layers[0].fan_in, *(a.width for a in self.layers)])
        self.inputs, self.outputs = self.architecture[0], self.architecture[-1]
        for name, fixed, size in (("input", input_map, self.inputs), ("output", output_map, self.outputs)):
            if fixed is not None and len(fixed.scale) != size:
                raise InputError(f"the {name} normalisation has {len(fixed.scale)} entries: expected {size}")
        self.input_map, self.output_map = input_map, output_map
        self.clamp = None if clamp is None else Box.of(clamp, self.inputs)
        self.notes = tuple(notes)
        self.output_relu = self.layers[-1].relu
        self.parameter_offsets = (0, *accumulate(a.width * a.block for a in self.layers))
        self.gate_offsets = (0, *accumulate(a.width * a.relu for a in self.layers))
        self.parameters, self.gates = self.parameter_offsets[-1], self.gate_offsets[-1]
        self.hidden = sum(self.architecture[1:-1])
        self.architecture_bound = self.parameters - self.hidden

    @classmethod
    def random(
        cls,
        architecture: Sequence[int],
        seed: int = 0,
        init: str = "he",
        *,
        biases: bool = True,
        output_bias: bool = True,
        output_relu: bool = False,
    ) -> "Network":
        """Normal parameters, rounded to float32: He's scale with biases of deviation 0.1, or all N(0, 1)."""
        widths = check_architecture(architecture)
        if init not in ("he", "normal"):
            raise InputError(f"init is {init!r}: expected 'he' or 'normal'")
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"seed is {seed!r}: expected a whole number, 0 or more")
        rng = np.random.default_rng(seed)
        layers = []
        for depth, (fan_in, fan_out) in enumerate(pairwise(widths), 2):
            w = rng.normal(0, np.sqrt(2 / fan_in) if init == "he" else 1, (fan_out, fan_in))
            b = rng.normal(0, 0.1 if init == "he" else 1, fan_out)
            keep = biases and (output_bias or depth < len(widths))
            layers.append((w.astype(np.float32), b.astype(np.float32) if keep else None))
        return cls(layers, output_relu)

    @staticmethod
    def from_torch(module: Any) -> "Network":
        """The network that a `torch.nn.Module` computes."""
        import exactfd  # the readers build on this class, so reach them through the lazy front door

        return exactfd.load(module)

    @property
    def denominator(self) -> int:
        """What a prime must not divide, if the parameters are to have residues. Floats need an odd one."""
        return math.prod(layer.integers[1] for layer in self.layers if layer.matrix.dtype == object)

    def with_output_relu(self) -> "Network":
        """The same parameters, with a ReLU on the last layer."""
        return Network(
            self.layers,
            True,
            input_map=self.input_map,
            output_map=self.output_map,
            clamp=self.clamp,
            notes=self.notes,
        )

    def domain(self, box: Any = None) -> Box:
        """The part of `box` that the network does not clamp away, in the user's units."""
        domain = Box.of(box, self.inputs)
        try:
            return domain if self.clamp is None else domain & self.clamp
        except InputError:
            raise InputError(f"the box {domain} misses {self.clamp}, to which the network clamps") from None

    def inner_box(self, box: Any = None) -> Box:
        """`domain(box)` in inner coordinates."""
        domain = self.domain(box)
        return domain if self.input_map is None else self.input_map.image(domain)

    def as_points(self, points: Any) -> np.ndarray:
        """Points as an exact array with a row each."""
        exact = exact_array(points, "points")
        if exact.ndim == 1 and exact.size:
            exact = exact[:, None] if self.inputs == 1 else exact[None]
        elif exact.ndim > 2 and exact.size:
            exact = exact.reshape(len(exact), -1)
        if exact.ndim != 2 or exact.shape[1] != self.inputs or not len(exact):
            raise InputError(f"points have shape {exact.shape}: expected rows of {self.inputs} coordinates")
        return exact

    def inner_points(self, points: Any) -> np.ndarray:
        """Points in the user's units as an exact array in inner coordinates."""
        exact = self.as_points(points)
        if self.clamp is not None:
            exact = fractions(exact)
            for column, (low, high) in zip(exact.T, self.clamp.sides, strict=True):
                column[:] = column if low is None else np.maximum(column, np.array(low))
                column[:] = column if high is None else np.minimum(column, np.array(high))
        return exact if self.input_map is None else self.input_map(exact)

    def user_points(self, inner: np.ndarray) -> np.ndarray:
        """An exact array of points in inner coordinates, in the user's units."""
        return inner if self.input_map is None else self.input_map.inverse()(inner)

    def __call__(self, point: Any) -> tuple[Fraction, ...]:
        """The exact outputs at one point."""
        h, denominator = over_common_denominator(self.inner_points([point])[0])
        for layer in self.layers:
            numerators, scale = layer.integers
            h, denominator = numerators @ np.array([*h, denominator], object), denominator * scale
            if layer.relu:
                h[h < 0] = 0
        h = h * Fraction(1, denominator)
        return tuple(h if self.output_map is None else self.output_map(h))

    def neuron(self, gate: int) -> tuple[int, int]:
        """A gate's layer and its place there, both from 0."""
        layer = int(np.searchsorted(self.gate_offsets, gate, side="right")) - 1
        return layer, int(gate) - self.gate_offsets[layer]

    def gate_name(self, gate: int) -> str:
        """A gate as users count: from 1."""
        layer, index = self.neuron(gate)
        return f"layer {layer + 1}, neuron {index + 1}"

    def to_json(self) -> dict[str, Any]:
        """The stored form. A number is an integer or "p/q", so that no reader rounds it."""
        spell: Any = np.frompyfunc(to_json, 1, 1)
        layers = [
            {"weights": spell(a.weights).tolist(), "biases": spell(a.biases).tolist() if a.has_bias else None}
            | ({} if a.relu or a is self.layers[-1] else {"relu": False})
            for a in self.layers
        ]
        stored = {"format": FORMAT, "version": VERSION, "layers": layers, "output_relu": self.output_relu}
        for key, fixed in (("input_map", self.input_map), ("output_map", self.output_map)):
            if fixed is not None:
                stored[key] = {name: list(map(to_json, part)) for name, part in vars(fixed).items()}
        if self.clamp is not None:
            stored["clamp"] = self.clamp.to_json()
        if self.notes:
            stored["notes"] = list(self.notes)
        return stored

    def save(self, path: PathLike) -> None:
        """Write the network as JSON, gzipped if the name ends in .gz."""
        write_text(path, json.dumps(self.to_json()) + "\n")

    def __repr__(self) -> str:
        relu = ", output ReLU" if self.output_relu else ""
        return f"<Network {'-'.join(map(str, self.architecture))}, {self.parameters:,} parameters{relu}>"


def check_architecture(architecture: Any) -> tuple[int, ...]:
    """Widths from input to output, within the limits: from a sequence, "2,16,1" or "2-16-1"."""
    try:
        if isinstance(architecture, str):
            mark = "," if "," in architecture else "[-x]"
            widths = tuple(map(int, re.split(mark, architecture.strip("()[] "))))
        else:
            widths = tuple(map(operator.index, architecture))
    except (TypeError, ValueError):
        widths = ()
    if len(widths) < 2 or min(widths) < 1:
        raise InputError(
            f"architecture is {architecture!r:.60}: expected two or more positive widths, such as 2,16,1"
        )
    if len(widths) - 1 > MAX_LAYERS:
        raise InputError(f"the network has {len(widths) - 1:,} layers; the limit is {MAX_LAYERS}")
    if sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(widths)) > MAX_PARAMETERS:
        raise InputError(f"the network has more than the limit of {MAX_PARAMETERS:,} parameters")
    return widths


def _layers(specs: Iterable[Any], output_relu: bool) -> tuple[Layer, ...]:
    given = list(specs) if isinstance(specs, Iterable) else []
    if not given:
        raise InputError("a network needs a list of one or more layers, each (weights, biases)")
    layers: list[Layer] = []
    for number, spec in enumerate(given, 1):
        last = number == len(given)
        if isinstance(spec, Layer):
            layer = Layer(spec.matrix, spec.has_bias, spec.relu or (last and output_relu))
        elif isinstance(spec, tuple | list) and len(spec) in (2, 3):
            relu = (spec[2] if len(spec) == 3 else not last) or (last and output_relu)
            layer = Layer.of(spec[0], spec[1], relu, f"layer {number}")
        else:
            raise InputError(f"layer {number}: expected (weights, biases), with None for no biases")
        if layers and layer.fan_in != layers[-1].width:
            raise InputError(
                f"layer {number} takes {layer.fan_in} inputs "
                f"but layer {number - 1} has {layers[-1].width} neurons"
            )
        layers.append(layer)
    return tuple(layers)
