"""Each ReLU neuron's high and low activation sets on a data set, and its type (Barbe, section 4)."""

from collections import Counter
from dataclasses import asdict, dataclass
from html import escape
from typing import Any

import numpy as np

from exactfd.core import steps
from exactfd.core.budget import Budget, Progress
from exactfd.core.files import PathLike
from exactfd.errors import InputError
from exactfd.formats.data.labels import as_labels
from exactfd.intrinsic.cloud import blocks
from exactfd.intrinsic.estimates import check_request
from exactfd.intrinsic.layers import PASS_ENTRIES, inputs_of
from exactfd.intrinsic.metrics import metric_space
from exactfd.intrinsic.subsets import Subsets
from exactfd.network import Network

TYPES = ("normal", "balanced", "inverted")
IMBALANCE = 2  # the report gives no threshold: a neuron is unbalanced if one set is this many times the other
BALANCED_SHARES = 1 / (1 + IMBALANCE), IMBALANCE / (1 + IMBALANCE)
THRESHOLDS = "normal if on for at least 2/3 of the rows, inverted if for at most 1/3, otherwise balanced"
MAX_NEURONS = 20_000  # minutes of work on MNIST, and a table that nobody reads
MAX_SIGNS = 1 << 30  # rows times neurons, at a byte each


def neuron_type(high: int, low: int) -> str:
    """The type of a neuron whose two activation sets have these sizes.

    >>> neuron_type(9841, 159), neuron_type(5204, 4796), neuron_type(388, 9612)
    ('normal', 'balanced', 'inverted')
    """
    if high >= IMBALANCE * low:
        return "normal"
    if low >= IMBALANCE * high:
        return "inverted"
    return "balanced"


@dataclass(frozen=True)
class ActivationSet:
    """`share` of its rows are of the class `dominant`. Each is None without labels, or enough rows."""

    size: int
    dominant: Any
    share: float | None
    lid: float | None


@dataclass(frozen=True)
class Neuron:
    """`high` holds the rows at which the neuron is positive. Layers and neurons count from 1.

    `step` names its activation, unless the network is a dense chain.
    """

    layer: int
    neuron: int
    type: str
    high: ActivationSet
    low: ActivationSet
    step: str | None = None


class Neurons(list[Neuron]):
    """The result of `neurons`, in the order of the gates."""

    HEADER = (
        *("layer", "neuron", "type"),
        *(f"{side} {what}" for side in ("high", "low") for what in ("size", "class", "share", "LID")),
        "step",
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
        return [
            [n.layer, n.neuron, n.type, *vars(n.high).values(), *vars(n.low).values(), n.step] for n in self
        ]

    def cells(self) -> list[list[str]]:
        """`rows` as a person reads them."""
        specs = ("", "", "", *(",", "", ".0%", ".2f") * 2, "")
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
        dead = f" ({self.never_on:,} never on)" if self.never_on else ""
        return f"{len(self):,} neurons: {types}{dead}"

    def plot(self, path: PathLike, title: str = "Activation sets") -> None:
        from exactfd.plots.intrinsic import activation_sets

        activation_sets(path, [asdict(neuron) for neuron in self], BALANCED_SHARES, title)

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
    """Split the rows of `X` at each neuron, by certain signs, and describe the two sets.

    A set's LID is that of the original rows, with neighbours from the set alone, averaged over `sample`
    of them. The defaults are the report's; `method=None` leaves the LID out.

    >>> net = Network([([[1], [-1]], [-0.5, 1.5]), ([[1, 1]], None)])
    >>> found = neurons(net, [0, 1, 2, 3], ["a", "b", "b", "c"])
    >>> found, found[0].high.size, found[0].high.dominant
    (2 neurons: 1 normal, 1 balanced, 0 inverted, 3, 'b')
    """
    rows = inputs_of(net, X)
    gates = _neuron_gates(net)
    subsets = None
    if method is not None:
        method, k = check_request(method, k, sample=sample, seed=seed)
        subsets = Subsets(metric_space(X, metric="euclidean").reference, k, method, sample, seed)
    if labels is not None:
        classes, codes = np.unique(as_labels(labels, len(rows)), return_inverse=True)

    def describe(members: np.ndarray) -> ActivationSet:
        size = int(members.sum())
        lid = subsets.mean(members) if subsets else None
        if labels is None or not size:
            return ActivationSet(size, None, None, lid)
        counts = np.bincount(codes[members])
        return ActivationSet(size, classes[counts.argmax()].item(), int(counts.max()) / size, lid)

    found = Neurons()
    budget = Budget(None, progress)
    for gate, on in zip(gates, _states(net, rows, gates), strict=True):
        budget.report(net.gate_name(gate), gate / net.gates)
        depth, unit = net.neuron(gate)
        high = describe(on)
        low = describe(~on)
        step = None if net.is_chain or net.provenance is None else net.provenance.steps[depth]
        found.append(Neuron(depth + 1, unit + 1, neuron_type(high.size, low.size), high, low, step))
    return found


def _neuron_gates(net: Network) -> list[int]:
    """The gates at which an activation leaves its lowest piece. A match within a maximum is no neuron."""
    if net.is_chain or net.provenance is None:
        return list(range(net.gates))
    activations = {step.name for step in net.graph.steps if _is_activation(step)}
    gates: list[int] = []
    for depth, name in enumerate(net.provenance.steps):
        if name in activations and net.layers[depth].gates:
            gates += range(net.gates)[net.gates_of(depth)]
            activations.remove(name)  # a clip's second layer of gates is its upper end
    return gates


def _is_activation(step: steps.Step) -> bool:
    if isinstance(step, steps.Clip):
        return step.low is not None
    return isinstance(step, steps.Relu | steps.LeakyRelu)


def _states(net: Network, rows: np.ndarray, gates: list[int]) -> np.ndarray:
    """For each of the gates, whether it is on at each row."""
    from exactfd.geometry.points import signs_at

    if not gates:
        raise InputError("the network has no ReLU neuron")
    if len(gates) > MAX_NEURONS:
        raise InputError(f"the network has {len(gates):,} ReLU neurons; the limit here is {MAX_NEURONS:,}")
    if len(rows) * len(gates) > MAX_SIGNS:
        raise InputError(
            f"{len(rows):,} rows times {len(gates):,} neurons is past the limit of {MAX_SIGNS:,}"
        )
    on = np.empty((len(gates), len(rows)), bool)
    for part in blocks(len(rows), max(net.architecture), PASS_ENTRIES):
        signs = signs_at(net, net.inner_points(rows[part]))
        on[:, part] = (signs[:, gates] > 0).T
    return on
