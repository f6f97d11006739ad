"""What each ONNX operator does to the tensor that depends on the input."""

from typing import Any

import numpy as np
from onnx import TensorProto

from exactfd.formats.chain import DROPOUT_NOTE, Chain, scaled, unsupported
from exactfd.formats.onnx_constants import REARRANGEMENTS, attributes, rearrange

DENSE = ("Gemm", "MatMul", "Conv")
_ARITHMETIC = {"Add": "add", "Sum": "add", "Sub": "sub", "Mul": "mul", "Div": "div"}
_ACTIVATIONS = {
    "Relu": "relu",
    "Tanh": "tanh",
    "Sigmoid": "sigmoid",
    "Exp": "exp",
    "Softmax": "softmax",
    "LogSoftmax": "log_softmax",
}
_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16)


def apply(chain: Chain, node: Any, operands: list[Any], position: int, place: str) -> None:
    """Operand `position` is the chain's tensor; the others are constants, or None if left out."""
    kind, given = node.op_type, attributes(node)
    if kind in _ARITHMETIC and len(operands) == 2:
        constant = operands[1 - position]
        if given.get("broadcast") and "axis" in given:  # before opset 7, shapes were aligned at this axis
            trailing = chain.layout.ndim - given["axis"] % chain.layout.ndim - constant.ndim
            constant = constant.reshape(constant.shape + (1,) * trailing)
        chain.arithmetic(_ARITHMETIC[kind], constant, place, reflected=position == 1)
    elif kind == "MatMul":
        chain.matmul(operands[1 - position], place, on_left=position == 1)
    elif kind == "Gemm" and position < 2:
        _gemm(chain, given, operands, position, place)
    elif kind == "Max" and len(operands) == 2 and not operands[1 - position].any():
        chain.activation("relu", place)
    elif position:
        raise unsupported(place)
    elif kind == "Conv":
        _conv(chain, given, operands, place)
    elif kind in REARRANGEMENTS:
        chain.layout = rearrange(node, chain.layout, *operands[1:])
    elif kind in _ACTIVATIONS or _is_relu(kind, given, operands):
        chain.activation(_ACTIVATIONS.get(kind, "relu"), place)
    elif kind == "Neg":
        chain.affine(-1, 0, place)
    elif kind == "Dropout":
        chain.notes.append(DROPOUT_NOTE)
    elif kind != "Cast" or given["to"] not in _FLOATS:
        raise unsupported(place)


def _is_relu(kind: str, given: dict[str, Any], operands: list[Any]) -> bool:
    if kind == "Clip":
        low, high = (*operands[1:], None, None)[:2]
        low, high = given.get("min", low), given.get("max", high)
        return low is not None and bool(low == 0) and (high is None or bool(high == np.inf))
    return kind == "LeakyRelu" and given.get("alpha") == 0


def _gemm(chain: Chain, given: dict[str, Any], operands: list[Any], position: int, place: str) -> None:
    """alpha * A @ B + beta * C, where either of A and B is the input and either may be transposed."""
    alpha, beta = given.get("alpha", 1), given.get("beta", 1)
    transposed = given.get("transA"), given.get("transB")
    if alpha == 0:
        raise unsupported(place, "its alpha is 0")
    if chain.layout.ndim != 2:  # old exporters leave the flattening to Gemm
        chain.layout = chain.layout.reshape(chain.batch, -1)
    if transposed[position]:
        chain.layout = chain.layout.T
    matrix = scaled(operands[1 - position], alpha, place)
    chain.matmul(matrix.T if transposed[1 - position] else matrix, place, on_left=position == 1)
    if len(operands) > 2 and operands[2] is not None and beta != 0:
        chain.bias(scaled(operands[2], beta, place), place)
    if (alpha, beta) != (1, 1):
        chain.notes.append(f"The factors alpha and beta of {place} are multiplied into its parameters.")


def _conv(chain: Chain, given: dict[str, Any], operands: list[Any], place: str) -> None:
    """A convolution whose kernel covers its whole input, once, is a dense layer."""
    kernel, biases = operands[1], operands[2] if len(operands) > 2 else None
    window = kernel.shape[2:]
    padded = any(given.get("pads", ())) or (
        given.get("auto_pad", b"").startswith(b"SAME") and max(window) > 1
    )
    dilated = any(
        step > 1 and size > 1 for step, size in zip(given.get("dilations", ()), window, strict=False)
    )
    if padded or dilated or given.get("group", 1) != 1 or kernel.shape[1:] != chain.layout.shape[1:]:
        raise unsupported(place, "it is a real convolution, which shares its weights")
    chain.layout = chain.layout.reshape(len(chain.layout), -1)
    chain.dense(kernel.reshape(len(kernel), -1), biases, place)
    chain.layout = chain.layout.reshape(chain.layout.shape + (1,) * len(window))
    chain.notes.append("Convolutions that cover their whole input are read as dense layers.")
