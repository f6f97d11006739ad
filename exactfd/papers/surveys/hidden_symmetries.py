"""The share of networks at the architecture bound, in the setting of Grigsby, Lindsey and Rolnick,
*Hidden Symmetries of ReLU Networks* (2023): as many inputs as the width, one output, and no output bias."""

from functools import partial
from typing import Any

from exactfd.core.budget import DEFAULT_SECONDS
from exactfd.core.files import write_text
from exactfd.core.limits import MAX_LAYERS
from exactfd.errors import InputError
from exactfd.papers.context import Context
from exactfd.papers.surveys.sampling import Study, measure_shard
from exactfd.papers.surveys.summary import Survey
from exactfd.plots.curves import Curve, Panel, draw_curves

# By (width, depth), from 5,000 networks each. These are from a summary of the paper, not the paper itself.
REPORTED = {(5, 4): 0.25, (10, 4): 0.48, (15, 4): 0.66, (5, 6): 0.01, (10, 6): 0.03, (15, 6): 0.05}
_FULL_COUNT = 5000
_QUICK_SECONDS = 2.0


def hidden_symmetries(context: Context) -> dict[str, Any]:
    """The count is no setting of the shards, so a folder can be taken further with a larger one."""
    widths = _numbers(context, "widths", [5, 10, 15])
    depths = _numbers(context, "depths", [4, 6])
    usual = [_FULL_COUNT if context.full else max(1, 7500 // width**3) for width in widths]
    counts = _numbers(context, "count", usual)
    if len(counts) not in (1, len(widths)):
        raise InputError(f"--count has {len(counts)} numbers: expected one, or one for each of the widths")
    if max(depths) > MAX_LAYERS:
        raise InputError(f"--depths goes past the limit of {MAX_LAYERS} layers")
    budget = context.options.get("budget", DEFAULT_SECONDS if context.full else _QUICK_SECONDS)
    if len(counts) == 1:
        counts *= len(widths)
    plan = {}
    for width, count in zip(widths, counts, strict=True):
        for depth in depths:
            study = Study((width,) * depth + (1,), output_bias=False, budget=budget, numeric=True)
            study.check(0, count)
            plan[width, depth] = study, count
    surveys = {}
    for (width, depth), (study, count) in plan.items():
        surveys[width, depth] = _survey(context, f"{width}x{depth}", study, count)
    rows = [_row(shape, survey) for shape, survey in surveys.items()]
    context.table(f"{context.name}.csv", list(rows[0]), [list(row.values()) for row in rows])
    table = _markdown(rows)
    write_text(context.path(f"{context.name}.md"), table + "\n")
    _draw(context, rows, depths)
    return {"summary": f"the share of networks at the bound\n{table}", "budget": str(budget), "table": rows}


def _numbers(context: Context, option: str, usual: list[int]) -> list[int]:
    if option not in context.options:
        return usual
    words = str(context.options[option]).split(",")
    if not all(word.strip().isdecimal() and len(word) < 10 and int(word) for word in words):
        raise InputError(f"--{option} is {context.options[option]!r:.40}: expected positive whole numbers")
    return list(map(int, words))


def _survey(context: Context, part: str, study: Study, count: int) -> Survey:
    whole_shards = study.tasks(0, count + -count % study.shard_size)
    shards = context.run(partial(measure_shard, study), whole_shards, part, **study.settings())
    net = study.network(0)
    rows = [row for shard in shards for row in shard]
    survey = Survey(study.settings(), net.parameters, net.architecture_bound, rows[:count])
    survey.write_table(context.path(f"{context.name}-{part}.csv"))
    return survey


def _row(shape: tuple[int, int], survey: Survey) -> dict[str, Any]:
    exact = survey.at_bound
    floats = survey.float_rank or {}
    return {
        "width": shape[0],
        "depth": shape[1],
        "bound": survey.architecture_bound,
        "networks": len(survey.rows),
        "at_bound": exact["count"],
        "perhaps_at_bound": exact["open"],
        "share_low": exact["interval"][0],
        "share_high": exact["interval"][1],
        "undecided": survey.undecided,
        "recipe_at_bound": floats["at_bound"],
        "recipe_wrong": floats["wrong"],
        "reported_share": REPORTED.get(shape),
    }


def _markdown(rows: list[dict[str, Any]]) -> str:
    lines = [
        "| Width | Depth | Networks | Proved at the bound | 95% interval | Undecided | Undecided, perhaps at "
        "the bound | Recipe at the bound | Recipe provably wrong | Reported |",
        "|---" * 10 + "|",
    ]
    for row in rows:
        names = "at_bound", "undecided", "perhaps_at_bound", "recipe_at_bound", "recipe_wrong"
        proved, *others = (f"{row[name] / row['networks']:.1%}" for name in names)
        interval = f"{row['share_low']:.1%} to {row['share_high']:.1%}"
        reported = "" if row["reported_share"] is None else f"{row['reported_share']:.0%}"
        cells = row["width"], row["depth"], f"{row['networks']:,}", proved, interval, *others, reported
        lines.append("| " + " | ".join(map(str, cells)) + " |")
    return "\n".join(lines)


def _draw(context: Context, rows: list[dict[str, Any]], depths: list[int]) -> None:
    panels = []
    for depth in dict.fromkeys(depths):
        own = sorted((row for row in rows if row["depth"] == depth), key=lambda row: row["width"])
        widths = [row["width"] for row in own]
        curves = [
            Curve(label, widths, [sum(row[name] for name in names) / row["networks"] for row in own], style)
            for label, names, style in (
                ("proved", ["at_bound"], "C0o-"),
                ("proved or undecided", ["at_bound", "perhaps_at_bound"], "C0^:"),
                ("sampled float64 rank", ["recipe_at_bound"], "C1s-"),
            )
        ]
        curves.append(Curve("reported", widths, [row["reported_share"] for row in own], "kx"))
        axes = {"title": f"depth {depth}", "xlabel": "width", "ylabel": "share at the bound"}
        panels.append(Panel(curves, axes | {"xticks": widths, "ylim": (-0.02, 1.02)}))
    draw_curves(context.path(f"{context.name}.png"), "Networks with no hidden symmetry", *panels)
