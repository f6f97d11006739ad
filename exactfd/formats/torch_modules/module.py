"""The network that a live `torch.nn.Module` computes."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from exactfd.core.graph import checked_shape
from exactfd.errors import InputError
from exactfd.formats.guards import chosen_outputs, listing, parsing
from exactfd.formats.reading import DROPOUT_NOTE, FLOAT32_PRECISION, Options, Reading
from exactfd.formats.torch_modules import running
from exactfd.formats.torch_modules.recorder import Recorder
from exactfd.formats.tracing import Traced


def from_module(module: Any, options: Options) -> Reading:
    options.refuse("activation")
    module = getattr(module, "_orig_mod", module)  # what torch.compile has wrapped
    _check_module(module)
    shape = checked_shape(options.input_shape or running.flat_input_shape(module), "input_shape")
    probe = running.as_input(module, np.random.default_rng(0).normal(size=(1, *shape)))
    recorder = Recorder(module, probe, running.trained_tensors(module, probe))
    with parsing(f"{type(module).__name__}.forward fails on a batch of shape {tuple(probe.shape)}"):
        outputs = running.named_outputs(_record(module, probe, recorder))
    names = [name for name, tensor in outputs.items() if not recorder.memory.is_constant(tensor)]
    if options.key is None:  # a predicted label beside its scores is left out
        names = [name for name in names if outputs[name].is_floating_point()] or names
    chosen = [names[number] for number in chosen_outputs(names, options.key)]
    traced = [_output(recorder, outputs[name], name, len(chosen) > 1) for name in chosen]

    def run(points: np.ndarray) -> np.ndarray:
        return running.rows_at(module, points.reshape(len(points), *shape), chosen)

    # Never below float32's, since a module may hold constants of that type.
    precision = max(torch.finfo(probe.dtype).eps, FLOAT32_PRECISION)
    reading = recorder.trace.finish(*traced, run=run, precision=precision)
    return _with_unused_noted(reading, recorder)


def _check_module(module: Any) -> None:
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"expected a torch.nn.Module or a state dict, not a {type(module).__name__}")
    for name, tensor in module.named_parameters():
        if torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
            raise InputError(f"parameter {name!r} has no values yet: load them, or run the module once")
    if not any(tensor.is_floating_point() for tensor in module.parameters()):
        raise InputError(
            "the module has no parameters that are floats: it may be quantised, or frozen to a script"
        )


def _record(module: torch.nn.Module, probe: torch.Tensor, recorder: Recorder) -> Any:
    """What `forward` returns, with the recorder watching."""
    with ExitStack() as stack:
        for name, part in module.named_modules():
            if name and not isinstance(part, torch.jit.ScriptModule):  # a script takes no hooks
                _name_while_running(part, f"module {name!r} ({type(part).__name__})", recorder.places, stack)
        with running.at_inference(module) as dropout, _WeightNorm(recorder), recorder:
            result = module(probe)
    if dropout.has_met_dropout:
        recorder.trace.notes.append(DROPOUT_NOTE)
    return result


def _name_while_running(part: torch.nn.Module, place: str, places: list[str], stack: ExitStack) -> None:
    def enter(*_: Any) -> None:
        places.append(place)

    def leave(*_: Any) -> None:
        places.pop()

    stack.enter_context(part.register_forward_pre_hook(enter, prepend=True))
    stack.enter_context(part.register_forward_hook(leave, always_call=True))


class _WeightNorm(TorchFunctionMode):
    """Weight normalisation is seen here, before torch resolves it into norms and quotients."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        if function is torch._weight_norm:
            with torch.utils._python_dispatch._disable_current_modes():
                self._recorder.weight_norm(result, args[0], args[1])
        return result


def _output(recorder: Recorder, tensor: torch.Tensor, name: str, has_others: bool) -> Traced:
    try:
        return recorder.traced(tensor, "the output")
    except InputError as error:
        if not has_others:
            raise
        raise InputError(f"{error}; choose other outputs than {name!r} with the key") from None


def _with_unused_noted(reading: Reading, recorder: Recorder) -> Reading:
    used = set(reading.graph.tensors) | recorder.reparametrised_names
    unused = [name for name in recorder.parameter_names if name not in used]
    if not unused:
        return reading
    return reading.with_notes([f"Parameters that no output depends on are not counted: {listing(unused)}."])
