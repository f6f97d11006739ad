"""A network as its user sees it: steps in order, over numbered blocks of values."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property

from exactfd.core.box import Box
from exactfd.core.limits import MAX_PARAMETERS, MAX_PRODUCTS, MAX_STEPS, MAX_VALUES
from exactfd.core.normalisation import Normalisation
from exactfd.core.steps import Step
from exactfd.core.tensor import Tensor
from exactfd.core.window import Shape
from exactfd.errors import InputError


@dataclass(frozen=True, eq=False)
class Graph:
    """An input in the user's units is clamped to `clamp` and passed through `input_map`, which gives its
    *inner* coordinates, block 0. The last block, flattened and passed through `output_map`, is the output.

    `softmax` lists the groups of outputs, by flat index, that each go through a final softmax.
    """

    input_shape: Shape
    steps: tuple[Step, ...]
    softmax: tuple[tuple[int, ...], ...] = ()
    input_map: Normalisation | None = None
    output_map: Normalisation | None = None
    clamp: Box | None = None
    notes: tuple[str, ...] = ()
    shapes: tuple[Shape, ...] = field(init=False)
    """Of each block."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "shapes", _block_shapes(self.input_shape, self.steps))
        self._check_size()
        check_normalisations(self.input_map, self.output_map, self.inputs, self.outputs)
        grouped = [output for group in self.softmax for output in group]
        in_range = all(0 <= output < self.outputs for output in grouped)
        if not in_range or len(set(grouped)) < len(grouped) or not all(self.softmax):
            raise InputError(f"softmax: expected disjoint groups of outputs, from 0 to {self.outputs - 1}")

    @property
    def inputs(self) -> int:
        return math.prod(self.input_shape)

    @property
    def outputs(self) -> int:
        return math.prod(self.shapes[-1])

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        """By name, in the order in which the steps first hold them."""
        found: dict[str, Tensor] = {}
        for step in self.steps:
            for tensor in step.tensors.values():
                if found.setdefault(tensor.name, tensor) is not tensor:
                    raise InputError(f"two different tensors are named {tensor.name!r}")
        return found

    @property
    def parameters(self) -> int:
        return sum(tensor.parameters for tensor in self.tensors.values())

    def with_softmax(self, softmax: bool) -> "Graph":
        """With one softmax over all outputs, unless it has its own; or with none."""
        if not softmax:
            return replace(self, softmax=())
        return replace(self, softmax=self.softmax or (tuple(range(self.outputs)),))

    def with_free(self, patterns: Iterable[str]) -> "Graph":
        """Only the weights whose names match a pattern are parameters. "*" also frees what was pruned."""
        patterns = list(patterns)
        weights = [name for name, tensor in self.tensors.items() if not tensor.constant]
        chosen: set[str] = set()
        for pattern in patterns:
            matches = {name for name in weights if name == pattern or fnmatchcase(name, pattern)}
            if not matches:
                raise InputError(f"--free {pattern!r} names no tensor: they are {', '.join(weights):.300}")
            chosen |= matches

        def choose(tensor: Tensor) -> Tensor:
            mask = None if "*" in patterns else tensor.mask
            return replace(tensor, free=tensor.name in chosen, mask=mask)

        return self.with_tensors(choose)

    def with_tensors(self, change: Callable[[Tensor], Tensor]) -> "Graph":
        """The same steps, with `change(tensor)` in the place of each tensor."""
        changed = {name: change(tensor) for name, tensor in self.tensors.items()}
        steps = []
        for step in self.steps:
            held = {role: changed[tensor.name] for role, tensor in step.tensors.items()}
            steps.append(replace(step, **held))  # type: ignore[arg-type]
        return replace(self, steps=tuple(steps))

    def _check_size(self) -> None:
        if sum(tensor.values.size for tensor in self.tensors.values()) > MAX_PARAMETERS:
            raise InputError(f"the network has more than the limit of {MAX_PARAMETERS:,} parameters")
        check_products(
            sum(step.cost([self.shapes[source] for source in step.sources]) for step in self.steps)
        )


def check_products(products: int) -> None:
    if products > MAX_PRODUCTS:
        raise InputError(f"a forward pass takes {products:,} products or more; the limit is {MAX_PRODUCTS:,}")


def check_normalisations(
    input_map: Normalisation | None, output_map: Normalisation | None, inputs: int, outputs: int
) -> None:
    for name, fixed, size in (("input", input_map, inputs), ("output", output_map, outputs)):
        if fixed is not None and len(fixed.scale) != size:
            raise InputError(f"the {name} normalisation has {len(fixed.scale)} entries: expected {size}")


def checked_shape(shape: Shape, place: str) -> Shape:
    if min(shape, default=1) < 1 or math.prod(shape) > MAX_VALUES:
        raise InputError(f"{place} has shape {shape}: expected 1 to {MAX_VALUES:,} entries")
    return shape


def written_shape(step: Step, shapes: list[Shape]) -> Shape:
    """The shape of the block that a step writes after blocks of these shapes."""
    if len(shapes) > MAX_STEPS:
        raise InputError(f"the network has more than the limit of {MAX_STEPS:,} steps")
    if not all(0 <= source < len(shapes) for source in step.sources):
        raise InputError(f"{step.name} reads a value that is not computed before it")
    try:
        shape = step.shape([shapes[source] for source in step.sources])
    except InputError as error:
        raise InputError(f"{step.name}: {error}") from None
    return checked_shape(shape, step.name)


def _block_shapes(input_shape: Shape, steps: tuple[Step, ...]) -> tuple[Shape, ...]:
    shapes = [checked_shape(input_shape, "the input")]
    for step in steps:
        shapes.append(written_shape(step, shapes))
    return tuple(shapes)
