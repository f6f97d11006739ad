"""What the terminal shows: results on stdout, notes and progress on stderr."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from exactfd.core.budget import Progress

REJECTED = 1
NO_SINGLE_VALUE = 3
_QUIET_SECONDS = 1.0  # quick work shows no bar, and does not pay for importing one


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, allow_nan=False))


def note(text: str) -> None:
    click.echo(text, err=True)


def counts(numbers: Iterable[int]) -> str:
    """A list of counts. They have no commas inside, which would blur where each ends."""
    return ", ".join(map(str, numbers))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(name, overflow="fold") for name in header), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 200)
    with console.capture() as drawn:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in drawn.get().splitlines()))


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """A `Progress` that draws a bar on a terminal once the work has proved long."""
    if not sys.stderr.isatty():
        yield None
        return
    start = time.monotonic()
    bar: Any = None

    def show(status: str, share: float | None) -> None:
        nonlocal bar
        if bar is None and time.monotonic() - start > _QUIET_SECONDS:
            from rich import console, progress

            columns = progress.BarColumn(20), progress.TimeElapsedColumn()
            text = progress.TextColumn("{task.description}", markup=False)
            screen = console.Console(stderr=True)
            screen.width -= 3  # if the terminal's echo of ^C wraps the line, the bar is left behind
            bar = progress.Progress(*columns, text, console=screen, transient=True)
            stack.enter_context(bar).add_task(status, total=None if share is None else 1)
        if bar is not None:
            bar.update(0, description=status, completed=share, total=None if share is None else 1)

    with ExitStack() as stack:
        yield show
