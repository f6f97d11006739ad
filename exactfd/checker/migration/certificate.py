"""The claims and the proofs of version 1. What did not change is passed on unread."""

from typing import Any

from exactfd.checker.migration.lists import Json, columns, named
from exactfd.checker.migration.network import network_to_version_2
from exactfd.checker.migration.walls import walls_to_version_2
from exactfd.checker.reading import Fields, bits, choice, indices, items, members, tag


def to_version_2(certificate: Any) -> Json:
    old = Fields(certificate, "format version claim proof", "note")
    claim = old.read("claim", _claim)
    proof = old["proof"]
    if claim["kind"] == "dimension":
        proof = old.read("proof", _bounds, "points" in claim, old["claim"].get("network"))
    if claim["kind"] == "relations":
        proof = old.read("proof", _basis)
    return certificate | {"version": 2, "claim": claim, "proof": proof}


def _claim(value: Any) -> Json:
    kind = tag(value, "kind", "dimension", "regions", "relations", "points")
    optional = ("box", "points", "epsilon", "measure", "network")
    claim = {key: part for key, part in value.items() if part is not None or key not in optional}
    if "network" in claim:
        claim["network"] = network_to_version_2(claim["network"])
    if "box" in claim:
        claim["box"] = columns(claim["box"], "low", "high")
    if kind == "relations":
        claim["patterns"] = [_pattern(words) for words in items(claim.get("patterns"))]
    return claim


def _pattern(words: Any) -> str:
    for word in items(words):
        bits(word)
    return ",".join(words)


def _vector(pairs: Any) -> Json:
    return columns(pairs, "places", "entries")


def _basis(value: Any) -> Json:
    old = Fields(value, "prime inverse")
    return value | {"inverse": old.each("inverse", _vector)}


def _bounds(value: Any, batch: bool, network: Any) -> Json:
    old = Fields(value, "lower upper")
    return {side: old.read(side, _rule, batch, network) for side in ("lower", "upper")}


def _rule(value: Any, batch: bool, network: Any) -> Json:
    rule = members(value).get("rule")
    if rule == "rows":
        old = Fields(value, "rule prime rows", "witnesses")
        return value | {"rows": old.each("rows", named, "point output" if batch else "pattern input output")}
    if rule == "walls":
        return walls_to_version_2(value, network)
    if rule == "dependencies":
        old = Fields(value, "rule listed relations")
        listed = "points" if batch else "patterns"
        return {"rule": rule, listed: old["listed"], "relations": old.each("relations", _vector)}
    if rule == "kernel":
        old = Fields(value, "rule prime identities exempt", "facts")
        facts = old.each("facts", _facts) if "facts" in old else None
        return value | {"identities": old.each("identities", _identity), "facts": facts}
    return value


def _identity(value: Any) -> Json:
    vector, gate, cases = items(value, 3)
    if gate is None:
        (only,) = items(cases, 1)
        return {"vector": _vector(vector), "stationary": _units(only)}
    off, on = items(cases, 2)
    return {"vector": _vector(vector), "gate": gate, "if_off": _units(off), "if_on": _units(on)}


def _units(by_layer: Any) -> list[Json]:
    return [{"layer": depth, "units": units} for depth, units in enumerate(items(by_layer)) if units != []]


def _facts(value: Any) -> Json:
    old = Fields(value, "cubes depth steps")
    return value | {"cubes": old.each("cubes", _cube), "steps": old.each("steps", _step)}


def _cube(value: Any) -> Json:
    literals = indices(value, 1 << 62)
    return {
        "off": [literal // 2 for literal in literals if literal % 2 == 0],
        "on": [literal // 2 for literal in literals if literal % 2 == 1],
    }


def _step(value: Any) -> Json:
    if type(value) is int:
        return {"step": "halve", "coordinate": value}
    names = {"split": "step gate sign", "known": "step cube fact", "farkas": "step cube y m"}
    kind = choice(next(iter(items(value)), None), *names)
    return named(value, names[kind])
