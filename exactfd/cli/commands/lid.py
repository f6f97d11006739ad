"""exactfd lid"""

from pathlib import Path
from typing import Any

import click
import numpy as np

from exactfd.cli import data_options, options, output
from exactfd.cli.results import check_targets
from exactfd.errors import InputError
from exactfd.formats import read_data
from exactfd.intrinsic import Estimates, estimate, lid_through
from exactfd.intrinsic.estimates import check_request, repeats_note
from exactfd.intrinsic.estimators import CONVENTIONS
from exactfd.intrinsic.layers import Stage


@click.command()
@click.argument("data")
@data_options.estimator_options(k=100, method="mle")
@click.option(
    "--convention",
    type=click.Choice(list(CONVENTIONS), case_sensitive=False),
    default="k-1",
    help="The numerator of mle; k-2 is unbiased.",
)
@click.option("--sample", type=int, metavar="N", help="Estimate at only N rows, drawn by --seed.")
@click.option("--queries", metavar="FILE", help="Estimate at these points, with neighbours from DATA.")
@click.option("--through", metavar="NET", help="Estimate after each layer of this network.")
@data_options.reading_options
@options.network_options
@click.option("--output", "table", metavar="FILE", help="Write each row's estimate as CSV.")
@options.plot_option
@options.json_option
def command(
    data: str,
    k: int,
    method: str,
    convention: str,
    sample: int | None,
    queries: str | None,
    through: str | None,
    reading: dict[str, Any],
    table: str | None,
    plot: str | None,
    as_json: bool,
    **source: Any,
) -> None:
    """The local intrinsic dimension of DATA: .npy, .npz, CSV, IDX or a CIFAR-10 batch, a row a point."""
    check_request(method, k, convention, sample)
    check_targets(table, plot)
    if through and (queries or table):
        raise InputError(f"--through does not go with {'--queries' if queries else '--output'}")
    net = options.open_network(through, **source) if through else None
    points = read_data(data, net.inputs if net else None, **reading)
    settings: dict[str, Any] = {"sample": sample, "seed": source["seed"], "convention": convention}
    with output.progress_bar() as progress:
        if net:
            stages = lid_through(net, points.rows, k, method, progress=progress, **settings)
            groups = {stage.name: stage.estimates for stage in stages if stage.estimates}
        else:
            asked = None if queries is None else read_data(queries, **(reading | {"array": None})).rows
            found = estimate(points.rows, k, method, queries=asked, progress=progress, **settings)
            groups = {"queries" if queries else "data": found}
    found = next(iter(groups.values()))
    if found.repeats:
        output.note(repeats_note(found.repeats))
    _write(groups, f"{Path(data).name} ({found.method}, k = {found.k})", table, plot)
    if as_json:
        output.print_json(
            found.to_json() | ({"layers": [stage.to_json() for stage in stages]} if through else {})
        )
    elif through:
        _print_stages(stages)
    else:
        click.echo(repr(found))


def _write(groups: dict[str, Estimates], title: str, table: str | None, plot: str | None) -> None:
    if table:
        from exactfd.formats import write_table

        (found,) = groups.values()
        write_table(
            table, ("row", "lid"), zip(np.add(found.rows, 1).tolist(), found.values.tolist(), strict=True)
        )
    if plot:
        from exactfd.plots.intrinsic import distributions

        distributions(plot, {name: found.values[found.counted] for name, found in groups.items()}, title)


def _print_stages(stages: list[Stage]) -> None:
    rows = []
    for stage in stages:
        if (found := stage.estimates) is None:
            rows.append([stage.name, stage.width, "-", "-", "-"])
            output.note(f"{stage.name} has no estimate: {stage.cause}")
            continue
        rows.append(
            [stage.name, stage.width, f"{found.distinct:,}", f"{found.mean:.3f}", f"{found.median:.3f}"]
        )
        if found.undefined:
            output.note(
                f"{stage.name}: left out {found.undefined:,} points with all neighbours at one distance"
            )
    output.print_table(("after", "width", "distinct points", "mean LID", "median"), rows)
