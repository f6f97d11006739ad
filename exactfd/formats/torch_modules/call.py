"""One call of a primitive operator, as a rule sees it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from exactfd.core.numbers import exact_array
from exactfd.formats.guards import unsupported
from exactfd.formats.torch_modules.expressions import Expression
from exactfd.formats.torch_modules.linear import Linear, Operand
from exactfd.formats.torch_modules.memory import Memory
from exactfd.formats.torch_modules.parameters import StandIns, unknown_parametrisation
from exactfd.formats.tracing import Traced


@dataclass(frozen=True)
class Call:
    """`arguments` has the names of the operator's schema, with its defaults filled in."""

    name: str
    arguments: dict[str, Any]
    place: str
    memory: Memory
    stand_ins: StandIns
    linear: Linear

    def __getitem__(self, name: str) -> Any:
        """An argument as it was given, or None if the operator has none of that name."""
        return self.arguments.get(name)

    def operand(self, name: str) -> Operand:
        value = self[name]
        if isinstance(value, torch.Tensor):
            return self.memory.read(value, self.linear, self.place)
        return exact_array(value, self.place)

    def traced(self, name: str = "self") -> Traced:
        """An argument that must depend on the input."""
        operand = self.operand(name)
        if not isinstance(operand, Traced):
            raise unknown_parametrisation(self.place)
        return operand

    def fixed(self, name: str) -> np.ndarray | None:
        """The values of an argument, unless the input or training can change them."""
        operand = self.operand(name)
        if isinstance(operand, Traced) or (isinstance(operand, Expression) and operand.is_free):
            return None
        return exact_array(self[name], self.place)

    def constant(self, name: str) -> np.ndarray:
        values = self.fixed(name)
        if values is None:
            raise unsupported(self.place, f"its {name} is not constant")
        return values
