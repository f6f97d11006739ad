"""Parameters that have no effect, given facts of two kinds: a gate is never on, or two are never on together.

Take the one pattern in which every gate is on but those that never are. A parameter is *unused* if each of
its entries has a source that is not active there, or a target that is not open, or joins two gates that are
never on together. That reads each entry once, however many positions share the parameter.
"""

from collections.abc import Iterator

import numpy as np

from exactfd.facts.evidence import Cube
from exactfd.facts.kernel.activity import Activity, Wiring


def unused_parameters(wiring: Wiring, facts: set[Cube]) -> np.ndarray:
    """Those that some facts, each of one or two gates that are on, show to be unused.

    >>> from exactfd.network import Network
    >>> net = Network([([[1], [1]], [0, -2]), ([[1, 1]], [0])])
    >>> unused_parameters(Wiring(net), {((1, True),)}).tolist()
    [2, 3, 5]
    """
    net = wiring.net
    sometimes_on = np.ones(net.gates, bool)
    sometimes_on[[fact[0][0] for fact in facts if len(fact) == 1]] = False
    idle = Activity(wiring, sometimes_on[None]).idle()
    pairs = np.array([fact[0][0] * net.gates + fact[1][0] for fact in facts if len(fact) == 2], np.int64)
    for depth in np.unique(np.searchsorted(net.gate_offsets, pairs % max(1, net.gates), "right") - 1):
        entries = np.flatnonzero(_joins_gates(wiring, depth))
        idle[depth][entries] |= np.isin(_pair_keys(wiring, depth, entries), pairs)
    return np.flatnonzero(wiring.only_in(idle))


class Conjectures:
    """The parameters that are unused if a sample shows every pattern, and the facts that this rests on.

    A fact's *worth* is its share of those parameters.
    """

    def __init__(self, sample: Activity, gates: np.ndarray) -> None:
        self._wiring = wiring = sample.wiring
        self._never_on = np.asarray(~gates.any(axis=0))
        self._loose = Activity(wiring, ~self._never_on[None])
        self._idle = self._loose.idle()
        self._exclusive = [
            sample.apart(depth, sample.active[depth], on) & _joins_gates(wiring, depth) & ~self._idle[depth]
            for depth, on in enumerate(sample.on)
        ]
        self.unused = wiring.only_in([a | b for a, b in zip(self._idle, self._exclusive, strict=True)])

    def facts(self) -> Iterator[tuple[Cube, float]]:
        """Each with its worth, the most valuable first."""
        if not self.unused.any():
            return
        wiring = self._wiring
        shares = self.unused / np.maximum(wiring.uses, 1)
        keys = []
        worths = []
        for depth, exclusive in enumerate(self._exclusive):
            entries = np.flatnonzero(exclusive & self.unused[wiring.parameters[depth]])
            keys.append(_pair_keys(wiring, depth, entries))
            worths.append(shares[wiring.parameters[depth][entries]])
        single = self._worth_of_gates(shares)
        # A single gate is listed as a pair of that gate with itself.
        keys.append(np.flatnonzero(single) * (wiring.net.gates + 1))
        worths.append(single[single > 0])
        distinct, places = np.unique(np.concatenate(keys), return_inverse=True)
        totals = np.bincount(places, np.concatenate(worths))
        for place in np.argsort(-totals, kind="stable"):
            gates = dict.fromkeys(divmod(int(distinct[place]), wiring.net.gates))
            yield tuple((gate, True) for gate in gates), float(totals[place])

    def _worth_of_gates(self, shares: np.ndarray) -> np.ndarray:
        """Put each idle entry down to one of its ends, and pass that on to the gates that are the cause."""
        wiring = self._wiring
        net = wiring.net
        as_inactive = []  # by layer, for its sources: the worth of their being inactive
        as_closed = []  # and for its units: the worth of their not being open
        for depth, layer in enumerate(wiring.layers):
            entries = np.flatnonzero(self._idle[depth] & self.unused[wiring.parameters[depth]])
            worth = shares[wiring.parameters[depth][entries]]
            sources = layer.sources[entries]
            targets = wiring.targets[depth][entries]
            target_off = self._loose.on[depth][targets, 0] == 0
            by_source = (self._loose.active[depth][sources, 0] == 0) & ~target_off
            as_inactive.append(np.bincount(sources, worth * by_source, layer.fan_in + 1)[:-1].astype(float))
            as_closed.append(np.bincount(targets, worth * ~by_source, layer.width).astype(float))
        by_gate = np.zeros(net.gates)
        for depth in range(len(net.layers) - 1, 0, -1):
            count = wiring.gates_before(depth)
            by_gate[net.gates_of(depth - 1)] += as_inactive[depth][:count]
            as_inactive[depth][:count] = 0
            if as_inactive[depth].any():
                as_inactive[depth - 1] += _shared_out(as_inactive[depth], wiring.support(depth - 1))
        for depth in range(len(net.layers)):
            off = np.flatnonzero(self._never_on[net.gates_of(depth)])
            by_gate[net.gate_offsets[depth] + off] += as_closed[depth][off]
            as_closed[depth][off] = 0
            if as_closed[depth].any():
                as_closed[depth + 1] += _shared_out(as_closed[depth], wiring.support(depth + 1).T)
        return by_gate


def _shared_out(worth: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Each row's worth, in equal parts to the columns that it has links to."""
    return (worth / np.maximum(links.sum(axis=1), 1)) @ links


def _joins_gates(wiring: Wiring, depth: int) -> np.ndarray:
    """For each entry of a layer, whether both its ends are gates."""
    layer = wiring.layers[depth]
    return (layer.sources < wiring.gates_before(depth)) & (wiring.targets[depth] < layer.gates)


def _pair_keys(wiring: Wiring, depth: int, entries: np.ndarray) -> np.ndarray:
    """One number for the two gates that each of these entries joins."""
    net = wiring.net
    sources = wiring.layers[depth].sources[entries].astype(np.int64) + net.gate_offsets[depth - 1]
    return sources * net.gates + wiring.targets[depth][entries] + net.gate_offsets[depth]
