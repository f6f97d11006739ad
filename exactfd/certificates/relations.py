"""The certificate of a basis of the integer relations among patterns."""

import numpy as np
from flint import nmod_mat

from exactfd.certificates.document import Json, document, number, numbers, pattern, vector, write
from exactfd.core.algebra import primes
from exactfd.core.files import PathLike
from exactfd.symbolic import Relations


def write_relations(path: PathLike, found: Relations, note: str | None = None) -> None:
    """Write the certificate of a result of `relations`, with the network and its points if it had one."""
    write(path, relations_certificate(found), note)


def relations_certificate(found: Relations) -> Json:
    """The claim that these relations are a basis of all among the patterns.

    >>> from exactfd.symbolic import relations
    >>> relations_certificate(relations(["10", "11", "01"]))["claim"]["relations"]
    [[1, -1, 1]]
    """
    layers = np.split(found.bits, np.cumsum(found.widths)[:-1], axis=1)
    claim: Json = {
        "patterns": [",".join(map(pattern, parts)) for parts in zip(*layers, strict=True)],
        "rank": found.rank,
        "relations": [[*map(number, relation)] for relation in found.relations],
    }
    if found.regions is not None:
        net = found.regions.net
        claim |= {"points": numbers(net.user_points(found.regions.points)), "network": net.to_json()}
    basis = np.array(found.relations, object).reshape(-1, len(found.bits))
    inverse = [vector(dict(enumerate(column))) for column in _right_inverse(basis)]
    return document("relations", claim, {"prime": _prime(layers, found.rank), "inverse": inverse})


def _prime(layers: list[np.ndarray], rank: int) -> int:
    """One modulo which the Gram matrix keeps its rank."""
    for p in primes():
        gram = np.ones((len(layers[0]),) * 2, np.int64)
        for layer in layers:
            gram = gram * (layer.astype(float) @ layer.T).astype(np.int64) % p
        if nmod_mat(gram.tolist(), p).rank() >= rank:
            break
    return p


def _right_inverse(basis: np.ndarray) -> np.ndarray:
    """The columns of an integer X with basis @ X = I, by integer operations on the columns of `basis`."""
    count, size = basis.shape
    work = np.hstack([basis.T, np.identity(size, dtype=object)])
    unused = np.ones(size, bool)
    lengths = np.count_nonzero(work, axis=1)
    pivots = []
    for k in range(count):
        while True:  # Euclid's algorithm, on all unused entries at once
            live = np.flatnonzero(work[:, k])
            candidates = live[unused[live]]
            pivot = min(candidates, key=lambda i: (abs(work[i, k]), lengths[i]))
            unit = abs(work[pivot, k]) == 1
            if not unit and len(candidates) == 1:
                raise AssertionError("a bug in exactfd: a basis of relations is not saturated")
            others = np.setdiff1d(live if unit else candidates, pivot)
            columns = np.flatnonzero(work[pivot])
            work[np.ix_(others, columns)] -= np.outer(work[others, k] // work[pivot, k], work[pivot, columns])
            lengths[others] += len(columns)
            if unit:
                break
        work[pivot] *= work[pivot, k]
        unused[pivot] = False
        pivots.append(pivot)
    return work[pivots, count:]
