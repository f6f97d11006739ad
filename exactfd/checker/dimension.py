"""The claim `dimension`: lower <= functional dimension <= upper."""

from collections.abc import Iterator
from typing import Any

from exactfd.checker import breakpoints, dependencies, kernel, rows, walls
from exactfd.checker.network import Network
from exactfd.checker.reading import fields, index, need, step, tag
from exactfd.checker.scope import Scope


def _zero(scope: Scope, proof: Any) -> int:
    fields(proof, "rule")
    return 0


def _ceiling(scope: Scope, proof: Any) -> int:
    """Scaling a hidden neuron changes nothing. And at most 1 / epsilon regions are effective."""
    fields(proof, "rule")
    net, epsilon = scope.net, scope.epsilon
    bound = net.parameters - sum(layer.width for layer in net.layers[:-1])
    return (
        bound if epsilon is None else min(bound, net.outputs * (net.inputs + 1) * int(epsilon.q // epsilon.p))
    )


LOWER = {
    "zero": _zero,
    "rows": rows.lower_bound,
    "walls": walls.lower_bound,
    "breakpoints": breakpoints.lower_bound,
}
UPPER = {
    "ceiling": _ceiling,
    "kernel": kernel.upper_bound,
    "dependencies": dependencies.upper_bound,
    "breakpoints": breakpoints.upper_bound,
}


def verify(claim: Any, proof: Any) -> Iterator[str]:
    with step("claim"):
        _, network, zeros, lower, upper, box, points, epsilon, measure = fields(
            claim, "kind network zeros lower upper", "box points epsilon measure"
        )
        scope = Scope(Network(network), box, points, epsilon, measure, zeros)
        value = f"{lower:,}" if index(lower) == index(upper) else f"between {lower:,} and {upper:,}"
    yield f"the functional dimension of {scope.net} on {scope.text}, with zeros={zeros}, is {value}"
    with step("proof"):
        below, above = fields(proof, "lower upper")
        first, second = tag(below, "rule", *LOWER), tag(above, "rule", *UPPER)
    with step(f"lower bound by {first}"):
        found = LOWER[first](scope, below)
        need(found >= lower, f"it gives {found:,}, but the claim is {lower:,}")
    with step(f"upper bound by {second}"):
        found = UPPER[second](scope, above)
        need(found <= upper, f"it gives {found:,}, but the claim is {upper:,}")
