"""The files that `save_weights` writes. They name the layers, but hold no settings and no wiring."""

import re
from collections import Counter

from exactfd.core.graph import Graph
from exactfd.core.steps import Clip, LeakyRelu, Relu
from exactfd.errors import InputError
from exactfd.formats.guards import unsupported
from exactfd.formats.keras_models.hdf5 import Hdf5, strings
from exactfd.formats.reading import Options, Reading
from exactfd.formats.weights.state_dict import from_tensors

_TRAINING_STATE = re.compile(r"(optimizer|metrics)/|.*/seed_generator/")
# By their names, these layers leave a chain of dense layers as it is.
_HARMLESS = re.compile(r"input|drop|noise|flatten|reshape|identity|activity_regularization|activation")
_ADVICE = "weights alone do not say what it does; save the whole model, as .keras"


def read_weights(file: Hdf5, options: Options) -> Reading:
    is_keras_2 = "layer_names" in file.attributes
    paths, weightless = _keras_2_layout(file) if is_keras_2 else _keras_3_layout(file)
    listed = Counter(map(_activation_kind, weightless))
    if listed["softmax"] and options.softmax is None:
        raise InputError("the file lists a softmax layer: add --softmax if it comes last, or --logits")
    tensors = {name.replace("/", "."): file.read(path) for name, path in paths.items()}
    reading = from_tensors(tensors, options, ordered=is_keras_2)
    if options.key is None:
        _check_listed(listed, reading.graph)
    return reading


def _keras_2_layout(file: Hdf5) -> tuple[dict[str, str], list[str]]:
    """The path of each tensor by its name, and the layers that have none."""
    paths = {}
    weightless = []
    positions: dict[str, int] = {}
    for layer in strings(file.attributes["layer_names"]):
        listed = file.listed_weights(layer)
        if not listed:
            weightless.append(layer)
        for path in listed:
            owner = path.rpartition("/")[0]  # a nested model lists the weights of several layers
            position = positions.setdefault(owner, len(positions))
            paths[f"{position}{path.removeprefix(layer)}"] = path
    return paths, weightless


def _keras_3_layout(file: Hdf5) -> tuple[dict[str, str], list[str]]:
    """Keras 3 names a layer by its class, and numbers its variables."""
    paths = {}
    for path in file.arrays:
        if _TRAINING_STATE.match(path):
            continue
        if re.search(r"layers/(?!dense(_\d+)?/)\w+/vars/", path):
            raise unsupported(f"layer {path.partition('/vars/')[0]!r}", _ADVICE)
        name = re.sub(r"/vars/0$", "/kernel", path)
        paths[re.sub(r"/vars/1$", "/bias", name)] = path
    weightless = []
    for group in file.groups:
        layer = group.removesuffix("/vars")
        if layer == group or _TRAINING_STATE.match(group) or f"{layer}/layers" in file.groups:
            continue
        if not any(path.startswith(f"{layer}/") for path in paths.values()):
            weightless.append(layer.rpartition("/")[2])
    return paths, weightless


def _activation_kind(layer: str) -> str | None:
    """Of a layer that has no weights, by its name."""
    name = layer.lower().replace("re_lu", "relu")
    for kind in ("leaky", "relu", "softmax"):
        if kind in name:
            return kind
    if not _HARMLESS.search(name):
        raise unsupported(f"layer {layer!r}", _ADVICE)
    return None


def _check_listed(listed: Counter[str | None], graph: Graph) -> None:
    """Each activation layer in the file must be among those that the user gave."""
    given = Counter(type(step) for step in graph.steps)
    gates = given[Relu] + given[LeakyRelu] + given[Clip]  # a ReLU layer may have a slope or a cap
    if listed["leaky"] > given[LeakyRelu] or listed["leaky"] + listed["relu"] > gates:
        raise InputError(
            f"the file lists {listed['relu']} ReLU and {listed['leaky']} leaky ReLU layers, which "
            "--activation does not account for: correct it, or save the whole model, as .keras"
        )
