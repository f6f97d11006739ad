"""Pairing matrices with their biases, and finding the one order in which they form a chain."""

import math
import re
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

from exactfd.core.limits import MAX_LAYERS
from exactfd.errors import InputError
from exactfd.formats.guards import check_size, listing, unsupported
from exactfd.formats.weights.names import ROLE, is_sorted, natural

NEEDS_THE_MODEL = "pass the live model to exactfd.load, or export it to ONNX"
_MAX_PARTIAL_ORDERS = 4096  # searched before asking; a dozen layers with unlike names have this many


@dataclass(frozen=True)
class StoredLayer:
    """`weights` and `biases` are the names of its tensors."""

    name: str
    weights: str
    shape: tuple[int, ...]
    biases: str | None
    bias_count: int

    @property
    def family(self) -> str:
        """What layers whose names differ only in their numbers have in common."""
        return re.sub(r"[_./]*[0-9]+[_./]*", "", self.name).strip("_./")

    def fits(self, transposed: bool) -> bool:
        """Whether the weights can be stored as (in, out), if `transposed`, or else as (out, in)."""
        if re.search(r"(kernel|coefs?)[_.:/\d]*$", self.weights):
            return transposed
        if self.weights.endswith(".weight"):
            return not transposed
        return self.biases is None or self.bias_count == self.shape[transposed]

    def feeds(self, other: "StoredLayer", transposed: bool) -> bool:
        return self.shape[transposed] == other.shape[not transposed]


def find_chain(
    groups: list[list[str]], tensors: dict[str, Any], ordered: bool
) -> tuple[list[StoredLayer], bool]:
    """The layers of one group after those of another, and whether their weights are stored as (in, out).

    `ordered` says that the format keeps its writer's order.
    """
    paired = [_pair(names, tensors) for names in groups]
    chains = {}
    for transposed in (False, True):
        orders = []
        for names, layers in zip(groups, paired, strict=True):
            orders.append(_order(layers, transposed, ordered and not is_sorted(names)))
        chain = [layer for order in orders for layer in order]
        if all(orders) and _is_chain(chain, transposed):
            chains[transposed] = chain
    if not chains:
        raise _misfit([layer for layers in paired for layer in layers])
    if len(chains) > 1 and any(layer.shape != (1, 1) for layer in chains[False]):
        raise InputError(
            "the weights fit both as (out, in) and as (in, out): "
            "name them 0.weight, 0.bias, ... for the first, or 0.kernel, 0.bias, ... for the second"
        )
    transposed = min(chains)
    return chains[transposed], transposed


def _pair(names: list[str], tensors: dict[str, Any]) -> list[StoredLayer]:
    """Each matrix with its biases. Nothing may be left over."""
    matrices: dict[str, str] = {}
    vectors: dict[str, str] = {}
    for name in names:
        role = _role(name, tuple(tensors[name].shape))
        found = matrices if role["matrix"] else vectors
        other = found.setdefault(role["before"] + role["after"], name)
        if other != name:
            raise InputError(f"the keys {other!r} and {name!r} name the same part of a layer")
    for layer, name in vectors.items():
        if layer not in matrices:
            raise InputError(f"key {name!r} has no weights to go with it")
    if len(matrices) > MAX_LAYERS:
        raise InputError(f"holds {len(matrices):,} layers; the limit is {MAX_LAYERS}")
    layers = []
    for layer, name in matrices.items():
        biases = vectors.get(layer)
        bias_count = 0 if biases is None else math.prod(tensors[biases].shape)
        layers.append(StoredLayer(layer, name, tuple(tensors[name].shape), biases, bias_count))
    return layers


def _role(name: str, shape: tuple[int, ...]) -> re.Match[str]:
    place = f"key {name!r}"
    check_size(shape, place)
    role = ROLE.fullmatch(name)
    if role is None:
        raise unsupported(place, f"it is no weight or bias; list the layers in --key, {NEEDS_THE_MODEL}")
    is_vector = math.prod(shape) == max(shape, default=1)
    fits_its_role = len(shape) == 2 if role["matrix"] else is_vector
    if not fits_its_role:
        kind = "a convolution" if len(shape) > 2 else "a normalisation layer or a learnt activation"
        raise unsupported(place, f"weights alone do not record the settings of {kind}; {NEEDS_THE_MODEL}")
    return role


def _order(layers: list[StoredLayer], transposed: bool, in_writers_order: bool) -> list[StoredLayer]:
    """Empty where no order fits.

    Numbers in the names come first, then the writer's order, then the only order that the shapes allow.
    """
    if not all(layer.fits(transposed) for layer in layers):
        return []
    by_name = sorted(layers, key=lambda layer: natural(layer.name.rstrip("./")))
    positions = {re.split(r"\D", layer.name)[0] for layer in layers} - {""}
    each_has_a_position = len(positions) == len(layers)
    families: dict[str, list[StoredLayer]] = {}
    for layer in by_name:
        families.setdefault(layer.family, []).append(layer)
    if each_has_a_position or len(families) == 1:
        return by_name if _is_chain(by_name, transposed) else []
    queues = {family: iter(members) for family, members in families.items()}
    as_written = [next(queues[layer.family]) for layer in layers]
    if in_writers_order and _is_chain(as_written, transposed) and not _has_twins(as_written):
        return as_written
    orders = _interleavings(list(families.values()), transposed)
    if orders is None or len(orders) > 1:
        names = listing(layer.name.strip("./") for layer in as_written)
        raise InputError(f"the layers {names} may come in several orders: list them in --key, with commas")
    return orders[0] if orders else []


def _has_twins(layers: list[StoredLayer]) -> bool:
    """Neighbours of one shape may be applied in either order, or side by side, unless both are numbered."""
    for first, second in pairwise(layers):
        numbered = all(re.search(r"\d", layer.name) for layer in (first, second))
        if first.shape == second.shape and not numbered:
            return True
    return False


def _interleavings(families: list[list[StoredLayer]], transposed: bool) -> list[list[StoredLayer]] | None:
    """Up to two chains that keep each family in order, or None if there are too many to try."""
    if math.prod(len(family) + 1 for family in families) > _MAX_PARTIAL_ORDERS:
        return None

    @cache
    def completions(taken: tuple[int, ...], last: StoredLayer | None) -> list[list[StoredLayer]]:
        if sum(taken) == sum(map(len, families)):
            return [[]]
        found = []
        for number, family in enumerate(families):
            if taken[number] == len(family):
                continue
            layer = family[taken[number]]
            if last is None or last.feeds(layer, transposed):
                further = (*taken[:number], taken[number] + 1, *taken[number + 1 :])
                for rest in completions(further, layer):
                    found.append([layer, *rest])
        return found[:2]

    return completions((0,) * len(families), None)


def _is_chain(layers: list[StoredLayer], transposed: bool) -> bool:
    return all(first.feeds(second, transposed) for first, second in pairwise(layers))


def _misfit(layers: list[StoredLayer]) -> InputError:
    shapes = listing(f"{layer.weights} {'x'.join(map(str, layer.shape))}" for layer in layers)
    return InputError(
        f"the shapes do not form one chain of layers: {shapes}; "
        "if there are several heads or networks, list the layers of one in --key, with commas"
    )
