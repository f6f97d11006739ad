"""Backpropagation and singular values in numpy."""

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.core.numbers import nearest_floats
from exactfd.errors import InputError
from exactfd.network import Network

POINTS_PER_DIMENSION = 100  # the usual recipe samples this many times the architecture bound
MAX_SIDE = 6000  # the shorter side of a float Jacobian; its singular values take about a minute
MAX_ENTRIES = 1 << 27  # held at once: 1 GB
_CHUNK = 1 << 22


def jacobian(net: Network, points: np.ndarray) -> np.ndarray:
    """A row for each point (in inner coordinates) and output, in that order. A neuron at 0 is off.

    >>> jacobian(Network([([[2]], [-1]), ([[3]], [0])]), np.array([[0.0], [1.0]])).tolist()
    [[0.0, 0.0, 0.0, 1.0], [3.0, 3.0, 1.0, 1.0]]
    """
    h, passed = nearest_floats(points), []
    for layer in net.layers:
        source = np.column_stack([h, np.ones(len(h))])
        z = source @ layer.floats.T
        open_gates = z > 0 if layer.relu else np.ones(z.shape, bool)
        passed.append((source[:, : layer.block], open_gates))
        h = np.where(open_gates, z, 0)
    g, blocks = np.eye(net.outputs)[None], []
    for layer, (source, open_gates) in zip(reversed(net.layers), reversed(passed), strict=True):
        g = g * open_gates[:, None, :]
        blocks.append((g[..., None] * source[:, None, None, :]).reshape(len(h) * net.outputs, -1))
        g = g @ layer.floats[:, :-1]
    return np.hstack(blocks[::-1])


def singular_values(
    net: Network, points: np.ndarray, budget: Budget | None = None
) -> tuple[np.ndarray, float]:
    """The Jacobian's singular values, largest first, and the cut below which numpy calls them zero."""
    rows = len(points) * net.outputs
    check_size(net, len(points))
    step = max(_CHUNK // net.parameters, 2 * net.parameters) // net.outputs + 1
    reduced = np.zeros((0, net.parameters))
    for start in range(0, len(points), step):
        if budget is not None:
            budget.check()
        with np.errstate(all="ignore"):
            block = jacobian(net, points[start : start + step])
        if not np.isfinite(block).all():
            raise InputError("the float Jacobian overflows float64, so it has no numeric rank")
        # R has the singular values of all the rows so far, in memory that does not grow with them.
        reduced = np.vstack([np.linalg.qr(reduced, mode="r"), block]) if start else block
    values = np.linalg.svd(reduced, compute_uv=False)
    return values, float(values[0] * max(rows, net.parameters) * np.finfo(float).eps)


def check_size(net: Network, count: int | None = None) -> None:
    """Refuse a float Jacobian at so many points (by default the recipe's) if it is out of reach."""
    side = net.parameters if count is None else min(count * net.outputs, net.parameters)
    if side > MAX_SIDE or side * net.parameters > MAX_ENTRIES:
        raise InputError(
            f"a float Jacobian with {net.parameters:,} columns is past the limit of {MAX_SIDE:,} rows or "
            f"columns and {MAX_ENTRIES:,} entries; give fewer points, or leave out the numeric rank"
        )


def sample(net: Network, domain: Box, seed: int = 0, count: int | None = None) -> np.ndarray:
    """The recipe's points: N(0, 1), but uniform on a bounded side and folded on a half-bounded one."""
    check_size(net, count)
    rng = np.random.default_rng(seed)
    count = POINTS_PER_DIMENSION * net.architecture_bound if count is None else count
    points = rng.normal(size=(count, net.inputs))
    ends = [(-np.inf if low is None else low, np.inf if high is None else high) for low, high in domain.sides]
    for column, (low, high) in zip(points.T, nearest_floats(np.array(ends, object)).tolist(), strict=True):
        if low > -np.inf:
            column[:] = low + (abs(column) if high == np.inf else (high - low) * rng.random(count))
        elif high < np.inf:
            column[:] = high - abs(column)
    return points


def sampled_rank(net: Network, seed: int = 0, count: int | None = None, box: object = None) -> int:
    """The sampled recipe: the float64 rank of the Jacobian at random points."""
    values, cut = singular_values(net, sample(net, net.inner_box(box), seed, count))
    return int((values > cut).sum())
