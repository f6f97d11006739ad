"""For results that have a table and a plot: check where they will go before the work, and send them after."""

from typing import Any

import click

from exactfd.cli.output import print_json
from exactfd.core.files import check_writable
from exactfd.plots.canvas import check_plot


def check_targets(table: str | None, plot: str | None) -> None:
    check_writable(table)
    check_plot(plot)


def deliver(result: Any, table: str | None, plot: str | None, as_json: bool) -> None:
    if as_json:
        print_json(result.to_json())
    else:
        click.echo(str(result))
    if table is not None:
        result.write_table(table)
    if plot is not None:
        result.plot(plot)
