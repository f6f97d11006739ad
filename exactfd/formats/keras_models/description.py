"""A Keras model as its JSON description has it: layers, and the calls that join them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from exactfd.formats.tracing import Weight

MODELS = ("Sequential", "Functional", "Model")
_CONSTANT = "_CONSTANT_VALUE"  # in the place of a layer's name, where Keras 2 records `1 - x`
_OWN_MODULES = ("keras", "tf_keras", "tensorflow")


@dataclass(frozen=True)
class Reference:
    """A tensor: one of the outputs of one of the calls of a layer."""

    layer: str
    call: int
    output: int


@dataclass(frozen=True)
class LayerCall:
    """The arguments of a layer, with a `Reference` for each tensor."""

    args: list[Any]
    kwargs: dict[str, Any]

    @property
    def references(self) -> list[Reference]:
        return [leaf for leaf in leaves([self.args, self.kwargs]) if isinstance(leaf, Reference)]


@dataclass(eq=False)
class Layer:
    """A layer, an operation such as `x + y`, or a model with layers of its own."""

    kind: str
    module: str
    config: dict[str, Any]
    calls: list[LayerCall]
    layers: list["Layer"]
    trainable: bool
    weights: list[Weight] = field(default_factory=list)

    @classmethod
    def of(cls, described: dict[str, Any]) -> "Layer":
        config = described["config"]
        if isinstance(config, list):  # a Sequential before Keras 2.2.3
            config = {"name": "sequential", "layers": config}
        config = {"name": described.get("name"), **config}
        kind = described["class_name"]
        trainable = config.get("trainable", True)
        layers = [cls.of(inner) for inner in config["layers"]] if kind in MODELS else []
        # A Sequential may describe one layer several times, under one name.
        by_name: dict[str, Layer] = {}
        layers = [by_name.setdefault(layer.name, layer) for layer in layers]
        calls = [_call(node) for node in described.get("inbound_nodes", [])]
        module = described.get("module") or "keras"
        return cls(kind, module, config, calls, layers, trainable)

    @property
    def name(self) -> str:
        return self.config["name"]

    @property
    def place(self) -> str:
        return f"layer {self.name!r} ({self.kind})"

    @property
    def is_standard(self) -> bool:
        """A user's own class may have a standard name, and compute anything."""
        return self.module.partition(".")[0] in _OWN_MODULES

    @property
    def is_operation(self) -> bool:
        return ".ops" in self.module

    def ends(self, side: str) -> list[Reference]:
        """A functional model's "input_layers" or "output_layers"."""
        return list(leaves(_decoded(self.config[side])))

    def freeze_nested(self) -> None:
        """In Keras 2, no layer of a frozen model is trained. In Keras 3, each layer's own flag decides."""
        for layer in self.layers:
            layer.trainable &= self.trainable
            layer.freeze_nested()

    def innermost(self) -> Iterator["Layer"]:
        """The layers that are no models, however deeply they are nested."""
        if self.kind not in MODELS:
            yield self
        for layer in self.layers:
            yield from layer.innermost()


def leaves(nested: Any) -> Iterator[Any]:
    """What nested lists and dicts hold, in the order in which Keras flattens them."""
    if isinstance(nested, dict):
        nested = [nested[key] for key in sorted(nested)]
    if isinstance(nested, list | tuple):
        for member in nested:
            yield from leaves(member)
    else:
        yield nested


def _call(node: Any) -> LayerCall:
    if isinstance(node, dict):  # Keras 3
        return LayerCall(_decoded(node["args"]), _decoded(node["kwargs"]))
    # Keras 2 has the first argument only, with the others by name in the fourth place of each tensor.
    first = node if _is_reference(node) else node[0]
    others = first[3] if len(first) > 3 else {}
    return LayerCall([_decoded(node)], _decoded(others))


def _is_reference(value: Any) -> bool:
    """Every version writes a tensor as [layer's name, call, output]."""
    return (
        isinstance(value, list) and len(value) > 2 and isinstance(value[0], str) and isinstance(value[1], int)
    )


def _decoded(value: Any) -> Any:
    if _is_reference(value):
        return value[2] if value[0] == _CONSTANT else Reference(*value[:3])
    if isinstance(value, list):
        return [_decoded(member) for member in value]
    if not isinstance(value, dict):
        return value
    match value.get("class_name"):
        case "__keras_tensor__":
            return _decoded(value["config"]["keras_history"])
        case "__tuple__":
            return tuple(_decoded(value["config"]["value"]))
        case "__numpy__" | "__tensor__":
            return value["config"]["value"]
        case "__slice__":
            return slice(*(value["config"][end] for end in ("start", "stop", "step")))
        case "__ellipsis__":
            return Ellipsis
    return {key: _decoded(member) for key, member in value.items()}
