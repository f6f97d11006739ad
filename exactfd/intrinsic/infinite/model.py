"""F_u(x), the integral of a(<x, w>) u(w) dw: its value, its split and its perturbations."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from exactfd.core.box import Box
from exactfd.core.numbers import exact_array, nearest_floats
from exactfd.errors import InputError
from exactfd.intrinsic.infinite import sampling
from exactfd.intrinsic.infinite.functions import Function, activation_of, weighting_of, whole_number
from exactfd.intrinsic.infinite.quadrature import Approximation, Rule, adapted_rule, box_rule

MAX_INPUTS = 20  # beyond this, nodes placed without knowing u's form miss its mass
MAX_NODES = 1 << 20
BLOCK = 1 << 21  # activations held at once: 16 MB
OVERFLOW_RADIUS = 20.0  # beyond it exp(w^2) nears overflow, and a formula for a tiny u may give inf / inf
FAR = (2.0**30, 2.0**40)  # radii at which the decay of the integrand is measured
MIN_DECAY = 0.25  # a slower power of the radius leaves a tail that the nodes do not reach
DIRECTIONS = 256  # in which the decay is measured


@dataclass(frozen=True)
class SignedParts:
    """Equation 29: F_u(x) = mass_plus * mean_plus - mass_minus * mean_minus.

    `mu_plus` and `mu_minus` are the densities, as functions of rows of weights. A part without mass has
    None for its density and its mean.
    """

    mass_plus: Approximation
    mean_plus: Approximation | None
    mu_plus: Function | None
    mass_minus: Approximation
    mean_minus: Approximation | None
    mu_minus: Function | None


@dataclass(frozen=True)
class Perturbation:
    """F(e) = F_u(x + e y), with its weighted ID (equation 34) and its ID, at one e.

    `id` tends to 0 with e unless F(0) = 0. `increment_id`, the ID of F(e) - F(0), is the power of e by which
    the output moves. An ID is None if its denominator cannot be told from 0.
    """

    value: Approximation
    increment: Approximation
    weighted_id: Approximation
    id: Approximation | None
    increment_id: Approximation | None


class InfiniteNetwork:
    """Equation 23, for u a formula in w (or w1, w2, ...) or a function of an array with a row a neuron.

    With `bias`, which the report's model lacks, u has a last variable b and a neuron is a(<x, w> + b).
    u is taken as 0 outside the box `support`. Each of 16 independent estimates uses `nodes` points.

    >>> model = InfiniteNetwork("exp(-w^2)")
    >>> round(float(model(3)), 4)
    1.5
    """

    def __init__(
        self,
        u: Any,
        activation: Any = "relu",
        *,
        inputs: int | None = None,
        bias: bool = False,
        support: Any = None,
        nodes: int = 1 << 14,
        seed: int = 0,
    ) -> None:
        if inputs is not None:
            whole_number(inputs, "inputs", 1, MAX_INPUTS)
        self._u, inputs = weighting_of(u, inputs, bool(bias))
        self._configure(whole_number(inputs, "inputs", 1, MAX_INPUTS), bias, activation, support, nodes, seed)

    def _configure(
        self, inputs: int, bias: bool, activation: Any, support: Any, nodes: int, seed: int
    ) -> None:
        self.inputs = inputs
        self.bias = bool(bias)
        self.activation = activation_of(activation)
        self.size = inputs + self.bias
        self.support = Box.of(support, self.size).with_interior()
        self._sides = np.array(
            [(-np.inf if a is None else a, np.inf if b is None else b) for a, b in self.support.sides], float
        )
        whole_number(nodes, "nodes", 64, MAX_NODES // min(self.size, 16))
        self._count = 1 << (int(nodes) - 1).bit_length()  # Sobol points balance in powers of two
        self._seed = whole_number(seed, "seed", 0, 2**63)

    def u(self, weights: Any) -> np.ndarray:
        """u at each row of weights."""
        weights = np.asarray(weights, float).reshape(-1, self.size)
        inside = ((self._sides[:, 0] <= weights) & (weights <= self._sides[:, 1])).all(axis=1)
        with np.errstate(all="ignore"):
            found = np.asarray(self._u(weights[inside]))
        if found.size != inside.sum() or np.iscomplexobj(found):
            raise InputError("u must give one real number for each row of weights")
        values = np.zeros(len(weights))
        values[inside] = found.ravel()
        values[np.isnan(values) & (np.abs(weights).max(axis=1) > OVERFLOW_RADIUS)] = 0
        if not np.isfinite(values).all():
            where = weights[~np.isfinite(values)][0].round(4).tolist()
            raise InputError(f"u is not finite at {where}: it must be continuous and integrable")
        return values

    @cached_property
    def rule(self) -> Rule:
        """The nodes and weights that stand for u(w) dw."""
        rng = np.random.default_rng(self._seed)
        if self.support.is_bounded:
            return box_rule(self.u, self._sides, self._count, rng)
        self._check_decay(lambda w: np.ones((len(w), 1)), "u")
        return adapted_rule(self.u, self.size, self._count, rng)

    def points(self, x: Any) -> np.ndarray:
        """One input or several, as rows of floats."""
        array = nearest_floats(exact_array(x, "x"))
        rows = array.reshape(-1, 1) if self.inputs == 1 and array.ndim < 2 else np.atleast_2d(array)
        if rows.shape[1:] != (self.inputs,) or not rows.size or not np.isfinite(rows).all():
            raise InputError(f"x has shape {array.shape}: expected rows of {self.inputs} finite coordinates")
        return rows

    def lift(self, rows: np.ndarray, last: float = 1.0) -> np.ndarray:
        """Rows with the coordinate that multiplies the bias, if there is one."""
        return np.column_stack([rows, np.full(len(rows), last)]) if self.bias else rows

    def __call__(self, x: Any) -> Approximation:
        """F_u at one input, or at each of several."""
        return self._shaped(Approximation.of(*self._values(self.lift(self.points(x)))), x)

    def split(self, x: Any) -> SignedParts:
        """The masses and densities of u's positive and negative parts, and their mean activations at x."""
        rows = self.lift(self.points(x))
        fields = []
        for sign in (1, -1):
            fields += self._part(lambda u, sign=sign: np.maximum(sign * u, 0), rows, x)
        return SignedParts(*fields)

    def perturbation(self, x: Any, direction: Any, epsilon: Any) -> Perturbation:
        """The effect of moving x by epsilon > 0 in a direction, which is scaled to length 1."""
        x = self.points(x)
        y = self.points(direction)
        step = nearest_floats(exact_array(epsilon, "epsilon"))
        if len(x) != 1 or len(y) != 1 or not y.any() or step.ndim or not 0 < step < np.inf:
            raise InputError("a perturbation needs one x, one direction other than 0, and one epsilon > 0")
        y = y / np.abs(y).max()
        x = self.lift(x)[0]
        move = self.lift(step * y / np.linalg.norm(y), last=0)[0]
        found, rounding = self._moved(x, move)
        value = Approximation.of(found[:, 1], rounding[1])
        weighted = Approximation.of(found[:, 2], rounding[2])
        change = found[:, 1] - found[:, 0]
        increment = Approximation.of(change, rounding[0] + rounding[1])
        return Perturbation(
            value,
            increment,
            weighted,
            _ratio(found[:, 2], rounding[2], found[:, 1], rounding[1]),
            _ratio(found[:, 2], rounding[2], change, rounding[0] + rounding[1]),
        )

    def neurons(self, count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Weights drawn from |u| / U, with U the integral of |u|, and for each its sign times U."""
        whole_number(count, "width", 1, sampling.MAX_WEIGHTS // self.size)
        rng = np.random.default_rng(whole_number(seed, "seed", 0, 2**63))
        rule = self.rule
        mass = np.abs(rule.weights).ravel()
        chosen = rng.choice(len(mass), count, p=mass / mass.sum())
        signs = np.sign(rule.weights.ravel()[chosen])
        return rule.nodes.reshape(len(mass), -1)[chosen], signs * mass.sum() / len(rule.weights)

    def convergence(self, x: Any, seed: int = 0) -> sampling.Convergence:
        """How fast networks of these `neurons` approach F_u at the inputs x."""
        return sampling.convergence(self, x, seed=seed)

    def _part(self, part: Callable[..., np.ndarray], rows: np.ndarray, x: Any) -> list[Any]:
        masses, rounding = self.rule.integrate(lambda w: np.ones(len(w)), part)
        mass = Approximation.of(masses, rounding)
        if not mass.value:
            return [mass, None, None]
        mean = _quotient(*self._integrals(rows, part), masses[:, None], rounding)
        return [mass, self._shaped(mean, x), lambda w: part(self.u(w)) / mass.value]

    def _values(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._integrals(rows, np.positive)

    def _integrals(self, rows: np.ndarray, part: Function) -> tuple[np.ndarray, np.ndarray]:
        def over(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return self._integrate(lambda w: self.activation.value(w @ block.T), part)

        stride = max(BLOCK // self._count, 1)
        sums, rounding = zip(*(over(rows[i : i + stride]) for i in range(0, len(rows), stride)), strict=True)
        return np.hstack(sums), np.hstack(rounding)

    def _moved(self, x: np.ndarray, move: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Replicates of F(0), F(e) and e F'(e), with their rounding errors."""
        a = self.activation.value
        slope = self.activation.slope
        if slope is None:
            raise InputError(f"equation 34 needs an activation without jumps, unlike {self.activation.name}")
        return self._integrate(
            lambda w: np.column_stack([a(w @ x), a(w @ (x + move)), slope(w @ (x + move)) * (w @ move)])
        )

    def _integrate(self, h: Function, part: Function = np.positive) -> tuple[np.ndarray, np.ndarray]:
        rule = self.rule
        self._check_decay(h, "a(<x, w>) u(w)")
        return rule.integrate(h, part)

    def _check_decay(self, h: Function, name: str) -> None:
        """A finite sum always exists, so look far out to see whether the integral does."""
        generic = np.random.default_rng(self._seed).normal(size=(DIRECTIONS, self.size))
        axes = np.vstack([np.eye(self.size), -np.eye(self.size)])
        # A u that is a product has ridges along the axes, which random directions miss.
        for directions, dimension in ((generic, self.size), (axes, 1)):
            shells = []
            for radius in FAR:
                u = np.abs(self.u(radius * directions))
                with np.errstate(all="ignore"):
                    shells.append(u[u > 0] @ np.abs(h(radius * directions[u > 0])))
            if not (shells[1] <= shells[0] * (FAR[0] / FAR[1]) ** (dimension + MIN_DECAY)).all():
                raise InputError(f"the integral of {name} diverges, or converges too slowly to compute")

    def _shaped(self, found: Approximation, x: Any) -> Approximation:
        single = np.ndim(x) == (self.inputs > 1)
        return Approximation(float(found.value[0]), float(found.error[0])) if single else found

    def __repr__(self) -> str:
        bias = "with" if self.bias else "no"
        return f"<{type(self).__name__}: {self.inputs} inputs, {self.activation.name}, {bias} biases>"


def _quotient(top: np.ndarray, top_rounding: Any, bottom: np.ndarray, bottom_rounding: Any) -> Approximation:
    """The ratio of two means, linearised so that errors which the replicates share cancel."""
    scale = bottom.mean()
    ratio = top.mean(axis=0) / scale
    floor = (top_rounding + np.abs(ratio) * bottom_rounding) / abs(scale)
    return Approximation.of(ratio + (top - ratio * bottom) / scale, floor)


def _ratio(
    top: np.ndarray, top_rounding: float, bottom: np.ndarray, bottom_rounding: float
) -> Approximation | None:
    divisor = Approximation.of(bottom, bottom_rounding)
    if abs(divisor.value) <= divisor.error:
        return None
    return _quotient(top, top_rounding, bottom, bottom_rounding)
