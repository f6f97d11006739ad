"""Running a module as at inference, and leaving it as it was."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from exactfd.core.window import Shape
from exactfd.errors import InputError
from exactfd.formats.guards import parsing

_DROPOUTS = (
    *(functional.dropout, functional.dropout1d, functional.dropout2d, functional.dropout3d),
    *(functional.alpha_dropout, functional.feature_alpha_dropout),
)


class NoDropout(TorchFunctionMode):
    """`functional.dropout(x)` drops even in evaluation mode, unless it is told not to."""

    def __init__(self) -> None:
        super().__init__()
        self.has_met_dropout = False

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function in _DROPOUTS:
            self.has_met_dropout = True
            return args[0]
        return function(*args, **(kwargs or {}))


@contextmanager
def at_inference(module: torch.nn.Module) -> Iterator[NoDropout]:
    """Only the flags are set. A module's own `eval` may change its weights, as when it merges an adapter."""
    with ExitStack() as stack:
        for part in module.modules():
            stack.callback(setattr, part, "training", part.training)
            part.training = False
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.no_grad())
        stack.enter_context(torch.autocast(next(module.parameters()).device.type, enabled=False))
        stack.enter_context(torch.random.fork_rng(devices=[]))
        yield stack.enter_context(NoDropout())


def as_input(module: torch.nn.Module, values: np.ndarray) -> torch.Tensor:
    """With the type and on the device of the module's weights."""
    like = next(tensor for tensor in module.parameters() if tensor.is_floating_point())
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=like.dtype, device=like.device)


def named_outputs(result: Any) -> dict[str, torch.Tensor]:
    """The tensors that `forward` has returned, by position or by key, with dots between levels."""
    if isinstance(result, torch.Tensor):
        return {"0": result}
    if dataclasses.is_dataclass(result):
        result = vars(result)
    if isinstance(result, tuple | list):
        result = dict(enumerate(result))
    if not isinstance(result, Mapping):
        raise InputError(f"the module returns a {type(result).__name__}: expected tensors")
    outputs = {}
    for key, member in result.items():
        if isinstance(member, torch.Tensor):
            outputs[str(key)] = member
        elif not isinstance(member, bool | int | float | str | None):
            outputs |= {f"{key}.{inner}": tensor for inner, tensor in named_outputs(member).items()}
    return outputs


def outputs_at(module: torch.nn.Module, batch: np.ndarray) -> dict[str, torch.Tensor]:
    complaint = f"{type(module).__name__}.forward fails on a batch of shape {batch.shape}"
    with parsing(complaint), at_inference(module):
        return named_outputs(module(as_input(module, batch)))


def rows_at(module: torch.nn.Module, batch: np.ndarray, names: list[str]) -> np.ndarray:
    """The chosen outputs, with a row for each point.

    Where the module takes a batch, it gets the points as one, so that any mixing of samples shows.
    """
    singly = [outputs_at(module, point[None]) for point in batch]
    together = _outputs_or_none(module, batch) or {}
    columns = []
    for name in names:
        rows = torch.stack([outputs[name].reshape(-1) for outputs in singly])
        joint = together.get(name)
        if (
            joint is not None
            and joint.numel() == rows.numel()
            and joint.shape[1:] == singly[0][name].shape[1:]
        ):
            rows = joint.reshape(rows.shape)
        columns.append(rows.detach().cpu().double().numpy())
    return np.hstack(columns)


def trained_tensors(module: torch.nn.Module, probe: torch.Tensor) -> list[torch.Tensor]:
    """Those that a gradient reaches from any output. `detach` and `no_grad` stop it as `requires_grad` does.

    If it reaches none, the module is set up for inference, and only the flags say what was trained.
    """
    parameters = list(module.parameters())
    flagged = [tensor for tensor in parameters if tensor.requires_grad] or parameters
    try:
        with at_inference(module), torch.enable_grad():
            outputs = named_outputs(module(probe.clone()))
    except Exception:  # it runs only without gradients, or not at all, which the next run reports
        return flagged
    reached = [tensor for tensor in outputs.values() if tensor.is_leaf and tensor.requires_grad]
    pending = [tensor.grad_fn for tensor in outputs.values()]
    seen = set()
    while pending:
        node = pending.pop()
        if node is None or node in seen:
            continue
        seen.add(node)
        if hasattr(node, "variable"):
            reached.append(node.variable)
        pending += [earlier for earlier, _ in node.next_functions]
    return reached or flagged


def flat_input_shape(module: torch.nn.Module) -> Shape:
    """A module does not declare its input, so try the sizes that its matrices could take."""
    tensors = [*module.parameters(), *module.buffers()]
    sizes = sorted({size for tensor in tensors if tensor.ndim <= 2 for size in tensor.shape if size})
    working = {}
    failures = {}
    for size in sizes:
        try:
            working[size] = _shapes(outputs_at(module, np.zeros((1, size))))
        except InputError as error:
            if error.__cause__ is None:  # it ran, but what it returns will not do
                raise
            failures[size] = error
    advice = "give input_shape, the shape of one input, such as (1, 28, 28)"
    if not working:
        likeliest = next((tensor.shape[1] for tensor in tensors if tensor.ndim == 2), None)
        takes_images = any(tensor.ndim > 2 for tensor in tensors)
        cause = f"; {failures[likeliest]}" if likeliest in failures and not takes_images else ""
        raise InputError(f"the module takes no flat input that its weights suggest: {advice}{cause}")
    # A single number may run by broadcasting, and several samples in a row by a reshape.
    smallest = min(working.values())
    fitting = [size for size, shapes in working.items() if shapes == smallest]
    size = max(fitting)
    larger = _outputs_or_none(module, np.zeros((1, size + 1)))
    if len(set(fitting) - {1}) > 1 or (larger is not None and _shapes(larger) == smallest):
        raise InputError(f"the module takes inputs of several sizes: {advice}")
    return (size,)


def _outputs_or_none(module: torch.nn.Module, batch: np.ndarray) -> dict[str, torch.Tensor] | None:
    try:
        return outputs_at(module, batch)
    except InputError:
        return None


def _shapes(outputs: dict[str, torch.Tensor]) -> list[Shape]:
    return [tuple(tensor.shape) for tensor in outputs.values()]
