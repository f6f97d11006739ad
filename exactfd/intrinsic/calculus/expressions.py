"""Users' formulas, variables and points as sympy objects. Text is parsed, never executed."""

import ast
import builtins
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sympy as sp

from exactfd.core.numbers import printed_rational
from exactfd.errors import InputError

MAX_LENGTH = 2000  # characters; a page-wide formula has about 100
MAX_POWER_BITS = 100_000  # sympy expands a power of numbers at once, and 9^9^9 would never end

Point = dict[sp.Symbol, sp.Expr]

_CONSTANTS = {"pi": sp.pi, "e": sp.E, "E": sp.E}
_EXTREMA = {"max": sp.Max, "min": sp.Min}
_FUNCTIONS: dict[str, Callable[[sp.Expr], sp.Expr]] = {
    name: getattr(sp, name)
    for name in ("exp", "log", "ln", "sqrt", "sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "erf")
} | {
    "abs": sp.Abs,
    "sign": sp.sign,
    "relu": lambda z: sp.Max(0, z),
    "sigmoid": lambda z: 1 / (1 + build(sp.exp, -z)),
    "step": lambda z: sp.Heaviside(z, 0),
}
# What sympy prints in a derivative, so that a result can be read again.
_PRINTED = {
    "Heaviside": sp.Heaviside,
    "DiracDelta": sp.DiracDelta,
    "re": sp.re,
    "im": sp.im,
    "atan2": sp.atan2,
}
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: sp.Pow,
}


def expression(formula: Any) -> sp.Expr:
    """A sympy expression from text, a number or sympy. A decimal is exact; ^ and ** both raise to a power.

    >>> expression("0.5 * relu(x)^2")
    Max(0, x)**2/2
    """
    if isinstance(formula, sp.Expr):
        return formula.xreplace({x: sp.Rational(str(x)) for x in formula.atoms(sp.Float)})
    if not isinstance(formula, str):
        return sp.Rational(printed_rational(formula, "a formula or coordinate"))
    if len(formula) > MAX_LENGTH:
        raise InputError(f"the formula has {len(formula):,} characters; the limit is {MAX_LENGTH:,}")
    text = " ".join(formula.replace("^", "**").replace("\N{MINUS SIGN}", "-").split())
    try:
        parsed = _convert(ast.parse(text, mode="eval").body, text)
    except InputError:
        raise
    except (RecursionError, MemoryError):
        raise InputError("the formula is nested too deeply") from None
    except (SyntaxError, TypeError, ValueError):
        raise InputError(f"cannot read {formula!r:.60}: expected a real formula such as 2*x^3 + 1") from None
    if parsed.has(sp.zoo, sp.nan, sp.I):
        raise InputError(f"{formula!r:.60} has no real value")
    return parsed


def symbol(name: str) -> sp.Symbol:
    """A name that sympy would read as something else, such as I or gamma, gets an underscore.

    >>> symbol("x"), symbol("gamma")
    (x, gamma_)
    """
    is_taken = name in sp.__all__ or hasattr(builtins, name)
    return sp.Symbol(f"{name}_" if is_taken else name)


def _convert(node: ast.expr, text: str) -> sp.Expr:
    match node:
        case ast.Constant(int() | float()):
            return sp.Rational(
                printed_rational(ast.get_source_segment(text, node), "a number in the formula")
            )
        case ast.Name(name):
            return _CONSTANTS.get(name, symbol(name))
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return _convert(operand, text) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return build(_OPERATORS[type(op)], _convert(left, text), _convert(right, text))
        case ast.Call(ast.Name(name), [_, _, *_] as arguments, []) if name.lower() in _EXTREMA:
            return _EXTREMA[name.lower()](*(_convert(argument, text) for argument in arguments))
        case ast.Call(ast.Name(name), [argument], []) if name.lower() in _FUNCTIONS:
            return build(_FUNCTIONS[name.lower()], _convert(argument, text))
        case ast.Call(ast.Name(name), [_] | [_, _] as arguments, []) if name in _PRINTED:
            return _PRINTED[name](*(_convert(argument, text) for argument in arguments))
    raise InputError(
        f"cannot read {ast.get_source_segment(text, node)!r:.60}: a formula has + - * / ^, "
        f"max and min of several arguments, and {', '.join(_FUNCTIONS)} of one"
    )


def build(function: Any, *arguments: Any) -> Any:
    """`function(*arguments)`, unless that would expand an enormous power."""
    base = sp.S.One
    exponent = sp.S.Zero
    if function is sp.Pow:
        base, exponent = arguments
    elif function is sp.exp and arguments[0].has(sp.log):  # exp(c log b) becomes b^c
        base = exponent = arguments[0]
    if any(abs(number) not in (0, 1) for number in base.atoms(sp.Rational)):
        bits = max(max(abs(number.p), number.q).bit_length() for number in base.atoms(sp.Rational))
        if any(abs(number) * bits > MAX_POWER_BITS for number in exponent.atoms(sp.Rational)):
            raise InputError(f"a power in the formula needs more than the limit of {MAX_POWER_BITS:,} bits")
    return function(*arguments)


def substitute(f: Any, point: Mapping[sp.Symbol, sp.Expr]) -> Any:
    """Replace all the variables at once, within the limit on powers."""
    if f in point or not f.args:
        return point.get(f, f)
    try:
        return build(f.func, *(substitute(argument, point) for argument in f.args))
    except InputError:
        raise
    except (TypeError, ValueError):  # sympy's answer to comparing what is not real
        raise InputError(f"{f} has no real value at the point") from None


def variables_of(formulas: Sequence[sp.Expr], variables: Any = None) -> tuple[sp.Symbol, ...]:
    """The variables named (as "x y", or a list), or else every symbol, with x2 before x10."""
    found = {free.name: free for formula in formulas for free in formula.free_symbols}
    if variables is None:
        variables = sorted(found, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(9), name))
    elif isinstance(variables, str | sp.Symbol):
        variables = str(variables).replace(",", " ").split()
    names = [str(variable) for variable in variables]
    if len(set(names)) < len(names):
        raise InputError(f"the variables {', '.join(names)} repeat a name")
    return tuple(found.get(name, symbol(name)) for name in names)


def point_of(formulas: Sequence[sp.Expr], at: Any, variables: Any = None) -> Point:
    """A point from one number, a number for each variable, or a mapping from variables to numbers."""
    if isinstance(at, Mapping):
        variables = list(at)
        at = list(at.values())
    at = at.tolist() if hasattr(at, "tolist") else at
    values = [expression(value) for value in (at if isinstance(at, list | tuple) else [at])]
    symbols = variables_of(formulas, variables) or tuple(sp.Dummy("x") for _ in values)
    if len(values) != len(symbols):
        names = ", ".join(map(str, symbols))
        raise InputError(f"the point has {len(values)} coordinates but the variables are {names}")
    if not all(value.is_number and value.is_real for value in values):
        raise InputError(f"the point is {values}: expected real numbers")
    return dict(zip(symbols, values, strict=True))
