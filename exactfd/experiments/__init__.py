"""Studies of many networks at once, and the experiments of the two papers."""

from exactfd.experiments.summary import Survey
from exactfd.experiments.surveys import survey

__all__ = ["Survey", "survey"]
