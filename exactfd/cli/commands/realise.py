"""exactfd realise"""

import click

from exactfd.cli import options
from exactfd.cli.output import NO_SINGLE_VALUE, note, print_json, progress_bar
from exactfd.core.files import check_writable
from exactfd.formats.writers import check_suffix
from exactfd.symbolic.notation import formula
from exactfd.symbolic.sequences import realise

_MOST_SHOWN = 30  # parameters of a witness that is printed: its formula grows with its paths


@click.command()
@click.argument("architecture", metavar="ARCH")
@options.pattern_option("patterns", multiple=True, required=True)
@options.witness_option
@options.budget_option
@options.json_option
def command(
    architecture: str, patterns: tuple[str, ...], witness: str | None, budget: float, as_json: bool
) -> int:
    """Decide whether a generic network of ARCH, which has one input, has this sequence of patterns.

    Give the patterns from left to right. The witness is a network that has them.
    """
    if witness is not None:
        check_suffix(witness)
    check_writable(witness)
    with progress_bar() as progress:
        found = realise(architecture, patterns, budget, progress)
    if witness is not None and found.witness is None:
        note(f"{witness} was not written: there is no witness.")
    elif witness is not None and found.witness is not None:
        found.witness.save(witness)
    if as_json:
        print_json(found.to_json())
    else:
        click.echo(found)
        if found.witness is not None and found.witness.parameters <= _MOST_SHOWN:
            click.echo(f"  {formula(found.witness)}")
    return NO_SINGLE_VALUE if found.realisable is None else 0
