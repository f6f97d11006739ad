"""Studies of many networks at once, and the experiments of the two papers."""

from exactfd.papers.experiments.summary import Survey
from exactfd.papers.experiments.surveys import survey

__all__ = ["Survey", "survey"]
