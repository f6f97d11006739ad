"""The network that a live `torch.nn.Module` computes."""

from typing import Any

import numpy as np
import torch

from exactfd.errors import InputError
from exactfd.formats.chain import COMPUTED_NOTE, DROPOUT_NOTE, ENDINGS, Chain, joins, shares, unsupported
from exactfd.formats.guards import choose_output, parsing
from exactfd.formats.torch_trace import Step, trace
from exactfd.network import Network

_REARRANGEMENTS = (
    *("view", "reshape", "flatten", "unflatten", "ravel", "squeeze", "unsqueeze"),
    *("t", "T", "mT", "transpose", "permute", "getitem"),
)
_COPIES = ("contiguous", "clone", "detach", "data", "cpu", "float", "double", "half", "bfloat16", "as_tensor")
_PRODUCTS = {"matmul": False, "mm": False, "mv": False, "rmatmul": True}
# The operator, and whether the arguments come in reverse order.
_ARITHMETIC = {
    prefix + name: (operator, prefix == "r")
    for operator, aliases in {
        "add": (),
        "sub": ("subtract",),
        "mul": ("multiply",),
        "div": ("truediv",),
    }.items()
    for name in (operator, *aliases)
    for prefix in ("", "i", "r")
}


def from_module(module: Any, key: str | None) -> Network:
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"expected a torch.nn.Module or a state dict, not a {type(module).__name__}")
    if any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
        raise InputError("a TorchScript module cannot be followed: pass the module that it was made from")
    # Compiled code and random numbers escape the trace, but they would show as constants that change.
    with torch.inference_mode(False):
        first, second = (_network(module, key, seed) for seed in (0, 1))
    pairs = zip(first.layers, second.layers, strict=False)
    same_maps = (first.input_map, first.output_map) == (second.input_map, second.output_map)
    if not same_maps or not all(np.array_equal(a.matrix, b.matrix) for a, b in pairs):
        raise unsupported(
            f"{type(module).__name__}.forward", "its constants change from one call to the next"
        )
    return first


def _network(module: Any, key: str | None, seed: int) -> Network:
    inputs, outputs = _run(module, seed)
    step, steps = outputs[choose_output(list(outputs), key)], []
    while step.sources:
        if len(step.sources) > 1:
            raise joins(step.place)
        steps.append(step)
        step = step.sources[0]
    chain = Chain((1, inputs))
    used: set[int] = set()
    for step in reversed(steps):
        with parsing(f"{step.place} cannot be followed"):
            _apply(chain, step, used)
    return chain.network()


def _run(module: Any, seed: int) -> tuple[int, dict[str, Step]]:
    """A module does not declare its number of inputs, so try those that its matrices could take."""
    tensors = [(name, t) for name, t in module.state_dict().items() if isinstance(t, torch.Tensor)]
    matrices = [t for _, t in tensors if t.ndim == 2 and t.is_floating_point()]
    failures = []
    for inputs, like in {t.shape[axis]: t for axis in (1, 0) for t in matrices}.items():
        probe = torch.randn(1, inputs, generator=torch.Generator().manual_seed(seed)).to(like)
        try:
            with parsing(f"{type(module).__name__}.forward fails on a batch of one flat input"):
                return inputs, trace(module, probe)
        except InputError as error:
            if error.__cause__ is None:  # it ran, and did something that cannot be analysed
                raise
            failures.append(error)
    if kernels := [name for name, t in tensors if t.ndim > 2]:
        raise unsupported(f"parameter {kernels[0]!r}", "it belongs to a convolution")
    raise failures[0] if failures else InputError("the model has no dense layer")


def _apply(chain: Chain, step: Step, used: set[int]) -> None:
    name, place, args, options = step.name, step.place, step.args, step.kwargs
    first = isinstance(args[0] if args else options.get("input"), Step)
    if name == "linear" and first:
        given = dict(zip(("input", "weight", "bias"), args, strict=False)) | options
        chain.dense(_weights(chain, given["weight"], used, place), given.get("bias"), place)
    elif name in _PRODUCTS and len(args) == 2:
        chain.matmul(_weights(chain, args[first], used, place), place, on_left=first == _PRODUCTS[name])
    elif name == "addmm" and not first and not options:
        on_left = isinstance(args[2], Step)
        chain.matmul(_weights(chain, args[1 if on_left else 2], used, place), place, on_left)
        chain.bias(args[0], place)
    elif name in _ARITHMETIC and len(args) == 2 and not options:
        operator, reverse = _ARITHMETIC[name]
        learnt = isinstance(args[first], torch.nn.Parameter) or getattr(args[first], "requires_grad", False)
        chain.arithmetic(operator, args[first], place, reflected=first == reverse, fixed=not learnt)
    elif not first:
        raise unsupported(place)
    elif name in _REARRANGEMENTS:
        layout = step.function(torch.from_numpy(chain.layout.copy()), *args[1:], **options).numpy()
        if not np.array_equal(np.sort(layout, axis=None), np.arange(chain.width)):
            raise unsupported(place, "it drops or repeats entries")
        chain.layout = layout
    elif name == "relu" or name in ENDINGS:
        chain.activation(name, place)
    elif name in ("clamp", "clip", "clamp_min") and _is_relu(args[1:], options):
        chain.activation("relu", place)
    elif name == "neg":
        chain.affine(-1, 0, place)
    elif name in ("dropout", "alpha_dropout"):
        chain.notes.append(DROPOUT_NOTE)
    elif name not in _COPIES and not (name in ("to", "type") and _stays_real(step)):
        raise unsupported(place)


def _weights(chain: Chain, weights: Any, used: set[int], place: str) -> Any:
    if weights.data_ptr() in used:
        raise shares(place)
    used.add(weights.data_ptr())
    if not (weights if weights._base is None else weights._base).is_leaf:
        chain.notes.append(COMPUTED_NOTE)
    return weights


def _is_relu(args: tuple[Any, ...], options: dict[str, Any]) -> bool:
    bounds = dict(zip(("min", "max"), args, strict=False)) | options
    return isinstance(bounds.get("min"), int | float) and bounds["min"] == 0 and bounds.get("max") is None


def _stays_real(step: Step) -> bool:
    return step.function(torch.zeros(1), *step.args[1:], **step.kwargs).is_floating_point()
