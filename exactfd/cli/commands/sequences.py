"""exactfd sequences"""

from typing import Any

import click

from exactfd.cli import options
from exactfd.cli.output import NO_SINGLE_VALUE, print_json, progress_bar
from exactfd.symbolic.sequences import sequences
from exactfd.symbolic.sequences.listing import check_listing


@click.command()
@click.argument("architecture", metavar="ARCH")
@options.output_option("output", "each sequence with its witness, as .json or .jsonl")
@options.out_option()
@options.executor_options
@options.json_option
def command(architecture: str, output: str | None, as_json: bool, **settings: Any) -> int:
    """List every sequence of patterns that a generic network of ARCH, such as 1,2,2,1, can have."""
    check_listing(output)
    with progress_bar() as progress:
        found = sequences(architecture, progress=progress, **settings)
    if as_json:
        print_json(found.to_json())
    else:
        click.echo(found)
    if output is not None:
        found.save(output)
    return NO_SINGLE_VALUE if found.undecided else 0
