"""What each kind of Keras layer computes."""

import re
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from exactfd.core.window import OUTSIDE
from exactfd.errors import InputError
from exactfd.formats.guards import unsupported
from exactfd.formats.keras_models.description import Layer, LayerCall, leaves
from exactfd.formats.keras_models.variables import roles
from exactfd.formats.reading import DROPOUT_NOTE
from exactfd.formats.tracing import Traced, Weight
from exactfd.formats.tracing import operations as ops

_NOISE = ("Dropout", "SpatialDropout", "GaussianNoise", "GaussianDropout", "AlphaDropout")
_IDENTITIES = ("InputLayer", "Identity", "ActivityRegularization")
_SPATIAL = (
    *("Conv", "DepthwiseConv", "SeparableConv", "ZeroPadding", "Cropping", "UpSampling"),
    *("MaxPooling", "AveragePooling", "GlobalMaxPooling", "GlobalAveragePooling"),
)
_OPERATORS = {
    **{"Add": "add", "Subtract": "sub", "Multiply": "mul", "Divide": "div", "TrueDivide": "div"},
    **{"Maximum": "max", "Minimum": "min"},
}
# The names that Keras 2 records for arithmetic on tensors.
_TENSORFLOW_OPERATORS = {
    **{"__operators__.add": "add", "math.add": "add", "math.subtract": "sub", "math.multiply": "mul"},
    **{"math.truediv": "div", "math.maximum": "max", "math.minimum": "min"},
}
_LEAST_DEVIATION = 1e-7  # keras.backend.epsilon()
_LEAKY_RELU_SLOPE = 0.2  # of the activation that is given by name


def apply(layer: Layer, call: LayerCall) -> Traced:
    """`call` has a traced tensor in the place of each reference."""
    if not layer.is_standard:
        raise unsupported(layer.place, "its code is not in the file")
    if layer.is_operation or layer.kind == "TFOpLambda":
        return _operation(layer, call)
    tensors = list(leaves(call.args))
    if layer.kind in _OPERATORS:
        return _combined(_OPERATORS[layer.kind], tensors, layer.place)
    if layer.kind == "Average":
        return ops.arithmetic("div", _combined("add", tensors, layer.place), len(tensors), layer.place)
    if layer.kind == "Concatenate":
        return ops.concatenate(tensors, layer.config["axis"], layer.place)
    if len(tensors) > 1 or call.kwargs.get("mask") is not None:
        raise unsupported(layer.place)
    if layer.kind == "BatchNormalization" and call.kwargs.get("training"):
        raise unsupported(layer.place, "it is called with training=True, and so mixes the samples of a batch")
    return _of_one_tensor(layer, tensors[0])


def _combined(operator: str, tensors: list[Traced], place: str) -> Traced:
    if len({tensor.ndim for tensor in tensors}) > 1:
        raise unsupported(place, "its inputs differ in their number of axes")
    if operator in ("max", "min"):
        return ops.extremum(operator, tensors, place)
    return reduce(lambda a, b: ops.arithmetic(operator, a, b, place), tensors)


def _operation(layer: Layer, call: LayerCall) -> Traced:
    """Arithmetic or indexing that is written on the tensors themselves."""
    place = layer.place
    if layer.kind == "TFOpLambda":
        operator = _TENSORFLOW_OPERATORS.get(layer.config["function"])
        if operator is None or "y" not in call.kwargs:
            raise unsupported(place)
        return ops.arithmetic(operator, call.args[0], call.kwargs["y"], place)
    if layer.kind in _OPERATORS and len(call.args) == 2:
        return ops.arithmetic(_OPERATORS[layer.kind], call.args[0], call.args[1], place)
    x = call.args[0]
    match layer.kind:
        case "Relu" | "Relu6" | "Sigmoid" | "Tanh" | "Exp":
            return _activation(layer.kind.lower(), x, place)
        case "Negative":
            return ops.arithmetic("mul", x, -1, place)
        case "Absolute" | "Abs":
            return ops.absolute(x, place)
        case "Concatenate":
            return ops.concatenate(x, layer.config["axis"], place)
        case "GetItem":
            index = call.args[1]
            index = tuple(index) if isinstance(index, list) else index  # JSON has no tuples
            return ops.rearrange(x, lambda layout: layout[index], place)
    raise unsupported(place)


def _of_one_tensor(layer: Layer, x: Traced) -> Traced:
    config = layer.config
    place = layer.place
    kind = re.sub(r"[123]D$", "", layer.kind)
    if kind in _SPATIAL:
        return _activation(config.get("activation"), _spatial(kind, layer, x), place)
    if kind in _NOISE:
        x.trace.notes.append(DROPOUT_NOTE)
        return x
    if kind in _IDENTITIES:
        return x
    match kind:
        case "Dense":
            return _activation(config.get("activation"), _dense(layer, x), place)
        case "Activation":
            return _activation(config["activation"], x, place)
        case "ReLU":
            return _relu(layer, x)
        case "LeakyReLU":
            return ops.leaky_relu(x, config.get("negative_slope", config.get("alpha")), place)
        case "PReLU":
            return ops.leaky_relu(x, _weights(layer)["alpha"], place)
        case "Softmax":
            return ops.activation("softmax", x, place, config.get("axis", -1))
        case "BatchNormalization":
            return _batch_norm(layer, x)
        case "Normalization":
            return _normalisation(layer, x)
        case "Rescaling":
            scaled = ops.arithmetic("mul", x, config["scale"], place)
            return ops.arithmetic("add", scaled, config.get("offset", 0), place)
        case "Flatten":
            if config.get("data_format") == "channels_first":
                x = _moved(x, 1, -1, place)
            return ops.rearrange(x, lambda layout: layout.reshape(len(layout), -1), place)
        case "Reshape":
            return ops.rearrange(
                x, lambda layout: layout.reshape(len(layout), *config["target_shape"]), place
            )
        case "Permute":
            return ops.rearrange(x, lambda layout: layout.transpose(0, *config["dims"]), place)
        case "RepeatVector":
            return ops.rearrange(x, lambda layout: layout[:, None].repeat(config["n"], 1), place)
    raise unsupported(place)


def _weights(layer: Layer) -> dict[str, Weight]:
    if not layer.weights and "lora_kernel_a" in roles(layer):
        raise unsupported(layer.place, "saving merged its adapter into its kernel; pass the live model")
    if not layer.weights:
        raise InputError(f"{layer.place} lacks its weights, or is quantised")
    return dict(zip(roles(layer), layer.weights, strict=True))


def _moved(x: Traced, source: int, destination: int, place: str) -> Traced:
    return ops.rearrange(x, lambda layout: np.moveaxis(layout, source, destination), place)


def _activation(name: Any, x: Traced, place: str) -> Traced:
    match name:
        case None:
            return x
        case "relu6":
            return ops.clip(x, 0, 6, place)
        case "hard_tanh":
            return ops.clip(x, -1, 1, place)
        case "leaky_relu":
            return ops.leaky_relu(x, _LEAKY_RELU_SLOPE, place)
        case "exponential":
            return ops.activation("exp", x, place)
        case str():
            return ops.activation(name, x, place)
        case {"class_name": "ReLU" | "LeakyReLU" | "Softmax"}:
            return apply(Layer.of(name), LayerCall([x], {}))
    raise unsupported(place, "its activation is a function of its own")


def _relu(layer: Layer, x: Traced) -> Traced:
    config = layer.config
    if config.get("threshold"):
        raise unsupported(layer.place, "it has a threshold, at which it may jump")
    slope = config.get("negative_slope")
    if not slope:
        return ops.clip(x, 0, config.get("max_value"), layer.place)
    capped = ops.clip(x, None, config.get("max_value"), layer.place)
    return ops.leaky_relu(capped, slope, layer.place)


def _dense(layer: Layer, x: Traced) -> Traced:
    weights = _weights(layer)
    y = ops.dense(x, weights["kernel"].T, weights.get("bias"), layer.place)
    if "lora_kernel_a" not in weights:
        return y
    rank = layer.config["lora_rank"]
    factor = Fraction(layer.config.get("lora_alpha") or rank) / rank
    adapter = ops.matmul(x, weights["lora_kernel_a"], layer.place)
    adapter = ops.matmul(adapter, weights["lora_kernel_b"], layer.place)
    return ops.arithmetic("add", y, ops.arithmetic("mul", adapter, factor, layer.place), layer.place)


def _batch_norm(layer: Layer, x: Traced) -> Traced:
    weights = _weights(layer)
    axes = np.ravel(layer.config["axis"]).tolist()
    if len(axes) > 1:
        raise unsupported(layer.place, "it normalises along several axes")
    statistics = weights["moving_mean"], weights["moving_variance"]
    learnt = weights.get("gamma"), weights.get("beta")
    return ops.batch_norm(x, *statistics, *learnt, layer.config["epsilon"], layer.place, axes[0])


def _normalisation(layer: Layer, x: Traced) -> Traced:
    config = layer.config
    place = layer.place
    axes = {axis % x.ndim for axis in np.ravel(config.get("axis") or []).tolist()}
    shape = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]

    def statistic(name: str) -> np.ndarray:
        given = config.get(name)
        values = np.asarray(_weights(layer)[name].values if given is None else given, np.float32)
        return values.reshape(shape if values.size > 1 else ())

    mean = statistic("mean")
    deviation = np.maximum(np.sqrt(statistic("variance")), _LEAST_DEVIATION)  # rounded, as Keras rounds it
    if config.get("invert"):
        return ops.arithmetic("add", ops.arithmetic("mul", x, deviation, place), mean, place)
    return ops.arithmetic("div", ops.arithmetic("sub", x, mean, place), deviation, place)


def _spatial(kind: str, layer: Layer, x: Traced) -> Traced:
    """A layer that works on images, whose channels come last unless it says otherwise."""
    if layer.config.get("data_format") == "channels_first":
        return _with_channels_first(kind, layer, x)
    y = _with_channels_first(kind, layer, _moved(x, -1, 1, layer.place))
    return _moved(y, 1, -1, layer.place)


def _with_channels_first(kind: str, layer: Layer, x: Traced) -> Traced:
    config = layer.config
    place = layer.place
    match kind:
        case "Conv":
            weights = _weights(layer)
            kernel = weights["kernel"].rearranged(_filters_first)
            return _convolution(layer, x, kernel, weights.get("bias"), config.get("groups", 1))
        case "DepthwiseConv":
            weights = _weights(layer)
            kernel = weights["kernel"].rearranged(_depthwise_filters)
            return _convolution(layer, x, kernel, weights.get("bias"), groups=x.shape[1])
        case "SeparableConv":
            weights = _weights(layer)
            kernel = weights["depthwise_kernel"].rearranged(_depthwise_filters)
            x = _convolution(layer, x, kernel, None, groups=x.shape[1])
            kernel = weights["pointwise_kernel"].rearranged(_filters_first)
            return ops.convolution(x, kernel, weights.get("bias"), place)
        case "MaxPooling" | "AveragePooling":
            reduction = "max" if kind == "MaxPooling" else "average"
            window = {"stride": config["strides"], "padding": config["padding"]}
            return ops.pool(reduction, x, config["pool_size"], place, **window, count_padding=False)
        case "GlobalMaxPooling" | "GlobalAveragePooling":
            reduction = "max" if kind == "GlobalMaxPooling" else "mean"
            return ops.reduce(reduction, x, range(2, x.ndim), config.get("keepdims", False), place)
    return ops.rearrange(x, lambda layout: _resized(kind, layer, layout), place)


def _filters_first(kernel: np.ndarray) -> np.ndarray:
    """From (*window, in, out) to (out, in, *window)."""
    return np.moveaxis(kernel, (-1, -2), (0, 1))


def _depthwise_filters(kernel: np.ndarray) -> np.ndarray:
    """From (*window, channels, filters for each) to (out, 1, *window)."""
    return _filters_first(kernel.reshape(*kernel.shape[:-2], 1, -1))


def _convolution(layer: Layer, x: Traced, kernel: Weight, biases: Weight | None, groups: int) -> Traced:
    config = layer.config
    padding = config["padding"]
    dilation = config.get("dilation_rate", 1)
    if padding == "causal":
        padding = [(np.ravel(dilation)[0] * (kernel.shape[-1] - 1), 0)]
    return ops.convolution(x, kernel, biases, layer.place, config["strides"], padding, dilation, groups)


def _resized(kind: str, layer: Layer, layout: np.ndarray) -> np.ndarray:
    """Padded, cropped or enlarged."""
    config = layer.config
    axes = range(2, layout.ndim)
    if kind == "UpSampling":
        if config.get("interpolation", "nearest") != "nearest":
            raise unsupported(layer.place, "it interpolates")
        for axis, factor in zip(axes, np.ravel(config["size"]), strict=True):
            layout = layout.repeat(factor, axis)
        return layout
    sides = np.broadcast_to(config["padding" if kind == "ZeroPadding" else "cropping"], (len(axes), 2))
    if kind == "ZeroPadding":
        return np.pad(layout, [(0, 0), (0, 0), *sides], constant_values=OUTSIDE)
    for axis, (before, after) in zip(axes, sides, strict=True):
        layout = layout.take(range(before, layout.shape[axis] - after), axis)
    return layout
