"""A module's parameters, and the weights that stand in for those that are masked or reparametrised.

A reparametrisation whose derivative is onto changes no dimension, so its result may take the place of its
parameters. That holds only while nothing else reads them.
"""

import re
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from exactfd.core.tensor import Tensor
from exactfd.errors import InputError
from exactfd.formats.guards import unsupported
from exactfd.formats.torch_modules.expressions import Expression, Term, exact_product
from exactfd.formats.tracing import Weight
from exactfd.formats.tracing.weights import is_permutation


def plain_name(name: str) -> str:
    """Without what pruning and parametrisations add: the name by which the user knows the weights."""
    name = re.sub(r"parametrizations\.(\w+)\.original1?$", r"\1", name)
    return re.sub(r"(?<=weight)_v$", "", name.removesuffix("_orig"))


def reads_each_entry_once(term: Term) -> bool:
    return isinstance(term.base, Weight) and is_permutation(term.indices, term.base.indices.size)


class StandIns:
    """Each stored tensor is read in one way: as it is, or through one stand-in."""

    def __init__(self) -> None:
        self._ways: dict[Tensor, Hashable] = {}
        self._made: dict[Hashable, Weight] = {}

    @property
    def replaced_names(self) -> set[str]:
        return {stored.name for stored, way in self._ways.items() if way is not None}

    def as_it_is(self, term: Term, place: str) -> Weight:
        """The entries that a term reads, without its coefficients."""
        if not isinstance(term.base, Weight):
            raise unsupported(place, "it takes a product of matrices apart")
        self._claim(term.base.stored, None, place)
        return Weight(term.base.stored, term.indices)

    def with_coefficients(self, term: Term, place: str) -> Weight:
        """For a term that reads each entry once. An entry whose coefficient is 0 is pruned."""
        assert isinstance(term.base, Weight)
        stored = term.base.stored
        view = Weight(stored, term.indices)
        if term.is_uniform and term.coefficients == 1:
            return view
        factors = _in_stored_order(view, term.coefficients)
        kept = factors != 0
        if stored.mask is not None:
            kept &= stored.mask
        way = tuple(factors.flat) if factors.dtype == object else factors.tobytes()
        values = exact_product(stored.values, factors)
        stand_in = self._stand_in([stored], way, values, None if kept.all() else kept, place)
        return replace(stand_in, indices=term.indices)

    def reparametrised(self, parts: list[Expression], way: str, values: np.ndarray, place: str) -> Expression:
        """`values` are a function of the parts whose derivative is onto. They have the first part's zeros."""
        views = []
        for part in parts:
            if len(part.terms) > 1 or not reads_each_entry_once(part.terms[0]):
                raise unknown_parametrisation(place)
            views.append(self.with_coefficients(part.terms[0], place))
        first, *others = [view.stored for view in views]
        if any(other.free != first.free or other.mask is not None for other in others):
            raise unsupported(place, "the tensors that it is parametrised by are not trained alike")
        values = _in_stored_order(views[0], values)
        if first.mask is not None and values[~first.mask].any():
            raise unknown_parametrisation(place)
        stand_in = self._stand_in([first, *others], way, values, first.mask, place)
        return Expression.of(stand_in).taken(views[0].indices)

    def _stand_in(
        self, parts: list[Tensor], way: Hashable, values: np.ndarray, mask: np.ndarray | None, place: str
    ) -> Weight:
        key = (way, *parts)
        for part in parts:
            self._claim(part, key, place)
        if key not in self._made:
            self._made[key] = Weight.of(parts[0].name, values, parts[0].free, mask)
        return self._made[key]

    def _claim(self, stored: Tensor, way: Hashable, place: str) -> None:
        if self._ways.setdefault(stored, way) != way:
            raise unsupported(place, f"{stored.name!r} is tied, and is masked or parametrised in two ways")


def unknown_parametrisation(place: str) -> InputError:
    return unsupported(place, "it parametrises weights in a way that may change the dimension")


def _in_stored_order(view: Weight, values: np.ndarray) -> np.ndarray:
    moved = np.empty(view.indices.size, values.dtype)
    moved[view.indices.ravel()] = np.broadcast_to(values, view.shape).ravel()
    return moved.reshape(view.stored.shape)
