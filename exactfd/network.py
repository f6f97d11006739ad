"""A piecewise linear network with exact rational parameters: the model, with the circuit that computes it."""

import math
import operator
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from exactfd.core import steps
from exactfd.core.box import Box
from exactfd.core.chains import as_chain, chain_steps
from exactfd.core.circuit import Circuit
from exactfd.core.files import PathLike
from exactfd.core.graph import Graph, check_normalisations
from exactfd.core.layer import DenseLayer
from exactfd.core.limits import MAX_LAYERS, MAX_PARAMETERS
from exactfd.core.lowering import lower
from exactfd.core.normalisation import Normalisation
from exactfd.core.numbers import exact_array, fractions
from exactfd.core.passes import exact
from exactfd.core.softmax import contrasts
from exactfd.errors import InputError

if TYPE_CHECKING:
    from exactfd.core.invariance.bound import Invariances, Run


class Network(Circuit):
    """From a `Graph`, as a `Builder` makes it, or from the layers (W, b) of a dense chain.

    W has shape (out, in), and b is None for no biases. Hidden layers have a ReLU, unless given as
    (W, b, False); the last has one if `output_relu`. An input in the user's units is clamped to `clamp` and
    passed through `input_map`, which gives its *inner* coordinates. The algorithms see only the circuit and
    inner coordinates.

    >>> net = Network([([[1], [-1]], [0, "1/3"]), ([[1, 0.5]], [1])])
    >>> net.architecture, net.parameters, net.architecture_bound, net([-1])
    ((1, 2, 1), 7, 5, (Fraction(5, 3),))
    """

    def __init__(
        self,
        layers: Iterable[Any] | Graph | Circuit,
        output_relu: bool = False,
        *,
        input_map: Normalisation | None = None,
        output_map: Normalisation | None = None,
        clamp: Any = None,
        notes: Iterable[str] = (),
    ) -> None:
        self._graph: Graph | None = None
        if isinstance(layers, Graph):
            self._graph = graph = _ending_in_relu(layers) if output_relu else layers
            self.softmax = graph.softmax
            input_map = input_map or graph.input_map
            output_map = output_map or graph.output_map
            clamp = graph.clamp if clamp is None else clamp
            notes = (*graph.notes, *notes)
            layers = as_chain(graph) or lower(graph)
        if isinstance(layers, Circuit):
            circuit = layers
            super().__init__(
                circuit.layers,
                circuit.theta,
                circuit.parameter_offsets,
                circuit.provenance,
                circuit.tournaments,
            )
        else:
            super().__init__(_dense_layers(layers, output_relu))
            check_architecture(self.architecture)
        check_normalisations(input_map, output_map, self.inputs, self.outputs)
        self.input_shape = (self.inputs,) if self._graph is None else self._graph.input_shape
        self.input_map = input_map
        self.output_map = output_map
        self.clamp = None if clamp is None else Box.of(clamp, self.inputs)
        self.notes = tuple(notes)

    @cached_property
    def graph(self) -> Graph:
        """The model as steps and named tensors."""
        graph = self._graph or Graph(self.input_shape, chain_steps(self.chain("a graph of steps")))
        return replace(
            graph, input_map=self.input_map, output_map=self.output_map, clamp=self.clamp, notes=self.notes
        )

    @cached_property
    def contrasts(self) -> "Network":
        """A network with no softmax that has this one's gates and dimension: itself, if it has none."""
        if not self.softmax:
            return self
        scale = self.output_map.scale if self.output_map else (Fraction(1),) * self.outputs
        circuit = contrasts(self, self.softmax, scale)
        net = Network(circuit, input_map=self.input_map, clamp=self.clamp, notes=self.notes)
        net.input_shape = self.input_shape
        return net

    @cached_property
    def architecture_bound(self) -> int:
        """No value of the parameters gives a greater dimension."""
        if self.softmax:
            return self.contrasts.architecture_bound
        if self.is_relu_chain:
            return self.parameters - self.hidden
        return self.bound_evidence[1].bound

    @cached_property
    def invariances(self) -> "Invariances":
        """The directions that change no function of this architecture. See `core.invariance`."""
        from exactfd.core.invariance.bound import Invariances  # it needs numba, which is slow to import

        return Invariances.of([self.sparse(depth) for depth in range(len(self.layers))], self.parameters)

    @cached_property
    def denominator(self) -> int:
        """What a prime must not divide, if the layers and the invariances are to have residues."""
        own = super().denominator
        return own if self.is_chain else math.lcm(own, self.invariances.denominator)

    @cached_property
    def bound_evidence(self) -> "tuple[tuple[Run, ...], Invariances]":
        """The runs of layers that the architecture bound takes as one, and the invariances then left."""
        from exactfd.core.invariance.bound import least_bound

        return least_bound(self, self.invariances)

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
    def from_torch(module: Any, **options: Any) -> "Network":
        """The network that a `torch.nn.Module` computes. The options are those of `load`."""
        return load(module, **options)

    def with_output_relu(self) -> "Network":
        """The same parameters, with a ReLU on the last layer."""
        return self if self.output_relu else Network(self.graph, output_relu=True)

    def domain(self, box: Any = None) -> Box:
        """The part of `box` that the network does not clamp away, in the user's units."""
        domain = Box.of(box, self.inputs)
        try:
            return domain if self.clamp is None else domain & self.clamp
        except InputError:
            raise InputError(f"the box {domain} misses {self.clamp}, to which the network clamps") from None

    def inner_box(self, box: Any = None) -> Box:
        """`domain(box)` in inner coordinates. If it may fix inputs, take a `geometry.Restriction`."""
        domain = self.domain(box).with_interior()
        return domain if self.input_map is None else self.input_map.image(domain)

    def as_points(self, points: Any) -> np.ndarray:
        """Points as an exact array with a row each."""
        array = exact_array(points, "points")
        if array.shape == self.input_shape:
            array = array.reshape(1, -1)
        elif array.ndim == 1 and array.size:
            array = array[:, None] if self.inputs == 1 else array[None]
        elif array.ndim > 2 and array.size:
            self._check_layout(array.shape[1:])
            array = array.reshape(len(array), -1)
        if array.ndim != 2 or array.shape[1] != self.inputs or not len(array):
            raise InputError(f"points have shape {array.shape}: expected rows of {self.inputs} coordinates")
        return array

    def _check_layout(self, shape: tuple[int, ...]) -> None:
        """An image with its channels at the other end has the right size, and would be scrambled."""
        given = [length for length in shape if length != 1]
        wanted = [length for length in self.input_shape if length != 1]
        if len(wanted) > 1 and len(given) > 1 and given != wanted:
            raise InputError(f"a point has shape {shape}: expected {self.input_shape}, or a flat row")

    def inner_points(self, points: Any) -> np.ndarray:
        """Points in the user's units as an exact array in inner coordinates."""
        array = self.as_points(points)
        if self.clamp is not None:
            array = fractions(array)
            for column, (low, high) in zip(array.T, self.clamp.sides, strict=True):
                column[:] = column if low is None else np.maximum(column, np.array(low))
                column[:] = column if high is None else np.minimum(column, np.array(high))
        return array if self.input_map is None else self.input_map(array)

    def user_points(self, inner: np.ndarray) -> np.ndarray:
        """An exact array of points in inner coordinates, in the user's units."""
        return inner if self.input_map is None else self.input_map.inverse()(inner)

    def __call__(self, point: Any) -> tuple[Fraction, ...]:
        """The exact outputs at one point, before any softmax."""
        points = self.inner_points(
            exact_array(point, "the point").reshape(1) if np.ndim(point) == 0 else point
        )
        if len(points) != 1:
            raise InputError(f"expected one point of {self.inputs} coordinates, not {len(points)} points")
        *numerators, t = exact.outputs(self, exact.homogeneous(points))[0]
        h = np.array([Fraction(numerator, t) for numerator in numerators])
        return tuple(h if self.output_map is None else self.output_map(h))

    def to_json(self) -> dict[str, Any]:
        """The stored form. A number is an integer or "p/q", so that no reader rounds it."""
        from exactfd.formats.native import writer

        return writer.to_json(self.graph)

    def save(self, path: PathLike) -> None:
        """Write .json, .onnx or .nnet, gzipped after .gz. What the format cannot hold exactly is refused."""
        from exactfd.formats.writers import write

        write(self.graph, self, path)

    def __repr__(self) -> str:
        if self.is_chain:
            shape = "-".join(map(str, self.architecture))
        else:
            shape = f"from {self.inputs:,} inputs to {self.outputs:,} outputs, {self.gates:,} gates"
        relu = ", output ReLU" if self.output_relu else ""
        softmax = ", softmax" if self.softmax else ""
        return f"<Network {shape}, {self.parameters:,} parameters{relu}{softmax}>"


def load(
    source: Any,
    key: str | int | None = None,
    *,
    activation: str | Sequence[str] | None = None,
    softmax: bool | None = None,
    free: str | Sequence[str] | None = None,
    input_shape: Sequence[int] | str | None = None,
) -> Network:
    """The network in a file, a state dict, or a PyTorch, Keras or scikit-learn model.

    The suffix gives a file's format, and any file may be gzipped. `key` chooses among several networks or
    outputs. Weights alone need their `activation`, and a live module its `input_shape` unless that is flat.
    `softmax` puts one at the end or, if False, takes it away. `free` has patterns for the names of the
    tensors that are parameters. A source that can be run is compared with the result at a few points.

    >>> load({"layers": [{"weights": [[1], [-1]], "biases": [0, "1/3"]}, {"weights": [[1, "0.1"]]}]})
    <Network 1-2-1, 6 parameters>
    """
    # A random network starts sooner without the readers.
    from exactfd.formats import readers
    from exactfd.formats.comparison import compare
    from exactfd.formats.guards import naming
    from exactfd.formats.reading import Options

    options = Options.of(key, activation, softmax, free, input_shape)
    if isinstance(source, Network):
        options.refuse("key", "activation", "input_shape")
        return source if options == Options() else Network(options.applied_to(source.graph))
    with naming(source) if isinstance(source, str | os.PathLike) else nullcontext():
        reading = readers.read(source, options)
        net = Network(options.applied_to(reading.graph))
        compare(reading, net)
    return net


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


def _dense_layers(specs: Iterable[Any], output_relu: bool) -> tuple[DenseLayer, ...]:
    given = list(specs) if isinstance(specs, Iterable) else []
    if not given:
        raise InputError("a network needs a list of one or more layers, each (weights, biases)")
    layers: list[DenseLayer] = []
    for number, spec in enumerate(given, 1):
        last = number == len(given)
        if isinstance(spec, DenseLayer):
            layer = DenseLayer(spec.matrix, spec.has_bias, spec.relu or (last and output_relu))
        elif isinstance(spec, tuple | list) and len(spec) in (2, 3):
            relu = (spec[2] if len(spec) == 3 else not last) or (last and output_relu)
            layer = DenseLayer.of(spec[0], spec[1], relu, f"layer {number}")
        else:
            raise InputError(f"layer {number}: expected (weights, biases), with None for no biases")
        if layers and layer.fan_in != layers[-1].width:
            raise InputError(
                f"layer {number} takes {layer.fan_in} inputs "
                f"but layer {number - 1} has {layers[-1].width} neurons"
            )
        layers.append(layer)
    return tuple(layers)


def _ending_in_relu(graph: Graph) -> Graph:
    return replace(graph, steps=(*graph.steps, steps.Relu("output_relu", (len(graph.steps),))))
