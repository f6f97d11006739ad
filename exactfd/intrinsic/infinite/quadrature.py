"""Integrals against u(w) dw, by scrambled Sobol points that are first moved to where u has its mass."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from exactfd.errors import InputError
from exactfd.intrinsic.infinite.functions import Function

REPLICATES = 16  # independent estimates, whose spread gives the error
ERROR_FACTOR = 4.0  # standard errors: Student's t with 15 degrees of freedom exceeds it once in 900
ROUNDING = 1e-13  # relative error allowed to a float sum, which the replicates cannot show
PILOT_SCALES = 4.0 ** np.arange(-5, 6)  # the mass is sought at sizes from 0.001 to 1,000
PILOT_NODES = 1 << 13
PILOT_ROUNDS = 8  # each narrows the search at most fourfold
MIN_EFFECTIVE_NODES = 200  # with fewer, the spread of the replicates is itself unreliable


@dataclass(frozen=True)
class Approximation:
    """A value, or an array of them, and an estimate of its error, which is not a proved bound."""

    value: Any
    error: Any

    @classmethod
    def of(cls, replicates: np.ndarray, floor: Any = 0.0) -> "Approximation":
        """From independent estimates along the first axis."""
        spread = replicates.std(axis=0, ddof=1) / np.sqrt(len(replicates))
        return cls(replicates.mean(axis=0), ERROR_FACTOR * spread + floor)

    def __float__(self) -> float:
        return float(self.value)

    def __repr__(self) -> str:
        if np.ndim(self.value):
            return f"{np.array2string(self.value, precision=6)} +- {np.max(self.error):.1e} at most"
        return f"{self.value:.8g} +- {self.error:.1e}"


@dataclass(frozen=True)
class Rule:
    """In each replicate r, the sum of weights[r] * h(nodes[r]) estimates the integral of h u."""

    nodes: np.ndarray
    weights: np.ndarray

    def integrate(self, h: Function, part: Function = np.positive) -> tuple[np.ndarray, np.ndarray]:
        """The replicates of the integral of h part(u), and their rounding error. h gives a row a node."""
        sums = []
        sizes = []
        for nodes, weights in zip(self.nodes, part(self.weights), strict=True):
            live = weights != 0
            with np.errstate(all="ignore"):
                values = h(nodes[live])
                sums.append(weights[live] @ values)
                sizes.append(np.abs(weights[live]) @ np.abs(values))
        if not np.isfinite(sizes).all():
            raise InputError("the activation overflows or is undefined at weights where u is not 0")
        return np.array(sums), ROUNDING * np.max(sizes, axis=0)


def box_rule(u: Function, sides: np.ndarray, count: int, rng: np.random.Generator) -> Rule:
    """A rule for a u that is 0 outside a bounded box, given as a row (low, high) a weight."""
    lengths = sides[:, 1] - sides[:, 0]
    nodes = np.array([sides[:, 0] + lengths * _sobol(len(sides), count, rng) for _ in range(REPLICATES)])
    return _checked(Rule(nodes, np.array([u(block) for block in nodes]) * lengths.prod() / count))


def adapted_rule(u: Function, size: int, count: int, rng: np.random.Generator) -> Rule:
    """A rule on all of R^size."""

    def draw(centre: Any, spread: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
        # Heavy tails keep slowly decaying u in reach, but waste a share of the nodes in each coordinate.
        tail = max(2 / size, 0.5)
        s = 2 * _sobol(size, count, rng) - 1
        nodes = centre + spread * s / (1 - s**2) ** tail
        volume = 2 * spread * (1 + (2 * tail - 1) * s**2) / (1 - s**2) ** (tail + 1)
        return nodes, u(nodes) * volume.prod(axis=1) / count

    pilots = [draw(0, scale, PILOT_NODES) for scale in PILOT_SCALES]
    nodes = np.concatenate([own_nodes for own_nodes, _ in pilots])
    weights = np.concatenate([own_weights for _, own_weights in pilots])
    centre = np.zeros(size)
    spread = np.zeros(size)
    for _ in range(PILOT_ROUNDS):
        if not weights.any():
            break
        low, high = np.quantile(nodes, [0.1, 0.9], axis=0, weights=np.abs(weights), method="inverted_cdf")
        centre = (low + high) / 2
        # One node may hold nearly all the mass seen so far, and then says nothing of its width.
        least = spread / 4 if spread.any() else np.linalg.norm(centre) / 16
        spread = np.maximum((high - low) / 2, least)
        nodes, weights = draw(centre, spread, PILOT_NODES)
    draws = [draw(centre, spread, count) for _ in range(REPLICATES)]
    return _checked(Rule(*(np.array(part) for part in zip(*draws, strict=True))))


def _sobol(size: int, count: int, rng: np.random.Generator) -> np.ndarray:
    from scipy.stats import qmc

    # Moved to the middle of their cells, no point is 0, which would map to infinity.
    return qmc.Sobol(size, bits=30, seed=rng).random(count) + 2.0**-31


def _checked(rule: Rule) -> Rule:
    mass = np.abs(rule.weights)
    if not mass.any():
        raise InputError("u is 0 wherever it was tried: give a box around its mass by support=")
    mass /= mass.max()
    if not mass.sum() ** 2 >= MIN_EFFECTIVE_NODES * (mass**2).sum():
        raise InputError("u is too concentrated to integrate: give a tight support=, or more nodes=")
    return rule
