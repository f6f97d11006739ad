"""Lists of affine forms in the units computed so far, whose coefficients may hold parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from exactfd.core.layer import FIXED
from exactfd.core.numbers import exact_concatenation, exact_product
from exactfd.core.window import OUTSIDE

CONSTANT = -2  # in the place of a unit's number


@dataclass(frozen=True, eq=False)
class Forms:
    """Stored as a `SparseLayer` is. But units are numbered through the whole network, and a parameter is
    known by its *place*: its flat index in all tensors, laid end to end. No coefficient is 0."""

    starts: np.ndarray
    units: np.ndarray
    terms: np.ndarray
    coefficients: np.ndarray
    places: np.ndarray

    @classmethod
    def of_table(
        cls, units: np.ndarray, terms: np.ndarray, coefficients: np.ndarray, places: np.ndarray
    ) -> "Forms":
        """A form for each row of `units` and `terms`. The unit `OUTSIDE` stands for no entry."""
        kept = (units != OUTSIDE) & (coefficients != 0)[terms]
        starts = _starts(np.count_nonzero(kept, axis=1))
        return cls(starts, units[kept].astype(np.int32), terms[kept].astype(np.int32), coefficients, places)

    @classmethod
    def of_units(cls, units: np.ndarray) -> "Forms":
        """Each form is one unit, or 0 for `OUTSIDE`."""
        column = units.reshape(-1, 1)
        return cls.of_table(column, np.zeros_like(column), np.ones(1), np.array([FIXED]))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def as_units(self) -> np.ndarray | None:
        """The inverse of `of_units`, or None if some form is anything else."""
        lengths = self.lengths
        if lengths.max() > 1 or (self.units == CONSTANT).any():
            return None
        plain = (self.coefficients == 1) & (self.places == FIXED)
        if not plain[self.terms].all():
            return None
        units = np.full(len(self), OUTSIDE, np.int32)
        units[lengths == 1] = self.units
        return units

    def take(self, indices: np.ndarray) -> "Forms":
        """The forms at these indices, with 0 for `OUTSIDE`."""
        indices = indices.ravel()
        lengths = np.where(indices == OUTSIDE, 0, self.lengths[indices])
        starts = _starts(lengths)
        entries = np.arange(starts[-1]) + np.repeat(self.starts[indices] - starts[:-1], lengths)
        return replace(self, starts=starts, units=self.units[entries], terms=self.terms[entries])

    def times(self, factors: np.ndarray, choice: np.ndarray) -> "Forms":
        """Form i times the fixed number factors[choice[i]]."""
        nonzero = (factors != 0)[choice]
        forms = self if nonzero.all() else self.take(np.where(nonzero, np.arange(len(self)), OUTSIDE))
        pairs = forms.terms.astype(np.int64) * len(factors) + np.repeat(choice, forms.lengths)
        distinct, terms = np.unique(pairs, return_inverse=True)
        term, factor = np.divmod(distinct, len(factors))
        coefficients = exact_product(forms.coefficients[term], factors[factor])
        return Forms(forms.starts, forms.units, terms.astype(np.int32), coefficients, forms.places[term])

    def __neg__(self) -> "Forms":
        return replace(self, coefficients=-self.coefficients)

    def __add__(self, other: "Forms") -> "Forms":
        both = stack([self, other])
        interleaved = both.take(np.arange(len(both)).reshape(2, -1).T)
        return replace(interleaved, starts=interleaved.starts[::2])

    def __sub__(self, other: "Forms") -> "Forms":
        return self + -other


def stack(parts: Sequence[Forms]) -> Forms:
    """The forms of all the parts, one after another."""
    first_terms = _starts(np.array([len(part.coefficients) for part in parts])).tolist()
    return Forms(
        _starts(np.concatenate([part.lengths for part in parts])),
        np.concatenate([part.units for part in parts]),
        np.concatenate([part.terms + first for part, first in zip(parts, first_terms, strict=False)]),
        exact_concatenation([part.coefficients for part in parts]),
        np.concatenate([part.places for part in parts]),
    )


def _starts(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
