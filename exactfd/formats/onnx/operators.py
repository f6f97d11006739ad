"""What each ONNX operator does to tensors that depend on the input."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
from onnx import TensorProto

from exactfd.formats.guards import unsupported
from exactfd.formats.onnx.constants import Constant, Weights
from exactfd.formats.onnx.evaluation import aligned_shape
from exactfd.formats.onnx.model import attributes, place_of
from exactfd.formats.onnx.rearrangements import moved, rearranges
from exactfd.formats.reading import DROPOUT_NOTE
from exactfd.formats.tracing import Traced, Weight
from exactfd.formats.tracing import operations as ops

PRECISIONS = {
    TensorProto.DOUBLE: 2.0**-52,
    TensorProto.FLOAT: 2.0**-23,
    TensorProto.FLOAT16: 2.0**-10,
    TensorProto.BFLOAT16: 2.0**-7,
}
_NO_END = float(np.finfo(np.float32).max)  # how old opsets say that a clip is open
_PADDINGS = {b"SAME_UPPER": "same", b"SAME_LOWER": "same_lower", b"VALID": "valid"}
_ARITHMETIC = {"Add": "add", "Sub": "sub", "Mul": "mul", "Div": "div"}
_ENDINGS = {"Tanh": "tanh", "Sigmoid": "sigmoid", "Exp": "exp", "Log": "log"}
_SOFTMAXES = {"Softmax": "softmax", "LogSoftmax": "log_softmax"}
_REDUCTIONS = {"ReduceSum": "sum", "ReduceMean": "mean", "ReduceMax": "max", "ReduceMin": "min"}
_GLOBAL_POOLS = {"GlobalAveragePool": "mean", "GlobalMaxPool": "max"}


class NodeCall:
    """A node with its operands, of which at least one is traced."""

    def __init__(self, node: Any, operands: Sequence[Any], opsets: dict[str, int], weights: Weights) -> None:
        self.node = node
        self.kind = node.op_type
        self.place = place_of(node)
        self.settings = attributes(node)
        self.operands = operands
        self.opsets = opsets
        self.weights = weights

    @property
    def x(self) -> Traced:
        """The first operand, of an operator that takes the others as constants."""
        if any(isinstance(operand, Traced) for operand in self.operands[1:]):
            raise unsupported(self.place, "its weights or settings depend on the input")
        return self.operands[0]

    def operand(self, position: int) -> Any:
        return self.operands[position] if position < len(self.operands) else None

    def argument(self, position: int, attribute: str = "", default: Any = None) -> Any:
        """A constant operand, or the attribute that old opsets have in its place."""
        operand = self.operand(position)
        return self.settings.get(attribute, default) if operand is None else operand.values

    def weight(self, position: int, factor: float = 1) -> Any:
        operand = self.operands[position]
        if isinstance(operand, Traced):
            return operand
        if self.weights.role(operand) == "constant" and factor == 1:
            return operand.values
        return self.weights.weight(operand, self.place, factor)

    def biases(self, position: int, width: int, factor: float = 1) -> Any:
        """None also for the zeros that exporters make up where a layer has no biases."""
        operand = self.operand(position)
        if operand is None or factor == 0:
            return None
        if isinstance(operand, Constant) and not operand.values.any() and not self.weights.role(operand):
            origin = operand.origin
            if origin is None or not origin.free or origin.values.size < width:
                return None
        return self.weight(position, factor)

    def fixed(self, position: int) -> Any:
        """An operand that is no weight, unless the user says that it is."""
        operand = self.operands[position]
        if isinstance(operand, Traced) or self.weights.is_named(operand):
            return self.weight(position)
        return self.weights.fixed(operand)


def apply(call: NodeCall) -> list[Traced]:
    if rearranges(call.node):
        return _rearranged(call)
    if call.kind not in _RULES:
        raise unsupported(call.place)
    return [_RULES[call.kind](call)]


def _rearranged(call: NodeCall) -> list[Traced]:
    x = call.x
    arguments = [call.argument(position) for position in range(1, len(call.operands))]
    filler = np.zeros(())
    if call.kind == "Pad" and call.settings.get("mode", b"constant") == b"constant":
        filler = np.reshape(call.argument(2, "value", 0), ())
        x = ops.arithmetic("sub", x, filler, call.place) if filler else x
    results = []
    for layout in moved(call.node, x.layout, arguments, call.opsets):
        result = ops.with_layout(x, layout, call.place)
        results.append(ops.arithmetic("add", result, filler, call.place) if filler else result)
    return results


def _gemm(call: NodeCall) -> Traced:
    """alpha * A @ B + beta * C, where either of A and B is traced and either may be transposed."""
    alpha = call.settings.get("alpha", 1)
    if alpha == 0:
        raise unsupported(call.place, "its alpha is 0")
    if not any(isinstance(operand, Traced) for operand in call.operands[:2]):
        raise unsupported(call.place, "only its third operand depends on the input")
    factors = []
    for position, transposed in enumerate(("transA", "transB")):
        factor = call.weight(position, alpha)
        if factor.ndim > 2:  # old exporters leave the flattening to Gemm
            factor = _moved(factor, lambda layout: layout.reshape(len(layout), -1), call.place)
        factors.append(_moved(factor, np.transpose, call.place) if call.settings.get(transposed) else factor)
    product = ops.matmul(factors[0], factors[1], call.place)
    beta = call.settings.get("beta", 1)
    addend = call.biases(2, product.lacks_biases, beta)
    if isinstance(addend, Traced):
        addend = ops.arithmetic("mul", addend, beta, call.place)
    if alpha != 1 or (beta != 1 and addend is not None):
        product.trace.notes.append("The factors alpha and beta of Gemm are multiplied into its parameters.")
    return product if addend is None else ops.arithmetic("add", product, addend, call.place)


def _moved(operand: Any, function: Callable[[np.ndarray], np.ndarray], place: str) -> Any:
    if isinstance(operand, Traced):
        return ops.rearrange(operand, function, place)
    return operand.rearranged(function) if isinstance(operand, Weight) else function(operand)


def _convolution(call: NodeCall) -> Traced:
    x = call.x
    kernel = call.weight(1)
    return ops.convolution(
        x,
        kernel,
        call.biases(2, kernel.shape[0]),
        call.place,
        stride=call.settings.get("strides", 1),
        padding=_padding(call),
        dilation=call.settings.get("dilations", 1),
        groups=call.settings.get("group", 1),
    )


def _pool(call: NodeCall) -> Traced:
    return ops.pool(
        "max" if call.kind == "MaxPool" else "average",
        call.x,
        call.settings["kernel_shape"],
        call.place,
        stride=call.settings.get("strides", 1),
        padding=_padding(call),
        dilation=call.settings.get("dilations", 1),
        ceil_mode=bool(call.settings.get("ceil_mode")),
        count_padding=bool(call.settings.get("count_include_pad")),
    )


def _padding(call: NodeCall) -> Any:
    if call.settings.get("auto_pad") in _PADDINGS:
        return _PADDINGS[call.settings["auto_pad"]]
    if "pads" not in call.settings:
        return 0
    return np.reshape(call.settings["pads"], (2, -1)).T.tolist()


def _global_pool(call: NodeCall) -> Traced:
    return ops.reduce(_GLOBAL_POOLS[call.kind], call.x, range(2, call.x.ndim), True, call.place)


def _reduction(call: NodeCall) -> Traced:
    x = call.x
    axes = np.ravel(call.argument(1, "axes", [])).tolist()
    if not axes and call.settings.get("noop_with_empty_axes"):
        return x
    return ops.reduce(_REDUCTIONS[call.kind], x, axes or None, call.settings.get("keepdims", 1), call.place)


def _arithmetic(call: NodeCall) -> Traced:
    operator = _ARITHMETIC.get(call.kind, "add")
    a, b = call.operands
    if operator in ("add", "sub") and _are_biases(call, b, a):
        operands = [a, call.weight(1, factor=-1 if operator == "sub" else 1)]
        operator = "add"
    elif operator in ("add", "sub") and _are_biases(call, a, b):
        operands = [call.weight(0), b]
    else:
        operands = [call.fixed(0), call.fixed(1)]
    if not isinstance(b, Traced):
        operands[1] = operands[1].reshape(aligned_shape(call.node, a.ndim, b.values.shape))
    return ops.arithmetic(operator, operands[0], operands[1], call.place)


def _are_biases(call: NodeCall, constant: Any, x: Any) -> bool:
    """A stored vector that is added to a layer with no biases gives them."""
    if not isinstance(constant, Constant) or constant.origin is None or call.weights.role(constant):
        return False
    return 0 < x.lacks_biases <= min(constant.values.size, constant.origin.values.size)


def _sum(call: NodeCall) -> Traced:
    if call.kind == "Sum" and len(call.operands) == 2:
        return _arithmetic(call)
    traced, constants = _by_kind(call)
    total = reduce(lambda a, b: ops.arithmetic("add", a, b, call.place), traced + constants)
    count = len(call.operands) if call.kind == "Mean" else 1
    return ops.arithmetic("mul", total, Fraction(1, count), call.place)


def _extremum(call: NodeCall) -> Traced:
    kind = call.kind.lower()
    traced, constants = _by_kind(call)
    result = ops.extremum(kind, traced, call.place)
    for constant in constants:
        result = ops.arithmetic(kind, result, constant, call.place)
    return result


def _by_kind(call: NodeCall) -> tuple[list[Traced], list[Any]]:
    operands = [call.fixed(position) for position in range(len(call.operands))]
    traced = [operand for operand in operands if isinstance(operand, Traced)]
    return traced, [operand for operand in operands if not isinstance(operand, Traced)]


def _concatenation(call: NodeCall) -> Traced:
    parts = [call.fixed(position) for position in range(len(call.operands))]
    return ops.concatenate(
        [part for part in parts if all(part.shape)], call.settings.get("axis", 1), call.place
    )


def _batch_normalisation(call: NodeCall) -> Traced:
    x = call.x
    if call.settings.get("training_mode"):
        raise unsupported(call.place, "it is in training mode; export the model after eval()")
    scale = call.weight(1) if call.operands[1].origin else call.argument(1)
    shift = call.weight(2) if call.operands[2].origin else call.argument(2)
    epsilon = np.float32(call.settings.get("epsilon", 1e-5))
    return ops.batch_norm(x, call.argument(3), call.argument(4), scale, shift, epsilon, call.place)


def _scaler(call: NodeCall) -> Traced:
    centred = ops.arithmetic("sub", call.x, call.settings.get("offset", 0), call.place)
    return ops.arithmetic("mul", centred, call.settings.get("scale", 1), call.place)


def _parametric_relu(call: NodeCall) -> Traced:
    x = call.x
    slopes = call.weight(1)
    if call.opsets[""] < 7 and slopes.ndim == 1:  # one for each channel
        slopes = slopes.reshape((-1,) + (1,) * (x.ndim - 2))
    return ops.leaky_relu(x, slopes, call.place)


def _leaky_relu(call: NodeCall) -> Traced:
    return ops.leaky_relu(call.x, np.float32(call.settings.get("alpha", 0.01)), call.place)


def _clip(call: NodeCall) -> Traced:
    x = call.x
    ends = []
    for position, attribute, open_end in ((1, "min", -_NO_END), (2, "max", _NO_END)):
        end = float(np.reshape(call.argument(position, attribute, open_end), ()))
        ends.append(None if end / open_end >= 1 else end)
    return ops.clip(x, ends[0], ends[1], call.place)


def _hard_sigmoid(call: NodeCall) -> Traced:
    x = ops.arithmetic("mul", call.x, np.float32(call.settings.get("alpha", 0.2)), call.place)
    x = ops.arithmetic("add", x, call.settings.get("beta", 0.5), call.place)
    return ops.clip(x, 0, 1, call.place)


def _softmax(call: NodeCall) -> Traced:
    x = call.x
    axes = call.settings.get("axis", -1)
    if call.opsets[""] < 13:
        axes = range(call.settings.get("axis", 1) % x.ndim, x.ndim)
    return ops.activation(_SOFTMAXES[call.kind], x, call.place, axes)


def _dropout(call: NodeCall) -> Traced:
    call.x.trace.notes.append(DROPOUT_NOTE)
    return call.x


def _cast(call: NodeCall) -> Traced:
    if call.settings["to"] not in PRECISIONS:
        raise unsupported(call.place, "it rounds to a type that is not a float")
    return call.x


_RULES: dict[str, Callable[[NodeCall], Traced]] = {
    "Gemm": _gemm,
    "MatMul": lambda call: ops.matmul(call.weight(0), call.weight(1), call.place),
    "Conv": _convolution,
    "MaxPool": _pool,
    "AveragePool": _pool,
    **dict.fromkeys(_GLOBAL_POOLS, _global_pool),
    **dict.fromkeys(_REDUCTIONS, _reduction),
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    "Sum": _sum,
    "Mean": _sum,
    "Max": _extremum,
    "Min": _extremum,
    "Neg": lambda call: ops.arithmetic("mul", call.x, -1, call.place),
    "Concat": _concatenation,
    "BatchNormalization": _batch_normalisation,
    "Scaler": _scaler,
    "Relu": lambda call: ops.relu(call.x, call.place),
    "LeakyRelu": _leaky_relu,
    "PRelu": _parametric_relu,
    "Abs": lambda call: ops.absolute(call.x, call.place),
    "Clip": _clip,
    "HardSigmoid": _hard_sigmoid,
    **dict.fromkeys(_ENDINGS, lambda call: ops.activation(_ENDINGS[call.kind], call.x, call.place)),
    **dict.fromkeys(_SOFTMAXES, _softmax),
    "Dropout": _dropout,
    "Cast": _cast,
    "ZipMap": lambda call: call.x,
}
