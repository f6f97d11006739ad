"""Reading the stored form. It gives exactly the steps that are stored: nothing is merged or left out."""

import base64
import json
import math
from collections import Counter
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from exactfd.core import steps
from exactfd.core.box import Box
from exactfd.core.files import read_text
from exactfd.core.graph import Graph, checked_shape, written_shape
from exactfd.core.limits import MAX_PARAMETERS
from exactfd.core.normalisation import Normalisation
from exactfd.core.numbers import rational
from exactfd.core.tensor import Tensor
from exactfd.core.window import Shape, Window
from exactfd.errors import InputError
from exactfd.formats.guards import MAX_TEXT_BYTES, listing
from exactfd.formats.native.members import (
    a_flag,
    a_list,
    a_name,
    a_shape,
    a_whole_number,
    check_keys,
    numbers,
)
from exactfd.formats.native.migration import from_version_1
from exactfd.formats.native.schema import ENCODINGS, FORMAT, INPUT, KINDS, VERSION
from exactfd.formats.reading import Options, Reading

MAX_LISTS = 5_000_000  # about one for each neuron; two bytes of text become sixty once parsed
_OPTIONAL = ("tensors", "softmax", "input_map", "output_map", "clamp", "notes", "format", "version")
_WEIGHTS = ("weights", "biases")
_CONSTANTS = ("factors", "offsets", "slopes")  # constants when typed in place, as in a `Builder`
_DEFAULTS = {"biases": None, "groups": 1, "count_padding": True, "axis": 0, "low": None, "high": None}


def read(path: Path, options: Options) -> Reading:
    text = read_text(path, MAX_TEXT_BYTES)
    if text.count(",") > MAX_PARAMETERS:
        raise InputError(f"holds more than the limit of {MAX_PARAMETERS:,} numbers")
    if text.count("[") + text.count("{") > MAX_LISTS:
        raise InputError(f"holds more than the limit of {MAX_LISTS:,} lists")
    try:
        # Decimals stay text until they become exact, and NaN is refused there, where its place is known.
        stored = json.loads(text, parse_float=str, parse_constant=str, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        cause = "the file ends too early" if error.pos >= len(text.rstrip()) else error.msg
        raise InputError(f"line {error.lineno}, column {error.colno}: not valid JSON: {cause}") from None
    except InputError:
        raise
    except ValueError:
        raise InputError("an integer has too many digits") from None
    except RecursionError:
        raise InputError("the lists are nested too deeply") from None
    return from_json(stored, options)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise InputError(f"the key {name!r:.60} appears twice in one object")
    return members


def from_json(stored: Any, options: Options) -> Reading:
    """The inverse of `Network.to_json`."""
    options.refuse("key", "activation", "input_shape")
    if _version(stored) == 1:
        stored = from_version_1(stored)
    check_keys(stored, "the network", ["input_shape", "steps"], _OPTIONAL)
    reader = _StepReader(a_shape(stored["input_shape"], '"input_shape"'), stored.get("tensors", []))
    for number, spec in enumerate(a_list(stored["steps"], '"steps"'), 1):
        reader.add(spec, number)
    reader.check_all_used()
    notes = a_list(stored.get("notes", []), '"notes"')
    if not all(isinstance(note, str) for note in notes):
        raise InputError('"notes": expected a list of strings')
    clamp = stored.get("clamp")
    if clamp is not None:
        clamp = Box.of(numbers(a_list(clamp, '"clamp"'), '"clamp"'), math.prod(reader.shapes[0]))
    graph = Graph(
        reader.shapes[0],
        tuple(reader.steps),
        softmax=_softmax(stored.get("softmax", False), math.prod(reader.shapes[-1])),
        input_map=_normalisation(stored.get("input_map"), '"input_map"'),
        output_map=_normalisation(stored.get("output_map"), '"output_map"'),
        clamp=clamp,
        notes=tuple(notes),
    )
    return Reading(graph)


def _version(stored: Any) -> int:
    if not isinstance(stored, dict):
        raise InputError('the network: expected an object with the key "layers" or "steps"')
    kind = stored.get("format", FORMAT)
    if kind != FORMAT:
        raise InputError(f'"format" is {kind!r:.60}: expected {FORMAT!r}')
    version = stored.get("version", VERSION if "steps" in stored else 1)
    if type(version) is not int or version < 1:
        raise InputError(f'"version" is {version!r:.60}: expected a whole number, 1 or more')
    if version > VERSION:
        raise InputError(f"the file has version {version} and this exactfd reads up to {VERSION}: upgrade it")
    return version


class _StepReader:
    """The steps so far, with the names by which later ones refer to them and to tensors."""

    def __init__(self, input_shape: Shape, tensors: Any) -> None:
        self.steps: list[steps.Step] = []
        self.shapes = [checked_shape(input_shape or (1,), "the input")]
        self._blocks = {INPUT: 0}
        self._tensors: dict[str, Tensor] = {}
        for number, spec in enumerate(a_list(tensors, '"tensors"'), 1):
            self._declare(_tensor(spec, f"tensor {number}"))

    def add(self, spec: Any, number: int) -> None:
        kind = spec.get("kind") if isinstance(spec, dict) else None
        if not isinstance(kind, str) or kind not in KINDS:
            raise InputError(f'step {number}: expected an object whose "kind" is one of {", ".join(KINDS)}')
        name = a_name(spec.get("name", f"{kind}{number}"), f"the name of step {number}")
        if name in self._blocks:
            raise InputError(f"step {number} is named {name!r}, as something before it is")
        own = [field.name for field in fields(KINDS[kind]) if field.name not in ("name", "sources")]
        required = [role for role in own if role not in _DEFAULTS]
        if kind == "convolution":
            required.remove("window")
        optional = [role for role in own if role not in required]
        check_keys(spec, name, ["kind", *required], ["name", "sources", *optional])
        sources = self._sources(spec, name)
        values = {}
        for role in own:
            if role != "window":
                values[role] = self._field(role, spec.get(role, _DEFAULTS.get(role)), f"{name}.{role}")
        if "window" in own:
            axes = len(self.shapes[sources[0]]) - 1
            values["window"] = _window(spec.get("window", {}), axes, values.get("weights"), name)
        step = KINDS[kind](name, sources, **values)
        self.shapes.append(written_shape(step, self.shapes))
        self.steps.append(step)
        self._blocks[name] = len(self.steps)

    def check_all_used(self) -> None:
        """What nothing reads is a slip of the hand, and would change the count of parameters or gates."""
        held = {tensor.name for step in self.steps for tensor in step.tensors.values()}
        idle = [name for name in self._tensors if name not in held]
        if idle:
            raise InputError(f"no step holds the tensor {listing(idle)}")
        read = {source for step in self.steps for source in step.sources}
        unread = [step.name for block, step in enumerate(self.steps[:-1], 1) if block not in read]
        if unread:
            raise InputError(f"no step reads {listing(unread)}, and only the last step is the output")

    def _sources(self, spec: dict[str, Any], name: str) -> tuple[int, ...]:
        if "sources" not in spec:
            return (len(self.steps),)
        names = [
            a_name(source, f"a source of {name}") for source in a_list(spec["sources"], f"{name}.sources")
        ]
        unknown = [source for source in names if source not in self._blocks]
        if unknown or not names:
            raise InputError(
                f'{name} reads {listing(unknown) or "nothing"}: expected "input" or earlier steps'
            )
        return tuple(self._blocks[source] for source in names)

    def _field(self, role: str, value: Any, place: str) -> Any:
        if value is None and role in ("biases", "low", "high"):
            return None
        if role in _WEIGHTS + _CONSTANTS:
            return self._held(value, place, constant=role in _CONSTANTS)
        if role in ("low", "high"):
            return rational(numbers(value, place), place)
        if role == "count_padding":
            return a_flag(value, place)
        if role == "to":
            return a_shape(value, place) or (1,)
        if role == "indices":
            return _indices(value, place)
        return a_whole_number(value, place)

    def _held(self, value: Any, place: str, constant: bool) -> Tensor:
        """A tensor by its name, or its values typed in place."""
        if isinstance(value, str) and value in self._tensors:
            return self._tensors[value]
        if isinstance(value, str) and value[:1] not in set("+-.0123456789"):
            raise InputError(f"{place} is {value!r:.60}, which names no tensor")
        return self._declare(_tensor({"name": place, "values": value, "constant": constant}, place))

    def _declare(self, tensor: Tensor) -> Tensor:
        if self._tensors.setdefault(tensor.name, tensor) is not tensor:
            raise InputError(f"two different tensors are named {tensor.name!r}")
        return tensor


def _tensor(spec: Any, place: str) -> Tensor:
    check_keys(spec, place, ["name"], ["values", "free", "mask", "constant", "shape", *ENCODINGS])
    name = a_name(spec["name"], f"the name of {place}")
    forms = [key for key in ("values", *ENCODINGS) if key in spec]
    if len(forms) != 1 or ("shape" in spec) == ("values" in spec):
        raise InputError(f'{name}: expected "values", or else "shape" with "float32" or "float64"')
    (form,) = forms
    if form == "values":
        values = numbers(spec["values"], name)
    else:
        values = _decoded(spec[form], ENCODINGS[form], a_shape(spec["shape"], f"the shape of {name}"), name)
    constant = a_flag(spec.get("constant", False), f'"constant" of {name}')
    free = a_flag(spec.get("free", not constant), f'"free" of {name}')
    if constant and free:
        raise InputError(f"{name} cannot be both constant and free")
    mask = None if spec.get("mask") is None else numbers(spec["mask"], f"the mask of {name}")
    return replace(Tensor.of(name, values, free, mask), constant=constant)


def _decoded(text: Any, dtype: str, shape: Shape, name: str) -> np.ndarray:
    try:
        if min(shape, default=1) < 1:
            raise ValueError
        return np.frombuffer(base64.b64decode(text, validate=True), dtype).reshape(shape)
    except (TypeError, ValueError):
        raise InputError(f"{name}: expected the base64 of an array of shape {shape}") from None


def _indices(value: Any, place: str) -> np.ndarray:
    try:
        indices = np.array(numbers(a_list(value, place), place))
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{place}: the rows differ in length") from None
    if indices.dtype != np.int64:
        raise InputError(f"{place}: expected whole numbers")
    return indices


def _window(spec: Any, axes: int, kernel: Tensor | None, name: str) -> Window:
    """A convolution's size is that of its kernel, and a pool's stride is its size, unless they are given."""
    place = f"the window of {name}"
    settings = ["size", "stride", "padding", "dilation"]
    required = settings[:1] if kernel is None else []
    check_keys(spec, place, required, settings[len(required) :])
    for setting in spec.values():
        for part in setting if isinstance(setting, list) else [setting]:
            a_shape(part, place)
    size = spec["size"] if kernel is None else spec.get("size", kernel.shape[2:])
    stride = spec.get("stride", size if kernel is None else 1)
    return Window.of(axes, size, stride, spec.get("padding", 0), spec.get("dilation", 1), name)


def _softmax(spec: Any, outputs: int) -> tuple[tuple[int, ...], ...]:
    if isinstance(spec, bool):
        return (tuple(range(outputs)),) if spec else ()
    groups = [a_list(group, 'a group of "softmax"') for group in a_list(spec, '"softmax"')]
    return tuple(
        tuple(a_whole_number(output, 'an output in "softmax"') for output in group) for group in groups
    )


def _normalisation(spec: Any, place: str) -> Normalisation | None:
    if spec is None:
        return None
    check_keys(spec, place, ["scale", "shift"])
    scale = numbers(a_list(spec["scale"], place), place)
    shift = numbers(a_list(spec["shift"], place), place)
    return Normalisation.of(scale, shift, place)
