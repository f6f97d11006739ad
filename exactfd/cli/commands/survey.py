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
@click.option("--biases/--no-biases", default=True, help="Whether the layers have biases.")
@click.option("--output-bias/--no-output-bias", default=True, help="Whether the last layer has one.")
@options.box_option
@click.option("--epsilon", metavar="E", help="Count only the regions of at least this probability.")
@click.option("--measure", metavar="LAW|FILE", help="The inputs' distribution.  [default: normal]")
@data_options.reading_options
@options.budget_option
@click.option("--mechanisms", is_flag=True, help="Say where each network's missing dimensions went.")
@click.option("--numeric", is_flag=True, help="Give the sampled float64 rank beside each.")
@click.option("--out", metavar="DIR", help="Keep the table, the plot and finished shards here, or resume.")
@click.option("--output", "table", metavar="FILE", help="Write a CSV row for each network.")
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
    results.check_targets(table, plot)
    if settings["measure"] is not None:
        inputs = check_architecture(architecture)[0]
        settings["measure"] = data_options.open_measure(settings["measure"], inputs, reading)
    with output.progress_bar() as progress:
        found = survey(architecture, progress=progress, **settings)
    results.deliver(found, table, plot, as_json)
