"""exactfd's own JSON, as `Network.save` writes it or a person types it."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from exactfd.core.files import read_text
from exactfd.core.limits import MAX_PARAMETERS
from exactfd.core.normalisation import Normalisation
from exactfd.errors import InputError
from exactfd.formats.guards import MAX_TEXT_BYTES, listing, refuse_key
from exactfd.network import FORMAT, VERSION, Network

MAX_LISTS = 5_000_000  # about one for each neuron; two bytes of text become sixty once parsed
_KEYS = ("layers", "output_relu", "input_map", "output_map", "clamp", "notes", "format", "version")


def read(path: Path, key: str | None) -> Network:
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
    return from_json(stored, key)


def from_json(stored: Any, key: str | None = None) -> Network:
    """The inverse of `Network.to_json`."""
    refuse_key(key)
    if isinstance(stored, dict):
        _check_version(stored.get("format", FORMAT), stored.get("version", VERSION))
    _check_keys(stored, "the network", _KEYS, required=1)
    specs = _list(stored["layers"], '"layers"')
    output_relu = _flag(stored.get("output_relu", False), '"output_relu"')
    layers = [_layer(spec, f"layer {i}", i < len(specs) or output_relu) for i, spec in enumerate(specs, 1)]
    if layers and "output_relu" in stored and layers[-1][2] != output_relu:
        raise InputError('"output_relu" contradicts the "relu" of the last layer')
    notes = _list(stored.get("notes", []), '"notes"')
    if not all(isinstance(note, str) for note in notes):
        raise InputError('"notes": expected a list of strings')
    return Network(
        layers,
        input_map=_normalisation(stored.get("input_map"), '"input_map"'),
        output_map=_normalisation(stored.get("output_map"), '"output_map"'),
        clamp=None if stored.get("clamp") is None else _numbers(stored["clamp"], '"clamp"'),
        notes=notes,
    )


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise InputError(f"the key {name!r:.60} appears twice in one object")
    return members


def _check_version(kind: Any, version: Any) -> None:
    if kind != FORMAT:
        raise InputError(f'"format" is {kind!r:.60}: expected {FORMAT!r}')
    if type(version) is not int or version < 1:
        raise InputError(f'"version" is {version!r:.60}: expected a whole number, 1 or more')
    if version > VERSION:
        raise InputError(f"the file has version {version} and this exactfd reads up to {VERSION}: upgrade it")


def _check_keys(members: Any, place: str, known: tuple[str, ...], required: int) -> None:
    """The first `required` of the known keys must be there."""
    if not isinstance(members, dict):
        raise InputError(f"{place}: expected an object with the key {known[0]!r}")
    if unknown := [name for name in members if name not in known]:
        raise InputError(f"{place} has the unknown key {listing(unknown)}: expected {listing(known)}")
    if missing := [name for name in known[:required] if name not in members]:
        raise InputError(f"{place} lacks the key {listing(missing)}")


def _layer(spec: Any, place: str, relu: bool) -> tuple[Any, Any, bool]:
    _check_keys(spec, place, ("weights", "biases", "relu"), required=1)
    biases = None if spec.get("biases") is None else _numbers(spec["biases"], f"{place} biases")
    return (
        _numbers(spec["weights"], f"{place} weights"),
        biases,
        _flag(spec.get("relu", relu), f"{place} relu"),
    )


def _normalisation(spec: Any, place: str) -> Normalisation | None:
    if spec is None:
        return None
    _check_keys(spec, place, ("scale", "shift"), required=2)
    return Normalisation.of(_numbers(spec["scale"], place), _numbers(spec["shift"], place), place)


def _list(value: Any, place: str) -> list[Any]:
    if not isinstance(value, list):
        raise InputError(f"{place}: expected a list")
    return value


def _numbers(value: Any, place: str) -> list[Any]:
    """A vector or a matrix. Python would take true for 1."""
    for row in (_list(value, place), *value):
        if isinstance(row, list) and bool in map(type, row):
            raise InputError(f"{place}: true and false are not numbers")
    return value


def _flag(value: Any, place: str) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{place} is {value!r:.60}: expected true or false, without quotes")
    return value
