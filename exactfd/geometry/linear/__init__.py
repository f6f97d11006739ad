"""Geometry by linear programs, whose cost follows the number of walls and not that of the vertices.

`feasibility` decides exactly whether half-spaces have a common point. `facets` uses it on one region, and
`splitting` on the gates that `unstable` finds may change in a box.
"""
