"""The rule `walls`."""

import numpy as np

from exactfd.certificates.document import Json, indices, number, numbers
from exactfd.rank.walls.evidence import NO_OUTPUT, WallBlock, WallEvidence, WallWitness


def spell_walls(found: WallEvidence) -> Json:
    return {
        "rule": "walls",
        "prime": found.prime,
        "nodes": indices(found.nodes),
        "bases": numbers(found.bases),
        "points": [{"start": int(i), "end": int(j), "fraction": number(s)} for i, j, s in found.points],
        "blocks": [_block(block) for block in found.blocks],
        "columns": indices(found.columns),
        "rows": [{"point": int(i), "output": int(k), "node": int(c)} for i, k, c in found.rows],
    }


def _block(block: WallBlock) -> Json:
    spelled = {"columns": _runs(block.columns), "crossings": [_crossing(w) for w in block.witnesses]}
    return spelled | {"plain": True} if block.plain else spelled


def _runs(columns: np.ndarray) -> Json:
    """Increasing numbers, as runs of consecutive ones."""
    breaks = np.flatnonzero(np.diff(columns) != 1)
    starts = columns[np.append(0, breaks + 1)]
    stops = columns[np.append(breaks, -1)] + 1
    return {"starts": starts.tolist(), "stops": stops.tolist()}


def _crossing(witness: WallWitness) -> Json:
    other = {"second": witness.second} if witness.output == NO_OUTPUT else {"output": witness.output}
    return {"first": witness.first} | other | {"probes": witness.nodes.tolist()}
