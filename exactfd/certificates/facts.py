"""The proofs of facts about gates."""

from collections.abc import Iterable

from exactfd.certificates.document import Json, indices, number
from exactfd.facts.evidence import Cube, Halve, Intervals, Known, Proof, Split, Step, in_order


def spell_facts(proofs: Iterable[Proof]) -> list[Json]:
    """The proofs and their lemmas, each after those that it cites."""
    ordered = in_order(proofs)
    number_of: dict[Cube, int] = {}
    for position, cube in enumerate(cube for proof in ordered for cube in proof.cubes):
        number_of.setdefault(cube, position)
    return [
        {
            "cubes": [_cube(cube) for cube in proof.cubes],
            "depth": int(proof.depth),
            "steps": [_step(step, number_of) for step in proof.steps],
        }
        for proof in ordered
    ]


def _cube(cube: Cube) -> Json:
    return {
        "off": indices(gate for gate, on in cube if not on),
        "on": indices(gate for gate, on in cube if on),
    }


def _step(step: Step, number_of: dict[Cube, int]) -> Json:
    if isinstance(step, Halve):
        return {"step": "halve", "coordinate": int(step.input)}
    if isinstance(step, Intervals):
        return {"step": "intervals"}
    if isinstance(step, Split):
        return {"step": "split", "gate": int(step.gate), "sign": int(step.sign)}
    if isinstance(step, Known):
        return {"step": "known", "cube": int(step.cube), "fact": number_of[step.fact]}
    return {
        "step": "farkas",
        "cube": int(step.cube),
        "y": [*map(number, step.y)],
        "m": [*map(number, step.m)],
    }
