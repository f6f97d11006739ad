"""For results that have a table and a plot: check where they will go before the work, and send them after."""

from contextlib import suppress
from typing import Any

import click

from exactfd.cli.output import print_json
from exactfd.files import replacing
from exactfd.plots.canvas import figure


class _Abandoned(Exception):
    """Leaves a file that was only tried unwritten."""


def check_targets(table: str | None, plot: str | None) -> None:
    for path, opener in ((table, replacing), (plot, figure)):
        if path is not None:
            with suppress(_Abandoned), opener(path):
                raise _Abandoned


def deliver(result: Any, table: str | None, plot: str | None, as_json: bool) -> None:
    if as_json:
        print_json(result.to_json())
    else:
        click.echo(str(result))
    if table is not None:
        result.write_table(table)
    if plot is not None:
        result.plot(plot)
