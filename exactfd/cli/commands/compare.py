"""`exactfd compare`."""

from typing import Any

import click

from exactfd.cli import options
from exactfd.cli.output import NO_SINGLE_VALUE, note, print_json, progress_bar
from exactfd.core.files import check_writable
from exactfd.errors import InputError
from exactfd.network import Network

_OF_ONE_SOURCE = ("key", "activation", "input_shape")  # options that some kinds of file refuse


@click.command()
@click.argument("a")
@click.argument("b")
@options.box_option
@options.budget_option
@options.certificate_option
@options.network_options
@options.json_option
def command(
    a: str, b: str, box: str | None, budget: float, certificate: str | None, as_json: bool, **source: Any
) -> int:
    """Prove that the networks A and B are equal, or find a point where they differ."""
    check_writable(certificate)
    first, second = _open_both(a, b, source)
    from exactfd.facts.equivalence import compare

    with progress_bar() as progress:
        result = compare(first, second, box, budget=budget, progress=progress)
    if as_json:
        print_json(result.to_json())
    else:
        click.echo(result)
    if certificate is not None and result.equal is None:
        note(f"{certificate} was not written: there is nothing to certify.")
    elif certificate is not None:
        from exactfd.certificates import write_comparison

        write_comparison(certificate, result)
    return NO_SINGLE_VALUE if result.equal is None else 0


def _open_both(a: str, b: str, source: dict[str, Any]) -> list[Network]:
    """A checkpoint needs `--activation`, which its export refuses. So such options need suit only one."""
    if options.is_architecture(a) or options.is_architecture(b):
        source = source | {"used": ["seed", "init"]}
    opened: dict[str, Network] = {}
    errors: dict[str, InputError] = {}
    for name in (a, b):
        try:
            opened[name] = options.open_network(name, **source)
        except InputError as error:
            errors[name] = error
    shared = {option: value for option, value in source.items() if option not in _OF_ONE_SOURCE}
    for name, refusal in errors.items():
        if not opened or all(source.get(option) is None for option in _OF_ONE_SOURCE):
            raise refusal
        try:
            opened[name] = options.open_network(name, **shared)
        except InputError:
            raise refusal from None
    return [opened[a], opened[b]]
