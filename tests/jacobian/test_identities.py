import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from exactfd.core.algebra import primes
from exactfd.core.budget import Budget
from exactfd.jacobian import RowSpace
from exactfd.jacobian.identities import prove_identity
from exactfd.jacobian.kernel import lifted_kernel
from exactfd.jacobian.patterns import Patterns
from tests import reference
from tests.cases import random_case


def in_kernel(net, vector, gates):
    rows = reference.jacobian_rows(net, np.where(gates, 1, -1).tolist())
    return not any(sum(row[j] * value for j, value in vector.items()) for row in rows)


@given(st.integers(0, 10**9))
def test_just_the_kernel_vectors_are_proved_and_their_facts_suffice(seed):
    (net, box), rng = random_case(seed), random.Random(seed)
    gates = np.array(list(reference.regions(net, box))) > 0
    space = RowSpace(net, next(primes(net.denominator)))
    space.add(gates)
    others = np.random.default_rng(seed).random((20, net.gates)) < 0.5
    for vector in [v for found in lifted_kernel(space, Budget()).vectors for v in found][:5]:
        facts = set()
        assert prove_identity(net, vector, Patterns(gates), Budget(), facts)
        assert not any(Patterns(gates).where(fact) for fact in facts)
        for pattern in others:
            if not any(Patterns(pattern[None]).where(fact) for fact in facts):
                assert in_kernel(net, vector, pattern)
        column = rng.randrange(net.parameters)
        spoiled = vector | {column: 2 * vector.get(column, 0) + 1}
        expected = all(in_kernel(net, spoiled, pattern) for pattern in gates)
        assert (prove_identity(net, spoiled, Patterns(gates), Budget()) is not None) == expected
