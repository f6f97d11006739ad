"""A dimension's evidence, spelled as the rules that the checker knows."""

from collections.abc import Iterable, Sequence
from typing import Any

from exactfd.certificates.document import Json, document, number, numbers, pattern, sparse, write
from exactfd.core.files import PathLike
from exactfd.facts.evidence import Cube, Halve, Known, Proof, Split, Step, in_order
from exactfd.jacobian.identities import Identity
from exactfd.network import Network
from exactfd.rank.effective import EffectiveDimension
from exactfd.rank.evidence import Evidence, IndependentRows, RowRelations
from exactfd.rank.result import Dimension
from exactfd.rank.univariate import ShallowDimension
from exactfd.rank.walls.evidence import WallEvidence


def write_dimension(path: PathLike, result: Dimension, note: str | None = None) -> None:
    """Write the certificate of a result of `dimension` or `effective_dimension`."""
    write(path, dimension_certificate(result), note)


def dimension_certificate(result: Dimension) -> Json:
    """The proof of `result.lower` and `result.upper`, as JSON data.

    >>> from exactfd.rank import dimension
    >>> claim = dimension_certificate(dimension(Network.random((1, 3, 1))))["claim"]
    >>> claim["lower"], claim["upper"]
    (7, 7)
    """
    evidence = result.evidence
    net, batch, ceiling = evidence.net, evidence.points, result.architecture_bound
    places: Sequence[int] = range(0 if batch is None else len(batch))
    measure: Json = {"epsilon": None, "measure": None}
    if isinstance(result, EffectiveDimension):
        measure = {"epsilon": number(result.epsilon), "measure": result.measure.to_json()}
        ceiling = min(ceiling, net.outputs * (net.inputs + 1) * (1 // result.epsilon))
        places = () if batch is None else _places(net, batch, result.points)
        batch = result.points
    claim = {
        "lower": int(result.lower),
        "upper": int(result.upper),
        "zeros": evidence.zeros,
        "box": None if batch is not None or evidence.box.is_whole else evidence.box.to_json(),
        **measure,
        "points": None if batch is None else numbers(batch),
        "network": net.to_json(),
    }
    upper = {"rule": "ceiling"} if result.upper == ceiling else _upper(net, evidence.upper, places)
    # Where the checker must list all regions anyway, it needs no witness of any.
    listed = isinstance(result, EffectiveDimension) or "listed" in upper or upper.get("facts", ()) is None
    return document("dimension", claim, {"lower": _lower(evidence, places, listed), "upper": upper})


def _places(net: Network, chosen: Any, batch: Any) -> list[int]:
    """Where in the batch each chosen point is. A repeated point takes each of its places in turn."""
    where: dict[tuple[Any, ...], list[int]] = {}
    for place, point in enumerate(net.inner_points(batch).tolist()):
        where.setdefault(tuple(point), []).append(place)
    return [where[tuple(point)].pop() for point in net.inner_points(chosen).tolist()]


def _lower(evidence: Evidence, places: Sequence[int], listed: bool) -> Json:
    found = evidence.lower
    if found is None:
        return {"rule": "zero"}
    if isinstance(found, ShallowDimension):
        return {"rule": "breakpoints"}
    if isinstance(found, WallEvidence):
        return _walls(found)
    return _rows(found, places, listed)


def _rows(found: IndependentRows, places: Sequence[int], listed: bool) -> Json:
    index, gates, xs, ys = found.rows
    proof: Json = {"rule": "rows", "prime": found.prime}
    if places:
        return proof | {"rows": [[places[i], y] for i, y in zip(index, ys.tolist(), strict=True)]}
    if not listed and found.witness is not None:
        proof["witnesses"] = [numbers(found.witness(i)) for i in sorted(set(index.tolist()))]
    return proof | {
        "rows": [[pattern(a), x, y] for a, x, y in zip(gates, xs.tolist(), ys.tolist(), strict=True)]
    }


def _walls(found: WallEvidence) -> Json:
    blocks = [
        [
            int(a.layer),
            int(a.neuron),
            [[int(on), int(off), _ints(js)] for on, off, js in a.witnesses],
            _ints(a.free),
        ]
        for a in found.blocks
    ]
    return {
        "rule": "walls",
        "prime": found.prime,
        "nodes": _ints(found.nodes),
        "bases": numbers(found.bases),
        "points": [[int(i), int(j), number(s)] for i, j, s in found.points],
        "blocks": blocks,
        "columns": _ints(found.columns),
        "rows": [_ints(row) for row in found.rows],
    }


def _upper(net: Network, found: Any, places: Sequence[int]) -> Json:
    if isinstance(found, ShallowDimension):
        return {"rule": "breakpoints"}
    if isinstance(found, RowRelations):
        listed = [*map(pattern, found.gates)] if found.points is None else [places[i] for i in found.points]
        return {"rule": "dependencies", "listed": listed, "relations": [*map(sparse, found.relations)]}
    return {
        "rule": "kernel",
        "prime": found.prime,
        "exempt": [places[i] for i in getattr(found, "exempt", ())],
        "identities": [_identity(net, identity) for identity in found.identities],
        "facts": None if found.proofs is None else spell_facts(found.proofs),
    }


def _identity(net: Network, identity: Identity) -> list[Any]:
    cases = sorted(identity.cases)
    silent = [
        [[int(w) for layer, w in neurons if layer == depth] for depth in range(len(net.layers))]
        for _, neurons in cases
    ]
    return [sparse(identity.vector), int(cases[0][0][0][0]) if len(cases) > 1 else None, silent]


def spell_facts(proofs: Iterable[Proof]) -> list[Json]:
    """Proofs and their lemmas, as `exactfd.checker.facts.Facts` reads them."""
    ordered, numbered = in_order(proofs), dict[Cube, int]()
    for position, cube in enumerate(cube for proof in ordered for cube in proof.cubes):
        numbered.setdefault(cube, position)
    return [
        {
            "cubes": [[int(2 * gate + on) for gate, on in cube] for cube in proof.cubes],
            "depth": int(proof.depth),
            "steps": [_step(step, numbered) for step in proof.steps],
        }
        for proof in ordered
    ]


def _step(step: Step, numbered: dict[Cube, int]) -> Any:
    if isinstance(step, Halve):
        return int(step.input)
    if isinstance(step, Split):
        return ["split", int(step.gate), int(step.sign)]
    if isinstance(step, Known):
        return ["known", int(step.cube), numbered[step.fact]]
    return ["farkas", int(step.cube), [*map(number, step.y)], [*map(number, step.m)]]


def _ints(values: Iterable[Any]) -> list[int]:
    return [int(value) for value in values]
