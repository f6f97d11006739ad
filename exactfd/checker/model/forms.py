"""Lists of affine forms in the units made so far. Units are numbered through the network, inputs first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from flint import fmpq

from exactfd.checker.algebra import ranges
from exactfd.checker.layers import FIXED
from exactfd.checker.model.tensors import Tensor
from exactfd.checker.numbers import Rationals

NOTHING = -1  # in the place of an index or a unit: the value 0
CONSTANT = -2  # in the place of a unit: the constant t


@dataclass(frozen=True, eq=False)
class Forms:
    """Form i is the sum of the next lengths[i] *entries*. Entry e is units[e] times the *term* k = terms[e],
    which is coefficients[k] times the parameter at places[k], or the coefficient alone if that is `FIXED`.

    No entry has the coefficient 0, and entries are never merged.
    """

    lengths: np.ndarray
    units: np.ndarray
    terms: np.ndarray
    coefficients: Rationals
    places: np.ndarray

    @classmethod
    def of_table(
        cls, units: np.ndarray, terms: np.ndarray, coefficients: Rationals, places: np.ndarray
    ) -> "Forms":
        """A form for each run along the last axis of `units` and `terms`, which broadcast together."""
        units, terms = np.broadcast_arrays(units.astype(np.int32), terms.astype(np.int32))
        kept = (units != NOTHING) & (coefficients.numerators != 0)[terms]
        lengths = np.count_nonzero(kept, axis=-1).ravel()
        return cls(lengths, units[kept], terms[kept], coefficients, places)

    @classmethod
    def sums(cls, units: np.ndarray, coefficient: fmpq) -> "Forms":
        """For each row of units, a fixed multiple of its sum."""
        return cls.of_table(units, np.array(0), Rationals.of([coefficient]), np.array([FIXED]))

    @classmethod
    def of_units(cls, units: np.ndarray) -> "Forms":
        return cls.sums(units.reshape(-1, 1), fmpq(1))

    @classmethod
    def weighted(cls, units: np.ndarray, tensor: Tensor, indices: np.ndarray) -> "Forms":
        """Sums, along the last axis, of the units times the tensor's entries at these flat indices."""
        numerators, denominator = tensor.values
        if tensor.free.all():
            coefficients = Rationals(np.ones(tensor.size, object), 1)
        else:
            coefficients = Rationals(
                np.where(tensor.free, np.array(denominator, object), numerators), denominator
            )
        places = np.where(tensor.free, tensor.first_place + np.arange(tensor.size), FIXED)
        return cls.of_table(units, indices, coefficients, places)

    @classmethod
    def stacked(cls, parts: Sequence["Forms"]) -> "Forms":
        terms = []
        first_term = 0
        for part in parts:
            terms.append(first_term + part.terms)
            first_term += len(part.places)
        return cls(
            lengths=np.concatenate([part.lengths for part in parts]),
            units=np.concatenate([part.units for part in parts]),
            terms=np.concatenate(terms),
            coefficients=Rationals.joined([part.coefficients for part in parts]),
            places=np.concatenate([part.places for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def owners(self) -> np.ndarray:
        """The form that each entry belongs to."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    @property
    def has_coefficient_one(self) -> np.ndarray:
        """For each entry."""
        return (self.coefficients.numerators == self.coefficients.denominator)[self.terms]

    def as_units(self) -> np.ndarray | None:
        """The unit that each form is, or `NOTHING` if it is empty. None if some form is anything else."""
        if self.lengths.max() > 1 or (self.units == CONSTANT).any():
            return None
        if not self.has_coefficient_one.all() or (self.places[self.terms] != FIXED).any():
            return None
        units = np.full(len(self), NOTHING)
        units[self.lengths == 1] = self.units
        return units

    def take(self, indices: np.ndarray) -> "Forms":
        """The forms at these indices, and an empty one for `NOTHING`."""
        indices = indices.ravel()
        lengths = np.where(indices == NOTHING, 0, self.lengths[indices])
        entries, _ = ranges((np.cumsum(self.lengths) - self.lengths)[indices], lengths)
        return replace(self, lengths=lengths, units=self.units[entries], terms=self.terms[entries])

    def times(self, factors: Rationals, choice: np.ndarray) -> "Forms":
        """Form i times the fixed number factors[choice[i]]."""
        nonzero = (factors.numerators != 0)[choice]
        forms = self.take(np.where(nonzero, np.arange(len(self)), NOTHING))
        count = len(factors.numerators)
        pairs = forms.terms.astype(np.int64) * count + choice[forms.owners]
        distinct, terms = np.unique(pairs, return_inverse=True)
        term, factor = np.divmod(distinct, count)
        coefficients = forms.coefficients.at(term).times(factors.at(factor))
        return Forms(forms.lengths, forms.units, terms.astype(np.int32), coefficients, forms.places[term])

    def __add__(self, other: "Forms") -> "Forms":
        alternating = np.arange(2 * len(self)).reshape(2, -1).T
        both = Forms.stacked([self, other]).take(alternating)
        return replace(both, lengths=self.lengths + other.lengths)

    def __sub__(self, other: "Forms") -> "Forms":
        return self + replace(other, coefficients=other.coefficients.negated())
