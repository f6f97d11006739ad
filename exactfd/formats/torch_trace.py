"""Record what a PyTorch module's forward pass does to its input.

The module is really run, so hooks, masks and branches on shapes act as they do for its user.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from exactfd.formats.chain import unsupported

# Questions whose answers do not depend on the values in a tensor.
_QUERIES = (
    *("shape", "size", "dim", "ndim", "ndimension", "numel", "nelement", "len", "stride", "is_contiguous"),
    *("dtype", "device", "layout", "is_cuda", "is_cpu", "is_nested", "is_sparse", "is_floating_point"),
    *("is_complex", "requires_grad", "grad_fn", "repr"),
)


@dataclass(frozen=True, eq=False)
class Step:
    """A value that depends on the input. Among its arguments, other such values appear as steps."""

    name: str
    place: str
    function: Any = None
    args: tuple[Any, ...] = ()
    kwargs: Any = None
    sources: tuple["Step", ...] = ()


def trace(module: Any, probe: torch.Tensor) -> dict[str, Step]:
    """The outputs that depend on the input, by key or position, each with the steps that led to it."""
    recorder = _Recorder(probe)
    with ExitStack() as stack:
        for name, part in module.named_modules():
            stack.callback(setattr, part, "training", part.training)
            part.training = False
            place = f"module {name!r} ({type(part).__name__})" if name else f"{type(part).__name__}.forward"
            stack.enter_context(part.register_forward_pre_hook(lambda *_, p=place: recorder.places.append(p)))
            stack.enter_context(part.register_forward_hook(lambda *_: recorder.leave()))
        # Gradients tell a constant that comes from parameters from a fixed one.
        with torch.set_grad_enabled(not any(p.is_inference() for p in module.parameters())), recorder:
            result = module(probe)
    if not isinstance(result, dict):
        result = dict(enumerate(result if isinstance(result, tuple | list) else [result]))
    return {str(key): step for key, value in result.items() if (step := recorder.step(value, "the output"))}


class _Recorder(TorchFunctionMode):
    def __init__(self, probe: torch.Tensor) -> None:
        super().__init__()
        self.places = ["the module"]
        # By id, with the tensor to keep that id taken, and its version to notice writes through a view.
        self._known = {id(probe): (probe, probe._version, Step("input", "the input"))}

    def leave(self) -> None:
        self.places.pop()

    def step(self, value: Any, place: str) -> Step | None:
        if id(value) not in self._known:
            return None
        _, version, step = self._known[id(value)]
        if value._version != version:
            raise unsupported(place, "it reads a tensor that was changed in place through a view")
        return step

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = function.__self__.__name__ if function.__name__ == "__get__" else function.__name__
        name = name.strip("_")
        place = f"{name} in {self.places[-1]}"
        if name in _QUERIES:
            return function(*args, **kwargs)
        steps = {id(t): step for t in _tensors((args, kwargs)) if (step := self.step(t, place))}
        sources = tuple(steps[id(t)] for t in _tensors((args, kwargs)) if id(t) in steps)
        result = function(*args, **kwargs)
        if sources:
            outputs = list(_tensors(result))
            if not outputs:
                raise unsupported(place, "it branches on, or writes into, values that depend on the input")
            given = {key: steps.get(id(value), value) for key, value in kwargs.items()}
            step = Step(name, place, function, tuple(steps.get(id(a), a) for a in args), given, sources)
            self._known.update((id(t), (t, t._version, step)) for t in outputs)
        return result


def _tensors(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, tuple | list | dict):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _tensors(member)
