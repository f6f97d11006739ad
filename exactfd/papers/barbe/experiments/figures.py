"""An experiment for each figure. Without an output folder, one only measures and judges."""

from collections.abc import Callable
from typing import Any

import numpy as np

from exactfd.intrinsic.activation_sets import BALANCED_SHARES, ActivationSet, Neuron, Neurons
from exactfd.intrinsic.datasets.images import TITLES
from exactfd.papers.barbe.experiments import findings, tasks
from exactfd.papers.barbe.experiments.plan import BUILT_IN, TrainingPlan
from exactfd.papers.context import Context
from exactfd.plots import intrinsic as plots

Outcome = dict[str, Any]

_TRACKED = 1000  # points at which section 3.4 estimates
_LONG_TERM = 3  # Figure 4 trains this many times as long as the others
_LONG_RUNS = {"mnist": ("D32", 0.005), "cifar-10": ("D64", 0.001), BUILT_IN: ("D32", 0.005)}
_STUDIED = "D256"  # the network of section 4
_SEEDS = 7  # its initialisations in Figure 6


def figure_1(context: Context) -> Outcome:
    """The LID of autoencoders' outputs on MNIST."""
    return _output_lid(TrainingPlan(context, "mnist"))


def figure_2(context: Context) -> Outcome:
    """The LID of autoencoders' outputs on CIFAR-10."""
    return _output_lid(TrainingPlan(context, "cifar-10"))


def _output_lid(plan: TrainingPlan) -> Outcome:
    models = ["data", *(f"D{n}" for n in plan.size.dense), *(f"C{n}" for n in plan.size.convolutional)]
    runs = [plan.task(model, sample=plan.size.sample) for model in models]
    found = dict(zip(models, plan.context.run(tasks.output_lid, runs), strict=True))
    values = {model: result["values"] for model, result in found.items()}
    rows = ((model, value) for model in models for value in values[model])
    title = f"Outputs of autoencoders on {plan.title} (mle, k = {tasks.K})"
    _write(plan.context, ("model", "lid"), rows, plots.distributions, values, title)
    means = {model: found[model]["mean"] for model in models}
    errors = {model: found[model]["error"] for model in models}
    return plan.outcome(findings.simpler_outputs(means), runs, mean_lid=means, squared_error=errors)


def figure_3(context: Context) -> Outcome:
    """The output's LID over the first epochs."""
    plan = TrainingPlan(context, "mnist")
    return _curves(plan, [plan.task("D32", sample=_TRACKED)])


def figure_4(context: Context) -> Outcome:
    """The output's LID over a long training."""
    plan = TrainingPlan(context, "mnist", "cifar-10")
    epochs = _LONG_TERM * plan.size.epochs
    runs = [
        plan.task(_LONG_RUNS[name][0], name, rate=_LONG_RUNS[name][1], epochs=epochs, sample=_TRACKED)
        for name in plan.datasets
    ]
    return _curves(plan, runs)


def _curves(plan: TrainingPlan, runs: list[dict[str, Any]]) -> Outcome:
    curves = dict(zip(plan.datasets, plan.context.run(tasks.lid_during_training, runs), strict=True))
    rows = ((name, p["epoch"], p["lid"], p["error"]) for name, curve in curves.items() for p in curve)
    titled = {f"{run['model']} on {TITLES[run['dataset']]}": curves[run["dataset"]] for run in runs}
    _write(plan.context, ("dataset", "epoch", "lid", "squared_error"), rows, plots.training, titled)
    return plan.outcome(findings.fall_then_rise(curves), runs)


def figure_5(context: Context) -> Outcome:
    """The two sets into which each ReLU splits the validation images (section 4.1)."""
    plan = TrainingPlan(context, "mnist")
    runs = [plan.task(_STUDIED, method="alid")]
    (found,) = context.run(tasks.activation_sets, runs)
    table = Neurons(map(_neuron_of, found))
    _write(context, table.HEADER, table.rows(), table.plot, f"{_STUDIED} on {plan.title}")
    return plan.outcome(findings.small_sets_are_simple(found), runs, types=table.types)


def _neuron_of(stored: dict[str, Any]) -> Neuron:
    sets: dict[str, Any] = {side: ActivationSet(**stored[side]) for side in ("high", "low")}
    return Neuron(**stored | sets)


def figure_6(context: Context) -> Outcome:
    """Neuron types against the initialisation."""
    plan = TrainingPlan(context, "mnist")
    runs = [(f"seed {seed}", plan.task(_STUDIED, seed=seed)) for seed in range(_SEEDS)]
    return _types(plan, runs, findings.alike_and_mostly_normal, f"{_STUDIED} on {plan.title}")


def figure_7(context: Context) -> Outcome:
    """Neuron types against the width."""
    plan = TrainingPlan(context, "mnist")
    runs = [(f"D{width}", plan.task(f"D{width}")) for width in plan.size.widths]
    return _types(plan, runs, findings.alike, f"Autoencoders on {plan.title}")


def figure_8(context: Context) -> Outcome:
    """Neuron types against the data set."""
    plan = TrainingPlan(context, "mnist", "cifar-10", "hasy")
    seeds = range(plan.size.seeds)
    runs = [(TITLES[name], plan.task(_STUDIED, name, seed=seed)) for name in plan.datasets for seed in seeds]
    return _types(plan, runs, findings.set_by_the_data, f"{_STUDIED}, {len(seeds)} initialisations each")


def _types(
    plan: TrainingPlan,
    runs: list[tuple[str, dict[str, Any]]],
    judge: Callable[..., findings.Judgement],
    title: str,
) -> Outcome:
    work = [task for _, task in runs]
    groups: dict[str, list[dict[str, Any]]] = {}
    for (group, _), found in zip(runs, plan.context.run(tasks.activation_sets, work), strict=True):
        groups.setdefault(group, []).extend(found)
    sizes = [
        (group, n["high"]["size"], n["low"]["size"], n["type"]) for group in groups for n in groups[group]
    ]
    on = {group: [high / (high + low) for name, high, low, _ in sizes if name == group] for group in groups}
    header = "group", "high_size", "low_size", "type"
    _write(plan.context, header, sizes, plots.neuron_types, on, BALANCED_SHARES, title)
    shares = {group: findings.type_shares(found) for group, found in groups.items()}
    return plan.outcome(judge(shares), work, types=shares)


def figure_10(context: Context) -> Outcome:
    """The weighted ID of the sigmoid."""
    import sympy

    from exactfd.intrinsic.calculus import weighted_id

    formula = weighted_id("1/(1 + exp(-x))")
    curve = sympy.lambdify(list(formula.free_symbols), formula, "numpy")
    (variable,) = formula.free_symbols
    peak = float(sympy.nsolve(formula.diff(variable), variable, 1))
    x = np.linspace(-10, 10, 401)
    rows = zip(x.tolist(), curve(x).tolist(), strict=True)
    _write(context, ("x", "weighted_id"), rows, plots.curve, x, curve(x), "Weighted ID of the sigmoid")
    height = float(curve(peak))
    return {
        "summary": f"the weighted ID of the sigmoid peaks at {height:.5f}, at x = {peak:.5f}",
        "peak": [peak, height],
    }


def _write(context: Context, header: Any, rows: Any, draw: Callable[..., None], *drawn: Any) -> None:
    if context.out is not None:
        context.table(f"{context.name}.csv", header, rows)
        draw(context.path(f"{context.name}.png"), *drawn)
