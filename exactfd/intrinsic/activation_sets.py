"""Each ReLU neuron's high and low activation sets on a data set, and its type (Barbe, section 4)."""

from collections import Counter
from dataclasses import asdict, dataclass
from html import escape
from typing import Any

import numpy as np

from exactfd.core.budget import Budget, Progress
from exactfd.errors import InputError
from exactfd.formats.data.labels import as_labels
from exactfd.intrinsic.cloud import blocks
from exactfd.intrinsic.estimates import check_request
from exactfd.intrinsic.layers import inputs_of
from exactfd.intrinsic.subsets import Subsets
from exactfd.network import Network

TYPES = ("normal", "balanced", "inverted")
IMBALANCE = 2  # the report gives no threshold: a neuron is unbalanced if one set is this many times the other
THRESHOLDS = "normal if on for at least 2/3 of the rows, inverted if for at most 1/3, otherwise balanced"
MAX_NEURONS = 20_000  # minutes of work on MNIST, and a table that nobody reads
MAX_SIGNS = 1 << 30  # rows times neurons, at a byte each


def neuron_type(high: int, low: int) -> str:
    """The type of a neuron whose two activation sets have these sizes.

    >>> neuron_type(9841, 159), neuron_type(5204, 4796), neuron_type(388, 9612)
    ('normal', 'balanced', 'inverted')
    """
    return "normal" if high >= IMBALANCE * low else "inverted" if low >= IMBALANCE * high else "balanced"


@dataclass(frozen=True)
class ActivationSet:
    """`share` of its rows are of the class `dominant`. Each is None without labels, or enough rows."""

    size: int
    dominant: Any
    share: float | None
    lid: float | None


@dataclass(frozen=True)
class Neuron:
    """`high` holds the rows at which the neuron is positive. Layers and neurons count from 1."""

    layer: int
    neuron: int
    type: str
    high: ActivationSet
    low: ActivationSet


class Neurons(list[Neuron]):
    """The result of `neurons`, in the order of the gates."""

    HEADER = (
        *("layer", "neuron", "type"),
        *(f"{side} {what}" for side in ("high", "low") for what in ("size", "class", "share", "LID")),
    )

    @property
    def types(self) -> dict[str, int]:
        counts = Counter(neuron.type for neuron in self)
        return {name: counts[name] for name in TYPES}

    @property
    def never_on(self) -> int:
        """The neurons that are dead on the data. By their sizes they count as inverted."""
        return sum(not neuron.high.size for neuron in self)

    def rows(self) -> list[list[Any]]:
        """The table under `HEADER`."""
        return [[n.layer, n.neuron, n.type, *vars(n.high).values(), *vars(n.low).values()] for n in self]

    def cells(self) -> list[list[str]]:
        """`rows` as a person reads them."""
        specs = ("", "", "", *(",", "", ".0%", ".2f") * 2)
        return [
            ["-" if c is None else format(c, s) for c, s in zip(row, specs, strict=True)]
            for row in self.rows()
        ]

    def to_json(self) -> dict[str, Any]:
        return {
            "types": self.types,
            "never_on": self.never_on,
            "thresholds": THRESHOLDS,
            "neurons": [asdict(neuron) for neuron in self],
        }

    def __repr__(self) -> str:
        types = ", ".join(f"{count:,} {name}" for name, count in self.types.items())
        return f"{len(self):,} neurons: {types}" + f" ({self.never_on:,} never on)" * bool(self.never_on)

    def _repr_html_(self) -> str:
        lines = [("th", self.HEADER), *(("td", row) for row in self.cells())]
        body = "".join(
            "<tr>" + "".join(f"<{tag}>{escape(c)}</{tag}>" for c in row) + "</tr>" for tag, row in lines
        )
        return f"<table><caption>{self!r}</caption>{body}</table>"


def neurons(
    net: Network,
    X: Any,
    labels: Any = None,
    *,
    k: int = 12,
    method: str | None = "alid",
    sample: int | None = 500,
    seed: int = 0,
    progress: Progress | None = None,
) -> Neurons:
    """Split the rows of `X` at each ReLU neuron, by certain signs, and describe the two sets.

    A set's LID is that of the original rows, with neighbours from the set alone, averaged over `sample`
    of them. The defaults are the report's; `method=None` leaves the LID out.

    >>> net = Network([([[1], [-1]], [-0.5, 1.5]), ([[1, 1]], None)])
    >>> found = neurons(net, [0, 1, 2, 3], ["a", "b", "b", "c"])
    >>> found, found[0].high.size, found[0].high.dominant
    (2 neurons: 1 normal, 1 balanced, 0 inverted, 3, 'b')
    """
    rows, subsets = inputs_of(net, X), None
    if method is not None:
        method, k = check_request(method, k, sample=sample, seed=seed)
        subsets = Subsets(rows, k, method, sample, seed)
    if labels is not None:
        classes, codes = np.unique(as_labels(labels, len(rows)), return_inverse=True)

    def describe(members: np.ndarray) -> ActivationSet:
        size, dominant, share = int(members.sum()), None, None
        if labels is not None and size:
            counts = np.bincount(codes[members])
            dominant, share = classes[counts.argmax()].item(), int(counts.max()) / size
        return ActivationSet(size, dominant, share, subsets.mean(members) if subsets else None)

    found, budget = Neurons(), Budget(None, progress)
    for gate, on in enumerate(_gates(net, rows)):
        budget.report(net.gate_name(gate), gate / net.gates)
        (layer, index), high, low = net.neuron(gate), describe(on), describe(~on)
        found.append(Neuron(layer + 1, index + 1, neuron_type(high.size, low.size), high, low))
    return found


def _gates(net: Network, rows: np.ndarray) -> np.ndarray:
    """For each gate, whether it is on at each row."""
    from exactfd.geometry.points import signs_at

    if not net.gates:
        raise InputError("the network has no ReLU neuron")
    if net.gates > MAX_NEURONS:
        raise InputError(f"the network has {net.gates:,} ReLU neurons; the limit here is {MAX_NEURONS:,}")
    if len(rows) * net.gates > MAX_SIGNS:
        raise InputError(f"{len(rows):,} rows times {net.gates:,} neurons is past the limit of {MAX_SIGNS:,}")
    on = np.empty((net.gates, len(rows)), bool)
    for part in blocks(len(rows), net.inputs, 1 << 21):
        on[:, part] = (signs_at(net, net.inner_points(rows[part])) > 0).T
    return on
