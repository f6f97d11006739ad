"""Proofs by cases that no region satisfies any of some cubes. A new kind of step is a method and a line in
`_STEPS`."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from exactfd.checker.box import Box
from exactfd.checker.circuit import Circuit
from exactfd.checker.facts import farkas, intervals
from exactfd.checker.facts.cubes import Cube, Signs
from exactfd.checker.facts.zonotopes import Part, Range, Reach, Zonotopes
from exactfd.checker.reading import Fields, choice, index, need, tag


class Facts:
    """`cubes` holds those that are proved so far."""

    def __init__(self, circuit: Circuit, domain: Box) -> None:
        self.circuit = circuit
        self.domain = domain
        self.zonotopes = Zonotopes(circuit, domain)
        self.cubes: list[Cube] = []

    def prove(self, value: Any) -> None:
        fields = Fields(value, "cubes depth steps")
        cubes = fields.each("cubes", Cube.read, self.circuit.gates)
        proof = _Proof(self, cubes, fields.read("depth", index, len(self.circuit.layers) + 1))
        fields.each("steps", proof.take_step)
        need(not proof.stack, "the steps end before the proof does")
        self.cubes += cubes

    @cached_property
    def interval_signs(self) -> Signs:
        return intervals.possible_signs(self.circuit, self.domain)


class _Node(NamedTuple):
    """A case: the signs that gates may have, the numbers of the open cubes, and a part of the domain."""

    signs: Signs
    open: list[int]
    part: Part
    reach: dict[int, Reach]


class _Proof:
    def __init__(self, facts: Facts, cubes: list[Cube], depth: int) -> None:
        self.facts = facts
        self.cubes = cubes
        self.depth = depth
        self.stack: list[_Node] = []
        root = _Node(Signs.unknown(facts.circuit.gates), list(range(len(cubes))), (), {})
        if depth:
            self._push([self._within(root, face) for face in facts.zonotopes.faces()])
        else:
            self._push([root])

    def take_step(self, value: Any) -> None:
        rule, keys = _STEPS[tag(value, "step", *_STEPS)]
        need(self.stack, "the proof is already complete")
        self._push(rule(self, self.stack.pop(), Fields(value, f"step {keys}")))

    def _push(self, nodes: list[_Node]) -> None:
        """The first goes on top. A node with no open cube is done."""
        for node in reversed(nodes):
            still_open = [number for number in node.open if node.signs.allow(self.cubes[number])]
            if still_open:
                self.stack.append(node._replace(open=still_open))

    def _within(self, node: _Node, part: Part) -> _Node:
        bounds = self.facts.zonotopes.propagate(part, self.depth)
        signs = node.signs.given_strictly(bounds.positive, bounds.negative)
        return _Node(signs, node.open, part, bounds.reach)

    def split(self, node: _Node, fields: Fields) -> list[_Node]:
        gate = fields.read("gate", index, self.facts.circuit.gates)
        sign = fields.read("sign", choice, -1, 0, 1)
        has_it = node.signs.without(gate, *{-1, 0, 1} - {sign})
        has_another = node.signs.without(gate, sign)
        return [node._replace(signs=has_it), node._replace(signs=has_another)]

    def halve(self, node: _Node, fields: Fields) -> list[_Node]:
        need(self.depth, "there are no bounds to gain by halving")
        coordinate = fields.read("coordinate", index, len(node.part))
        centre, radius = node.part[coordinate]
        need(radius > 1, "the box cannot be halved")
        halves = []
        for moved in (centre - radius // 2, centre + radius // 2):
            part = list(node.part)
            part[coordinate] = Range(moved, radius // 2)
            halves.append(self._within(node, tuple(part)))
        return halves

    def intervals(self, node: _Node, fields: Fields) -> list[_Node]:
        return [node._replace(signs=node.signs.meet(self.facts.interval_signs))]

    def known(self, node: _Node, fields: Fields) -> list[_Node]:
        signs, rest = self._closing(node, fields)
        fact = self.facts.cubes[fields.read("fact", index, len(self.facts.cubes))]
        need(signs.imply(fact), "the fact does not apply")
        return [rest]

    def farkas(self, node: _Node, fields: Fields) -> list[_Node]:
        signs, rest = self._closing(node, fields)
        farkas.verify(self.facts.circuit, self.facts.domain, signs, node.reach, fields)
        return [rest]

    def _closing(self, node: _Node, fields: Fields) -> tuple[Signs, _Node]:
        """The signs that are left where a step's cube holds, and the node with that cube closed."""
        number = fields.read("cube", index, len(self.cubes))
        rest = node._replace(open=[other for other in node.open if other != number])
        return node.signs.given(self.cubes[number]), rest


_STEPS: dict[str, tuple[Callable[[_Proof, _Node, Fields], list[_Node]], str]] = {
    "split": (_Proof.split, "gate sign"),
    "halve": (_Proof.halve, "coordinate"),
    "intervals": (_Proof.intervals, ""),
    "known": (_Proof.known, "cube fact"),
    "farkas": (_Proof.farkas, "cube y m"),
}
