"""Proofs by cases that no region satisfies a *cube*: a list of literals, 2 * gate + (1 if on else 0)."""

from collections import defaultdict
from typing import Any

from exactfd.checker.farkas import Signs, refutes
from exactfd.checker.network import Box, Network
from exactfd.checker.reading import choice, fields, index, indices, items, need, step
from exactfd.checker.zonotopes import Zonotopes

Cube = tuple[int, int]
"""The masks of the gates that are off and of those that are on."""


class Facts:
    """Checks the proofs. Then it narrows states as `Patterns` does: a bit for each literal, and one more."""

    points = None

    def __init__(self, net: Network, box: Box, proofs: Any) -> None:
        self.net, self.box, self.zonotopes = net, box, Zonotopes(net, box)
        self.start = 1 << 2 * net.gates
        self._proved: list[Cube] = []
        self._with: dict[int, list[int]] = defaultdict(list)
        for number, proof in enumerate(items(proofs)):
            with step(f"facts {number}"):
                cubes, depth, steps = fields(proof, "cubes depth steps")
                literals = [set(indices(cube, 2 * net.gates)) for cube in items(cubes)]
                masks = [(_mask(cube, 0), _mask(cube, 1)) for cube in literals]
                self._follow(masks, index(depth, len(net.layers) + 1), items(steps))
            self._proved += masks
            for cube in literals:
                for literal in cube:
                    self._with[literal].append(sum(1 << other for other in cube))

    def narrow(self, state: int, gate: int, on: bool) -> int:
        literal = 2 * gate + on
        wider = state | 1 << literal
        impossible = (
            not state or state >> (literal ^ 1) & 1 or any(f & wider == f for f in self._with[literal])
        )
        return 0 if impossible else wider

    def _follow(self, cubes: list[Cube], depth: int, steps: list[Any]) -> None:
        """A node holds the signs that gates may have, the open cubes, a part of the box, and bounds there."""
        everything = (1 << self.net.gates) - 1
        stack: list[Any] = []

        def push(signs: Signs, unsettled: Any, part: Any, reach: Any = None) -> None:
            if reach is None:
                on, off, reach = self.zonotopes.propagate(part, depth)
                signs = Signs(signs.negative & ~on, signs.zero & ~(on | off), signs.positive & ~off)
            never_off, never_on = ~(signs.negative | signs.zero), ~signs.positive
            if unsettled := [i for i in unsettled if not (cubes[i][0] & never_off or cubes[i][1] & never_on)]:
                stack.append((signs, unsettled, part, reach))

        for face in reversed([*self.zonotopes.faces()]) if depth else [()]:
            push(Signs(everything, everything, everything), range(len(cubes)), face)
        for number, value in enumerate(steps):
            with step(f"step {number}"):
                need(stack, "the proof is already complete")
                signs, unsettled, part, reach = stack.pop()
                if type(value) is int:
                    need(depth, "there are no bounds to gain by halving")
                    centre, radius = part[index(value, len(part))]
                    need(radius > 1, "the box cannot be halved")
                    for moved in (centre + radius // 2, centre - radius // 2):
                        push(signs, unsettled, (*part[:value], (moved, radius // 2), *part[value + 1 :]))
                elif items(value)[:1] == ["split"]:
                    bit, sign = 1 << index(items(value, 3)[1], self.net.gates), choice(value[2], -1, 0, 1)
                    for only in (False, True):
                        kept = (
                            mask if (s == sign) == only else mask & ~bit for s, mask in enumerate(signs, -1)
                        )
                        push(Signs(*kept), unsettled, part, reach)
                else:
                    self._close(value, cubes, signs, reach)
                    push(signs, [i for i in unsettled if i != value[1]], part, reach)
        need(not stack, "the steps end before the proof does")

    def _close(self, value: list[Any], cubes: list[Cube], signs: Signs, reach: Any) -> None:
        known = value[:1] == ["known"]
        off, on = cubes[index(items(value, 3 if known else 4)[1], len(cubes))]
        signs = Signs(signs.negative & ~on, signs.zero & ~on, signs.positive & ~off)
        if choice(value[0], "known", "farkas") == "known":
            off, on = self._proved[index(value[2], len(self._proved))]
            need(not (off & signs.positive or on & (signs.negative | signs.zero)), "the fact does not apply")
        else:
            need(
                refutes(self.net, self.box, signs, reach, *value[2:]), "the multipliers give no contradiction"
            )


def _mask(literals: set[int], on: int) -> int:
    return sum(1 << literal // 2 for literal in literals if literal % 2 == on)
