"""What the names of stored tensors say, and which of them belong to the network that is meant.

A name has "/" between the levels of the dicts that held it.
"""

import re
from collections import Counter
from typing import Any

from exactfd.errors import InputError
from exactfd.formats.guards import listing

# The role of a tensor, between the parts that name its layer: fc1.weight, W2, dense/kernel:0, biases.3
ROLE = re.compile(
    r"(?P<before>.*[^a-z]|)(?:(?P<matrix>weights?|kernel|coefs?|w|(?<=\.)a)|bias(?:es)?|intercepts?|b)"
    r"(?P<after>[_.:/\d]*|_(?:in|out|input|output|hidden|h)\d*)",
    re.I,
)


def natural(name: str) -> list[Any]:
    """A sort key that puts layer 10 after layer 9."""
    parts = re.split(r"0*([0-9]+)", name)
    return [(len(part), part) if i % 2 else part for i, part in enumerate(parts)]


def is_sorted(names: list[str]) -> bool:
    """Many writers sort their keys, and the order then says nothing about the layers."""
    by_level = sorted(names, key=lambda name: name.split("/"))
    return names in (sorted(names), by_level, sorted(names, key=natural))


def named_by_position(tensors: dict[str, Any]) -> dict[str, Any]:
    """Name a plain list of matrices, each followed by its biases, as np.savez(path, *arrays) stores it."""
    if not all(re.fullmatch(r"(arr_)?[0-9]+", name) for name in tensors):
        return tensors
    named = {}
    layer = 0
    for name in sorted(tensors, key=natural):
        if len(tensors[name].shape) > 1:
            layer += 1
            role = f"W{layer}"
        else:
            role = f"b{layer}"
        named[name if role in named else role] = tensors[name]
    return named


def chosen_names(tensors: dict[str, Any], key: str | None) -> list[str]:
    """The names under a key, which must be those of one network."""
    names = list(tensors) if key is None else _under(key, list(tensors))
    matrices = [name for name in names if _is_matrix(name, tensors[name])]
    if not matrices:
        under = "" if key is None else f" under the key {key!r}"
        raise InputError(f"found no weights{under}; the keys are {listing(tensors) or 'none'}")
    homes = list(dict.fromkeys(map(home, matrices)))
    networks = homes if len(homes) > 1 else _branches(matrices)
    if len(networks) > 1:
        raise InputError(
            f"holds several networks, {listing(name.rstrip('/') for name in networks)}: choose one with "
            "--key, or list them there with commas if each feeds the next"
        )
    return [name for name in names if name.startswith(homes[0])]


def home(name: str) -> str:
    """The dict that holds a layer. Where each layer is a dict of its own, that is one level up."""
    *levels, last = name.split("/")
    if re.fullmatch(r"(?i)[a-z]+(:0)?", last):
        levels = levels[:-1]
    return "".join(f"{level}/" for level in levels)


def _under(key: str, names: list[str]) -> list[str]:
    """Those that begin with the key, or else those that have it anywhere."""
    wanted = _dotted(key)
    leading = [name for name in names if _dotted(name).startswith(wanted)]
    return leading or [name for name in names if wanted in _dotted(name)]


def _dotted(name: str) -> str:
    return f".{name.replace('/', '.').strip('.')}."


def _is_matrix(name: str, tensor: Any) -> bool:
    role = ROLE.fullmatch(name)
    return bool(role and role["matrix"] and len(tensor.shape) > 1)


def _branches(matrices: list[str]) -> list[str]:
    """Named submodules of several layers each, such as an actor and a critic."""
    paths = [re.split(r"[./]", name) for name in matrices]
    depth = 0
    for parts in zip(*paths, strict=False):
        if len(set(parts)) > 1:
            break
        depth += 1
    named = [path for path in paths if len(path) > depth and not path[depth].isdigit()]
    heads = Counter(".".join(path[: depth + 1]) for path in named)
    return [head for head, count in heads.items() if count > 1]
