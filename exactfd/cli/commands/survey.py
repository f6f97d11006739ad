"""exactfd survey"""

from typing import Any

import click

from exactfd.cli import data_options, options, output, results
from exactfd.network import check_architecture
from exactfd.papers.surveys import survey


@click.command()
@click.argument("architecture", metavar="ARCH")
@click.option("--count", type=int, default=100, help="Networks, of seeds SEED, SEED + 1, ...")
@options.random_options
@options.biases_option
@click.option("--output-bias/--no-output-bias", default=True, help="Whether the last layer has one.")
@options.box_option
@options.epsilon_option
@options.measure_option
@data_options.reading_options
@options.budget_option
@click.option("--mechanisms", is_flag=True, help="Say where each network's missing dimensions went.")
@options.numeric_option
@options.out_option()
@options.output_option("table", "a CSV row for each network")
@options.plot_option
@options.executor_options
@options.json_option
def command(
    architecture: str,
    table: str | None,
    plot: str | None,
    as_json: bool,
    reading: dict[str, Any],
    **settings: Any,
) -> None:
    """The proved dimensions of many random networks of one architecture. The budget is for each."""
    data_options.check_reading(measure=settings["measure"])
    results.check_targets(table, plot)
    if settings["measure"] is not None:
        inputs = check_architecture(architecture)[0]
        settings["measure"] = data_options.open_measure(settings["measure"], inputs, reading)
    with output.progress_bar() as progress:
        found = survey(architecture, progress=progress, **settings)
    results.deliver(found, table, plot, as_json)
