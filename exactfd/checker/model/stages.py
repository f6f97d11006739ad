"""The units that the steps make. Those made together form a *stage*, which becomes a layer."""

from typing import Any, NamedTuple

import numpy as np

from exactfd.checker.model.forms import Forms
from exactfd.checker.model.tensors import Tensor
from exactfd.checker.reading import need, text

MAX_PRODUCTS = 100_000_000  # in one forward pass: each is an entry of a layer
MAX_LAYERS = 500


class Stage(NamedTuple):
    forms: Forms
    gated: bool


class Stages:
    """`parents` and `sides` have an entry for each gate so far, as in `Circuit`."""

    def __init__(self, inputs: int, tensors: dict[str, Tensor]) -> None:
        self.inputs = inputs
        self.tensors = tensors
        self.idle_tensors = set(tensors)
        self.made: list[Stage] = []
        self.count = inputs
        self.parents = np.zeros(0, np.int64)
        self.sides = np.zeros(0, bool)
        self._products = 0

    def tensor(self, name: Any) -> Tensor:
        need(text(name) in self.tensors, "no tensor has this name")
        self.idle_tensors.discard(name)
        return self.tensors[name]

    def reserve(self, products: int) -> None:
        """A short file can describe a huge network, so each step is charged before it is built."""
        self._products += products
        check_products(self._products)

    def units(self, forms: Forms) -> np.ndarray:
        """Units with these values: those that the forms already are, or else a stage with no gates."""
        units = forms.as_units()
        return self._add(forms, gated=False) if units is None else units

    def relu(self, forms: Forms) -> Forms:
        self.parents = np.append(self.parents, np.full(len(forms), -1))
        self.sides = np.append(self.sides, np.zeros(len(forms), bool))
        return Forms.of_units(self._add(forms, gated=True))

    def end_with(self, forms: Forms) -> None:
        """Make the last stage's units the outputs."""
        units = forms.as_units()
        if self.made and units is not None:
            last = np.arange(self.count - len(self.made[-1].forms), self.count)
            if np.array_equal(units, last):
                return
        self._add(forms, gated=False)

    def _add(self, forms: Forms, gated: bool) -> np.ndarray:
        need(len(self.made) < MAX_LAYERS, f"the network has more than the limit of {MAX_LAYERS} layers")
        self.made.append(Stage(forms, gated))
        self.count += len(forms)
        return np.arange(self.count - len(forms), self.count)


def check_products(products: int) -> None:
    need(products <= MAX_PRODUCTS, f"a forward pass takes more than the limit of {MAX_PRODUCTS:,} products")
