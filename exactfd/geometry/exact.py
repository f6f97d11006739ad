"""The exact integers behind the cutter's floats: a ray is recomputed from the walls that it is on."""

from collections.abc import Iterator
from operator import mul
from typing import Any

import numpy as np
from flint import fmpz_mat

from exactfd.geometry.integers import quotients
from exactfd.geometry.plan import LayerRow, Plan, enclosed_forms, enclosed_rays
from exactfd.geometry.state import NEGATIVE, POSITIVE, RAY, STAGE, START, WALLS, WORD, State, cell_rows

_TRUSTED = 2.0**100  # a float ray keeps its length when it is recomputed, unless that is this far from 1


class Exact:
    """Exact forms and rays for the cell that a cutter has reached."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._forms: list[Any] = [None] * plan.gates + plan.root.walls
        self._coordinates = np.identity(plan.root.size, int).tolist()
        # For each layer: the pattern that its forms hold for and their denominator.
        self._known: list[tuple[bytes, int]] = []
        self._rounded: list[bytes | None] = [None] * len(plan.layer_list)  # and the last one rounded

    def settle(self, s: State) -> Iterator[None]:
        """Decide every sign in doubt in the current cell. It yields now and then, for the budget's sake."""
        layer, first, _ = self._plan.stage_list[s.place[STAGE]]
        self._compose(s, layer)
        cells, blurred = s.cells.view(np.uint64), False
        for i, row in enumerate(cell_rows(s), s.place[START]):
            if doubts := row[POSITIVE] & row[NEGATIVE]:
                ray, nonzero = self._ray(s, self.walls(s, row)), False
                for bit in _bits(doubts):
                    value = sum(map(mul, self._forms[first + bit], ray))
                    row[POSITIVE] ^= (value <= 0) << bit
                    row[NEGATIVE] ^= (value >= 0) << bit
                    nonzero |= value != 0
                cells[i, POSITIVE], cells[i, NEGATIVE] = row[POSITIVE], row[NEGATIVE]
                if nonzero:  # better floats might have settled it, and may settle the next
                    blurred = True
                    self._round_ray(s, row[RAY], ray)
                yield
        if blurred:
            self._round_forms(s, layer)

    def rays(self, s: State, walls: list[list[int]]) -> list[list[int]]:
        """Rays of the region just found, from the walls that each is on."""
        self._compose(s, len(self._plan.layer_list) - 1)
        return [list(map(int, self._ray(s, own))) for own in walls]

    @staticmethod
    def walls(s: State, row: list[int]) -> list[int]:
        """The walls that a row of a cell is on."""
        owner = s.owners.item
        return [owner(w * WORD + bit) for w, word in enumerate(row[WALLS:]) for bit in _bits(word)]

    def _ray(self, s: State, walls: list[int]) -> list[Any]:
        size = self._plan.root.size
        if size == 1:
            return [1]
        kernel = fmpz_mat([self._forms[wall] for wall in walls]).nullspace()[0]
        ray = [kernel[c, 0] for c in range(size)]
        return ray if (ray[-1] or self._height(s, ray)) > 0 else [-x for x in ray]

    def _height(self, s: State, ray: list[Any]) -> Any:
        """A linear function that is positive on all of the current cell."""
        root, on = self._plan.root, s.pattern.item(0)
        sides = [(1, wall) for wall in root.walls]
        sides += [(1 if on >> j & 1 else -1, self._forms[gate]) for j, gate in enumerate(root.pivots)]
        return sum(side * sum(map(mul, form, ray)) for side, form in sides)

    def _compose(self, s: State, last: int) -> None:
        """Bring the forms of the layers up to `last` in line with the current pattern."""
        for depth, layer in enumerate(self._plan.layer_list[: last + 1]):
            key = s.pattern[2 : 2 * layer.first_stage].tobytes()
            if depth < len(self._known) and self._known[depth][0] == key:
                continue
            del self._known[depth:]
            matrix, denominator = self._plan.exact_layer(depth)
            if depth:
                matrix = matrix * fmpz_mat(self._source_forms(s, layer))
            self._forms[layer.first_gate : layer.first_gate + layer.width] = matrix.tolist()
            self._known.append((key, denominator))

    def _source_forms(self, s: State, layer: LayerRow) -> list[Any]:
        """The forms of all that a layer reads: perhaps the inputs, the outputs of gates, and the constant."""
        zero = [0] * self._plan.root.size
        forms = self._coordinates[: layer.inputs_read]
        for stage in range(layer.first_source_stage, layer.first_stage):
            _, first, count = self._plan.stage_list[stage]
            on = s.pattern.item(2 * stage)
            forms += [self._forms[first + bit] if on >> bit & 1 else zero for bit in range(count)]
        return [*forms, self._coordinates[-1]]

    def _round_ray(self, s: State, row: int, ray: list[Any]) -> None:
        length = np.abs(s.rays[row, : len(ray)]).max().item()
        p, q = (length if 1 / _TRUSTED < length < _TRUSTED else 1.0).as_integer_ratio()
        rounded = quotients(np.array([[p * int(x) for x in ray]], object), q * int(max(map(abs, ray))))
        s.rays[row] = enclosed_rays(rounded)[0]

    def _round_forms(self, s: State, layer: int) -> None:
        """Error bounds grow with each layer, so in a deep network they have to be reset."""
        key, denominator = self._known[layer]
        if layer and self._rounded[layer] != key:
            first = self._plan.layer_list[layer].first_gate
            width = self._plan.layer_list[layer].width
            numerators = np.array(
                [list(map(int, form)) for form in self._forms[first : first + width]], object
            )
            s.forms[:, first : first + width] = enclosed_forms(quotients(numerators, denominator))
            self._rounded[layer] = key


def _bits(word: int) -> Iterator[int]:
    while word:
        lowest = word & -word
        yield lowest.bit_length() - 1
        word ^= lowest
