"""`exactfd lipschitz`."""

from typing import Any

import click

from exactfd.cli import options
from exactfd.cli.output import NO_SINGLE_VALUE, print_json, progress_bar


@click.command()
@click.argument("net")
@click.option(
    "--norm",
    type=click.Choice(["1", "2", "inf"], case_sensitive=False),
    default="2",
    help="On the inputs and the outputs alike.",
)
@options.box_option
@options.budget_option
@options.network_options
@options.json_option
def command(net: str, norm: str, box: str | None, budget: float, as_json: bool, **source: Any) -> int:
    """The Lipschitz constant of NET, before any softmax, with a point that attains it."""
    network = options.open_network(net, **source)
    from exactfd.facts.lipschitz import lipschitz

    with progress_bar() as progress:
        result = lipschitz(network, box, norm=norm, budget=budget, progress=progress)
    if as_json:
        print_json(result.to_json())
    else:
        click.echo(result)
    return 0 if result.status == "proved" else NO_SINGLE_VALUE
