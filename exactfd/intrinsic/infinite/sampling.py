"""Finite networks drawn from an infinite one, and how fast they approach it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from exactfd.errors import InputError
from exactfd.intrinsic.infinite.functions import whole_number
from exactfd.network import Network

if TYPE_CHECKING:
    from exactfd.intrinsic.infinite.model import InfiniteNetwork

MAX_WEIGHTS = 10_000_000  # of one sampled network: 80 MB
MAX_ACTIVATIONS = 2_000_000_000  # evaluated in one study of convergence: about a minute


@dataclass(frozen=True)
class Convergence:
    """For each width, the root mean square of sampled networks' errors, and what the variance predicts."""

    widths: tuple[int, ...]
    errors: tuple[float, ...]
    predicted: tuple[float, ...]

    @property
    def rate(self) -> float:
        """The fitted power of the width: -1/2 in theory, and nan if an error is 0."""
        if not all(self.errors):
            return np.nan
        return float(np.polyfit(np.log(self.widths), np.log(self.errors), 1)[0])

    def __str__(self) -> str:
        rows = zip(self.widths, self.errors, self.predicted, strict=True)
        lines = [f"{width:>8} {error:>10.3g} {predicted:>10.3g}" for width, error, predicted in rows]
        return "\n".join([f"{'width':>8} {'error':>10} {'predicted':>10}", *lines, f"rate {self.rate:.2f}"])


def sample(model: "InfiniteNetwork", width: int, seed: int = 0) -> Network:
    """A network with one hidden layer whose expected output is F_u, to within the error of the integral.

    >>> from exactfd.intrinsic.infinite import InfiniteNetwork
    >>> sample(InfiniteNetwork("w * exp(-w^2 - b^2)", bias=True), 100).architecture
    (1, 100, 1)
    """
    if model.activation.name != "relu":
        raise InputError(f"a Network has ReLU neurons, but this model's are {model.activation.name}")
    weights, outgoing = model.neurons(width, seed)
    hidden = (weights[:, :-1], weights[:, -1]) if model.bias else (weights, None)
    return Network([hidden, (outgoing[None] / width, None)])


def convergence(
    model: "InfiniteNetwork",
    x: Any,
    widths: Sequence[int] = (4, 16, 64, 256, 1024, 4096),
    repeats: int = 32,
    seed: int = 0,
) -> Convergence:
    """The error at the inputs x of `repeats` sampled networks of each width, for any activation.

    >>> from exactfd.intrinsic.infinite import InfiniteNetwork
    >>> -0.6 < convergence(InfiniteNetwork("exp(-w^2)"), [-1, 2]).rate < -0.4
    True
    """
    points = model.points(x)
    a = model.activation.value
    widths = sorted({whole_number(m, "a width", 1, MAX_WEIGHTS) for m in np.ravel(widths).tolist()})
    if len(widths) < 2:
        raise InputError("a rate of convergence needs two or more widths")
    work = whole_number(repeats, "repeats", 1, MAX_WEIGHTS) * sum(widths)
    if work * len(points) > MAX_ACTIVATIONS or work * model.size > MAX_WEIGHTS:
        raise InputError("too many neurons to sample: use fewer repeats or inputs, or smaller widths")
    weights, outgoing = model.neurons(work, seed)
    squares = np.zeros(len(widths))
    variance = 0.0
    for row, exact in zip(model.lift(points), model(points).value, strict=True):
        errors = (a(weights @ row) * outgoing - exact).reshape(repeats, -1)
        groups = np.split(errors, np.cumsum(widths)[:-1], axis=1)
        squares += [np.mean(group.mean(axis=1) ** 2) for group in groups]
        variance += np.mean(errors**2)
    return Convergence(
        tuple(widths),
        tuple(np.sqrt(squares / len(points)).tolist()),
        tuple(np.sqrt(variance / len(points) / np.array(widths)).tolist()),
    )
