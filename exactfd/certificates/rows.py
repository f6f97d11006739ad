"""The rules `rows` and `dependencies`. In a batch, `places` holds the claim's number for each point."""

import numpy as np

from exactfd.certificates.document import Json, numbers, pattern, vector
from exactfd.core.circuit import Circuit
from exactfd.rank.evidence import IndependentRows, RowRelations


def spell_rows(found: IndependentRows, circuit: Circuit, places: list[int] | None, witnesses: bool) -> Json:
    names, gates, inputs, outputs = found.rows
    proof: Json = {"rule": "rows", "prime": found.prime}
    if places is not None:
        pairs = zip(names, outputs.tolist(), strict=True)
        return proof | {"rows": [{"point": places[name], "output": y} for name, y in pairs]}
    if witnesses and found.witness is not None:
        proof["witnesses"] = [numbers(found.witness(name)) for name in sorted(set(names.tolist()))]
    rows = zip(_patterns(circuit, gates), inputs.tolist(), outputs.tolist(), strict=True)
    return proof | {"rows": [{"pattern": on, "input": v, "output": y} for on, v, y in rows]}


def spell_dependencies(found: RowRelations, circuit: Circuit, places: list[int] | None) -> Json:
    proof: Json = {"rule": "dependencies"}
    if places is None:
        proof["patterns"] = _patterns(circuit, found.gates)
    else:
        proof["points"] = [] if found.points is None else [places[point] for point in found.points]
    return proof | {"relations": [vector(relation) for relation in found.relations]}


def _patterns(circuit: Circuit, gates: np.ndarray) -> list[str]:
    return [pattern(row) for row in gates & circuit.deciding(gates)]
