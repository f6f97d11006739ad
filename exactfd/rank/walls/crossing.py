"""Cross chosen walls only, by the secant method, where a walk would cross thousands that add nothing.

A filter has a wall at each position and needs only a few of them. So on each segment those gates are chosen
that change sign, reach an output, and have the most sources on that their block's rows have not had.
"""

from itertools import islice

import numpy as np

from exactfd.core.budget import Budget
from exactfd.core.layer import DenseLayer
from exactfd.core.passes import floats
from exactfd.network import Network
from exactfd.rank.walls.blocks import BlockRanks, places_among_equals
from exactfd.rank.walls.pieces import NO_WALL, LinePieces, points_on
from exactfd.rank.walls.work import pass_work

_SECANT_STEPS = 10  # a gate that is still not at its root is given up
_CLEARANCE = 1 / 32  # of the mean distance between walls: how far the two points lie from the root
_VALUES = 1 << 20  # in one layer of a pass, so that it stays in the cache


def cross(
    ends: np.ndarray,
    aimed: np.ndarray,
    blocks: BlockRanks,
    quota: np.ndarray,
    rng: np.random.Generator,
    budget: Budget,
) -> LinePieces:
    """The ends of the segments, and pairs of pieces across up to `quota` walls of each block."""
    net = blocks.net
    count = ends.shape[1]
    points = ends.reshape(2 * count, -1)
    budget.spend(4 * len(points) * pass_work(net.layers))
    passed = list(floats.forward(net, points))
    gates = floats.pattern(net, passed)
    crossed = gates[:count] != gates[count:]
    heard = _reach_an_output(net, gates, rng)
    useful = crossed & (heard[:count] | heard[count:]) & (quota > 0)[blocks.partition.gate_block]
    segments, walls = _best(blocks, useful, _novelty(blocks, points, passed), aimed, quota, rng)

    z = np.hstack([z[:, : layer.gates] for layer, (z, _, _) in zip(net.layers, passed, strict=True)])
    at_ends = np.stack([z[segments, walls], z[count + segments, walls]])
    clearance = _CLEARANCE / (1 + crossed.sum(axis=1)[segments])
    roots = np.empty(len(walls))
    for depth in range(len(net.layers)):
        own = np.flatnonzero((walls >= net.gate_offsets[depth]) & (walls < net.gate_offsets[depth + 1]))
        units = walls[own] - net.gate_offsets[depth]
        roots[own] = _roots(net, depth, units, ends, segments[own], at_ends[:, own], clearance[own], budget)
    found = (roots > clearance) & (roots < 1 - clearance)

    either_side = np.column_stack([roots - clearance, roots + clearance])[found]
    steps = blocks.sample.standardised.steps(either_side.ravel())
    segments = segments[found].repeat(2)
    walls = np.column_stack([np.full(found.sum(), NO_WALL), walls[found]]).ravel()
    patterns = [gates]
    for part in _parts(net, len(steps)):
        budget.spend(len(steps[part]) * pass_work(net.layers))
        beside = points_on(ends, segments[part], steps[part])
        patterns.append(floats.pattern(net, list(floats.forward(net, beside))))
    return LinePieces(
        ends,
        segment=np.concatenate([np.tile(np.arange(count), 2), segments]),
        step=np.concatenate([np.repeat([0.0, 1.0], count), steps]),
        gates=np.vstack(patterns),
        wall=np.concatenate([np.full(2 * count, NO_WALL), walls]),
        novel=np.concatenate([blocks.sample.has_new_state(gates), np.zeros(len(steps), bool)]),
    )


def _reach_an_output(net: Network, gates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Which gates are on, and seem to have a gain."""
    heard = np.zeros(gates.shape, bool)
    derivatives = floats.backward(net, gates, rng.standard_normal((len(gates), net.outputs)))
    for depth, g in zip(reversed(range(len(net.layers))), derivatives, strict=False):
        heard[:, net.gates_of(depth)] = g[:, : net.layers[depth].gates] != 0
    return heard


def _novelty(blocks: BlockRanks, points: np.ndarray, passed: list[floats.Activations]) -> np.ndarray:
    """For each segment and gate, how many untouched parameters before it have a source on at both ends."""
    net = blocks.net
    partition = blocks.partition
    untouched = blocks.untouched()
    count = len(points) // 2
    by_unit = np.zeros((partition.unit_offsets[-1], count), np.float32)
    sources = [points, *(activations.h for activations in passed)]
    for depth, layer in enumerate(net.layers):
        if isinstance(layer, DenseLayer):
            marked = np.zeros(layer.matrix.shape)
            own = untouched[slice(*net.parameter_offsets[depth : depth + 2])]
            marked[:, : layer.block] = own.reshape(layer.width, layer.block)
        elif (terms := np.append(untouched, False)[layer.parameters]).any():
            marked = layer.with_terms(terms.astype(float))
        else:
            continue
        is_on = (sources[depth][:count] != 0) & (sources[depth][count:] != 0)
        walls = partition.first_wall[partition.units_of(depth)]
        reaching = walls < len(by_unit)
        np.add.at(by_unit, walls[reaching], floats.apply(marked, is_on.astype(float)).T[reaching])
    return by_unit[partition.gate_units].T


def _best(
    blocks: BlockRanks,
    useful: np.ndarray,
    novelty: np.ndarray,
    aimed: np.ndarray,
    quota: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The segments and gates of a few crossings for each block."""
    partition = blocks.partition
    missing = blocks.shortfall()
    untouched = np.bincount(partition.block_of[blocks.untouched()], minlength=len(partition))
    segments, walls = np.nonzero(useful)
    owners = partition.gate_block[walls]
    scores = novelty[segments, walls]
    # A gate behind another of its block, as in a maximum, has no score of its own and may be as good as any.
    best = np.zeros(len(partition), scores.dtype)
    np.maximum.at(best, owners, scores)
    is_first = np.isin(partition.gate_units, partition.first_wall[partition.unit_block >= 0])
    scores = np.where(is_first[walls], scores, best[owners])
    # If a block lacks more than its untouched parameters explain, any witness may help.
    helps = np.flatnonzero((scores > 0) | (missing > untouched)[owners])
    merits = (1 + scores + aimed[segments, walls])[helps] * rng.uniform(0.5, 1, len(helps))
    order = helps[np.lexsort((-merits, owners[helps]))]
    order = order[places_among_equals(owners[order]) < quota[owners[order]]]
    return segments[order], walls[order]


def _roots(
    net: Network,
    depth: int,
    units: np.ndarray,
    ends: np.ndarray,
    segments: np.ndarray,
    values: np.ndarray,
    clearance: np.ndarray,
    budget: Budget,
) -> np.ndarray:
    """The step at which each unit is 0 on its segment, to well within the clearance; or NaN.

    `values` are those at the ends. A secant step that leaves the bracket is replaced by a bisection.
    """
    roots = np.full(len(units), np.nan)
    rises = values[1] > values[0]
    bracket = np.repeat([[0.0], [1.0]], len(units), axis=1)
    steps = bracket.copy()  # the last two tried, with `values` there
    left = np.arange(len(units))
    for attempt in range(_SECANT_STEPS):
        slopes = (values[1, left] - values[0, left]) / (steps[1, left] - steps[0, left])
        guess = steps[1, left] - values[1, left] / slopes
        within = (guess >= bracket[0, left]) & (guess <= bracket[1, left])
        is_exact = depth == 0  # the first layer is affine
        done = within & (is_exact | ((attempt > 0) & (np.abs(guess - steps[1, left]) < 2 * clearance[left])))
        roots[left[done]] = guess[done]
        guess = np.where(within, guess, bracket[:, left].mean(axis=0))[~done]
        left = left[~done]
        if not len(left):
            break
        z = np.empty(len(left))
        for part in _parts(net, len(left)):
            budget.spend(len(left[part]) * pass_work(net.layers[: depth + 1]))
            passing = floats.forward(net, points_on(ends, segments[left[part]], guess[part]))
            own = next(islice(passing, depth, None)).z
            z[part] = own[np.arange(len(own)), units[left[part]]]
        bracket[((z > 0) == rises[left]).astype(int), left] = guess
        steps[:, left] = steps[1, left], guess
        values[:, left] = values[1, left], z
    return roots


def _parts(net: Network, count: int) -> list[slice]:
    step = max(_VALUES // max(net.architecture), 1)
    return [slice(start, start + step) for start in range(0, count, step)]
