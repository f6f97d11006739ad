"""The distance from a point to the nearest wall: floats rule out most gates, and integers decide."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from exactfd.core.budget import Budget
from exactfd.core.circuit import Circuit
from exactfd.core.limits import TooLarge
from exactfd.core.numbers import TINY, fractions, nearest_floats, over_common_denominator
from exactfd.core.passes.exact import homogeneous
from exactfd.geometry.inequalities import inequalities
from exactfd.geometry.linear.standard import sum_error
from exactfd.geometry.maxima import margin_terms

MAX_FORM_ENTRIES = 1 << 26  # nonzero coefficients of all gates on the inputs; each takes some 30 bytes
_AT_ONCE = 64  # exact rows
_DENSE_SHARE = 0.05  # of nonzero entries, from which a dense product is the quicker


class NearestWall(NamedTuple):
    distance_squared: Fraction
    gate: int


def nearest_wall(
    net: Circuit, pattern: np.ndarray, point: np.ndarray, scale: np.ndarray, budget: Budget
) -> NearestWall | None:
    """For a point in the region with this pattern, in units that are `scale` times the inner ones.

    The region is convex, so the nearest of all the gates' hyperplanes holds a facet.
    """
    bounds = _lower_bounds(net, pattern > 0, point, scale, budget)
    order = np.argsort(bounds, kind="stable")
    order = order[: np.count_nonzero(bounds < np.inf)]
    x = homogeneous(point[None])[0]
    factors, unit = over_common_denominator(fractions(scale))
    nearest = None
    done = 0
    while done < len(order) and (nearest is None or Fraction(bounds[order[done]]) ** 2 <= nearest[0]):
        gates = order[done : done + min(done + 1, _AT_ONCE)].tolist()
        budget.check()
        for gate, row in zip(gates, inequalities(net, pattern, gates), strict=True):
            normal = row[:-1] * factors
            if normal.any():
                wall = NearestWall(Fraction((row @ x * unit) ** 2, normal @ normal * x[-1] ** 2), gate)
                nearest = min(wall, nearest or wall)
        done += len(gates)
    return nearest


def _lower_bounds(
    net: Circuit, on: np.ndarray, point: np.ndarray, scale: np.ndarray, budget: Budget
) -> np.ndarray:
    """On the distance to each gate's hyperplane; infinite for a gate that no input reaches."""
    if not net.gates:
        return np.zeros(0)
    forms, sizes, terms = _float_forms(net, on, budget)
    margins = _margins(net, on)
    x = np.append(nearest_floats(point), 1)
    share = sum_error(terms + net.inputs + len(net.layers))
    with np.errstate(all="ignore"):
        forms = margins @ forms
        sizes = abs(margins) @ sizes
        heights = np.abs(forms @ x) - share * (sizes @ (np.abs(x) + TINY)) - TINY * (1 + sizes.sum(axis=1))
        slopes = (abs(forms) + share * sizes)[:, :-1]
        squares = np.square(np.abs(nearest_floats(scale)) + TINY)
        lengths = np.sqrt(slopes.power(2) @ squares + TINY * (1 + squares.sum()))
        bounds = heights / lengths * (1 - share)
    reached = np.diff(sparse.csr_array(sizes[:, :-1]).indptr) > 0
    return np.where(reached, np.where((bounds > TINY) & (bounds < np.inf), bounds, 0), np.inf)


def _float_forms(net: Circuit, on: np.ndarray, budget: Budget) -> tuple[Any, Any, int]:
    """Sparse rows [a | b] for all gates; the same sums with no cancellation; and their roundings."""
    constant = sparse.csr_array(np.eye(1, net.inputs + 1, net.inputs))
    values = sizes = sparse.eye_array(net.inputs, net.inputs + 1, format="csr")
    gate_forms = []
    gate_sizes = []
    terms = entries = 0
    for depth, layer in enumerate(net.layers[: net.gate_offsets.index(net.gates)]):
        budget.check()
        values = _product(layer.operator, sparse.vstack([values, constant], format="csr"))
        sizes = _product(layer.magnitudes, sparse.vstack([sizes, constant], format="csr"))
        sizes.data += TINY / sum_error(0)  # so that its share covers any underflow
        terms += layer.longest_row + 1
        gate_forms.append(values[: layer.gates])
        gate_sizes.append(sizes[: layer.gates])
        entries += gate_sizes[-1].nnz
        if entries > MAX_FORM_ENTRIES:
            raise TooLarge(f"the gates have more than the limit of {MAX_FORM_ENTRIES:,} slopes on the inputs")
        passing = np.ones(layer.width)
        passing[: layer.gates] = on[net.gates_of(depth)]
        mask = sparse.csr_array(sparse.diags_array(passing))
        mask.eliminate_zeros()
        values = mask @ values
        sizes = mask @ sizes
    return sparse.vstack(gate_forms, format="csr"), sparse.vstack(gate_sizes, format="csr"), terms


def _product(operator: Any, rows: Any) -> Any:
    if isinstance(operator, np.ndarray) and rows.nnz > rows.shape[0] * rows.shape[1] * _DENSE_SHARE:
        rows = rows.toarray()
    with np.errstate(all="ignore"):
        return sparse.csr_array(operator @ rows)


def _margins(net: Circuit, on: np.ndarray) -> Any:
    """The matrix that takes the gates' forms to their margins."""
    sums = [margin_terms(net, on, gate) for gate in range(net.gates)]
    columns = np.concatenate(sums)
    starts = np.append(0, np.cumsum(list(map(len, sums))))
    return sparse.csr_array((np.where(on[columns], 1.0, -1.0), columns, starts), shape=(net.gates, net.gates))
