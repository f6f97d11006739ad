"""The float Jacobian and its singular values. A softmax is taken as the differences of its inputs."""

from collections.abc import Iterator

import numpy as np

from exactfd.core.box import Box
from exactfd.core.budget import Budget
from exactfd.core.numbers import nearest_floats
from exactfd.core.passes import floats
from exactfd.errors import InputError, OutOfBudget
from exactfd.network import Network

POINTS_PER_DIMENSION = 100  # the usual recipe samples this many times the architecture bound
MAX_SIDE = 6000  # the shorter side of a float Jacobian; its singular values take about a minute
MAX_ENTRIES = 1 << 27  # held at once: 1 GB
_CHUNK = 1 << 22  # entries
_PANEL = 32  # columns that LAPACK reflects at once
_QR_SPEED = 6e10  # floating-point operations a second, on a quick core
_SVD_SPEED = 2e10


def jacobian(net: Network, points: np.ndarray) -> np.ndarray:
    """A row for each point (in inner coordinates) and output, in that order. A neuron at 0 is off.

    >>> jacobian(Network([([[2]], [-1]), ([[3]], [0])]), np.array([[0.0], [1.0]])).tolist()
    [[0.0, 0.0, 0.0, 1.0], [3.0, 3.0, 1.0, 1.0]]
    """
    net = net.contrasts
    outputs = np.tile(np.eye(net.outputs), (len(points), 1))
    return floats.gradients(net, np.repeat(nearest_floats(points), net.outputs, axis=0), outputs)


def singular_values(
    net: Network, points: np.ndarray, budget: Budget | None = None
) -> tuple[np.ndarray, float]:
    """The Jacobian's singular values, largest first, and the cut below which numpy calls them zero."""
    net = net.contrasts
    budget = budget or Budget()
    rows = len(points) * net.outputs
    check_size(net, len(points))
    _check_time(net, rows, budget)
    if rows <= net.parameters or rows * net.parameters <= _CHUNK:
        reduced = np.vstack(list(_blocks(net, points, budget)))
    else:
        from scipy.linalg.lapack import dtpqrt

        # R has the singular values of all the rows so far, in memory that does not grow with them.
        reduced = np.zeros((net.parameters, net.parameters), order="F")
        for block in _blocks(net, points, budget):
            reduced = dtpqrt(0, min(_PANEL, net.parameters), reduced, block, overwrite_a=True)[0]
    values = np.linalg.svd(reduced, compute_uv=False)
    return values, float(values.max(initial=0) * max(rows, net.parameters) * np.finfo(float).eps)


def _blocks(net: Network, points: np.ndarray, budget: Budget) -> Iterator[np.ndarray]:
    step = _CHUNK // ((net.parameters + net.hidden + 1) * net.outputs) + 1
    for start in range(0, len(points), step):
        budget.check()
        with np.errstate(all="ignore"):
            block = jacobian(net, points[start : start + step])
        if not np.isfinite(block).all():
            raise InputError("the float Jacobian overflows float64, so it has no numeric rank")
        yield block


def _check_time(net: Network, rows: int, budget: Budget) -> None:
    """LAPACK cannot be stopped, so work that is far beyond the budget is not begun."""
    side = min(rows, net.parameters)
    seconds = 2 * rows * net.parameters * side / _QR_SPEED + 8 / 3 * side**3 / _SVD_SPEED
    if seconds > budget.remaining + 1:
        raise OutOfBudget(f"the singular values of {rows:,} rows need a budget of {seconds:,.0f} s or more")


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
    count = max(1, POINTS_PER_DIMENSION * net.architecture_bound) if count is None else count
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
