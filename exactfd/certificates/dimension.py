"""The certificate of a dimension: its claim, and the rule that goes with each kind of evidence."""

from typing import Any

from exactfd.certificates.ceiling import spell_ceiling
from exactfd.certificates.document import Json, box_field, document, number, numbers, write
from exactfd.certificates.kernel import spell_kernel
from exactfd.certificates.rows import spell_dependencies, spell_rows
from exactfd.certificates.walls import spell_walls
from exactfd.core.files import PathLike
from exactfd.network import Network
from exactfd.rank.effective import EffectiveDimension
from exactfd.rank.evidence import IndependentRows, RowRelations
from exactfd.rank.result import Dimension
from exactfd.rank.routes.shallow import DistinctWalls
from exactfd.rank.univariate import ShallowDimension


def write_dimension(path: PathLike, result: Dimension, note: str | None = None) -> None:
    """Write the certificate of a result of `dimension` or `effective_dimension`."""
    write(path, dimension_certificate(result), note)


def dimension_certificate(result: Dimension) -> Json:
    """The proof of `result.lower` and `result.upper`, as JSON data.

    >>> from exactfd import dimension
    >>> claim = dimension_certificate(dimension(Network.random((1, 3, 1))))["claim"]
    >>> claim["lower"], claim["upper"]
    (7, 7)
    """
    evidence = result.evidence
    circuit = evidence.circuit
    places = _places_in_claim(result)
    upper = _upper(result, circuit, places)
    # These make the checker list all regions anyway, so that it needs no witness of any.
    witnesses = upper["rule"] != "dependencies" and not isinstance(result, EffectiveDimension)
    lower = _lower(evidence.lower, circuit, places, witnesses)
    return document("dimension", _claim(result), {"lower": lower, "upper": upper})


def _claim(result: Dimension) -> Json:
    evidence = result.evidence
    claim = {"lower": int(result.lower), "upper": int(result.upper), "zeros": evidence.zeros}
    batch = evidence.points
    if isinstance(result, EffectiveDimension):
        claim["epsilon"] = number(result.epsilon)
        claim["measure"] = result.measure.to_json()
        batch = result.points
    claim |= box_field(evidence.box) if batch is None else {"points": numbers(batch)}
    return claim | {"network": evidence.net.to_json()}


def _places_in_claim(result: Dimension) -> list[int] | None:
    """Where each point of the evidence stands in the claim's batch. A repeat takes each place in turn."""
    net = result.evidence.net
    chosen = result.evidence.points
    if not isinstance(result, EffectiveDimension):
        return None if chosen is None else list(range(len(chosen)))
    if result.points is None:
        return None
    if chosen is None:
        return []
    places: dict[tuple[Any, ...], list[int]] = {}
    for place, point in enumerate(net.inner_points(result.points).tolist()):
        places.setdefault(tuple(point), []).append(place)
    return [places[tuple(point)].pop() for point in net.inner_points(chosen).tolist()]


def _lower(found: Any, circuit: Network, places: list[int] | None, witnesses: bool) -> Json:
    if found is None:
        return {"rule": "zero"}
    if isinstance(found, ShallowDimension):
        return {"rule": "breakpoints"}
    if isinstance(found, DistinctWalls):
        return {"rule": "distinct walls"}
    if isinstance(found, IndependentRows):
        return spell_rows(found, circuit, places, witnesses)
    return spell_walls(found)


def _upper(result: Dimension, circuit: Network, places: list[int] | None) -> Json:
    found = result.evidence.upper
    if isinstance(result, EffectiveDimension):
        most_regions = 1 // result.epsilon
        if result.upper >= most_regions * circuit.outputs * (circuit.inputs + 1):
            return {"rule": "ceiling"}
    if result.upper == circuit.architecture_bound:
        return spell_ceiling(circuit)
    if isinstance(found, ShallowDimension):
        return {"rule": "breakpoints"}
    if isinstance(found, RowRelations):
        return spell_dependencies(found, circuit, places)
    return spell_kernel(found, circuit, places)
