"""The answer to a question about effective dimension."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from exactfd.rank.effective.measures import Law, Measure, spell
from exactfd.rank.result import Dimension


@dataclass(frozen=True, repr=False, kw_only=True)
class EffectiveDimension(Dimension):
    """A `Dimension` over the `effective_regions`, which hold `effective_measure` of the measure.

    `effective_sample_size` of `sample_size` points lie in them: of the batch if there is one, else of the
    measure's data, else in expectation. All three are None if the budget ended before they were known.
    `open_regions` could not be compared with epsilon. `points` is the whole batch, in the user's units.
    """

    epsilon: Fraction
    measure: Measure = field(compare=False)
    sample_size: int
    effective_regions: int | None = None
    effective_measure: float | None = None
    effective_sample_size: float | None = None
    open_regions: int = 0
    points: np.ndarray | None = field(default=None, compare=False)

    def to_json(self) -> dict[str, Any]:
        keys = "effective_regions open_regions effective_measure effective_sample_size sample_size"
        given = {"epsilon": spell(self.epsilon), "measure": str(self.measure)}
        return super().to_json() | given | {key: getattr(self, key) for key in keys.split()}

    @property
    def headline(self) -> str:
        return super().headline.replace("dimension", "effective dimension", 1)

    def facts(self) -> list[tuple[str, str]]:
        lines = [("epsilon", f"{spell(self.epsilon)}, under {self.measure}")]
        if self.effective_regions is not None:
            expected = self.points is None and isinstance(self.measure, Law)
            regions = f"{self.effective_regions:,} regions, of total measure {self.effective_measure:.6g}"
            share = f"of {self.sample_size:,} points lie in them"
            if expected:
                size = f"{self.effective_sample_size:,.1f} {share} on average"
            else:
                size = f"{self.effective_sample_size:,.0f} {share}"
            lines += [("effective", regions), ("sample size", size)]
        return sorted(super().facts() + lines, key=lambda line: line[0] == "note")
