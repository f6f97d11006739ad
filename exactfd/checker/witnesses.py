"""A *witness* shows that a pattern counts. It lies inside the domain and inside a region that counts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from flint import fmpq

from exactfd.checker.box import Box
from exactfd.checker.circuit import Circuit
from exactfd.checker.enclosures import Enclosure, RoundedMatrix
from exactfd.checker.matrices import SparseMatrix
from exactfd.checker.numbers import Rationals
from exactfd.checker.question import Question
from exactfd.checker.reading import need
from exactfd.checker.smoothness import smooth


class Mixture(NamedTuple):
    """The point (1 - fraction) bases[start] + fraction bases[end]."""

    start: int
    end: int
    fraction: fmpq


def witnessed(question: Question, bases: np.ndarray, points: Sequence[Mixture] | None = None) -> np.ndarray:
    """The states of the gates, deciding or not, at mixtures of rows (t x, t), or else at those rows."""
    plain = question.batch is None and question.measure is None
    need(plain, "witness points prove nothing about a batch or an effective dimension")
    circuit = question.circuit
    if points is None:
        inside = question.domain.margins(bases) > 0
        signs = circuit.signs(bases)
    else:
        need(points, "there are no witness points")
        inside = _are_inside(question.domain, bases, points)
        signs = _signs(circuit, bases, points)
    _need_of_all(inside, "is not strictly inside the domain")
    _need_of_all(circuit.off_walls(signs), "is on a wall")
    if question.smooth_only:
        _need_of_all(smooth(circuit, signs), "is not parametrically smooth")
    return signs > 0


def _are_inside(domain: Box, bases: np.ndarray, points: Sequence[Mixture]) -> np.ndarray:
    """A box is convex, so most mixtures need not be worked out."""
    base_is_inside = (domain.margins(bases) > 0).tolist()
    inside = np.array([base_is_inside[i] and base_is_inside[j] and 0 <= s <= 1 for i, j, s in points])
    doubtful = np.flatnonzero(~inside).tolist()
    columns = bases[:, [*domain.limited, -1]]
    limits = Box([domain.sides[i] for i in domain.limited])
    if doubtful:
        inside[doubtful] = limits.margins(_mixed(columns, [points[k] for k in doubtful])) > 0
    return inside


def _signs(circuit: Circuit, bases: np.ndarray, points: Sequence[Mixture]) -> np.ndarray:
    """The first layer is linear, so it is applied to the bases alone, all with one factor."""
    together = Rationals.joined([Rationals(base, base[-1]) for base in bases]).numerators
    enclosed = Enclosure(*(part.reshape(bases.shape) for part in Enclosure.of(together[None])))
    by_unit = circuit.layers[0].rounded.apply(enclosed).transposed()
    signs = np.zeros((len(points), circuit.gates), np.int8)
    for start in range(0, len(points), circuit.rows_at_once):
        some = points[start : start + circuit.rows_at_once]
        own = signs[start : start + len(some)]
        first = RoundedMatrix(_mixing(some, len(bases))).apply(by_unit).transposed()
        unsure = np.flatnonzero(~circuit.fill_in_signs(first, own)).tolist()
        if unsure:
            own[unsure] = circuit.signs(_mixed(bases, [some[k] for k in unsure]))
    return signs


def _mixing(points: Sequence[Mixture], bases: int) -> SparseMatrix:
    """A row for each point, with multiples of 1 - fraction and of fraction. All rows are about as large."""
    weights = np.array([(int(s.q - s.p), int(s.p)) for _, _, s in points], object)
    lengths = np.array([size.bit_length() for size in abs(weights).sum(axis=1)], object)
    weights <<= lengths.max() - lengths[:, None]
    return SparseMatrix(
        (len(points), bases),
        rows=np.repeat(np.arange(len(points)), 2),
        columns=np.array([(start, end) for start, end, _ in points]).ravel(),
        terms=np.arange(weights.size),
        table=weights.ravel(),
    )


def _mixed(bases: np.ndarray, points: Sequence[Mixture]) -> np.ndarray:
    """Rows that end in their denominators, from such rows."""
    rows = []
    for start, end, fraction in points:
        start_weight = int(fraction.q - fraction.p) * bases[end, -1]
        end_weight = int(fraction.p) * bases[start, -1]
        rows.append(start_weight * bases[start] + end_weight * bases[end])
    return np.array(rows)


def _need_of_all(holds: np.ndarray, otherwise: str) -> None:
    need(holds.all(), f"point {holds.argmin()} {otherwise}")
