"""exactfd architecture"""

import click

from exactfd.cli import options
from exactfd.cli.output import NO_SINGLE_VALUE, note, print_json, progress_bar
from exactfd.core.files import check_writable
from exactfd.formats.writers import check_suffix
from exactfd.symbolic.maxima import maximal_dimension


@click.command()
@click.argument("architecture", metavar="ARCH")
@options.output_relu_option
@options.biases_option
@options.witness_option
@options.budget_option
@options.certificate_option
@options.json_option
def command(
    architecture: str,
    output_relu: bool,
    biases: bool,
    witness: str | None,
    budget: float,
    certificate: str | None,
    as_json: bool,
) -> int:
    """The greatest dimension of ARCH, such as 1,3,3,1, over all values of its parameters.

    The witness is a network that reaches the lower bound.
    """
    if witness is not None:
        check_suffix(witness)
    check_writable(witness, certificate)
    with progress_bar() as progress:
        found = maximal_dimension(
            architecture, biases=biases, output_relu=output_relu, budget=budget, progress=progress
        )
    if witness is not None:
        found.witness.save(witness)
    if certificate is not None:
        from exactfd.certificates import write_architecture

        write_architecture(certificate, found)
        if found.computed is None:
            note(f"{certificate} proves the upper bound alone: the witness's dimension was not computed.")
    if as_json:
        print_json(found.to_json())
    else:
        click.echo(found)
    return NO_SINGLE_VALUE if found.value is None else 0
