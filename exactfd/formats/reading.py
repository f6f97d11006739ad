"""What a reader is given, and what it returns."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from exactfd.core.graph import Graph, checked_shape
from exactfd.core.window import Shape, whole_numbers
from exactfd.errors import InputError

Rows = Callable[[np.ndarray], np.ndarray]
"""From floats to floats, with a row for each point."""

FLOAT32_PRECISION = 2.0**-23

INPUT_NOTE = "The input normalisation is kept fixed; boxes and points are in the units before it."
OUTPUT_NOTE = "The output normalisation is kept fixed."
DROPOUT_NOTE = "Dropout and noise are off, as at inference."

_NEEDLESS = {
    "key": "there is only one network here, so the key {!r} chooses nothing",
    "activation": "this source records its own activations, so --activation {} does not apply",
    "input_shape": "this source records its own input, so --input-shape {} does not apply",
}


@dataclass(frozen=True)
class Options:
    """The arguments of `load`. None is an option that was not given."""

    key: str | None = None
    activation: str | None = None
    softmax: bool | None = None
    free: tuple[str, ...] | None = None
    input_shape: tuple[int, ...] | None = None
    key_is_position: bool = False
    """Whether the key was given as a number, as one chooses among the outputs of a module."""

    @classmethod
    def of(cls, key: Any, activation: Any, softmax: Any, free: Any, input_shape: Any) -> "Options":
        """From the forms in which people give them."""
        if softmax not in (None, True, False):
            raise InputError(f"softmax is {softmax!r:.60}: expected True, False or None")
        if activation is not None:
            activation = ",".join(_texts(activation, "activation"))
        return cls(
            key=None if key is None else str(key),
            activation=activation,
            softmax=softmax,
            free=None if free is None else _texts(free, "free"),
            input_shape=None if input_shape is None else _shape(input_shape),
            key_is_position=isinstance(key, int),
        )

    def refuse(self, *names: str) -> None:
        """These options mean nothing for the source, and none may be ignored in silence."""
        for name in names:
            given = getattr(self, name)
            if given is not None:
                raise InputError(_NEEDLESS[name].format(given))

    def applied_to(self, graph: Graph) -> Graph:
        """With the softmax and the parameters that the user chose."""
        if self.softmax is not None:
            graph = graph.with_softmax(self.softmax)
        if self.free is not None:
            graph = graph.with_free(self.free)
        return graph


@dataclass(frozen=True)
class Reading:
    """A graph and, if the source can be run, the means to compare the two.

    `run` gives the source's flat outputs at flat inputs, with a relative error of `precision` in each
    operation. `ending` takes the graph's outputs to the source's: it is the final softmax or sigmoid.
    """

    graph: Graph
    run: Rows | None = None
    ending: Rows | None = None
    precision: float = FLOAT32_PRECISION

    def with_notes(self, notes: Iterable[str]) -> "Reading":
        return replace(self, graph=replace(self.graph, notes=(*self.graph.notes, *notes)))


def _texts(given: Any, option: str) -> tuple[str, ...]:
    texts = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"{option} is {given!r:.60}: expected text, or a list of it")
    return texts


def _shape(given: Any) -> Shape:
    if isinstance(given, str):
        lengths = re.split(r"\s*[,x]\s*", given.strip("()[], "))
        if not all(re.fullmatch(r"[0-9]{1,9}", length) for length in lengths):
            raise InputError(f"the input shape is {given!r:.60}: expected lengths, such as 1,28,28")
        given = [int(length) for length in lengths]
    return checked_shape(whole_numbers(given, "the input shape"), "the input")


def normalisation_notes(graph: Graph) -> list[str]:
    notes = []
    if graph.input_map is not None:
        notes.append(INPUT_NOTE)
    if graph.output_map is not None:
        notes.append(OUTPUT_NOTE)
    return notes
