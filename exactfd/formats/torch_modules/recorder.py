"""Watching the primitive operators of a forward pass, and labelling what each one writes."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from exactfd.errors import InputError
from exactfd.formats.guards import check_size, parsing, unsupported
from exactfd.formats.torch_modules.call import Call
from exactfd.formats.torch_modules.expressions import Expression
from exactfd.formats.torch_modules.linear import Linear, as_expression
from exactfd.formats.torch_modules.memory import CONSTANT, Content, Memory
from exactfd.formats.torch_modules.operators import RULES
from exactfd.formats.torch_modules.parameters import StandIns, plain_name, unknown_parametrisation
from exactfd.formats.tracing import Trace, Traced, Weight
from exactfd.formats.weight_norm import WEIGHT_NORM_NOTE, normalised

# These only move numbers, so they can be run on the labels.
_MOVES = {
    *("clone", "copy", "to_copy", "cat", "stack", "repeat", "flip", "roll", "triu", "tril", "diag_embed"),
    *("index", "unsafe_index", "index_select", "gather", "take", "masked_select", "where"),
    *("index_put", "index_copy", "index_fill", "scatter", "masked_fill", "fill", "zero"),
    *("constant_pad_nd", "im2col", "pixel_shuffle", "pixel_unshuffle", "channel_shuffle"),
    *(f"{kind}{axes}d" for kind in ("reflection_pad", "replication_pad") for axes in (1, 2, 3)),
    *(f"{kind}{axes}d" for kind in ("upsample_nearest", "upsample_nearest_exact") for axes in (1, 2, 3)),
}
# These read a tensor's shape or give a view of it, and compute nothing from its numbers.
_IDLE = {
    *("unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "assert_tensor_metadata"),
    *("empty_like", "zeros_like", "ones_like", "full_like"),
    *("new_empty", "new_empty_strided", "new_zeros", "new_ones", "new_full"),
}


class Recorder(TorchDispatchMode):
    """`places` has the modules that are running, with the innermost last."""

    def __init__(self, module: torch.nn.Module, probe: torch.Tensor, trained: list[torch.Tensor]) -> None:
        super().__init__()
        self.trace = Trace(probe.shape)
        self.memory = Memory()
        self.places = [f"{type(module).__name__}.forward"]
        self.parameter_names: list[str] = []
        self._stand_ins = StandIns()
        self.memory.write(probe, self.trace.input)
        named = [(name, tensor) for name, tensor in module.named_parameters() if tensor.is_floating_point()]
        check_size([sum(tensor.numel() for _, tensor in named)], "the module")
        self._trained = set(trained)
        # Of tensors that share their memory, a trained one comes first, since it moves the others.
        for name, tensor in sorted(named, key=lambda pair: pair[1] not in self._trained):
            self._add_parameter(plain_name(name), tensor)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # else torch imports its compiler, which takes seconds

    @property
    def reparametrised_names(self) -> set[str]:
        return self._stand_ins.replaced_names

    def traced(self, tensor: torch.Tensor, place: str) -> Traced:
        linear = Linear(self.trace, self._stand_ins, place)
        return linear.traced(self.memory.read(tensor, linear, place))

    def weight_norm(self, result: torch.Tensor, direction: torch.Tensor, length: torch.Tensor) -> None:
        """Label the result of `torch._weight_norm`, which as a whole keeps the dimension."""
        call = self._call("weight_norm", {"direction": direction, "length": length})

        def rule() -> Expression:
            v = call.operand("direction")
            g = call.operand("length")
            if not isinstance(v, Expression) or not isinstance(g, Expression):
                raise unknown_parametrisation(call.place)
            values = normalised(direction, length, call.place)
            self.trace.notes.append(WEIGHT_NORM_NOTE)
            return self._stand_ins.reparametrised([v, g], f"norm{length.shape}", values, call.place)

        self.memory.write(result, _attempt(rule, call.place))

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        with self:  # in inference mode, torch has not yet resolved an operator into primitives
            result = operator.decompose(*args, **kwargs)
        if result is not NotImplemented:
            return result
        name = operator.overloadpacket.__name__.strip("_")
        call = self._call(name, _named_arguments(operator, args, kwargs))
        tensors = list(tensors_in([args, kwargs]))
        for tensor in tensors:
            self._notice(tensor, call.place)
        is_view = operator.is_view and call["dtype"] is None
        if is_view or name in _IDLE or torch.Tag.inplace_view in operator.tags:
            return operator(*args, **kwargs)
        is_random = torch.Tag.nondeterministic_seeded in operator.tags and name not in RULES
        if not is_random and all(map(self.memory.is_constant, tensors)):
            return operator(*args, **kwargs)
        if name in _MOVES and self._only_moves(call):
            return self._move(operator, call)

        # The rule comes first, since the operator may overwrite its argument.
        content = self._content(call, tensors)
        if content is None and is_random:
            content = unsupported(call.place, "it draws random numbers")
        result = operator(*args, **kwargs)
        outputs = list(tensors_in(result))
        if not outputs and content is not None:
            raise unsupported(
                call.place, "it branches on a value that depends on the input or on a parameter"
            )
        for number, output in enumerate(outputs):
            if content is None:
                self.memory.labels(output).fill_(CONSTANT)
            elif number == 0 or isinstance(content, InputError):
                self.memory.write(output, content)
            else:
                self.memory.write(
                    output, unsupported(call.place, "only its values may be used, not its indices")
                )
        return result

    def _call(self, name: str, arguments: dict[str, Any]) -> Call:
        place = f"{name} in {self.places[-1]}"
        linear = Linear(self.trace, self._stand_ins, place)
        return Call(name, arguments, place, self.memory, self._stand_ins, linear)

    def _content(self, call: Call, tensors: list[torch.Tensor]) -> Content | None:
        """What an operator computes, or None for a constant."""
        contents = [content for tensor in tensors for content in self.memory.contents(tensor)]
        for content in contents:
            if isinstance(content, InputError):
                return content
        reads_input = any(isinstance(content, Traced) for content in contents)
        result: Content
        if call.name in RULES:
            result = _attempt(lambda: RULES[call.name](call), call.place)
        else:
            result = unsupported(call.place) if reads_input else unknown_parametrisation(call.place)
        is_trained = any(isinstance(content, Expression) and content.is_free for content in contents)
        if isinstance(result, InputError) and not reads_input and not is_trained:
            return None  # any function of frozen weights is a constant
        return result

    def _add_parameter(self, name: str, tensor: torch.Tensor) -> None:
        if self.memory.is_constant(tensor):
            self.memory.write(tensor, Expression.of(Weight.of(name, tensor, tensor in self._trained)))
            self.parameter_names.append(name)
        elif (self.memory.labels(tensor) == CONSTANT).any():
            raise unsupported(f"parameter {name!r}", "it shares a part of its memory with another")

    def _notice(self, tensor: torch.Tensor, place: str) -> None:
        """A tensor may have `requires_grad` though the module does not list it."""
        if not tensor.requires_grad or not tensor.numel() or not self.memory.is_constant(tensor):
            return
        if tensor.is_leaf and tensor._base is None:
            self._add_parameter(f"unlisted{len(self.parameter_names) + 1}", tensor)
        elif not tensor.is_leaf:
            reason = "it reads a tensor that was computed from parameters before `forward` began"
            self.memory.write(tensor, unsupported(place, reason))

    def _only_moves(self, call: Call) -> bool:
        """Whether it does no sums, no rounding to integers, and no choosing by the input."""
        if call["accumulate"] or call["reduce"] or not (call["dtype"] or torch.float).is_floating_point:
            return False
        tensors = list(tensors_in(call.arguments))
        if call.name == "copy" and not tensors[0].is_floating_point():
            return False
        return all(tensor.is_floating_point() or self.memory.is_constant(tensor) for tensor in tensors)

    def _move(self, operator: Any, call: Call) -> torch.Tensor:
        def shadow(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return [shadow(member) for member in value]
            if not isinstance(value, torch.Tensor):
                return value
            if value.is_floating_point():
                return self.memory.labels(value).double()  # exact, and every operator takes it
            return value.cpu()

        arguments = {name: shadow(value) for name, value in call.arguments.items()}
        for name in ("dtype", "device"):
            arguments.pop(name, None)
        if "value" in arguments and not isinstance(arguments["value"], torch.Tensor):
            arguments["value"] = CONSTANT  # a number to fill with
        labels = operator(**arguments)
        result = operator(**call.arguments)
        self.memory.labels(result).copy_(labels)
        return result


def _attempt(rule: Any, place: str) -> Content:
    try:
        with parsing(f"{place} cannot be followed"):
            result = rule()
    except InputError as error:
        return error
    return result if isinstance(result, Traced) else as_expression(result)


def _named_arguments(operator: Any, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    named = {}
    for position, argument in enumerate(operator._schema.arguments):
        if position < len(args):
            named[argument.name] = args[position]
        else:
            named[argument.name] = kwargs.get(argument.name, argument.default_value)
    return named


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, tuple | list | dict):
        for member in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(member)
