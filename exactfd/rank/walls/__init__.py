"""Lower bounds on the dimension from walls, without enumerating regions."""

from exactfd.rank.walls.search import WallSearch

__all__ = ["WallSearch"]
