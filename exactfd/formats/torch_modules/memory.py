"""What each number in torch's memory is: an entry of a traced tensor, of an expression, or a constant.

Each storage has a shadow, with a label for each of its numbers. A tensor reads the shadow as it reads the
storage, so views and writes in place need no rules of their own.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch

from exactfd.core.numbers import exact_array
from exactfd.core.window import OUTSIDE
from exactfd.errors import InputError
from exactfd.formats.torch_modules.expressions import Expression
from exactfd.formats.torch_modules.linear import Linear, Operand
from exactfd.formats.tracing import Traced
from exactfd.formats.tracing import operations as ops

CONSTANT = 0  # the label of a number that is just what the tensor holds

Content = Traced | Expression | InputError
"""An error stands for what cannot be analysed. It is raised only if an output comes to depend on it."""


@dataclass(frozen=True)
class _Part:
    """The places of a tensor that hold entries of one content, and the flat index of each in that."""

    content: Content
    places: np.ndarray
    entries: np.ndarray


class Memory:
    def __init__(self) -> None:
        # By address, with the storage, so that no other takes that address.
        self._shadows: dict[int, tuple[torch.UntypedStorage, torch.Tensor]] = {}
        self._contents: list[Content] = []
        self._first_labels = [CONSTANT + 1]

    def labels(self, tensor: torch.Tensor) -> torch.Tensor:
        """A view of the shadow: writing into it labels the tensor's numbers."""
        storage = tensor.untyped_storage()
        if storage.data_ptr() not in self._shadows:
            shadow = torch.full([storage.nbytes() // tensor.itemsize], CONSTANT, device="cpu")
            self._shadows[storage.data_ptr()] = storage, shadow
        _, shadow = self._shadows[storage.data_ptr()]
        return shadow.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())

    def is_constant(self, tensor: torch.Tensor) -> bool:
        if tensor.layout != torch.strided or tensor.untyped_storage().data_ptr() not in self._shadows:
            return True
        return bool((self.labels(tensor) == CONSTANT).all())

    def contents(self, tensor: torch.Tensor) -> list[Content]:
        return [] if self.is_constant(tensor) else [part.content for part in self._parts(tensor)]

    def write(self, tensor: torch.Tensor, content: Content) -> None:
        """Only the order of the content's entries matters, and not its shape."""
        if not isinstance(content, InputError) and math.prod(content.shape) != tensor.numel():
            content = InputError(f"a tensor of shape {tuple(tensor.shape)} was read as {content.shape}")
        first = self._first_labels[-1]
        self._contents.append(content)
        self._first_labels.append(first + tensor.numel())
        self.labels(tensor).numpy()[...] = np.arange(first, first + tensor.numel()).reshape(tensor.shape)

    def read(self, tensor: torch.Tensor, linear: Linear, place: str) -> Operand:
        if self.is_constant(tensor):
            return exact_array(tensor.to_dense(), place)
        parts = self._parts(tensor)
        for part in parts:
            if isinstance(part.content, InputError):
                raise part.content
        is_labelled = self.labels(tensor).numpy() != CONSTANT
        constants = None
        if not is_labelled.all():
            values = exact_array(tensor, place)
            constants = np.where(is_labelled, values - values, values)
        if constants is not None and not constants.any():
            constants = None
        if all(isinstance(part.content, Expression) for part in parts):
            return _expression(parts, constants)
        traced = _joined(parts, linear, place)
        if constants is not None:
            traced = linear.add(traced, constants)
        if len(parts) > 1:
            self.write(tensor, traced)  # so that its parts are joined once, however often it is read
        return traced

    def _parts(self, tensor: torch.Tensor) -> list[_Part]:
        labels = self.labels(tensor).numpy()
        numbers = np.asarray(np.searchsorted(self._first_labels, labels, side="right") - 1)
        parts = []
        for number in np.flatnonzero(np.bincount(numbers[numbers >= 0])).tolist():
            places = np.asarray(numbers == number)
            parts.append(_Part(self._contents[number], places, labels[places] - self._first_labels[number]))
        return parts


def _expression(parts: list[_Part], constants: np.ndarray | None) -> Expression:
    terms = [] if constants is None else list(Expression.constant(constants).terms)
    for part in parts:
        assert isinstance(part.content, Expression)
        # At the other places any entry will do, times 0. Different ones keep a tensor from being copied much.
        entries = np.arange(part.places.size) % math.prod(part.content.shape)
        entries[part.places.ravel()] = part.entries
        expression = part.content.taken(entries.reshape(part.places.shape))
        if not part.places.all():
            expression = expression.times(part.places.astype(float))
        terms += expression.terms
    return Expression(tuple(terms))


def _joined(parts: list[_Part], linear: Linear, place: str) -> Traced:
    """With zeros at the places that no part has."""
    flat_parts = []
    indices = np.full(parts[0].places.shape, OUTSIDE)
    start = 0
    for part in parts:
        assert not isinstance(part.content, InputError)
        flat_parts.append(_taken(linear.traced(part.content), part.entries, place))
        indices[part.places] = start + np.arange(len(part.entries))
        start += len(part.entries)
    joined = flat_parts[0] if len(parts) == 1 else ops.concatenate(flat_parts, 0, place)
    return _taken(joined, indices, place)


def _taken(x: Traced, entries: np.ndarray, place: str) -> Traced:
    return ops.rearrange(
        x, lambda layout: np.where(entries == OUTSIDE, OUTSIDE, layout.ravel()[entries]), place
    )
