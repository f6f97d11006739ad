"""Many small networks against the reference, by every route and the checker.

python -m tests.stress chains|graphs COUNT [FIRST_SEED]
"""

import json
import math
import random
import sys
from collections import Counter
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from itertools import islice
from unittest import mock

import exactfd as fd
from exactfd.certificates import dimension_certificate
from exactfd.checker import check_value
from exactfd.core.algebra import primes
from exactfd.core.budget import Budget
from exactfd.core.numbers import fractions
from exactfd.jacobian import kernel
from exactfd.rank import policy
from exactfd.rank.bounds import Bounds
from exactfd.rank.policy import Strategy
from exactfd.rank.question import Question
from exactfd.rank.routes.sampling import Sampling
from exactfd.rank.routes.span import Span
from tests import reference, reference_graphs
from tests.cases import random_case
from tests.graphs import random_graph_case, random_slice


def searched(net, box, zeros="off", budget=20):
    """The dimension by walls and facts alone."""
    strategy = Strategy(Question.pose(net, box, zeros=zeros), Budget(budget))
    return strategy.follow(strategy.by_search()).result()


def result_of(net, box, report, zeros="off"):
    """The result that one bound alone gives."""
    bounds = Bounds(Question.pose(net, box, zeros=zeros))
    bounds.record(report)
    return bounds.result()


def with_vanishing_weights(net, rng):
    """The network with entries and rows that are 0, or another entry, modulo the first few primes in use."""
    multiple = math.prod(islice(primes(), rng.randint(1, 4)))
    layers = []
    for layer in net.layers:
        m = fractions(layer.matrix).copy()
        m[rng.randrange(len(m)), rng.randrange(m.shape[1])] += multiple
        m[rng.randrange(len(m))] *= rng.choice([1, multiple, Fraction(1, multiple)])
        layers.append((m[:, :-1], m[:, -1] if layer.has_bias else None, layer.relu))
    return fd.Network(layers)


def lattice_points(net, rng):
    """A batch, often on walls and with repeats."""
    reach = rng.choice([1, 3, 1000])
    return [
        [Fraction(3 * rng.randint(-reach, reach), reach) for _ in range(net.inputs)]
        for _ in range(rng.randint(1, 30))
    ]


SIDES = {
    "kernel": [(policy, "MAX_ROWS", 0)],
    "local": [(policy, "MAX_ROWS", 0), (kernel, "_JOINT_PRIMES", 1), (kernel, "_FEW", 0)],
    "relations": [(policy, "MAX_COLUMNS", 0)],
}
# What only large batches get by default: the Schur complement, with the other proofs or without them.
COMPLEMENTS = {
    "complement": [(policy, "COMPLEMENT_START", -math.inf)],
    "complement alone": [(policy, "_cheapest_first", lambda _: []), (policy, "COMPLEMENT_START", -math.inf)],
}
# What only large networks get by default.
NARROW = {
    "support": [
        (policy, "MAX_WHOLE", 0),
        (policy, "SUPPORT_SHARE", 0),
        (policy, "SUPPORT_START", 0),
        (policy, "MAX_ROWS", 0),
        (Span, "by_kernel", lambda *_: iter(())),
    ],
    "narrow": [(policy, "MAX_WHOLE", 0), (Sampling, "by_sparse_vectors", lambda *_: iter(()))],
}


@contextmanager
def only(side):
    """Leave just one way to the upper bound."""
    with ExitStack() as stack:
        for patch in (SIDES | COMPLEMENTS | NARROW | {"search": []})[side]:
            stack.enter_context(mock.patch.object(*patch))
        yield


def trial(seed, graph=False):
    """One network by one route, in turn. Returns the route and the status; a wrong answer raises."""
    net, box = random_graph_case(seed) if graph else random_case(seed)
    rng = random.Random(-seed)
    if graph and rng.random() < 0.2:
        box = random_slice(rng, net.inputs)
    if not graph and rng.random() < 0.1:
        net = with_vanishing_weights(net, rng)
    route = ["default", "search", "batch", *SIDES, *NARROW][seed % 8]
    points = lattice_points(net, rng) if route == "batch" else None
    zeros = "exclude" if points is None and not graph and rng.random() < 0.2 else "off"
    if graph:
        expected = reference_graphs.dimension(net, box, points)
    else:
        expected = reference.dimension(net, box, points, zeros)
    if route in ("search", "narrow"):
        with only(route):
            result = searched(net, box, zeros, 5 if zeros == "off" else 0.03)
    elif route == "default" and graph:
        assert len(fd.regions(net, box)) == len(reference_graphs.regions(net, box))
        result = fd.dimension(net, box)
    elif route == "default":
        assert {region.pattern for region in fd.regions(net, box)} == set(reference.regions(net, box))
        result = fd.dimension(net, box, zeros=zeros)
    else:
        with only(rng.choice([*SIDES, *COMPLEMENTS]) if route == "batch" else route):
            result = fd.dimension(net, None if points else box, points, zeros)
    if expected is None:
        assert result.value is None and result.lower == 0
    else:
        assert result.lower <= expected <= result.upper and result.status != "undefined"
        verdict = check_value(json.loads(json.dumps(dimension_certificate(result))))
        assert verdict.valid, verdict.reason
    return route, result.status


def main(kind, count, first=0):
    tally = Counter()
    for seed in range(int(first), int(first) + int(count)):
        try:
            route, status = trial(seed, {"chains": False, "graphs": True}[kind])
        except Exception as error:
            route, status = "any", "WRONG"
            print(f"seed {seed}: {error!r}", flush=True)
        tally[route, status] += 1
    for (route, status), number in sorted(tally.items()):
        print(f"{route:10} {status:10} {number}")
    return bool(tally["any", "WRONG"])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
