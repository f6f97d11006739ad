"""Make a network of named tensors, which record neither the order of the layers nor the activations."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise, permutations
from typing import Any

from exactfd.core.layer import DenseLayer
from exactfd.core.limits import MAX_LAYERS
from exactfd.errors import InputError
from exactfd.formats.chain import COMPUTED_NOTE, shares, unsupported
from exactfd.formats.guards import check_size, listing
from exactfd.network import Network, check_architecture

ASSUMED_NOTE = (
    "ReLU assumed after each hidden layer and none after the last: the weights record no activation."
)
# The role of a tensor, between the parts that name its layer: fc1.weight, W2, dense/kernel:0, biases.3
_ROLE = re.compile(
    r"(?P<before>.*[^a-z]|)(?:(?P<matrix>weights?|kernel|coefs?|w)|bias(?:es)?|intercepts?|b)"
    r"(?P<after>[_.:/\d]*|_(?:in|out|input|output|hidden|h)\d*)",
    re.I,
)
_MAX_GROUPS = 6  # of layers with unlike names, whose orders are all tried


@dataclass(frozen=True)
class _Dense:
    name: str  # of the layer
    key: str  # of its weights
    weights: Any
    biases: Any

    def fits(self, transposed: bool) -> bool:
        """Whether the weights can be stored as (in, out), if `transposed`, or else as (out, in)."""
        if re.search(r"(kernel|coefs?)[_.:/\d]*$", self.key):
            return transposed
        if self.key.endswith(".weight"):
            return not transposed
        return self.biases is None or len(self.biases) == self.weights.shape[transposed]


def natural(name: str) -> list[Any]:
    """A sort key that puts layer 10 after layer 9."""
    return [(len(part), part) if i % 2 else part for i, part in enumerate(re.split(r"0*([0-9]+)", name))]


def from_tensors(tensors: dict[str, Any], key: str | None, ordered: bool) -> Network:
    """Names have "/" between levels of nesting. `ordered` says that the file kept its writer's order."""
    stored = len(tensors)
    tensors = _apply_masks(_name_by_position(tensors))
    parts = [None] if key is None else [part.strip() for part in key.split(",")]
    chosen = [_choose(tensors, part) for part in parts]
    groups = [_pair(names, tensors) for names in chosen]
    readings = [_readings(layers, ordered) for layers in groups]
    candidates = []
    for transposed in (False, True):
        orders = [reading[transposed] for reading in readings]
        if all(orders) and _chains(joined := [layer for order in orders for layer in order], transposed):
            candidates.append((joined, transposed))
    if not candidates:
        raise _misfit([layer for layers in groups for layer in layers])
    if len(candidates) > 1 and any(math.prod(layer.weights.shape) > 1 for layer in candidates[0][0]):
        raise InputError(
            "the weights fit both as (out, in) and as (in, out): "
            "name them 0.weight, 0.bias, ... for the first, or 0.kernel, 0.bias, ... for the second"
        )
    layers, transposed = candidates[0]
    notes = [ASSUMED_NOTE] + [COMPUTED_NOTE] * (len(tensors) < stored)
    if len({_family(layer.name) for layer in layers}) > 1:
        notes.append(f"The layers are taken in the order {listing(layer.key for layer in layers)}.")
    if unused := sorted(set(tensors).difference(*chosen)):
        notes.append(f"Tensors outside this network are not used: {listing(unused)}.")
    return _network(layers, transposed, notes)


def _name_by_position(tensors: dict[str, Any]) -> dict[str, Any]:
    """Name a plain list of matrices, each followed by its biases, as np.savez(path, *arrays) stores it."""
    if not all(re.fullmatch(r"(arr_)?[0-9]+", name) for name in tensors):
        return tensors
    named, layer = {}, 0
    for name in sorted(tensors, key=natural):
        layer += len(tensors[name].shape) > 1
        role = f"{'W' if len(tensors[name].shape) > 1 else 'b'}{layer}"
        named[name if role in named else role] = tensors[name]
    return named


def _apply_masks(tensors: dict[str, Any]) -> dict[str, Any]:
    """torch's pruning stores weight_orig and weight_mask in place of their product."""
    masked = {}
    for name, tensor in tensors.items():
        stem = name.removesuffix("_orig").removesuffix("_mask")
        if stem == name or not {f"{stem}_orig", f"{stem}_mask"} <= tensors.keys():
            masked[name] = tensor
        elif name.endswith("_orig"):
            check_size(tensor.shape, f"key {name!r}")
            masked[stem] = tensor * tensors[f"{stem}_mask"].reshape(tensor.shape)
    return masked


def _choose(tensors: dict[str, Any], key: str | None) -> list[str]:
    """The names that belong to the one network meant."""
    names = list(tensors)
    if key is not None:
        wanted, dotted = (
            f".{key.replace('/', '.').strip('.')}.",
            {n: f".{n.replace('/', '.')}." for n in names},
        )
        leading = [name for name in names if dotted[name].startswith(wanted)]
        names = leading or [name for name in names if wanted in dotted[name]]
    matrices = [name for name in names if _is_matrix(name, tensors[name])]
    if not matrices:
        under = "" if key is None else f" under the key {key!r}"
        raise InputError(f"found no weights{under}; the keys are {listing(tensors) or 'none'}")
    homes = list(dict.fromkeys(map(_home, matrices)))
    networks = homes if len(homes) > 1 else _branches(matrices)
    if len(networks) > 1:
        raise InputError(
            f"holds several networks, {listing(name.rstrip('/') for name in networks)}: choose one with "
            "--key, or list them there with commas if each feeds the next"
        )
    return [name for name in names if name.startswith(homes[0])]


def _is_matrix(name: str, tensor: Any) -> bool:
    return bool((role := _ROLE.fullmatch(name)) and role["matrix"] and len(tensor.shape) > 1)


def _home(name: str) -> str:
    """The dict that holds a layer. Where each layer is a dict of its own, that is one level up."""
    *levels, last = name.split("/")
    return "".join(
        f"{level}/" for level in (levels[:-1] if re.fullmatch(r"(?i)[a-z]+(:0)?", last) else levels)
    )


def _branches(matrices: list[str]) -> list[str]:
    """Named submodules of several layers each, such as an actor and a critic."""
    paths = [re.split(r"[./]", name) for name in matrices]
    depth = next(
        (i for i, parts in enumerate(zip(*paths, strict=False)) if len(set(parts)) > 1), len(paths[0])
    )
    heads = Counter(
        ".".join(path[: depth + 1]) for path in paths if path[depth:] and not path[depth].isdigit()
    )
    return [head for head, count in heads.items() if count > 1]


def _pair(names: list[str], tensors: dict[str, Any]) -> list[_Dense]:
    """Each matrix with its biases. Nothing may be left over."""
    matrices: dict[str, str] = {}
    vectors: dict[str, str] = {}
    for name in names:
        check_size(shape := tuple(tensors[name].shape), f"key {name!r}")
        role = _ROLE.fullmatch(name)
        if role is None:
            raise unsupported(f"key {name!r}", "it is no weight or bias (--key can list the layers to take)")
        if len(shape) != 2 if role["matrix"] else math.prod(shape) != max(shape, default=1):
            kind = "a convolution" if len(shape) > 2 else "a normalisation layer or a learnt activation"
            raise unsupported(f"key {name!r}", f"its shape is {shape}, as in {kind}")
        found = matrices if role["matrix"] else vectors
        if (other := found.setdefault(role["before"] + role["after"], name)) != name:
            raise InputError(f"the keys {other!r} and {name!r} name the same part of a layer")
    if lone := [name for layer, name in vectors.items() if layer not in matrices]:
        raise InputError(f"key {lone[0]!r} has no weights to go with it")
    if len(matrices) > MAX_LAYERS:
        raise InputError(f"holds {len(matrices):,} layers; the limit is {MAX_LAYERS}")
    return [
        _Dense(layer, name, tensors[name], tensors[vectors[layer]].reshape(-1) if layer in vectors else None)
        for layer, name in matrices.items()
    ]


def _family(name: str) -> str:
    """What layers that differ only in their numbers have in common."""
    return re.sub(r"[_./]*[0-9]+[_./]*", "", name).strip("_./")


def _readings(layers: list[_Dense], ordered: bool) -> list[list[_Dense]]:
    """The order of the layers if stored as (out, in), and if as (in, out). Empty where no order fits.

    Numbers in the names come first, then the file's own order, then the only order that the shapes allow.
    """
    families: dict[str, list[_Dense]] = {}
    for layer in sorted(layers, key=lambda layer: natural(layer.name.rstrip("./"))):
        families.setdefault(_family(layer.name), []).append(layer)
    queues = {family: iter(members) for family, members in families.items()}
    stored = [next(queues[_family(layer.name)]) for layer in layers]
    groups = permutations(families.values()) if len(families) <= _MAX_GROUPS else ()
    orders = [[layer for family in group for layer in family] for group in groups]
    readings = []
    for transposed in (False, True):
        fitting = [order for order in orders if _chains(order, transposed)]
        if ordered and _chains(stored, transposed):
            fitting = [stored]
        if len(fitting) > 1:
            names = listing(layer.name.strip("./") for layer in fitting[0])
            raise InputError(f"the layers {names} fit in several orders: list them in --key, with commas")
        readings.append(fitting[0] if fitting else [])
    return readings


def _chains(layers: list[_Dense], transposed: bool) -> bool:
    return all(layer.fits(transposed) for layer in layers) and all(
        a.weights.shape[transposed] == b.weights.shape[not transposed] for a, b in pairwise(layers)
    )


def _misfit(layers: list[_Dense]) -> InputError:
    shapes = listing(f"{layer.key} {'x'.join(map(str, layer.weights.shape))}" for layer in layers)
    return InputError(
        f"the shapes do not form one chain of layers: {shapes}; "
        "if there are several heads or networks, list the layers of one in --key, with commas"
    )


def _network(layers: list[_Dense], transposed: bool, notes: list[str]) -> Network:
    matrices = [layer.weights.T if transposed else layer.weights for layer in layers]
    check_architecture([matrices[0].shape[1], *(matrix.shape[0] for matrix in matrices)])
    seen = set()
    for layer in layers:  # torch saves tied weights once, under two names
        address = layer.weights.data_ptr() if hasattr(layer.weights, "data_ptr") else id(layer.weights)
        if address in seen:
            raise shares(f"key {layer.key!r}")
        seen.add(address)
    built = [
        DenseLayer.of(matrix, layer.biases, layer is not layers[-1], f"key {layer.key!r}:")
        for matrix, layer in zip(matrices, layers, strict=True)
    ]
    return Network(built, notes=notes)
