"""exactfd reproduce"""

from pathlib import Path
from typing import Any

import click

from exactfd.cli import options, output
from exactfd.errors import InputError
from exactfd.papers.context import Context
from exactfd.papers.reproduction import EXPERIMENTS, find, reproduce

_LIST = "\b\nExperiments (those marked * run only when named):\n" + "\n".join(
    f"  {name if entry.usual else name + '*':23}{entry.about}" for name, entry in EXPERIMENTS.items()
)


@click.command(epilog=_LIST)
@click.argument("names", nargs=-1, metavar="[NAME]...")
@options.out_option(required=True, type=Path)
@click.option("--full", is_flag=True, help="Use the papers' own sizes.")
@click.option("--data", type=Path, metavar="FOLDER", help="Where the image data sets are.")
@click.option("--download", is_flag=True, help="Fetch missing data sets from their publishers.")
@click.option("--count", metavar="N,...", help="hidden-symmetries: networks, for all widths or for each.")
@click.option("--widths", metavar="N,...", help="hidden-symmetries: the widths.  [default: 5,10,15]")
@click.option("--depths", metavar="N,...", help="hidden-symmetries: the depths.  [default: 4,6]")
@click.option("--budget", type=float, metavar="SECONDS", help="hidden-symmetries: time for each network.")
@options.executor_options
@options.json_option
def command(
    names: tuple[str, ...],
    out: Path,
    full: bool,
    data: Path | None,
    download: bool,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
    **others: Any,
) -> None:
    """Rerun the papers' experiments, and write the data and the figure of each."""
    given = {name: value for name, value in others.items() if value is not None}
    if given and ["hidden-symmetries"] not in map(find, names):
        raise InputError(f"--{next(iter(given))} applies only to hidden-symmetries")
    records = []
    with output.progress_bar() as progress:
        context = Context("", out, full, data, download, given, jobs, scheduler, progress)
        for record in reproduce(names, context):
            records.append(record)
            if not as_json:
                click.echo(f"{record['name']}: {record['summary']}")
    if as_json:
        output.print_json(records)
    else:
        output.note(f"wrote {sum(len(record['files']) for record in records)} files in {out}")
