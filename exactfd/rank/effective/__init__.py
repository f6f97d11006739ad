"""Dimension over the regions that a distribution of inputs makes likely (chapter 3 of Liang's thesis)."""

from exactfd.rank.effective.batches import BatchCurve, batch_curve
from exactfd.rank.effective.result import EffectiveDimension
from exactfd.rank.effective.stairs import Staircase, staircase
from exactfd.rank.effective.threshold import effective_dimension

__all__ = ["BatchCurve", "EffectiveDimension", "Staircase", "batch_curve", "effective_dimension", "staircase"]
