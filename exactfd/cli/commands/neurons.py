"""exactfd neurons"""

from pathlib import Path
from typing import Any

import click

from exactfd.cli import data_options, options, output
from exactfd.cli.results import check_targets
from exactfd.formats import read_data, read_labels, write_table
from exactfd.intrinsic.activation_sets import THRESHOLDS, neurons


@click.command(epilog=f"A neuron is {THRESHOLDS}.")
@click.argument("network", metavar="NET")
@click.argument("data")
@click.option("--labels", metavar="FILE", help="A class for each row, if DATA does not hold them.")
@data_options.estimator_options(k=12, method="alid")
@click.option("--sample", type=int, default=500, metavar="N", help="Average the LID over N rows of each set.")
@click.option("--no-lid", is_flag=True, help="Give only the sizes, classes and types.")
@data_options.reading_options
@options.network_options
@options.output_option("table", "the table, as CSV")
@options.plot_option
@options.json_option
def command(
    network: str,
    data: str,
    labels: str | None,
    k: int,
    method: str,
    sample: int,
    no_lid: bool,
    reading: dict[str, Any],
    table: str | None,
    plot: str | None,
    as_json: bool,
    **source: Any,
) -> None:
    """The rows of DATA at which each ReLU neuron of NET is on (its high set) and off (its low set)."""
    if no_lid:
        options.refuse_given(["k", "method", "sample"], "with --no-lid")
    check_targets(table, plot)
    net = options.open_network(network, used=["seed"], **source)
    dataset = read_data(data, net.inputs, **reading)
    classes = dataset.labels if labels is None else read_labels(labels, len(dataset.points))
    settings = {"k": k, "method": None if no_lid else method, "sample": sample, "seed": source["seed"]}
    with output.progress_bar() as progress:
        found = neurons(net, dataset.points, classes, progress=progress, **settings)
    if table:
        write_table(table, found.HEADER, found.rows())
    if plot:
        found.plot(plot, f"{Path(network).name} on {Path(data).name}")
    if as_json:
        output.print_json(found.to_json())
        return
    cells = found.cells()
    shown = [i for i in range(len(found.HEADER)) if any(row[i] != "-" for row in cells)]
    output.print_table([found.HEADER[i] for i in shown], ([row[i] for i in shown] for row in cells))
    click.echo(f"{found!r}\nA neuron is {THRESHOLDS}.")
    if not no_lid and any(side.size and side.lid is None for n in found for side in (n.high, n.low)):
        output.note(f"a set has no LID unless it has over {k} distinct rows, not all at one distance")
