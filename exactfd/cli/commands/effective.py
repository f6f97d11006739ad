"""exactfd effective"""

from typing import Any

import click

from exactfd.cli import data_options, options, output, results
from exactfd.errors import InputError


@click.command()
@click.argument("net")
@click.option("--measure", default="normal", metavar="M", help="normal, uniform:A,B, cauchy, or a data file.")
@click.option("--batches", is_flag=True, help="Give the dimension of random batches against their size.")
@click.option("--largest", type=int, metavar="N", help="With --batches: the largest batch.")
@click.option("--trials", type=int, metavar="N", help="With --batches: batches of each size.  [default: 20]")
@options.box_option
@options.zeros_option
@options.budget_option
@click.option("--output", "table", metavar="FILE", help="Write the table as CSV.")
@options.plot_option
@data_options.reading_options
@options.network_options
@options.json_option
def command(
    net: str,
    measure: str,
    batches: bool,
    largest: int | None,
    trials: int | None,
    box: str | None,
    zeros: str | None,
    budget: float,
    table: str | None,
    plot: str | None,
    reading: dict[str, Any],
    as_json: bool,
    **source: Any,
) -> int:
    """The effective dimension of NET at every epsilon, or its expected dimension at every batch size."""
    from exactfd.rank.effective import batch_curve, staircase
    from exactfd.rank.effective.stairs import Staircase

    given: dict[str, Any] = {"largest": largest, "trials": trials}
    sizes = {name: value for name, value in given.items() if value is not None}
    if sizes and not batches:
        raise InputError("--largest and --trials need --batches")
    if batches and zeros == "exclude":
        raise InputError("--batches counts a neuron at 0 as off, as the float recipe does")
    results.check_targets(table, plot)
    network = options.open_network(net, **source)
    law_or_points = data_options.open_measure(measure, network.inputs, reading)
    with output.progress_bar() as progress:
        given = {"measure": law_or_points, "box": box, "budget": budget, "progress": progress}
        found = (
            batch_curve(network, seed=source["seed"], **sizes, **given)
            if batches
            else staircase(network, zeros=zeros, **given)
        )
    results.deliver(found, table, plot, as_json)
    return output.NO_SINGLE_VALUE if isinstance(found, Staircase) and not found.proved else 0
