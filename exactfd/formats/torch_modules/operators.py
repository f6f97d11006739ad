"""A rule for each of torch's primitive operators that is piecewise linear, or may come last."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import torch

from exactfd.core.numbers import exact_array, fractions
from exactfd.formats.guards import unsupported
from exactfd.formats.torch_modules import windows
from exactfd.formats.torch_modules.call import Call
from exactfd.formats.torch_modules.expressions import Expression, MatrixProduct, exact_product
from exactfd.formats.torch_modules.linear import Operand, as_expression
from exactfd.formats.torch_modules.parameters import unknown_parametrisation
from exactfd.formats.tracing import Traced
from exactfd.formats.tracing import operations as ops

Result = Traced | Expression


def _sum(call: Call, a: Operand, b: Operand) -> Result:
    if isinstance(a, Traced):
        return call.linear.add(a, b)
    if isinstance(b, Traced):
        return call.linear.add(b, a)
    return as_expression(a).plus(as_expression(b))


def _scaled(call: Call, operand: Operand, factors: Any) -> Operand:
    factors = exact_array(factors, call.place)
    if isinstance(operand, Traced):
        return call.linear.multiply(operand, factors)
    if isinstance(operand, Expression):
        return operand.times(factors)
    return exact_product(operand, factors)


def _add(call: Call) -> Result:
    return _sum(call, call.operand("self"), _scaled(call, call.operand("other"), call["alpha"]))


def _subtract(call: Call) -> Result:
    return _sum(call, call.operand("self"), _scaled(call, call.operand("other"), -call["alpha"]))


def _subtract_from(call: Call) -> Result:
    return _sum(call, call.operand("other"), _scaled(call, call.operand("self"), -call["alpha"]))


def _negate(call: Call) -> Operand:
    return _scaled(call, call.operand("self"), -1)


def _multiply(call: Call) -> Operand:
    a = call.operand("self")
    b = call.operand("other")
    if isinstance(a, Traced):
        return call.linear.multiply(a, b)
    if isinstance(b, Traced):
        return call.linear.multiply(b, a)
    # A mask may be a frozen parameter.
    if isinstance(a, Expression) and (factors := call.fixed("other")) is not None:
        return a.times(factors)
    if isinstance(b, Expression) and (factors := call.fixed("self")) is not None:
        return b.times(factors)
    raise unknown_parametrisation(call.place)


def _divide(call: Call) -> Operand:
    if call["rounding_mode"] is not None:
        raise unsupported(call.place)
    divisor = call.operand("other")
    if isinstance(divisor, Traced):
        raise unsupported(call.place, "it divides by a value that depends on the input")
    values = fractions(exact_array(call["other"], call.place))
    if (values == 0).any():
        raise unsupported(call.place, "it divides by 0")
    reciprocals = exact_array(1 / values, call.place)
    dividend = call.operand("self")
    if call.fixed("other") is not None:
        return _scaled(call, dividend, reciprocals)
    if not isinstance(divisor, Expression) or not isinstance(dividend, Traced):
        raise unknown_parametrisation(call.place)
    factors = call.stand_ins.reparametrised([divisor], "reciprocal", reciprocals, call.place)
    return call.linear.multiply(dividend, factors)  # by a learnt temperature, say


def _matrix_product(call: Call, left: Operand, right: Operand) -> Result:
    if isinstance(left, Traced) and isinstance(right, Traced):
        raise unsupported(call.place, "it multiplies two values that depend on the input")
    if isinstance(left, Traced):
        assert not isinstance(right, Traced)
        return call.linear.matmul(left, right)
    if isinstance(right, Traced):
        transposed = call.linear.matmul(_moved(call, right, np.transpose), as_expression(left).transposed())
        return _moved(call, transposed, np.transpose)
    return Expression.of(MatrixProduct(as_expression(left), as_expression(right)))


def _moved(call: Call, operand: Any, function: Callable[[np.ndarray], np.ndarray]) -> Any:
    """An operand of the same kind, with its entries moved as `function` moves those of an array."""
    if isinstance(operand, Traced):
        return ops.rearrange(operand, function, call.place)
    if isinstance(operand, Expression):
        return operand.taken(function(np.arange(math.prod(operand.shape)).reshape(operand.shape)))
    return function(operand)


def _product(left_name: str, right_name: str, call: Call) -> Result:
    """Of vectors, of matrices, or of two stacks of matrices."""
    left = call.operand(left_name)
    right = call.operand(right_name)
    if left.ndim == 3:
        return _stacked_products(call, left, right)
    shape = left.shape[:-1] + right.shape[1:]
    length = left.shape[-1]
    left = _moved(call, left, lambda layout: layout.reshape(-1, length))
    right = _moved(call, right, lambda layout: layout.reshape(length, -1))
    return _moved(call, _matrix_product(call, left, right), lambda layout: layout.reshape(shape))


def _stacked_products(call: Call, left: Operand, right: Operand) -> Result:
    products = []
    for number in range(left.shape[0]):
        take = partial(np.take, indices=number, axis=0)
        product = _matrix_product(call, _moved(call, left, take), _moved(call, right, take))
        products.append(_moved(call, product, lambda layout: layout[None]))
    if len(products) == 1:
        return products[0]
    return ops.concatenate([call.linear.traced(product) for product in products], 0, call.place)


def _product_plus(left_name: str, right_name: str, call: Call) -> Result:
    product = _scaled(call, _product(left_name, right_name, call), call["alpha"])
    return _sum(call, product, _scaled(call, call.operand("self"), call["beta"]))


def _batch_norm(call: Call) -> Traced:
    if call["training"]:
        raise unsupported(call.place, "it has no running statistics, and normalises by those of its input")
    x = call.traced("input")
    epsilon = call["epsilon"] if call["eps"] is None else call["eps"]
    x = ops.batch_norm(
        x, call.constant("running_mean"), call.constant("running_var"), None, None, epsilon, call.place
    )
    if call["weight"] is not None:
        x = call.linear.multiply(x, windows.by_channel(call, "weight", x))
    if call["bias"] is not None:
        x = call.linear.add(x, windows.by_channel(call, "bias", x))
    return x


def _reduce(kind: str, call: Call) -> Traced:
    axes = None if call["dim"] in (None, []) else call["dim"]
    return ops.reduce(kind, call.traced(), axes, False, call.place)


def _extreme(kind: str, x: Traced, other: Operand, call: Call) -> Traced:
    """The "max" or the "min", entry by entry."""
    if isinstance(other, Expression):
        other = call.linear.traced(other)
    return ops.arithmetic(kind, x, other, call.place)


def _extreme_of_two(kind: str, call: Call) -> Traced:
    if isinstance(other := call.operand("other"), Traced):
        first = call.operand("self")
        if isinstance(first, Traced):
            return _extreme(kind, first, other, call)
        return _extreme(kind, other, first, call)
    return _extreme(kind, call.traced(), other, call)


def _clamp(call: Call) -> Traced:
    x = call.traced()
    if not any(isinstance(call[end], torch.Tensor) for end in ("min", "max")):
        return ops.clip(x, call["min"], call["max"], call.place)
    if call["min"] is not None:
        x = _extreme("max", x, call.operand("min"), call)
    if call["max"] is not None:
        x = _extreme("min", x, call.operand("max"), call)
    return x


def _threshold(call: Call) -> Traced:
    if call["threshold"] != call["value"]:
        raise unsupported(call.place, "it jumps at its threshold")
    return ops.clip(call.traced(), call["threshold"], None, call.place)


def _hard_sigmoid(call: Call) -> Traced:
    clipped = ops.clip(call.traced(), -3, 3, call.place)
    sixths = ops.arithmetic("add", clipped, 3, call.place)
    return ops.arithmetic("div", sixths, 6, call.place)


def _soft_shrink(call: Call) -> Traced:
    x = call.traced()
    return ops.arithmetic("sub", x, ops.clip(x, -call["lambd"], call["lambd"], call.place), call.place)


def _random_leaky_relu(call: Call) -> Traced:
    if call["training"]:
        raise unsupported(call.place, "its slopes are random")
    return ops.leaky_relu(call.traced(), (Fraction(call["lower"]) + Fraction(call["upper"])) / 2, call.place)


def _monotone(name: str, call: Call) -> Result:
    """A function whose derivative is never 0: the last step of a model, or a reparametrisation."""
    operand = call.operand("self")
    if isinstance(operand, Traced):
        return ops.activation(name, operand, call.place)
    assert isinstance(operand, Expression)
    arguments = [value for key, value in call.arguments.items() if key != "out"]
    values = exact_array(getattr(torch.ops.aten, name)(*arguments), call.place)
    return call.stand_ins.reparametrised([operand], f"{name}{arguments[1:]}", values, call.place)


RULES: dict[str, Callable[[Call], Any]] = {
    "add": _add,
    "sub": _subtract,
    "rsub": _subtract_from,
    "neg": _negate,
    "mul": _multiply,
    "div": _divide,
    "mm": partial(_product, "self", "mat2"),
    "bmm": partial(_product, "self", "mat2"),
    "mv": partial(_product, "self", "vec"),
    "dot": partial(_product, "self", "tensor"),
    "addmm": partial(_product_plus, "mat1", "mat2"),
    "addmv": partial(_product_plus, "mat", "vec"),
    "baddbmm": partial(_product_plus, "batch1", "batch2"),
    "native_batch_norm": _batch_norm,
    "native_batch_norm_legit": _batch_norm,
    "native_batch_norm_legit_no_training": _batch_norm,
    "cudnn_batch_norm": _batch_norm,
    "sum": partial(_reduce, "sum"),
    "mean": partial(_reduce, "mean"),
    "max": partial(_reduce, "max"),
    "amax": partial(_reduce, "max"),
    "min": partial(_reduce, "min"),
    "amin": partial(_reduce, "min"),
    "maximum": partial(_extreme_of_two, "max"),
    "fmax": partial(_extreme_of_two, "max"),
    "minimum": partial(_extreme_of_two, "min"),
    "fmin": partial(_extreme_of_two, "min"),
    "relu": lambda call: ops.relu(call.traced(), call.place),
    "leaky_relu": lambda call: ops.leaky_relu(call.traced(), call["negative_slope"], call.place),
    "prelu_kernel": lambda call: call.linear.leaky_relu(call.traced(), call.operand("weight")),
    "rrelu_with_noise": _random_leaky_relu,
    "abs": lambda call: ops.absolute(call.traced(), call.place),
    "hardtanh": lambda call: ops.clip(call.traced(), call["min_val"], call["max_val"], call.place),
    "clamp": _clamp,
    "clamp_min": _clamp,
    "clamp_max": _clamp,
    "threshold": _threshold,
    "hardsigmoid": _hard_sigmoid,
    "softshrink": _soft_shrink,
    "softmax": lambda call: ops.activation("softmax", call.traced(), call.place, call["dim"]),
    "log_softmax": lambda call: ops.activation("log_softmax", call.traced(), call.place, call["dim"]),
    "log_sigmoid_forward": lambda call: ops.activation("log_sigmoid", call.traced(), call.place),
    **{name: partial(_monotone, name) for name in ("sigmoid", "tanh", "exp", "log", "softplus")},
    **windows.RULES,
}
