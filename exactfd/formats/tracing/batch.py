"""Where the samples of a batch lie in a tensor."""

from dataclasses import dataclass

import numpy as np

from exactfd.core.window import OUTSIDE
from exactfd.errors import InputError
from exactfd.formats.guards import unsupported


class MixesSamples(InputError):
    """The model is no function of one sample."""


def mixes(place: str) -> MixesSamples:
    return MixesSamples(unsupported(place, "it mixes the samples of a batch, or treats them differently"))


@dataclass(frozen=True)
class Batch:
    """`owners` has the sample of each position along an axis. A reshape may give a sample several.

    The axis counts from the end, so that broadcasting does not move it.
    """

    axis: int
    owners: tuple[int, ...]

    @property
    def samples(self) -> int:
        return max(self.owners) + 1

    def spread(self, indices: np.ndarray, size: int) -> np.ndarray:
        """From one sample's indices, below `size`, to the whole batch's: sample * size + index."""
        parts = [np.where(indices == OUTSIDE, OUTSIDE, indices + i * size) for i in range(self.samples)]
        by_sample = np.argsort(self.owners, kind="stable")
        return np.concatenate(parts, self.axis).take(np.argsort(by_sample), self.axis)

    def common_part(self, array: np.ndarray, place: str) -> np.ndarray:
        """The part of an array that belongs to one sample, which must be the same for all."""
        owners = np.array(self.owners)
        first, *others = (array.compress(owners == i, self.axis) for i in range(self.samples))
        if not all(np.array_equal(first, other) for other in others):
            raise mixes(place)
        return first


def separate(layout: np.ndarray, size: int, samples: int, place: str) -> tuple[np.ndarray, Batch]:
    """The inverse of `Batch.spread`."""
    padding = layout == OUTSIDE
    sample = layout // size
    for axis in range(layout.ndim):
        others = tuple(other for other in range(layout.ndim) if other != axis)
        owners = sample.max(axis=others, keepdims=True)
        if set(owners.flat) == set(range(samples)) and (padding | (sample == owners)).all():
            batch = Batch(axis - layout.ndim, tuple(owners.ravel().tolist()))
            return batch.common_part(np.where(padding, OUTSIDE, layout % size), place), batch
    raise mixes(place)
