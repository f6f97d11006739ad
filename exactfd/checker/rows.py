"""The rule `rows`: rows of the Jacobian that are independent modulo a prime are independent."""

from typing import Any

import numpy as np
from flint import fmpq

from exactfd.checker.algebra import prime, rank, reduce
from exactfd.checker.gradients import Frozen
from exactfd.checker.measures import YES
from exactfd.checker.reading import bits, fields, index, indices, items, need
from exactfd.checker.scope import Scope


def lower_bound(scope: Scope, proof: Any) -> int:
    _, modulus, rows, witnesses = fields(proof, "rule prime rows", "witnesses")
    net, p, last = scope.net, prime(modulus), len(scope.net.layers) - 1
    need(0 < len(items(rows)) <= net.parameters, "there are no rows, or more rows than parameters")
    if witnesses is None:
        known, counts = scope.listed
    else:
        known = scope.witnessed(witnesses, [(i, i, fmpq(0)) for i in range(len(items(witnesses)))])
        counts = np.full(len(known), YES)
    if scope.batch is None:
        on = np.array([bits(items(row, 3)[0], net.gates) for row in rows])
        v = np.array([indices(row[1], p, net.inputs + 1) for row in rows], np.int64)
        sure = {gates.tobytes() for gates in known[counts == YES]}
        counted = [gates.tobytes() in sure for gates in on]
    else:
        places = [index(items(row, 2)[0], len(known)) for row in rows]
        on, v, counted = known[places], reduce(scope.batch[places], p), list(counts[places] == YES)
    need(all(counted), f"row {np.argmin(counted)} is of a region or point that is not shown to count")
    y = np.array([indices(row[-1], p, net.outputs) for row in rows], np.int64)
    frozen = Frozen(net, p)
    passes = frozen.forward(on, v, last), frozen.backward(on, y, last)
    # The Gram matrix is the smaller, but modulo a prime it can be singular although the rows are independent.
    found = rank(frozen.gram(*passes), p) if net.parameters > 2 * len(rows) else 0
    found = found if found == len(rows) else rank(frozen.rows(*passes), p)
    need(found == len(rows), f"the {len(rows)} rows have rank {found}")
    return found
