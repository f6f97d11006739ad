"""The rules of the ID calculus on a user's network, in exact arithmetic at seeded points.

The function studied is the first output of the layers alone, without any normalisation or clamp.
"""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from exactfd.core.layer import DenseLayer
from exactfd.core.numbers import fractions
from exactfd.errors import InputError
from exactfd.intrinsic.calculus.networks import NetworkID, network_id
from exactfd.network import Network
from exactfd.papers.claim import Finding

POINTS = 4
MAX_TERMS = 2000  # of Theorems 4 and 5; each is the ID of a small network of its own
# At either limit these checks take about 20 s.
MAX_PARAMETERS = 2_000_000
MAX_NEURONS = 50_000
STEP_BITS = (64, 512, 4096)  # a difference quotient is exact once its step crosses no wall


def _sampled(net: Network, agrees: Callable[[np.ndarray], bool | None], hypothesis: str = "") -> Finding:
    """`agrees` gives None at a point where the hypothesis fails."""
    if net.products > MAX_PARAMETERS or sum(net.architecture) > MAX_NEURONS:
        raise InputError(f"past the limit of {MAX_PARAMETERS:,} parameters and {MAX_NEURONS:,} neurons")
    points = fractions(np.random.default_rng(0).normal(size=(POINTS, net.inputs)))
    outcomes = [agrees(point) for point in points]
    if False in outcomes:
        point = ", ".join(map(str, points[outcomes.index(False)]))
        return Finding("refuted", "counterexample", "this network", (f"The two sides differ at ({point}).",))
    if True not in outcomes:
        return _inapplicable(f"at each of {POINTS} points tried, {hypothesis}")
    return Finding("holds", "sampled", f"this network, exactly, at {outcomes.count(True)} points")


def _inapplicable(reason: str) -> Finding:
    return Finding("not-applicable", "sampled", reason)


def _smooth_id(found: NetworkID, output: int = 0) -> Fraction | None:
    return found.id[output] if found.weighted[output] == found.inward[output] else None


def definition(net: Network) -> Finding:
    bare = Network(net)  # its circuit alone

    def agrees(x: np.ndarray) -> bool | None:
        found = network_id(bare, x)
        if _smooth_id(found) is None:
            return None
        steps = (Fraction(1, 2**bits) for bits in STEP_BITS)
        return any(bare(x * (1 + t))[0] - found.value[0] == t * found.weighted[0] for t in steps)

    return _sampled(net, agrees, "the output is 0 or has a kink")


def affine(net: Network, multivariate: bool) -> Finding:
    if net.inputs > 1 and not multivariate:
        return _inapplicable(f"the theorem is for one input, and this network has {net.inputs}")
    first = _before_relu(net, 0)
    weights = first.chain()[0].weights
    linear = Network([(weights, None)])
    return _sampled(
        net,
        lambda x: (
            network_id(first, x).weighted == linear(x)
            and network_id(first, x, along=0).weighted == tuple(fractions(weights[:, 0]) * x[0])
        ),
    )


def composition(net: Network, theorem: int) -> Finding:
    """g gives the inputs of the last suitable hidden layer's ReLUs, and f is the rest of the network."""
    if theorem in (2, 4) and net.inputs > 1:
        return _inapplicable(f"the theorem is for one input, and this network has {net.inputs}")
    widest = MAX_TERMS if theorem > 3 else 1
    cuts = [k for k, layer in enumerate(net.layers[:-1]) if layer.width <= widest]
    if not cuts:
        return _inapplicable(f"the network has no hidden layer of width at most {widest} to split at")
    bare = Network(net.layers)
    g = _before_relu(net, cuts[-1])
    cut, following, *rest = net.chain()[cuts[-1] :]
    weights = fractions(following.weights)
    biases = fractions(following.matrix[:, -1])

    def agrees(x: np.ndarray) -> bool | None:
        direct = _smooth_id(network_id(bare, x))
        inner = network_id(g, x)
        total = Fraction(0)
        active = np.array([max(y, Fraction(0)) if cut.relu else y for y in inner.value])
        sums = weights @ active + biases
        for j, (y, slope, inward) in enumerate(zip(inner.value, inner.weighted, inner.inward, strict=True)):
            frozen = (weights[:, [j]], sums - weights[:, j] * active[j], following.relu)
            outer = _smooth_id(network_id(Network([([[1]], None, cut.relu), frozen, *rest]), [y]))
            if direct is None or outer is None or not y or slope != inward:
                return None
            total += slope / y * outer
        return total == direct

    return _sampled(net, agrees, "f or an output of g is 0 or has a kink")


def _before_relu(net: Network, depth: int) -> Network:
    last = net.chain()[depth]
    return Network([*net.layers[:depth], DenseLayer(last.matrix, last.has_bias, False)])
