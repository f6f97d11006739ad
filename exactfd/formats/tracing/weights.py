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
        self._first_uses: dict[Tensor, tuple[Tensor, np.ndarray]] = {}
        self._names: set[str] = set()

    def whole(self, weight: Weight) -> Tensor | None:
        """The tensor, if the view is just that."""
        tensor, order = self._first_use(weight)
        return tensor if order is weight.indices or np.array_equal(order, weight.indices) else None

    def locate(self, weight: Weight) -> tuple[Tensor, np.ndarray]:
        """The tensor, and the flat index in it of each of the view's entries."""
        tensor, order = self._first_use(weight)
        return tensor, _taken(np.argsort(order, axis=None), weight.indices)

    def constant(self, name: str, values: np.ndarray) -> Tensor:
        return Tensor.fixed(self._unused(name), values)

    def _first_use(self, weight: Weight) -> tuple[Tensor, np.ndarray]:
        """The tensor, and which stored entry each of its entries is."""
        stored = weight.stored
        if stored not in self._first_uses:
            order = weight.indices
            if not is_permutation(order, stored.values.size):
                order = np.arange(stored.values.size).reshape(stored.shape)
            values = _taken(stored.values, order)
            values.setflags(write=False)
            mask = None if stored.mask is None else _taken(stored.mask, order)
            tensor = replace(stored, name=self._unused(stored.name), values=values, mask=mask)
            self._first_uses[stored] = tensor, order
        return self._first_uses[stored]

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
    met = np.zeros(size, bool)
    met[indices] = True
    return bool(met.all())


def _taken(array: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Always an array, where indexing would give a bare number."""
    return array.ravel()[indices.ravel()].reshape(indices.shape)
