"""The report's findings as tests on measurements. It states them in words, so the thresholds are ours."""

from itertools import combinations, pairwise
from typing import Any, NamedTuple

from exactfd.intrinsic.activation_sets import TYPES
from exactfd.intrinsic.datasets.images import TITLES

Shares = dict[str, float]

CLEAR_CHANGE = 0.05  # of a mean LID; a mean over 1,000 points is good to about 1%
MAJORITY = 2 / 3  # of the unbalanced neurons, for a correlation
ALIKE = 0.15  # between two networks' shares of one type; 3 standard errors at 64 neurons, if 1 in 6 differs
ALMOST_NONE = 0.05


class Judgement(NamedTuple):
    """The first of the `details` is the main measurement."""

    agrees: bool
    details: list[str]


def simpler_outputs(means: dict[str, float | None]) -> Judgement:
    """Every output has a lower mean LID than the "data", and it grows with the width of a dense network.

    A narrow step may stay level, as the report's D8 and D16 do; from narrowest to widest it must rise.
    """
    shown = {name: "none" if mean is None else f"{mean:.1f}" for name, mean in means.items()}
    listed = "mean LID " + ", ".join(f"{name} {mean}" for name, mean in shown.items())
    known = {name: mean for name, mean in means.items() if mean is not None}
    if len(known) < len(means):
        return Judgement(
            False, [listed, "some network's outputs have too few distinct points for an estimate"]
        )
    above = [name for name, mean in known.items() if name != "data" and mean >= known["data"]]
    dense = [mean for name, mean in known.items() if name.startswith("D")]
    never_falls = all(wider > narrower * (1 - CLEAR_CHANGE) for narrower, wider in pairwise(dense))
    grows = never_falls and dense[-1] > dense[0] * (1 + CLEAR_CHANGE)
    lower = f"not below the data's: {', '.join(above)}" if above else "every output is below the data"
    return Judgement(
        grows and not above, [listed, lower, f"it {'grows' if grows else 'does not grow'} with the width"]
    )


def fall_then_rise(curves: dict[str, list[dict[str, Any]]]) -> Judgement:
    """On each data set the mean LID ends, as it began, clearly above its least value."""
    agrees = True
    parts = []
    for dataset, curve in curves.items():
        points = [(point["lid"], point["epoch"]) for point in curve if point["lid"] is not None]
        if len(points) < 2 or curve[-1]["lid"] is None:
            agrees = False
            parts.append(f"{TITLES[dataset]}: the output collapsed")
            continue
        first = points[0][0]
        least, epoch = min(points)
        last = points[-1][0]
        agrees &= min(first, last) > least * (1 + CLEAR_CHANGE)
        parts.append(
            f"{TITLES[dataset]}: {first:.1f} at first, {least:.1f} at epoch {epoch:.2g}, {last:.1f} at last"
        )
    return Judgement(agrees, ["mean LID on " + "; ".join(parts)])


def small_sets_are_simple(neurons: list[dict[str, Any]]) -> Judgement:
    """In most unbalanced neurons, the small set has the lower LID and the more dominant class."""
    sets = [
        sorted((n["high"], n["low"]), key=lambda side: side["size"])
        for n in neurons
        if n["type"] != "balanced"
    ]
    pairs = [(small, huge) for small, huge in sets if None not in (small["lid"], huge["lid"])]
    lower = sum(small["lid"] < huge["lid"] for small, huge in pairs)
    purer = sum(small["share"] > huge["share"] for small, huge in pairs)
    line = (
        f"of {len(pairs)} unbalanced neurons with an LID for both sets, the small set has the lower LID "
        f"in {lower} and the more dominant class in {purer}"
    )
    return Judgement(bool(pairs) and min(lower, purer) >= MAJORITY * len(pairs), [line])


def type_shares(neurons: list[dict[str, Any]]) -> Shares:
    return {name: sum(neuron["type"] == name for neuron in neurons) / len(neurons) for name in TYPES}


def _gap(groups: dict[str, Shares]) -> float:
    return max(
        (abs(a[name] - b[name]) for a, b in combinations(groups.values(), 2) for name in TYPES), default=0
    )


def _listed(groups: dict[str, Shares]) -> list[str]:
    return [
        f"{group}: " + ", ".join(f"{s:.0%} {name}" for name, s in shares.items())
        for group, shares in groups.items()
    ]


def alike(groups: dict[str, Shares]) -> Judgement:
    """No type's share differs by more than `ALIKE` between two networks."""
    gap = _gap(groups)
    return Judgement(
        gap <= ALIKE, [f"a type's share differs by up to {100 * gap:.0f} points", *_listed(groups)]
    )


def alike_and_mostly_normal(groups: dict[str, Shares]) -> Judgement:
    """The networks are `alike`, and in each most neurons are normal and almost none balanced."""
    same = alike(groups)
    normal = min(s["normal"] for s in groups.values())
    balanced = max(s["balanced"] for s in groups.values())
    line = f"at least {normal:.0%} normal and at most {balanced:.0%} balanced; {same.details[0]}"
    return Judgement(same.agrees and normal > 1 / 2 and balanced <= ALMOST_NONE, [line, *same.details[1:]])


def set_by_the_data(groups: dict[str, Shares]) -> Judgement:
    """MNIST is mostly normal, HASYv2 mostly inverted and CIFAR-10 between, as far as they were run."""
    order = [groups[TITLES[name]] for name in ("mnist", "cifar-10", "hasy") if TITLES[name] in groups]
    leanings = [shares["normal"] - shares["inverted"] for shares in order]
    agrees = all(a > b for a, b in pairwise(leanings)) and (len(order) < 2 or _gap(groups) > ALIKE)
    for name, usual in (("mnist", "normal"), ("hasy", "inverted")):
        agrees &= TITLES[name] not in groups or groups[TITLES[name]][usual] > 1 / 2
    return Judgement(agrees, ["; ".join(_listed(groups))])
