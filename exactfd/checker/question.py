"""What a claim about dimension ranges over: which regions, or which points of a batch, *count*."""

from collections import Counter
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from exactfd.checker import numbers
from exactfd.checker.measures import Counts, Data, Law, read_measure
from exactfd.checker.model.slices import restricted, restricted_points
from exactfd.checker.network import Network
from exactfd.checker.reading import Fields, choice, need
from exactfd.checker.regions import all_regions, intervals
from exactfd.checker.smoothness import smooth


class Listing(NamedTuple):
    """The pattern of each point of the batch, or else of each region, and whether that `Counts`."""

    patterns: np.ndarray
    counts: np.ndarray

    @property
    def sure(self) -> np.ndarray:
        """What a lower bound may use."""
        return self.counts == Counts.YES

    @property
    def possible(self) -> np.ndarray:
        """What an upper bound must cover."""
        return self.counts != Counts.NO


class Question:
    """`circuit` has the network's dimension. `domain` and `batch` are in its coordinates."""

    def __init__(self, claim: Fields) -> None:
        need("box" not in claim or "points" not in claim, "there is both a box and a batch")
        need(("epsilon" in claim) == ("measure" in claim), "epsilon and a measure go together")
        self.net: Network = claim.read("network", Network)
        self.zeros = claim.read("zeros", choice, "off", "exclude")
        self.smooth_only = self.zeros == "exclude"
        self._user_domain = self.net.read_domain(claim)
        self._user_batch = claim.read("points", numbers.points, self.net.inputs)
        self.batch = None if self._user_batch is None else self.net.inner_points(self._user_batch)
        self.circuit = self.net.contrasts
        self.domain = self.net.inner_box(self._user_domain)
        if self.batch is None or "measure" in claim:
            self.batch = None if self.batch is None else restricted_points(self.batch, self.domain)
            self.circuit, self.domain = restricted(self.circuit, self.domain)
        self.epsilon = claim.read("epsilon", numbers.rational)
        need(self.epsilon is None or 0 < self.epsilon <= 1, "epsilon is not above 0 and at most 1")
        self.measure: Data | Law | None = claim.read("measure", read_measure, self.net, self._user_domain)
        self.findings: dict[str, Any] = {}  # what a rule keeps for the other bound

    def __str__(self) -> str:
        where = str(self._user_domain)
        if self.measure is not None:
            where = (
                f"the regions of {where} with probability at least {self.epsilon} under {self.measure.text}"
            )
        if self.batch is not None:
            digest = numbers.digest(numbers.spell_for_digest(self._user_batch))
            batch = f"a batch of {len(self.batch):,} points (digest {digest})"
            where = batch if self.measure is None else f"those of {batch} that lie in {where}"
        return f"{self.net} on {where}, with zeros={self.zeros}"

    @property
    def is_listed(self) -> bool:
        """Whether `listing` has been worked out already."""
        return "listing" in vars(self)

    @cached_property
    def listing(self) -> Listing:
        if self.batch is None:
            return self._regions()
        signs = self.circuit.signs(self.batch)
        patterns = self.circuit.patterns(signs)
        if self.measure is None:
            counts = np.full(len(signs), Counts.YES)
        else:
            of_region = {pattern.tobytes(): counts for pattern, counts in zip(*self._regions(), strict=True)}
            counts = np.array([of_region.get(pattern.tobytes(), Counts.NO) for pattern in patterns])
            counts[~self.circuit.off_walls(signs)] = Counts.NO
        if self.smooth_only:
            counts[~smooth(self.circuit, signs, self.batch)] = Counts.NO
        return Listing(patterns, counts)

    def _regions(self) -> Listing:
        if isinstance(self.measure, Data):
            patterns, is_smooth, counts = self._regions_of_data(self.measure)
        elif isinstance(self.measure, Law):
            (patterns, is_smooth), ends = intervals(self.circuit, self.domain)
            counts = np.array([self.measure.reaches(interval, self.epsilon) for interval in ends])
        else:
            patterns, is_smooth = all_regions(self.circuit, self.domain)
            counts = np.full(len(patterns), Counts.YES)
        if self.smooth_only:
            counts[~is_smooth] = Counts.NO
        return Listing(patterns, counts)

    def _regions_of_data(self, data: Data) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Only the regions that hold a point have any mass."""
        signs = self.circuit.signs(data.points)
        signs = signs[self.circuit.off_walls(signs)]
        patterns = self.circuit.patterns(signs)
        keys = [pattern.tobytes() for pattern in patterns]
        tally = Counter(keys)
        row_of = {key: row for row, key in enumerate(keys)}
        rows = [row_of[key] for key in tally]
        counts = np.array([data.reaches(count, self.epsilon) for count in tally.values()], int)
        return patterns[rows], smooth(self.circuit, signs[rows]), counts
