"""A named array of exact numbers, and which of its entries are parameters."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from exactfd.core.numbers import exact_array
from exactfd.errors import InputError


@dataclass(frozen=True, eq=False)
class Tensor:
    """Steps that hold the same tensor share its parameters. Two tensors that happen to be equal do not.

    A tensor that is not `free` is a frozen weight or, if `constant`, no weight at all: a running mean, or
    the factor that scales an input. `mask` is False at the entries that pruning holds at 0.
    """

    name: str
    values: np.ndarray
    free: bool = True
    mask: np.ndarray | None = None
    constant: bool = False

    @classmethod
    def of(cls, name: str, values: Any, free: bool = True, mask: Any = None) -> "Tensor":
        """A weight or a bias, from nested lists, an array or a torch tensor.

        >>> pruned = Tensor.of("w", [[1, 2], [3, 4]], mask=[[1, 0], [1, 1]])
        >>> pruned.values.tolist(), pruned.parameters
        ([[1.0, 0.0], [3.0, 4.0]], 3)
        """
        exact = exact_array(values, name)
        if not exact.size:
            raise InputError(f"{name} has no entries")
        kept = None
        if mask is not None:
            kept = _mask(mask, exact.shape, name)
            exact = np.where(kept, exact, exact.flat[0] - exact.flat[0])
        exact.setflags(write=False)
        return cls(name, exact, bool(free), kept)

    @classmethod
    def fixed(cls, name: str, values: Any) -> "Tensor":
        """A constant, which no option turns into parameters."""
        return replace(cls.of(name, values), free=False, constant=True)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def free_entries(self) -> np.ndarray:
        """For each entry, whether it is a parameter."""
        if self.free and self.mask is not None:
            return self.mask
        return np.broadcast_to(self.free, self.shape)

    @property
    def parameters(self) -> int:
        return int(np.count_nonzero(self.free_entries))


def _mask(mask: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    entries = exact_array(mask, f"the mask of {name}")
    if entries.shape != shape:
        raise InputError(f"the mask of {name} has shape {entries.shape}: expected {shape}")
    kept = entries == 1
    if not (kept | (entries == 0)).all():
        raise InputError(f"the mask of {name} has an entry that is neither 0 nor 1")
    return kept
