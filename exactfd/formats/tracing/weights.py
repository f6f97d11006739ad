"""A model's stored weights, under whatever shape an operation meets them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from exactfd.core.tensor import Tensor
from exactfd.formats.guards import unsupported


@dataclass(frozen=True, eq=False)
class Weight:
    """A view of a stored tensor: the flat index of each entry. Views of one tensor are tied."""

    stored: Tensor
    indices: np.ndarray

    @classmethod
    def of(cls, name: str, values: Any, free: bool = True, mask: Any = None) -> "Weight":
        stored = Tensor.of(name, values, free, mask)
        return cls(stored, np.arange(stored.values.size).reshape(stored.shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.indices.shape

    @property
    def ndim(self) -> int:
        return self.indices.ndim

    @property
    def values(self) -> np.ndarray:
        return _taken(self.stored.values, self.indices)

    @property
    def T(self) -> "Weight":
        return self.rearranged(np.transpose)

    def reshape(self, shape: Any) -> "Weight":
        return Weight(self.stored, self.indices.reshape(shape))

    def rearranged(self, function: Callable[[np.ndarray], Any]) -> "Weight":
        indices = np.asarray(function(self.indices))
        if (indices < 0).any():
            raise unsupported(f"tensor {self.stored.name!r}", "it is padded before it is used")
        return Weight(self.stored, indices)


class TensorTable:
    """The graph's tensor for each stored one. It takes the shape of its first use, if that uses it whole."""

    def __init__(self) -> None:
        self._entries: dict[Tensor, tuple[Tensor, np.ndarray]] = {}
        self._names: set[str] = set()

    def locate(self, weight: Weight) -> tuple[Tensor, np.ndarray]:
        """The tensor, and the flat index in it of each of the view's entries."""
        if weight.stored not in self._entries:
            self._entries[weight.stored] = self._first_use(weight)
        tensor, moved = self._entries[weight.stored]
        return tensor, _taken(moved, weight.indices)

    def whole(self, weight: Weight) -> Tensor | None:
        """The tensor, if the view is just that."""
        tensor, indices = self.locate(weight)
        return tensor if indices.shape == tensor.shape and is_in_order(indices, indices.size) else None

    def constant(self, name: str, values: np.ndarray) -> Tensor:
        return Tensor.fixed(self._unused(name), values)

    def _first_use(self, weight: Weight) -> tuple[Tensor, np.ndarray]:
        tensor = weight.stored
        moved = np.arange(tensor.values.size)
        if is_permutation(weight.indices, tensor.values.size):
            moved[weight.indices.ravel()] = moved.copy()
            mask = None if tensor.mask is None else _taken(tensor.mask, weight.indices)
            tensor = replace(tensor, values=weight.values, mask=mask)
            tensor.values.setflags(write=False)
        return replace(tensor, name=self._unused(tensor.name)), moved

    def _unused(self, name: str) -> str:
        while name in self._names:
            name += "'"
        self._names.add(name)
        return name


def is_in_order(indices: np.ndarray, size: int) -> bool:
    return np.array_equal(indices.ravel(), np.arange(size))


def is_permutation(indices: np.ndarray, size: int) -> bool:
    if indices.size != size or (indices < 0).any():
        return False
    return bool(np.bincount(indices.ravel(), minlength=size).all())


def _taken(array: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Always an array, where indexing would give a bare number."""
    return array.ravel()[indices.ravel()].reshape(indices.shape)
