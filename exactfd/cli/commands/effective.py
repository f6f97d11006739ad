"""exactfd effective"""

from typing import Any

import click

from exactfd.cli import data_options, options, output, results
from exactfd.core.budget import Budget
from exactfd.errors import InputError


@click.command()
@click.argument("net")
@options.measure_option
@click.option("--batches", is_flag=True, help="Give the dimension of random batches against their size.")
@click.option("--largest", type=int, metavar="N", help="With --batches: the largest batch.")
@click.option("--trials", default=20, metavar="N", help="With --batches: batches of each size.")
@options.box_option
@options.zeros_option
@options.budget_option
@options.output_option("table", "the table, as CSV")
@options.plot_option
@data_options.reading_options
@options.network_options
@options.json_option
def command(
    net: str,
    measure: str | None,
    batches: bool,
    largest: int | None,
    trials: int,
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
    from exactfd.rank.effective import BatchCurve, Staircase, batch_curve, staircase

    if not batches:
        options.refuse_given(["largest", "trials"], "without --batches")
    if batches and zeros == "exclude":
        raise InputError("--batches counts a neuron at 0 as off, as the float recipe does")
    data_options.check_reading(measure=measure)
    results.check_targets(table, plot)
    clock = Budget(budget)
    network = options.open_network(net, used=["seed"] if batches else [], **source)
    law_or_points = data_options.open_measure(measure, network.inputs, reading)
    left = options.left_after_reading(budget, clock)
    with output.progress_bar() as progress:
        found: BatchCurve | Staircase
        if batches:
            found = batch_curve(network, law_or_points, box, largest, trials, source["seed"], left, progress)
        else:
            found = staircase(network, law_or_points, box, zeros, left, progress)
    results.deliver(found, table, plot, as_json)
    return output.NO_SINGLE_VALUE if isinstance(found, Staircase) and not found.proved else 0
