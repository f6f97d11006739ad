"""`exactfd check`."""

from dataclasses import asdict

import click

from exactfd import checker
from exactfd.cli.options import json_option
from exactfd.cli.output import REJECTED, print_json


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@json_option
def command(paths: tuple[str, ...], as_json: bool) -> int:
    """Check certificates: files, or all the .json and .json.gz files in and below a folder."""
    verdicts = []
    for file in [file for path in paths for file in checker.find(path)]:
        verdicts.append(checker.check_file(file))
        if not as_json:
            click.echo(verdicts[-1])
    if as_json:
        print_json([asdict(verdict) for verdict in verdicts])
    return 0 if all(verdicts) else REJECTED
