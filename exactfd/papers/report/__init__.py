"""An audit as one HTML page, with no script and nothing to fetch."""

from exactfd.papers.report.layout import page

__all__ = ["page"]
