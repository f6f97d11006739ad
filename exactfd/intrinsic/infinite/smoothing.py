"""A weighting u that approximates a finite network: a Gaussian bump in place of each neuron."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr, softmax

from exactfd.core.numbers import exact_array, nearest_floats
from exactfd.errors import InputError
from exactfd.intrinsic.infinite.functions import whole_number
from exactfd.intrinsic.infinite.model import BLOCK, InfiniteNetwork
from exactfd.intrinsic.infinite.quadrature import REPLICATES, ROUNDING, Rule
from exactfd.network import Network

NODE_ENTRIES = 1 << 18  # in each replicate, so that a network with many inputs takes tens of MB
BANDWIDTHS = (1e-9, 1e3)  # neurons have length 1: narrower bumps are lost to rounding, wider say nothing


class SmoothedNetwork(InfiniteNetwork):
    """The infinite network of one `output` of a network with one hidden ReLU layer.

    Each neuron is scaled to length 1, which leaves the function as it is, and spread with deviation
    `bandwidth`. Values are in closed form, and within `deviation(x)` of the network's wherever that does
    not clamp its input.

    >>> model = SmoothedNetwork(Network([([[1], [-1]], [0, 1]), ([[2, 1]], [0])]), bandwidth=0.01)
    >>> round(float(model(0.5)), 6)
    1.5
    """

    def __init__(self, net: Network, bandwidth: Any = 0.05, *, output: int = 0, seed: int = 0) -> None:
        is_chain = isinstance(net, Network) and net.is_chain
        if not is_chain or [layer.relu for layer in net.chain()] != [True, False]:
            raise InputError(
                "the infinite model needs a dense Network with one hidden ReLU layer and no output ReLU"
            )
        self.bandwidth = nearest_floats(exact_array([bandwidth], "bandwidth")).item(0)
        if not BANDWIDTHS[0] <= self.bandwidth <= BANDWIDTHS[1]:
            raise InputError(f"bandwidth is {bandwidth}: expected {BANDWIDTHS[0]:g} to {BANDWIDTHS[1]:g}")
        rows, outgoing = _neurons(net, whole_number(output, "output", 0, net.outputs - 1))
        lengths = np.linalg.norm(rows, axis=1)
        masses = outgoing * lengths
        if not masses.any() or not np.isfinite(masses).all():
            raise InputError("the network is 0, or its weights are beyond the range of floats")
        live = masses != 0
        bias = bool(rows[live, -1].any())
        self.centres = (rows[live] / lengths[live, None])[:, : net.inputs + bias]
        self.masses = masses[live]
        nodes = NODE_ENTRIES // max(net.inputs + bias, len(self.masses), 16)
        self._configure(net.inputs, bias, "relu", None, max(nodes, 64), seed)
        self._u = self._bumps

    def deviation(self, x: Any) -> np.ndarray:
        """For each input, a bound on the distance between F_u and the finite network."""
        lengths = np.linalg.norm(self.lift(self.points(x)), axis=1)
        return self.bandwidth * lengths * np.abs(self.masses).sum() / np.sqrt(2 * np.pi)

    @cached_property
    def rule(self) -> Rule:
        """Nodes drawn from the bumps, weighted so that overlapping bumps of opposite signs cancel."""
        rng = np.random.default_rng(self._seed)
        total = np.abs(self.masses).sum()
        shares = np.abs(self.masses) / total
        counts = rng.random((REPLICATES, 1)) + np.arange(self._count)  # systematic: each bump gets its share
        chosen = np.searchsorted(np.cumsum(shares)[:-1], counts / self._count)
        nodes = self.centres[chosen] + self.bandwidth * rng.normal(size=(*chosen.shape, self.size))
        signs = [softmax(self._logs(w) + np.log(shares), axis=1) @ np.sign(self.masses) for w in nodes]
        return Rule(nodes, np.array(signs) * total / self._count)

    def _logs(self, weights: np.ndarray) -> np.ndarray:
        variance = self.bandwidth**2
        squares = cdist(weights, self.centres, "sqeuclidean")
        return -(squares / variance + self.size * np.log(2 * np.pi * variance)) / 2

    def _bumps(self, weights: np.ndarray) -> np.ndarray:
        return np.concatenate([np.exp(self._logs(block)) @ self.masses for block in self._blocks(weights)])

    def _blocks(self, rows: np.ndarray) -> list[np.ndarray]:
        return np.array_split(rows, len(rows) * len(self.masses) // BLOCK + 1)

    def _gaussians(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For <x, w> in each bump: its mean, P(it is positive), and E relu less their product."""
        mean = rows @ self.centres.T
        deviation = self.bandwidth * np.linalg.norm(rows, axis=1, keepdims=True)
        z = mean / np.where(deviation > 0, deviation, 1)
        return mean, ndtr(z), deviation * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)

    def _sums(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A closed form, as two equal replicates."""
        return np.tile(terms @ self.masses, (2, 1)), ROUNDING * (np.abs(terms) @ np.abs(self.masses))

    def _values(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts = map(self._gaussians, self._blocks(rows))
        sums, rounding = zip(*(self._sums(mean * on + rest) for mean, on, rest in parts), strict=True)
        return np.hstack(sums), np.hstack(rounding)

    def _moved(self, x: np.ndarray, move: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        end = x + move
        mean, on, rest = self._gaussians(np.array([x, end]))
        growth = end @ move / (end @ end) if end.any() else 0.0
        return self._sums(np.vstack([mean * on + rest, on[1] * (self.centres @ move) + rest[1] * growth]))

    def _check_decay(self, h: Any, name: str) -> None:
        """Gaussian bumps have every moment."""


def _neurons(net: Network, output: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows [w | b] in the user's units and their outgoing weights. The output's bias is one more neuron."""
    rows = np.vstack([net.layers[0].floats, np.append(np.zeros(net.inputs), 1)])
    outgoing = net.layers[1].floats[output].copy()
    if net.input_map is not None:
        rows[:, -1] += rows[:, :-1] @ np.array(net.input_map.shift, float)
        rows[:, :-1] *= np.array(net.input_map.scale, float)
    if net.output_map is not None:
        outgoing *= float(net.output_map.scale[output])
        outgoing[-1] += float(net.output_map.shift[output])
    return rows, outgoing
