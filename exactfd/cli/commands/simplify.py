"""`exactfd simplify`."""

from typing import Any

import click

from exactfd.cli import options
from exactfd.cli.output import NO_SINGLE_VALUE, note, print_json, progress_bar
from exactfd.core.files import check_writable
from exactfd.formats import writers


@click.command()
@click.argument("net")
@options.output_option("output", "the smaller network, as .json, .onnx or .nnet", required=True)
@options.box_option
@options.budget_option
@options.certificate_option
@options.network_options
@options.json_option
def command(
    net: str,
    output: str,
    box: str | None,
    budget: float,
    certificate: str | None,
    as_json: bool,
    **source: Any,
) -> int:
    """Write a smaller network that has exactly the outputs of NET on its domain."""
    writers.check_suffix(output)
    check_writable(output)
    check_writable(certificate)
    network = options.open_network(net, **source)
    from exactfd.facts.equivalence import simplification

    with progress_bar() as progress:
        result = simplification(network, box, budget=budget, progress=progress)
    rounded = writers.write(result.network.graph, result.network, output, rounding=True)
    if as_json:
        print_json(result.to_json() | {"equal": not rounded, "rounded": rounded})
    elif not rounded:
        click.echo(f"{output} is exactly equal to {net} on the domain.\n{result}")
    else:
        click.echo(f"{output} only approximates {net}.\n{result}")
    if rounded:
        note("ONNX cannot hold some of the numbers, so they were rounded to float64. A .json file is exact.")
    return 0 if certificate is None else _certify(certificate, result.comparison(budget), rounded)


def _certify(path: str, comparison: Any, rounded: bool) -> int:
    from exactfd.certificates import write_comparison

    if comparison.equal is None:
        note(f"{path} was not written: {comparison.notes[-1]}.")
        return NO_SINGLE_VALUE
    write_comparison(path, comparison)
    if rounded:
        note(f"{path} holds the smaller network before rounding, and is about that one.")
    return 0
