"""`exactfd symmetries`."""

from contextlib import nullcontext
from typing import Any

import click

from exactfd.cli import data_options, options
from exactfd.cli.output import NO_SINGLE_VALUE, print_json, progress_bar
from exactfd.core.budget import Budget
from exactfd.network import Network
from exactfd.plots.canvas import figure
from exactfd.rank.symmetries import symmetries

_FEW_REGIONS = 300  # their integer relations take well under a second


@click.command()
@click.argument("net")
@options.box_option
@options.points_option
@options.budget_option
@options.plot_option
@click.option("--all", "everything", is_flag=True, help="List every finding, not just the largest.")
@data_options.reading_options
@options.network_options
@options.json_option
def command(
    net: str,
    box: str | None,
    points: str | None,
    budget: float,
    plot: str | None,
    everything: bool,
    reading: dict[str, Any],
    as_json: bool,
    **source: Any,
) -> int:
    """Say where the missing dimensions of NET went: scaling, and the mechanisms of hidden symmetry.

    With --points, also count what that batch hides.
    """
    data_options.check_reading(points)
    clock = Budget(budget)
    network = options.open_network(net, **source)
    batch = data_options.open_points(points, network.inputs, reading)
    left = options.left_after_reading(budget, clock)
    with nullcontext() if plot is None else figure(plot, (8, 5)) as canvas, progress_bar() as progress:
        found = symmetries(network, box, left, progress, batch)
        if canvas is not None:
            found.plot(canvas.subplots())
    relations = None
    if network.is_chain and network.inputs == 1 and network.gates:
        relations = _count_relations(network, box, found.result.regions)
    if as_json:
        print_json(found.to_json() | {"relations": relations})
    else:
        click.echo(found.text(None) if everything else found)
        if relations:
            click.echo(f"Integer relations among the patterns, which are no mechanism: {relations:,}.")
    return NO_SINGLE_VALUE if found.dimension is None else 0


def _count_relations(network: Network, box: str | None, regions: int | None) -> int | None:
    if regions is None or regions > _FEW_REGIONS:
        return None
    from exactfd.symbolic import relations

    return len(relations(network, box=box))
