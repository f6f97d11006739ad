"""The values of a graph that do not depend on its input, and which of them are weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import onnx

from exactfd.core.numbers import exact_array, exact_product
from exactfd.formats.guards import check_size, unsupported
from exactfd.formats.onnx.evaluation import check_result_size, evaluate
from exactfd.formats.onnx.model import Model, attributes, place_of
from exactfd.formats.onnx.rearrangements import moved, rearranges
from exactfd.formats.tracing import Weight

_RANDOM = ("Random", "Bernoulli", "Multinomial")
_CONVERSIONS = ("Cast", "CastLike", "DequantizeLinear", "Neg")


@dataclass(frozen=True, eq=False)
class Origin:
    """A tensor that may hold parameters: a stored one, perhaps after a change that can be undone."""

    name: str
    values: np.ndarray
    mask: np.ndarray | None = None
    free: bool = True


@dataclass(frozen=True, eq=False)
class Constant:
    """`indices` say which entry of its origin each entry is. None is all of them, in order.

    The last two fields mark the halfway results of weight normalisation: |v|, and v / |v| with |v|'s shape.
    """

    values: np.ndarray
    origin: Origin | None = None
    indices: np.ndarray | None = None
    norm_of: Origin | None = None
    direction_of: tuple[Origin, tuple[int, ...]] | None = None

    @classmethod
    def stored(cls, name: str, values: np.ndarray, free: bool = True) -> "Constant":
        return cls(values, Origin(name, values, free=free))

    @property
    def entries(self) -> np.ndarray:
        if self.indices is None:
            return np.arange(self.values.size).reshape(self.values.shape)
        return self.indices


class Folder:
    """Evaluates the nodes whose operands are all constant."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._entries = 0

    def fold(self, node: Any, operands: Sequence[Constant | None]) -> list[Constant]:
        model = self.model
        if node.op_type == "Constant":
            (value,) = attributes(node).values()
            array = model.to_array(value) if isinstance(value, onnx.TensorProto) else _typed(node, value)
            # torch stores what a module owns as initialisers, and here only what `forward` spells out.
            return [Constant.stored(node.output[0], array, free=not (model.from_torch and model.stored))]
        if node.op_type.startswith(_RANDOM) or any(attribute.HasField("g") for attribute in node.attribute):
            raise unsupported(place_of(node))
        if self._undoes_a_merger(node):
            return [Constant.stored(node.output[0], model.stored[node.input[0]])]
        arrays = [None if operand is None else operand.values for operand in operands]
        check_result_size(node, arrays, model.opsets)
        results = evaluate(node, arrays, model.opsets)
        self._entries += sum(result.size for result in results)
        check_size([self._entries], "the graph")
        first = operands[0]
        if first is not None and first.origin and first.values.dtype.kind not in "iu" and rearranges(node):
            indices = moved(node, first.entries, arrays[1:], model.opsets)
            return [Constant(result, first.origin, own) for result, own in zip(results, indices, strict=True)]
        return [_reparametrised(node, operands, result) for result in results]

    def _undoes_a_merger(self, node: Any) -> bool:
        """torch's older exporter stores equal parameters once, and names each other one by an Identity."""
        if not self.model.from_torch or node.op_type != "Identity":
            return False
        return node.input[0] in self.model.stored and "::" not in node.output[0]


def _typed(node: Any, value: Any) -> np.ndarray:
    return np.array(value, np.float32 if "float" in node.attribute[0].name else None)


def _reparametrised(node: Any, operands: Sequence[Any], result: np.ndarray) -> Constant:
    """A conversion, a scaling or a pruning mask leaves the entries of a stored tensor free."""
    kind = node.op_type
    if kind == "ReduceL2" and operands[0].indices is None:
        return Constant(result, norm_of=operands[0].origin)
    if kind not in (*_CONVERSIONS, "Mul", "Div"):
        return Constant(result)
    carrier, *others = sorted(operands, key=_unlike_weights) if kind == "Mul" else operands
    if kind == "Div" and carrier.origin and carrier.indices is None and others[0].norm_of is carrier.origin:
        return Constant(result, direction_of=(carrier.origin, others[0].values.shape))
    if kind == "Mul" and carrier.direction_of is not None:
        return _weight_normalised(carrier.direction_of, others[0], result)
    origin = carrier.origin
    if origin is None or carrier.values.shape != result.shape:
        return Constant(result)
    if kind in ("Cast", "CastLike") and np.array_equal(carrier.values, result):
        return replace(carrier, values=result)
    if carrier.indices is not None:
        return Constant(result)
    mask = origin.mask
    if kind in ("Mul", "Div"):
        (factor,) = others
        if factor.origin is None or factor.origin.name == origin.name:
            return Constant(result)
        kept = np.broadcast_to(factor.values != 0, result.shape)
        if not kept.all():
            mask = kept if mask is None else mask & kept
    return Constant(result, replace(origin, values=result, mask=mask))


def _unlike_weights(factor: Constant) -> tuple[int, bool]:
    """Of two factors, the weights are the larger, or else the one that is no mask."""
    return -factor.values.size, bool(np.isin(factor.values, (0, 1)).all())


def _weight_normalised(
    direction: tuple[Origin, tuple[int, ...]], gains: Constant, result: np.ndarray
) -> Constant:
    """g * v / |v| reaches every nearby value, if each norm has a gain of its own that is not 0."""
    origin, shape = direction
    if gains.origin is None or gains.values.shape != shape or not gains.values.all():
        return Constant(result)
    return Constant(result, replace(origin, values=result))


class Weights:
    """Turns constants into weights. Those with one origin are tied."""

    def __init__(self, roles: dict[str, str], free: Sequence[str]) -> None:
        self._roles = roles
        self._free = free
        self._made: dict[str, tuple[Origin, float, Weight]] = {}
        self.kept_fixed: list[str] = []

    def weight(self, constant: Constant, place: str, factor: float = 1) -> Weight:
        """Times a factor, which goes into the parameters."""
        origin = constant.origin
        if origin is None and "*" not in self._free:
            raise unsupported(place, "its weights are computed by nodes; --free '*' takes them as they come")
        origin = origin or Origin(f"computed{len(self._made) + 1}", constant.values)
        if origin.name not in self._made:
            values = origin.values
            if factor != 1:
                factors = exact_array(np.full(values.shape, float(factor)), place)
                values = exact_product(exact_array(values, origin.name), factors)
            self._made[origin.name] = origin, factor, Weight.of(origin.name, values, origin.free, origin.mask)
        first_origin, first_factor, weight = self._made[origin.name]
        if first_origin is not origin or first_factor != factor:
            raise unsupported(place, f"it shares {origin.name!r} with a node that scales it differently")
        return weight if constant.indices is None else weight.rearranged(lambda _: constant.indices)

    def fixed(self, constant: Constant) -> np.ndarray:
        """The values of what is taken to be no weight, though nothing in the file may say so."""
        if constant.origin is not None and self.role(constant) is None:
            self.kept_fixed.append(constant.origin.name)
        return constant.values

    def role(self, constant: Constant) -> str | None:
        """What the file says that it is. Most files do not."""
        return None if constant.origin is None else self._roles.get(constant.origin.name)

    def is_named(self, constant: Constant) -> bool:
        """Whether the file or --free calls a weight what would else be a constant, such as an offset."""
        if self.role(constant) is not None:
            return self.role(constant) != "constant"
        if constant.origin is None:
            return False
        name = constant.origin.name
        return any(name == pattern or fnmatchcase(name, pattern) for pattern in self._free if pattern != "*")
