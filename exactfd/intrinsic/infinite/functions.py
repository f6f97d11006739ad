"""Weightings u and activations as functions of arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from exactfd.errors import InputError

Function = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Activation:
    """`slope` is None for an activation that jumps."""

    name: str
    value: Function
    slope: Function | None


_ACTIVATIONS: dict[str, tuple[Function, Function | None]] = {
    "relu": (lambda z: np.maximum(z, 0), lambda z: np.heaviside(z, 0)),
    "sigmoid": (expit, lambda z: expit(z) * expit(-z)),
    "tanh": (np.tanh, lambda z: 1 - np.tanh(z) ** 2),
    "step": (lambda z: np.heaviside(z, 0), None),
}


def activation_of(spec: Any) -> Activation:
    """From a name, or a formula in z."""
    if (name := str(spec).strip().lower()) in _ACTIVATIONS:
        return Activation(name, *_ACTIVATIONS[name])
    import sympy as sp

    from exactfd.intrinsic.calculus.expressions import expression

    formula = expression(spec) if isinstance(spec, str | sp.Expr) else sp.S.Zero
    z = sp.Dummy(real=True)
    if [symbol.name for symbol in formula.free_symbols] != ["z"]:
        raise InputError(f"activation is {spec!r:.60}: expected {', '.join(_ACTIVATIONS)} or a formula in z")
    real = formula.subs(formula.free_symbols.pop(), z)
    may_jump = real.has(sp.Heaviside, sp.sign, sp.Piecewise, sp.floor, sp.ceiling)
    return Activation(str(formula), _compile([z], real), None if may_jump else _compile([z], real.diff(z)))


def weighting_of(u: Any, inputs: int | None, bias: bool) -> tuple[Function, int]:
    """u as a function of rows of weights, and the number of inputs."""
    if callable(u) and not hasattr(u, "free_symbols"):
        if inputs is None:
            raise InputError("u is a Python function, so give the number of inputs by inputs=")
        return u, inputs
    import sympy as sp

    from exactfd.intrinsic.calculus.expressions import expression

    formula = expression(u)
    symbols = {symbol.name: symbol for symbol in formula.free_symbols}
    if inputs is None:
        inputs = max(len(symbols.keys() - {"b"}), 1)
    names = ["w"] if inputs == 1 and "w1" not in symbols else [f"w{i + 1}" for i in range(inputs)]
    if bias:
        names.append("b")
    if stray := sorted(symbols.keys() - names):
        raise InputError(f"u has the variable {stray[0]}: expected {', '.join(names)} (b needs bias=True)")
    compiled = _compile([symbols.get(name, sp.Dummy()) for name in names], formula)
    return lambda w: compiled(*w.T), inputs


def _compile(symbols: list[Any], formula: Any) -> Callable[..., np.ndarray]:
    import sympy as sp

    compiled = sp.lambdify(symbols, formula, ["scipy", "numpy"], dummify=True)
    return lambda *arrays: np.broadcast_to(compiled(*arrays), arrays[0].shape)


def whole_number(value: Any, name: str, low: int, high: int) -> int:
    """An argument that must be an integer within limits."""
    if not isinstance(value, int | np.integer) or not low <= value <= high:
        raise InputError(f"{name} is {value!r:.40}: expected a whole number from {low} to {high:,}")
    return int(value)
