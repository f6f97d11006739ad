"""What a node rules out, as one integer: a bit for each sign of each gate."""

import numpy as np

from exactfd.facts.evidence import Cube

NEGATIVE, ZERO, POSITIVE = 1, 2, 4
ALL = NEGATIVE | ZERO | POSITIVE


def bits(gate: int, signs: int) -> int:
    return signs << 3 * gate


def at(excluded: int, gate: int) -> int:
    """The signs that are ruled out for one gate."""
    return excluded >> 3 * gate & ALL


def excluded_by(cube: Cube) -> int:
    """The signs that a cube rules out. It holds on a node just if the node rules them all out."""
    excluded = 0
    for gate, on in cube:
        excluded |= bits(gate, NEGATIVE | ZERO if on else POSITIVE)
    return excluded


def pack(table: np.ndarray) -> int:
    """From a bool array with a row a gate and a column for each of the signs -1, 0 and 1."""
    return int.from_bytes(np.packbits(table, bitorder="little").tobytes(), "little")


def unpack(excluded: int, gates: int) -> np.ndarray:
    """The inverse of `pack`."""
    octets = np.frombuffer(excluded.to_bytes((3 * gates + 7) // 8, "little"), np.uint8)
    return np.unpackbits(octets, count=3 * gates, bitorder="little").view(np.bool_).reshape(gates, 3)
