"""The rule `dependencies`: list rows that span all others, and subtract the exact relations among them."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from flint import fmpz_mat

from exactfd.checker.algebra import times, zeros
from exactfd.checker.gradients import Frozen
from exactfd.checker.measures import NO
from exactfd.checker.reading import bits, fields, indices, items, need, sparse
from exactfd.checker.scope import Scope


def upper_bound(scope: Scope, proof: Any) -> int:
    _, listed, relations = fields(proof, "rule listed relations")
    net, last = scope.net, len(scope.net.layers) - 1
    known, counts = scope.listed
    if scope.batch is None:
        on = np.array([bits(pattern, net.gates) for pattern in items(listed)], bool).reshape(
            len(listed), net.gates
        )
        missing = {gates.tobytes() for gates in known[counts != NO]} - {gates.tobytes() for gates in on}
        need(not missing, f"{len(missing)} regions are missing from the list")
        each = net.inputs + 1
    else:
        on, each = known[indices(listed, len(known))], 1
        peers: dict[bytes, list[Any]] = defaultdict(list)
        for i in listed:
            peers[known[i].tobytes()].append(scope.batch[i].tolist())
        others = np.setdiff1d(np.flatnonzero(counts != NO), listed)
        for gates, i in {known[i].tobytes(): i for i in others}.items():
            need(fmpz_mat(peers[gates]).rank() > net.inputs, f"the listed points do not span point {i}")
    count = len(on) * each * net.outputs
    vectors = [sparse(relation, count) for relation in items(relations)]
    need(len({max(vector) for vector in vectors}) == len(vectors), "two relations end at the same row")
    if vectors:
        used = sorted(set().union(*vectors))
        which, axis, output = np.unravel_index(used, (len(on), each, net.outputs))
        v, y = zeros(len(used), net.inputs + 1, 0), zeros(len(used), net.outputs, 0)
        y[range(len(used)), output] = 1
        if scope.batch is None:
            v[range(len(used)), axis] = 1
        else:
            v = scope.batch[listed][which]
            v = v * (math.lcm(*v[:, -1]) // v[:, -1:])
        frozen, matrix = Frozen(net, 0), zeros(len(vectors), len(used), 0)
        for row, vector in zip(matrix, vectors, strict=True):
            row[np.searchsorted(used, [*vector])] = np.array([*vector.values()], dtype=object)
        # A combination of rows that is orthogonal to each of them is 0.
        gram = frozen.gram(frozen.forward(on[which], v, last), frozen.backward(on[which], y, last))
        wrong = (times(matrix, gram) != 0).any(axis=1)
        need(not wrong.any(), f"relation {wrong.argmax()} does not hold")
    return count - len(vectors)
