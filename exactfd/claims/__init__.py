"""An executable check for each claim of Liang's thesis and Barbe's report."""

from exactfd.claims.audit import Audit, Result, verify
from exactfd.claims.model import Claim, Finding

__all__ = ["Audit", "Claim", "Finding", "Result", "verify"]
