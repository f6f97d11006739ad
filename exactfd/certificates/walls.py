"""The rule `walls`."""

from exactfd.certificates.document import Json, indices, number, numbers
from exactfd.rank.walls.evidence import Block, WallEvidence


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


def _block(block: Block) -> Json:
    crossings = [{"on": int(on), "off": int(off), "probes": indices(js)} for on, off, js in block.witnesses]
    return {
        "layer": int(block.layer),
        "neuron": int(block.neuron),
        "crossings": crossings,
        "omitted": indices(block.free),
    }
