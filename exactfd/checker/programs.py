"""Every cell, by a linear program for each gate. It is for domains that have too many corners to list."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactfd.checker.algebra import unit_vectors
from exactfd.checker.box import Box
from exactfd.checker.circuit import Circuit
from exactfd.checker.numbers import Rationals
from exactfd.checker.simplex import where_positive

_MANY_DOUBLINGS = 10  # past that, one cut of a box tries more pairs of corners than programs cost


def has_many_corners(circuit: Circuit, domain: Box) -> bool:
    """A bounded input doubles the corners. So does an endless one, if only a unit with no gate can cut it."""
    first = circuit.layers[0]
    bounded = sum(side.is_bounded for side in domain.sides)
    endless = sum(side.is_whole for side in domain.sides)
    return bounded + min(endless, first.width - first.gated) > _MANY_DOUBLINGS


class _Cell(NamedTuple):
    """The part of the domain where all `walls` are positive, which is not empty. `point` is in its closure.

    The first gates have these `signs` on it, and the next gate's layer has these `forms` for its (z, t).
    """

    walls: list[np.ndarray]
    point: np.ndarray
    signs: list[int]
    depth: int
    forms: np.ndarray


def signs_of_cells(circuit: Circuit, domain: Box) -> Iterator[list[int]]:
    *inside, t = domain.inner_point()
    point = np.array([fmpq(x, t) for x in inside])
    identity = unit_vectors(range(circuit.inputs + 1), circuit.inputs + 1)
    ends = _Ends(domain)
    stack = [_Cell([], point, [], 0, circuit.layers[0].matrix.apply(identity).T)]
    while stack:
        cell = stack.pop()
        gates = circuit.layers[cell.depth].gates
        if len(cell.signs) == circuit.gates:
            yield cell.signs
        elif len(cell.signs) == gates.stop:
            stack.append(_in_next_layer(cell, circuit))
        else:
            stack += _parts(cell, cell.forms[len(cell.signs) - gates.start], domain, ends)


def _in_next_layer(cell: _Cell, circuit: Circuit) -> _Cell:
    signs = np.array(cell.signs[circuit.layers[cell.depth].gates])
    outputs = cell.forms.copy()
    outputs[np.flatnonzero(signs <= 0)] = 0
    depth = cell.depth + 1
    return cell._replace(depth=depth, forms=circuit.layers[depth].matrix.apply(outputs.T).T)


def _parts(cell: _Cell, form: np.ndarray, domain: Box, ends: "_Ends") -> list[_Cell]:
    """A cell for each sign that the next gate, which has this form, takes on an open part."""
    points = {}
    for sign in (1, -1):
        if ends.allow_positive(sign * form):
            point = where_positive(sign * form, cell.walls, domain, cell.point)
            if point is not None:
                points[sign] = point
    if len(points) < 2:
        return [cell._replace(signs=[*cell.signs, sum(points)])]
    return [
        cell._replace(walls=[*cell.walls, sign * form], point=point, signs=[*cell.signs, sign])
        for sign, point in points.items()
    ]


class _Ends:
    """The box's ends as integers over one denominator, with 0 for those that are infinite."""

    def __init__(self, domain: Box) -> None:
        ends = [end for side in domain.sides for end in side]
        numerators, self.denominator = Rationals.of([end or fmpq(0) for end in ends])
        self.numerators = numerators.reshape(-1, 2)
        self.infinite = np.array([end is None for end in ends]).reshape(-1, 2)

    def allow_positive(self, form: np.ndarray) -> bool:
        """Whether the form is positive anywhere in the box."""
        used = np.flatnonzero(form[:-1])
        best = used, (form[used] > 0).astype(int)
        greatest = form[used].dot(self.numerators[best]) + form[-1] * self.denominator
        return bool(self.infinite[best].any() or greatest > 0)
