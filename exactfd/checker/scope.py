"""What a claim about dimension ranges over: which regions, or which points of a batch, *count*."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq

from exactfd.checker.algebra import MAX_ENTRIES
from exactfd.checker.cones import regions
from exactfd.checker.measures import NO, YES, Law
from exactfd.checker.network import Network, describe, margins
from exactfd.checker.reading import choice, fields, homogeneous, items, need, rational, rationals, tag

_POINTS_AT_ONCE = 1024  # bounds the memory that exact activations take


class Scope:
    """`box`, `batch` and `data` are in inner coordinates. `data` holds the measure's points in the domain."""

    def __init__(self, net: Network, box: Any, points: Any, epsilon: Any, measure: Any, zeros: Any) -> None:
        self.net, self.box = net, net.inner_box(net.domain(box))
        self.exclude = choice(zeros, "off", "exclude") == "exclude"
        self.batch: Any = None if points is None else net.inner_points(points)
        self.law: Any = None
        self.data: Any = None
        need(box is None or points is None, "there is both a box and a batch")
        need((epsilon is None) == (measure is None), "epsilon and a measure go together")
        self.epsilon = epsilon = None if epsilon is None else rational(epsilon)
        self.text = describe(net.domain(box))
        if epsilon is not None:
            need(0 < epsilon <= 1, "epsilon is not above 0 and at most 1")
            if tag(measure, "kind", "normal", "cauchy", "uniform", "data") == "data":
                rows = items(fields(measure, "kind points")[1])
                need(rows, "the measure has no points")
                given = np.array([homogeneous(rationals(row, net.inputs)) for row in rows])
                self.data = net.inner_points(rows)[margins(given, net.domain(box)) >= 0]
                self.quorum, name = epsilon * len(rows), f"a data set of {len(rows):,} points"
            else:
                self.law = Law(measure, epsilon, net.input_map)
                name = self.law.text
            self.text = f"the regions of {self.text} with probability at least {epsilon} under {name}"
        if points is not None:
            batch = f"a batch of {len(points):,} points"
            self.text = batch if epsilon is None else f"those of {batch} that lie in {self.text}"

    @cached_property
    def listed(self) -> tuple[np.ndarray, np.ndarray]:
        """The gates of each point of the batch, or else of each region; and NO, OPEN or YES: if it counts."""
        found = {} if self.batch is not None and self.epsilon is None else self._regions()
        if self.batch is None:
            signs = np.frombuffer(b"".join(found), np.int8).reshape(len(found), self.net.gates)
            counts = np.array([*found.values()], int)
        else:
            signs = self.signs(self.batch)
            counts = np.array(
                [found.get(row.tobytes(), YES if self.epsilon is None else NO) for row in signs]
            )
        return signs > 0, np.where(self.net.smooth(signs) | (not self.exclude), counts, NO)

    def _regions(self) -> dict[bytes, int]:
        if self.data is not None:
            tally = Counter(row.tobytes() for row in self.signs(self.data))
            heavy = [signs for signs, count in tally.items() if count >= self.quorum]
            return {signs: YES for signs in heavy if self.net.off_walls(np.frombuffer(signs, np.int8))}
        found = {}
        for signs, (lines, rays, _) in regions(self.net, self.box):
            found[signs.tobytes()] = YES if self.law is None else self.law.reaches(*_interval(lines, [*rays]))
            need(len(found) * self.net.gates <= 2 * MAX_ENTRIES, "there are more regions than the limit")
        return found

    def signs(self, points: np.ndarray) -> np.ndarray:
        parts = np.array_split(points, len(points) // _POINTS_AT_ONCE + 1)
        return np.concatenate([self.net.signs(self.net.first_layer(part)) for part in parts])

    def witnessed(self, bases: Any, points: list[tuple[int, int, fmpq]]) -> np.ndarray:
        """The gates at each (1 - s) bases[i] + s bases[j], which must be inside a region that counts."""
        need(
            self.batch is None and self.epsilon is None,
            "witness points prove nothing about a batch or an effective dimension",
        )
        need(items(bases) and points, "there are no witness points")
        exact = np.array([homogeneous(rationals(base, self.net.inputs)) for base in bases])
        bounded = [i for i, (low, high) in enumerate(self.box) if low is not None or high is not None]
        both = np.hstack([exact[:, [*bounded, -1]], self.net.first_layer(exact)])
        gates = []
        for start in range(0, len(points), _POINTS_AT_ONCE):
            mixed = np.array(
                [
                    int(s.q - s.p) * exact[j, -1] * both[i] + int(s.p) * exact[i, -1] * both[j]
                    if s
                    else both[i]
                    for i, j, s in points[start : start + _POINTS_AT_ONCE]
                ]
            )
            inside = margins(mixed[:, : len(bounded) + 1], [self.box[i] for i in bounded]) > 0
            signs = self.net.signs(mixed[:, len(bounded) + 1 :])
            for k, smooth in enumerate(self.net.smooth(signs)):
                need(inside[k], f"point {start + k} is not strictly inside the domain")
                need(signs[k].all() or self.net.off_walls(signs[k]), f"point {start + k} is on a wall")
                need(smooth or not self.exclude, f"point {start + k} is not parametrically smooth")
            gates.append(signs > 0)
        return np.concatenate(gates)


def _interval(lines: list[Any], rays: list[Any]) -> tuple[Any, Any]:
    """The ends of a cell of one input."""
    if lines:
        return None, None
    (a, s), (b, t) = rays if rays[0][0] * rays[1][1] < rays[1][0] * rays[0][1] else rays[::-1]
    return fmpq(a, s) if s else None, fmpq(b, t) if t else None
