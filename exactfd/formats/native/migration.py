"""From version 1, a list of dense layers, to version 2. It is also the short way to type a dense chain."""

from typing import Any

from exactfd.errors import InputError
from exactfd.formats.native.members import a_flag, a_list, check_keys
from exactfd.formats.native.schema import FORMAT

_UNCHANGED = ("input_map", "output_map", "clamp", "notes")


def from_version_1(stored: Any) -> dict[str, Any]:
    check_keys(stored, "the network", ["layers"], ["output_relu", *_UNCHANGED, "format", "version"])
    layers = a_list(stored["layers"], '"layers"')
    if not layers:
        raise InputError("a network needs a list of one or more layers")
    output_relu = a_flag(stored.get("output_relu", False), '"output_relu"')
    steps = []
    for number, layer in enumerate(layers, 1):
        check_keys(layer, f"layer {number}", ["weights"], ["biases", "relu"])
        step: dict[str, Any] = {"kind": "dense", "name": f"layer{number}"}
        step["weights"] = a_list(layer["weights"], f"layer {number} weights")
        if layer.get("biases") is not None:
            step["biases"] = a_list(layer["biases"], f"layer {number} biases")
        steps.append(step)
        relu = a_flag(layer.get("relu", number < len(layers) or output_relu), f"layer {number} relu")
        if relu:
            steps.append({"kind": "relu", "name": f"relu{number}"})
    if "output_relu" in stored and relu != output_relu:
        raise InputError('"output_relu" contradicts the "relu" of the last layer')
    first_rows = layers[0]["weights"]
    if not first_rows or not isinstance(first_rows[0], list):
        raise InputError("layer 1 weights: expected a row for each neuron")
    migrated = {"format": FORMAT, "version": 2, "input_shape": [len(first_rows[0])], "steps": steps}
    return migrated | {key: stored[key] for key in _UNCHANGED if key in stored}
