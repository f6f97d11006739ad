"""The rule `kernel`: the parameters, less the rank of vectors that change no output on any pattern."""

import heapq
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from exactfd.checker.algebra import prime
from exactfd.checker.facts import Facts
from exactfd.checker.gradients import Frozen
from exactfd.checker.identities import Patterns, verify
from exactfd.checker.measures import NO
from exactfd.checker.reading import fields, indices, items, need, sparse, step
from exactfd.checker.scope import Scope


def upper_bound(scope: Scope, proof: Any) -> int:
    _, modulus, identities, facts, exempt = fields(proof, "rule prime identities facts exempt")
    net, p = scope.net, prime(modulus)
    exempt = indices(exempt, 0 if scope.batch is None else len(scope.batch))
    possible: Facts | Patterns
    if facts is None:
        gates, counts = scope.listed
        kept = np.setdiff1d(np.flatnonzero(counts != NO), np.array(exempt, int))
        possible = Patterns(gates[kept], None if scope.batch is None else scope.batch[kept])
    else:
        need(scope.batch is None, "facts are about regions, not a batch")
        possible = Facts(net, scope.box, facts)
    vectors = []
    for number, identity in enumerate(items(identities)):
        with step(f"identity {number}"):
            vectors.append(sparse(items(identity, 3)[0], net.parameters))
            verify(net, possible, vectors[-1], *identity[1:])
    return net.parameters - _rank([*vectors, *_scalings(Frozen(net, p))], p) + net.outputs * len(exempt)


def _scalings(frozen: Frozen) -> Iterator[dict[int, int]]:
    """For each hidden neuron: its own parameters, less the weights that leave it."""
    layers, matrices = frozen.net.layers, frozen.matrices
    for layer, after, into, out in zip(layers, layers[1:], matrices, matrices[1:], strict=False):
        for u in range(layer.width):
            own = enumerate(into[u, : layer.block].tolist(), layer.first + u * layer.block)
            yield dict(own) | {
                after.first + w * after.block + u: -x for w, x in enumerate(out[:-1, u].tolist())
            }


def _rank(vectors: list[dict[int, int]], p: int) -> int:
    """Sparse elimination. A pivot in the least used column keeps it sparse."""
    uses = Counter(column for vector in vectors for column in vector)
    order: dict[int, int] = {}
    pivots: list[tuple[int, dict[int, int]]] = []
    for vector in vectors:
        row, due = dict(vector), sorted(order[column] for column in vector if column in order)
        while due:
            pivot, other = pivots[heapq.heappop(due)]
            factor = row[pivot] % p
            for column, entry in other.items() if factor else ():
                if column in order and column not in row:
                    heapq.heappush(due, order[column])
                row[column] = (row.get(column, 0) - factor * entry) % p
        if row := {column: entry for column, entry in row.items() if entry % p}:
            pivot = min(row, key=uses.__getitem__)
            order[pivot], scale = len(pivots), pow(row[pivot], -1, p)
            pivots.append((pivot, {column: entry * scale % p for column, entry in row.items()}))
    return len(pivots)
