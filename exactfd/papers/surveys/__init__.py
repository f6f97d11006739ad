"""The dimensions of many random networks at once."""

from exactfd.papers.surveys.sampling import survey
from exactfd.papers.surveys.summary import Survey

__all__ = ["Survey", "survey"]
