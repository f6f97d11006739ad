"""The rule `kernel`."""

from collections.abc import Iterable
from itertools import groupby

from exactfd.certificates.ceiling import spell_direction
from exactfd.certificates.document import Json, indices, vector
from exactfd.certificates.facts import spell_facts
from exactfd.jacobian.identities import Identity
from exactfd.network import Network
from exactfd.rank.evidence import KernelVectors


def spell_kernel(found: KernelVectors, circuit: Network, places: list[int] | None) -> Json:
    proof: Json = {"rule": "kernel", "prime": found.prime}
    if not circuit.is_chain:
        proof["directions"] = [spell_direction(direction) for direction in circuit.invariances.directions]
    proof["identities"] = [_identity(identity) for identity in found.identities]
    if places is not None:
        proof["exempt"] = [places[point] for point in found.exempt]
    if found.proofs is not None:
        proof["facts"] = spell_facts(found.proofs)
    if found.unused:
        proof["unused"] = indices(found.unused)
    return proof


def _identity(identity: Identity) -> Json:
    spelled: Json = {"vector": vector(identity.vector)}
    for cube, stationary in identity.cases:
        if not cube:
            spelled["stationary"] = _by_layer(stationary)
            continue
        ((gate, on),) = cube
        spelled["gate"] = int(gate)
        spelled["if_on" if on else "if_off"] = _by_layer(stationary)
    return spelled


def _by_layer(units: Iterable[tuple[int, int]]) -> list[Json]:
    groups = groupby(sorted(units), key=lambda unit: unit[0])
    return [{"layer": int(depth), "units": indices(unit for _, unit in group)} for depth, group in groups]
