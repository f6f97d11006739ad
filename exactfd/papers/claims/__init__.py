"""An executable check for each claim of Liang's thesis and Barbe's report."""

from exactfd.papers.claims.audit import Audit, Result, verify
from exactfd.papers.claims.model import Claim, Finding

__all__ = ["Audit", "Claim", "Finding", "Result", "verify"]
