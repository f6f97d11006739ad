"""The Lipschitz constant: on a convex domain, the greatest operator norm of a region's matrix."""

from exactfd.facts.lipschitz.constant import Lipschitz, lipschitz

__all__ = ["Lipschitz", "lipschitz"]
