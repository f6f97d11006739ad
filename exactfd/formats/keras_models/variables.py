"""Which weights each kind of layer has, and which of them are parameters."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from exactfd.formats.keras_models.description import Layer
from exactfd.formats.tracing import Weight

STATISTICS = ("moving_mean", "moving_variance", "mean", "variance", "count")


@dataclass(frozen=True)
class Variable:
    """Variables with one `identity` are tied."""

    identity: Hashable
    values: Any
    trainable: bool


def roles(layer: Layer) -> list[str]:
    """The names of a layer's weights, in the order in which Keras keeps them."""
    config = layer.config
    bias = ["bias"] if config.get("use_bias", True) else []
    if layer.kind == "Dense" and config.get("lora_rank"):
        return ["kernel", *bias, "lora_kernel_a", "lora_kernel_b"]
    if layer.kind.startswith("SeparableConv"):
        return ["depthwise_kernel", "pointwise_kernel", *bias]
    if layer.kind == "Dense" or layer.kind.startswith(("Conv", "DepthwiseConv")):
        return ["kernel", *bias]
    if layer.kind == "BatchNormalization":
        scale = ["gamma"] if config.get("scale", True) else []
        shift = ["beta"] if config.get("center", True) else []
        return [*scale, *shift, "moving_mean", "moving_variance"]
    if layer.kind == "Normalization" and config.get("mean") is None:
        return ["mean", "variance", "count"]
    return ["alpha"] if layer.kind == "PReLU" else []


def attach(variables: dict[Layer, list[Variable]]) -> None:
    """Give each layer its weights. One that has other variables than its kind should gets none."""
    named = []
    for layer, own in variables.items():
        if len(own) == len(roles(layer)):
            named += [(layer, role, variable) for role, variable in zip(roles(layer), own, strict=True)]
    # With nothing to train, the model is a copy for inference.
    all_free = not any(variable.trainable for _, role, variable in named if role not in STATISTICS)
    weights: dict[Hashable, Weight] = {}
    for layer, role, variable in named:
        if variable.identity not in weights:
            free = all_free or variable.trainable
            weights[variable.identity] = Weight.of(f"{layer.name}/{role}", variable.values, free)
        layer.weights.append(weights[variable.identity])
