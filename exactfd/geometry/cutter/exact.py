"""The exact integers behind the cutter's floats: a ray is recomputed from the walls that it is on."""

from collections.abc import Iterator
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from flint import fmpz_mat

from exactfd.geometry.cutter.enclosures import enclosed_forms, enclosed_rays
from exactfd.geometry.cutter.plan import LayerRow, Plan
from exactfd.geometry.cutter.state import NEGATIVE, POSITIVE, RAY, STAGE, START, WALLS, WORD, State, cell_rows
from exactfd.geometry.integers import quotients

_TRUSTED = 2.0**100  # a float ray keeps its length when it is recomputed, unless that is this far from 1


class _Composed(NamedTuple):
    """Of one layer's forms: the pattern of the earlier layers that they hold for, and their denominator."""

    pattern: bytes
    denominator: int


class ExactCell:
    """Exact forms and rays for the cell that a cutter has reached."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._forms: list[Any] = [None] * plan.gates + plan.root.walls
        self._coordinates = np.identity(plan.root.size, int).tolist()
        self._composed: list[_Composed] = []
        self._last_rounded: list[bytes | None] = [None] * len(plan.layer_list)

    def settle(self, s: State) -> Iterator[None]:
        """Decide every sign in doubt in the current cell. It yields after each ray, for the budget's sake."""
        stage = self._plan.stage_list[s.place[STAGE]]
        self._compose(s, stage.layer)
        cells = s.cells.view(np.uint64)
        floats_failed = False
        for i, row in enumerate(cell_rows(s), s.place[START]):
            doubts = row[POSITIVE] & row[NEGATIVE]
            if not doubts:
                continue
            ray = self._ray(s, self.walls(s, row))
            for bit in _bits(doubts):
                value = sum(map(mul, self._forms[stage.first + bit], ray))
                row[POSITIVE] ^= (value <= 0) << bit
                row[NEGATIVE] ^= (value >= 0) << bit
            cells[i, POSITIVE] = row[POSITIVE]
            cells[i, NEGATIVE] = row[NEGATIVE]
            if doubts & (row[POSITIVE] | row[NEGATIVE]):  # no zero, so better floats may settle the next
                floats_failed = True
                self._round_ray(s, row[RAY], ray)
            yield
        if floats_failed:
            self._round_forms(s, stage.layer)

    def rays(self, s: State, walls: list[list[int]]) -> list[list[int]]:
        """Rays of the region just found, from the walls that each is on."""
        self._compose(s, len(self._plan.layer_list) - 1)
        return [list(map(int, self._ray(s, own))) for own in walls]

    @staticmethod
    def walls(s: State, row: list[int]) -> list[int]:
        """The walls that a row of a cell is on."""
        slots = [w * WORD + bit for w, word in enumerate(row[WALLS:]) for bit in _bits(word)]
        return list(map(s.owners.item, slots))

    def _ray(self, s: State, walls: list[int]) -> list[Any]:
        size = self._plan.root.size
        if size == 1:
            return [1]
        kernel = fmpz_mat([self._forms[wall] for wall in walls]).nullspace()[0]
        ray = [kernel[c, 0] for c in range(size)]
        height = ray[-1] or self._height(s, ray)
        return ray if height > 0 else [-x for x in ray]

    def _height(self, s: State, ray: list[Any]) -> Any:
        """A linear function that is positive on all of the current cell."""
        root = self._plan.root
        height = sum(sum(map(mul, wall, ray)) for wall in root.walls)
        for bit, gate in enumerate(root.pivots):
            side = 1 if s.pattern.item(0) >> bit & 1 else -1
            height += side * sum(map(mul, self._forms[gate], ray))
        return height

    def _compose(self, s: State, last: int) -> None:
        """Bring the forms of the layers up to `last` in line with the current pattern."""
        for depth, layer in enumerate(self._plan.layer_list[: last + 1]):
            pattern = s.pattern[2 : 2 * layer.first_stage].tobytes()
            if depth < len(self._composed) and self._composed[depth].pattern == pattern:
                continue
            del self._composed[depth:]
            matrix, denominator = self._plan.exact_layer(depth)
            if depth:
                matrix = matrix * fmpz_mat(self._source_forms(s, layer))
            self._forms[layer.gates] = matrix.tolist()
            self._composed.append(_Composed(pattern, denominator))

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
        if not 1 / _TRUSTED < length < _TRUSTED:
            length = 1.0
        p, q = length.as_integer_ratio()
        numerators = np.array([[p * int(x) for x in ray]], object)
        s.rays[row] = enclosed_rays(quotients(numerators, q * int(max(map(abs, ray)))))[0]

    def _round_forms(self, s: State, depth: int) -> None:
        """Error bounds grow with each layer, so in a deep network they have to be reset."""
        pattern, denominator = self._composed[depth]
        if depth and self._last_rounded[depth] != pattern:
            gates = self._plan.layer_list[depth].gates
            numerators = np.array([list(map(int, form)) for form in self._forms[gates]], object)
            s.forms[:, gates] = enclosed_forms(quotients(numerators, denominator))
            self._last_rounded[depth] = pattern


def _bits(word: int) -> Iterator[int]:
    while word:
        lowest = word & -word
        yield lowest.bit_length() - 1
        word ^= lowest
