"""A network of version 1 is a chain of dense layers."""

from typing import Any

from exactfd.checker.migration.lists import Json
from exactfd.checker.reading import Fields, choice, flag, items, need


def network_to_version_2(value: Any) -> Json:
    old = Fields(value, "layers", "output_relu input_map output_map clamp format version notes")
    old.read("format", choice, "exactfd-network")
    old.read("version", choice, 1)
    output_relu = old.read("output_relu", flag, default=False)
    layers = old.each("layers", Fields, "weights", "biases relu")
    need(layers, "the network has no layers")
    tensors = []
    steps: list[Json] = []

    def add_step(kind: str, name: str, **held: str) -> None:
        source = steps[-1]["name"] if steps else "input"
        steps.append({"kind": kind, "name": name, "sources": [source], **held})

    for number, layer in enumerate(layers, 1):
        names = {key: f"layer{number}.{key}" for key in ("weights", "biases") if key in layer}
        tensors += [{"name": name, "values": layer[key]} for key, name in names.items()]
        add_step("dense", f"layer{number}", **names)
        if number < len(layers):
            relu = layer.read("relu", flag, default=True)
        else:
            relu = layer.read("relu", choice, output_relu, default=output_relu)
        if relu:
            add_step("relu", f"relu{number}")
    first_weights = layers[0].read("weights", items)
    need(first_weights, "the first layer has no weights")
    return {
        "format": "exactfd-network",
        "version": 2,
        "input_shape": [len(items(first_weights[0]))],
        "tensors": tensors,
        "steps": steps,
        **{key: old[key] for key in ("input_map", "output_map", "clamp", "notes") if key in old},
    }
