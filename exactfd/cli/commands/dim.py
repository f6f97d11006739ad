"""`exactfd dim`."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from exactfd.cli import data_options, options
from exactfd.cli.output import NO_SINGLE_VALUE, note, print_json, progress_bar
from exactfd.core.budget import Budget, Ending, until_stopped
from exactfd.core.files import check_writable
from exactfd.errors import ExactfdError, InputError

if TYPE_CHECKING:
    from exactfd.rank.numeric.comparison import NumericRank


@click.command()
@click.argument("net")
@options.box_option
@options.points_option
@options.epsilon_option
@options.measure_option
@options.zeros_option
@options.budget_option
@options.certificate_option
@click.option("--prove/--no-prove", default=True, help="With --no-prove, settle for the status `probable`.")
@options.numeric_option
@data_options.reading_options
@options.network_options
@options.json_option
def command(
    net: str,
    box: str | None,
    points: str | None,
    epsilon: str | None,
    measure: str | None,
    zeros: str | None,
    budget: float,
    certificate: str | None,
    prove: bool,
    numeric: bool,
    reading: dict[str, Any],
    as_json: bool,
    **source: Any,
) -> int:
    """The functional dimension of NET: a file, or an architecture such as 2,16,16,1.

    It is over all inputs, a --box, or a batch of --points.
    """
    if epsilon is None and measure is not None:
        raise InputError("--measure needs --epsilon")
    if epsilon is not None and numeric:
        raise InputError(
            "--numeric has no meaning with --epsilon: the float recipe knows no measure of regions"
        )
    if epsilon is not None:
        options.refuse_given(["prove"], "with --epsilon")
    data_options.check_reading(points, measure)
    check_writable(certificate)
    clock = Budget(budget)  # reading the input counts too
    network = options.open_network(net, **source)
    batch = data_options.open_points(points, network.inputs, reading)
    if numeric:
        from exactfd.rank.numeric.core import check_size

        check_size(network, None if batch is None else len(batch))
    law_or_points = data_options.open_measure(measure, network.inputs, reading)
    left = options.left_after_reading(budget, clock)
    from exactfd.rank.functional import dimension

    with progress_bar() as progress:
        settings: dict[str, Any] = {
            "box": box,
            "points": batch,
            "zeros": zeros,
            "budget": left,
            "progress": progress,
        }
        if epsilon is None:
            result = dimension(network, prove=prove, **settings)
        else:
            from exactfd.rank.effective import effective_dimension

            result = effective_dimension(network, epsilon, measure=law_or_points, **settings)
    if not as_json:
        click.echo(result)
    if certificate is not None and result.status == "undefined":
        note(f"{certificate} was not written: an undefined dimension has no certificate.")
    elif certificate is not None:
        from exactfd.certificates import write_dimension

        write_dimension(certificate, result)
    report = result.to_json()
    if numeric and not result.interrupted:
        from exactfd.rank.numeric.comparison import numeric_rank

        compared = _float_rank(partial(numeric_rank, network, box, batch, result, budget=budget))
        report["numeric"] = compared and compared.to_json()
        if compared and not as_json:
            click.echo(compared)
    if as_json:
        print_json(report)
    return NO_SINGLE_VALUE if result.value is None else 0


def _float_rank(compute: Callable[[], "NumericRank"]) -> "NumericRank | None":
    """None if it fails or is interrupted: the exact result stands without it."""
    found = []

    def work() -> None:
        try:
            found.append(compute())
        except ExactfdError as error:
            note(f"There is no float rank: {error}.")

    if until_stopped(work) is Ending.INTERRUPTED:
        note("There is no float rank: interrupted.")
    return found[0] if found else None
