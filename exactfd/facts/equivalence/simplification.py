"""`simplify`: a smaller network that is exactly equal on a domain."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from exactfd.core import steps
from exactfd.core.box import Box
from exactfd.core.budget import DEFAULT_SECONDS, SECOND, Budget, Progress, until_stopped
from exactfd.facts.equivalence.comparison import Comparer, Comparison
from exactfd.facts.equivalence.rewriting import Rewriter
from exactfd.facts.equivalence.stability import OFF, StableGates
from exactfd.facts.kernel.activity import Activity, Wiring
from exactfd.geometry import Restriction
from exactfd.network import Network


@dataclass(frozen=True, repr=False)
class Simplification:
    """`network` equals `original` on `domain`. `undecided` gates may be stable, but were not proved so."""

    original: Network
    network: Network
    domain: Box
    undecided: int
    stable: StableGates = field(compare=False)

    def comparison(self, budget: float | None = DEFAULT_SECONDS) -> Comparison:
        """The equality as `compare` proves it, for a certificate. It starts from the facts found."""
        search = Comparer(self.original, self.network, self.domain, Budget(budget))
        search.stable[0] = self.stable
        return search.result(until_stopped(search.prove))

    def to_json(self) -> dict[str, Any]:
        return {
            "gates_before": self.original.gates,
            "gates_after": self.network.gates,
            "parameters_before": self.original.parameters,
            "parameters_after": self.network.parameters,
            "undecided": self.undecided,
            "domain": str(self.domain),
        }

    def __str__(self) -> str:
        lines = [
            f"  gates       {self.original.gates:,} to {self.network.gates:,}",
            f"  parameters  {self.original.parameters:,} to {self.network.parameters:,}",
            f"  domain      {self.domain}",
        ]
        if self.undecided:
            lines.append(
                f"  note        {self.undecided:,} more gates may never change, but have no proof yet"
            )
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Simplification from {self.original.gates:,} gates to {self.network.gates:,}>"


def simplify(
    net: Network, box: Any = None, *, budget: float | None = DEFAULT_SECONDS, progress: Progress | None = None
) -> Network:
    """A network with the same outputs on `box`, less the gates and neurons that are proved to do nothing.

    >>> net = Network([([[1], [2], [-1]], [0, 0, -5]), ([[1, 1, 1]], [0])])
    >>> smaller = simplify(net, (-1, 1))
    >>> smaller.architecture, smaller([1]) == net([1])
    ((1, 1, 1), True)
    """
    return simplification(net, box, budget=budget, progress=progress).network


def simplification(
    net: Network, box: Any = None, *, budget: float | None = DEFAULT_SECONDS, progress: Progress | None = None
) -> Simplification:
    """As `simplify`, with what it rests on. The budget is for proving gates stable."""
    limits = Budget(budget, progress)
    part = Restriction(net, box)
    gates = _gates_by_step(net)
    wanted = np.zeros(net.gates, bool)
    for own in gates.values():
        wanted[own] = True
    stable = StableGates(part.net, part.domain, wanted)

    def prove() -> None:
        while stable.is_open:
            limits.check()
            limits.report(f"{stable.undecided:,} gates may be stable")
            stable.advance(limits.turn(SECOND))

    until_stopped(prove)
    states = stable.states
    states[~_open_gates(net, states != OFF)] = OFF
    graph = Rewriter(net.graph, {name: states[own] for name, own in gates.items()}).run()
    if part.box != net.domain():
        graph = replace(graph, notes=(*graph.notes, f"simplified for {part.box}, and only right there"))
    return Simplification(net, Network(graph), part.box, stable.undecided, stable)


def _gates_by_step(net: Network) -> dict[str, np.ndarray]:
    """The gates of each ReLU and leaky step, in the shape of its block."""
    graph = net.graph
    provenance = net.provenance or Network(graph).provenance
    assert provenance is not None
    shapes = {
        step.name: shape
        for step, shape in zip(graph.steps, graph.shapes[1:], strict=True)
        if isinstance(step, steps.Relu | steps.LeakyRelu)
    }
    return {
        name: np.arange(net.gate_offsets[depth], net.gate_offsets[depth + 1]).reshape(shapes[name] or 1)
        for depth, name in enumerate(provenance.steps)
        if name in shapes and net.layers[depth].gates
    }


def _open_gates(net: Network, may_be_on: np.ndarray) -> np.ndarray:
    """Those with a path to an output. It changes nothing to take any other as off."""
    is_open = Activity(Wiring(net), may_be_on[None]).open
    return np.concatenate(
        [own[: layer.gates, 0] != 0 for own, layer in zip(is_open, net.layers, strict=True)]
    )
