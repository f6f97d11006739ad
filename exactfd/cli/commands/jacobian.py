"""exactfd jacobian"""

import click

from exactfd.cli import options
from exactfd.cli.output import NO_SINGLE_VALUE, print_json, progress_bar
from exactfd.symbolic.jacobian import symbolic_jacobian


@click.command()
@click.argument("architecture", metavar="ARCH")
@options.pattern_option("patterns", multiple=True, required=True)
@options.latex_option
@options.budget_option
@options.json_option
def command(architecture: str, patterns: tuple[str, ...], latex: bool, budget: float, as_json: bool) -> int:
    """The Jacobian of some patterns as path polynomials, its generic rank, and where that drops."""
    with progress_bar() as progress:
        found = symbolic_jacobian(architecture, patterns, budget, progress)
    if as_json:
        print_json(found.to_json(latex))
    else:
        click.echo(found.latex() if latex else found)
    return NO_SINGLE_VALUE if found.rank is None else 0
