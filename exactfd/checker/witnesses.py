"""A *witness* shows that a pattern counts. It lies inside the domain and inside a region that counts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from flint import fmpq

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
    if points is None:
        points = [Mixture(i, i, fmpq(0)) for i in range(len(bases))]
    need(points, "there are no witness points")
    circuit = question.circuit
    signs = np.zeros((len(points), circuit.gates), np.int8)
    inside = np.zeros(len(points), bool)
    for start in range(0, len(points), circuit.rows_at_once):
        some = slice(start, start + circuit.rows_at_once)
        mixed = _mixed(bases, points[some])
        inside[some] = question.domain.margins(mixed) > 0
        signs[some] = circuit.signs(mixed)
    _need_of_all(inside, "is not strictly inside the domain")
    _need_of_all(circuit.off_walls(signs), "is on a wall")
    if question.smooth_only:
        _need_of_all(smooth(circuit, signs), "is not parametrically smooth")
    return signs > 0


def _mixed(bases: np.ndarray, points: Sequence[Mixture]) -> np.ndarray:
    """Rows that end in their denominators, from such rows."""
    rows = []
    for start, end, fraction in points:
        if fraction == 0:
            rows.append(bases[start])
            continue
        start_weight = int(fraction.q - fraction.p) * bases[end, -1]
        end_weight = int(fraction.p) * bases[start, -1]
        rows.append(start_weight * bases[start] + end_weight * bases[end])
    return np.array(rows)


def _need_of_all(holds: np.ndarray, otherwise: str) -> None:
    need(holds.all(), f"point {holds.argmin()} {otherwise}")
