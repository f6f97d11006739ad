"""`exactfd symmetries`."""

from contextlib import nullcontext
from typing import Any

import click

import exactfd as fd
from exactfd.cli import options
from exactfd.cli.output import NO_SINGLE_VALUE, print_json, progress_bar
from exactfd.plots.canvas import figure

_FEW_REGIONS = 300  # their integer relations take well under a second


@click.command()
@click.argument("net")
@options.box_option
@options.budget_option
@options.plot_option
@click.option("--all", "everything", is_flag=True, help="List every finding, not just the largest.")
@options.network_options
@options.json_option
def command(
    net: str, box: str | None, budget: float, plot: str | None, everything: bool, as_json: bool, **source: Any
) -> int:
    """Say where the missing dimensions of NET went: scaling, and the mechanisms of hidden symmetry."""
    network = options.open_network(net, **source)
    with nullcontext() if plot is None else figure(plot, (8, 5)) as canvas, progress_bar() as progress:
        found = fd.symmetries(network, box, budget, progress)
        if canvas is not None:
            found.plot(canvas.subplots())
    few = network.inputs == 1 and 0 < (found.result.regions or 0) <= _FEW_REGIONS
    relations = len(fd.relations(network, box=box)) if few and network.gates else None
    if as_json:
        print_json(found.to_json() | {"relations": relations})
    else:
        click.echo(found.text(None) if everything else found)
        if relations:
            click.echo(f"Integer relations among the patterns, which are no mechanism: {relations:,}.")
    return NO_SINGLE_VALUE if found.dimension is None else 0
