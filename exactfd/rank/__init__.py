"""The functional dimension: the routes to its two bounds, the choice among them, and what it explains."""
