"""The compiled loops of the modular passes, for one row at a time. `modular.Frozen` lays out their arrays."""

from typing import NamedTuple

import numpy as np

from exactfd.core.algebra.modular import TERMS, reduce_into, u64
from exactfd.core.jit import jit

# The columns of a layout, which has a row for each layer. SOURCE is where its inputs lie among the
# activations, and ROW where its units begin in `Sparse.starts`, or DENSE.
FAN_IN, WIDTH, BLOCK, PARAMETER, GATE, GATES, SOURCE, ROW = range(8)
DENSE = -1
_HALF_FULL = np.uint64(1 << 63)  # a sum below this has room for one more product


class Sparse(NamedTuple):
    """The arrays of all the sparse layers, laid end to end, with residues for their numbers."""

    starts: np.ndarray
    sources: np.ndarray
    terms: np.ndarray
    values: np.ndarray
    coefficients: np.ndarray
    parameters: np.ndarray


@jit(_nrt=False)
def dot(a: np.ndarray, i: int, b: np.ndarray, j: int, count: int, p: int) -> np.uint64:
    """The inner product of `count` entries, from a[i] and b[j] on."""
    total = u64(0)
    for first in range(0, count, TERMS):
        for k in range(first, min(first + TERMS, count)):
            total += u64(a[u64(i + k)]) * u64(b[u64(j + k)])
        total %= u64(p)
    return total


@jit(_nrt=False)
def sparse_dot(sparse: Sparse, row: int, values: np.ndarray, h: np.ndarray, source: int, p: int) -> np.uint64:
    """One unit's entries, with these values for their terms, times the activations from h[source] on."""
    total = u64(0)
    end = sparse.starts[row + 1]
    for first in range(sparse.starts[row], end, TERMS):
        for e in range(first, min(first + TERMS, end)):
            total += u64(values[sparse.terms[u64(e)]]) * u64(h[u64(source) + sparse.sources[u64(e)]])
        total %= u64(p)
    return total


@jit()
def varied_terms(sparse: Sparse, vector: np.ndarray, p: int) -> np.ndarray:
    """How fast each term changes as the parameters move along `vector`."""
    changes = np.zeros(len(sparse.parameters), np.uint32)
    for k in range(len(changes)):
        if sparse.parameters[k] >= 0:
            changes[k] = u64(sparse.coefficients[k]) * u64(vector[sparse.parameters[k]]) % u64(p)
    return changes


@jit(_nrt=False)
def forward(
    theta: np.ndarray,
    layout: np.ndarray,
    sparse: Sparse,
    p: int,
    gates: np.ndarray,
    first: int,
    h: np.ndarray,
    vector: np.ndarray,
    changes: np.ndarray,
    dh: np.ndarray,
) -> None:
    """From layer `first` on, fill in the activations h, and their derivatives dh along `vector`, if any.

    `changes` are its `varied_terms`.
    """
    for depth in range(first, len(layout)):
        fan_in, width, block, parameter, gate, gated, source, row = layout[depth]
        target = source + fan_in + 1
        for u in range(width):
            h[target + u] = 0
            dh[target + u] = 0
            if u < gated and not gates[gate + u]:
                continue
            change = u64(0)
            if row == DENSE:
                start = parameter + u * block
                h[target + u] = dot(theta, start, h, source, block, p)
                if len(vector):
                    change += dot(theta, start, dh, source, fan_in, p)
                    change += dot(vector, start, h, source, block, p)
            else:
                h[target + u] = sparse_dot(sparse, row + u, sparse.values, h, source, p)
                if len(vector):
                    change += sparse_dot(sparse, row + u, sparse.values, dh, source, p)
                    change += sparse_dot(sparse, row + u, changes, h, source, p)
            dh[target + u] = change - u64(p) if change >= u64(p) else change
        h[target + width] = h[source + fan_in]
        dh[target + width] = 0


@jit()
def backward(
    theta: np.ndarray, layout: np.ndarray, sparse: Sparse, p: int, gates: np.ndarray, g: np.ndarray
) -> None:
    """Turn the derivatives by the last layer's values into those by every layer's pre-activations."""
    for depth in range(len(layout) - 1, -1, -1):
        fan_in, width, block, parameter, gate, gated, source, row = layout[depth]
        target = source + fan_in + 1
        for u in range(gated):
            if not gates[gate + u]:
                g[target + u] = 0
        if depth == 0:
            return
        total = np.zeros(fan_in + 1, np.uint64)
        for u in range(width):
            factor = u64(g[target + u])
            if row == DENSE:
                weights = theta[parameter + u * block :]
                for j in range(fan_in if factor else 0):
                    total[j] += factor * u64(weights[j])
                if u % TERMS == TERMS - 1:
                    for j in range(fan_in):
                        total[j] %= u64(p)
            elif factor:
                for e in range(sparse.starts[row + u], sparse.starts[row + u + 1]):
                    _accumulate(total, sparse.sources[e], factor * u64(sparse.values[sparse.terms[e]]), p)
        reduce_into(g[source : source + fan_in], total, p)


@jit()
def both_passes(
    theta: np.ndarray,
    layout: np.ndarray,
    sparse: Sparse,
    p: int,
    gates: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    h: np.ndarray,
    g: np.ndarray,
) -> None:
    """The activations at x, and the derivatives of y . (the last layer's values)."""
    for j in range(len(x)):
        h[j] = x[j]
    nothing = theta[:0]
    forward(theta, layout, sparse, p, gates, np.int64(0), h, nothing, nothing, g)  # type: ignore[arg-type]
    outputs = layout[-1, SOURCE] + layout[-1, FAN_IN] + 1
    for j in range(len(y)):
        g[outputs + j] = y[j]
    backward(theta, layout, sparse, p, gates, g)


@jit()
def add_sparse_gradient(
    out: np.ndarray,
    columns: np.ndarray,
    layout: np.ndarray,
    sparse: Sparse,
    p: int,
    h: np.ndarray,
    g: np.ndarray,
) -> None:
    """Add to out[columns[k]] what term k gives to the gradient, for each term with a parameter."""
    total = np.zeros(len(columns), np.uint64)
    for depth in range(len(layout)):
        fan_in, width, _, _, _, _, source, row = layout[depth]
        for u in range(0 if row == DENSE else width):
            factor = u64(g[source + fan_in + 1 + u])
            if factor:
                for e in range(sparse.starts[row + u], sparse.starts[row + u + 1]):
                    _accumulate(total, sparse.terms[e], factor * u64(h[source + sparse.sources[e]]), p)
    for k in range(len(columns)):
        if columns[k] >= 0 and total[k]:
            out[columns[k]] = (out[columns[k]] + total[k] % u64(p) * u64(sparse.coefficients[k])) % u64(p)


@jit()
def write_gradient(
    out: np.ndarray, layout: np.ndarray, sparse: Sparse, p: int, h: np.ndarray, g: np.ndarray
) -> None:
    """A whole row of the Jacobian from its passes, into an array of zeros."""
    for depth in range(len(layout)):
        fan_in, width, block, parameter, _, _, source, _ = layout[depth]
        for u in range(width):
            factor = u64(g[source + fan_in + 1 + u])
            for j in range(block if factor else 0):
                out[parameter + u * block + j] = factor * u64(h[source + j]) % u64(p)
    if len(sparse.parameters):
        add_sparse_gradient(out, sparse.parameters, layout, sparse, p, h, g)


@jit()
def all_passes(
    theta: np.ndarray,
    layout: np.ndarray,
    sparse: Sparse,
    p: int,
    gates: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    h: np.ndarray,
    g: np.ndarray,
) -> None:
    for i in range(len(gates)):
        both_passes(theta, layout, sparse, p, gates[i], x[i], y[i], h[i], g[i])


@jit()
def products(
    out: np.ndarray, h: np.ndarray, g: np.ndarray, source: np.ndarray, target: np.ndarray, p: int
) -> None:
    """out[i, j] = h[i, source[j]] g[i, target[j]]."""
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            product = u64(h[i, source[j]]) * u64(g[i, target[j]])
            out[i, j] = product % u64(p) if product else 0


@jit(inline="always")
def _accumulate(total: np.ndarray, place: int, product: np.uint64, p: int) -> None:
    value = total[place] + product
    total[place] = value if value < _HALF_FULL else value % u64(p)
