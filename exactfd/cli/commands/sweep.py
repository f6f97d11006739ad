"""exactfd sweep"""

from fractions import Fraction
from typing import Any

import click

from exactfd.cli import options
from exactfd.cli.output import print_json, print_table, progress_bar
from exactfd.symbolic import sweep


@click.command()
@click.argument("width", metavar="N", type=int)
@click.option("--dimension", is_flag=True, help="Also compare exact and float ranks of a network for each.")
@options.out_option()
@options.executor_options
@options.json_option
def command(width: int, as_json: bool, **settings: Any) -> None:
    """Compute the rank and the integer relation of each of the 2^N initial patterns of (1, N, 1)."""
    with progress_bar() as progress:
        result = sweep(width, progress=progress, **settings)
    if as_json:
        print_json(result.to_json())
        return
    click.echo(f"{result}\n")
    print_table(
        ("terms", "kind", "patterns", "probability"),
        (
            (terms, "nontrivial" if terms > 1 else "trivial", f"{count:,}", Fraction(count, result.patterns))
            for terms, count in result.by_support.items()
        ),
    )
    click.echo(f"\nrank: {_counts(result.by_rank)}")
    click.echo(f"differing from the closed form: {result.mismatches:,}")
    if result.dimensions is not None:
        click.echo(f"proved dimension: {_counts(result.dimensions)}")
        click.echo(f"differing from the float rank: {result.numeric_mismatches:,}")


def _counts(histogram: dict[int, int]) -> str:
    return "; ".join(f"{value} for {count:,} patterns" for value, count in histogram.items())
