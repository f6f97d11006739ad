"""exactfd region: the activation region that holds one point."""

from decimal import Context, Decimal
from fractions import Fraction
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import click

from exactfd.cli import options
from exactfd.cli.data_options import reading_options
from exactfd.cli.output import NO_SINGLE_VALUE, note, print_json, print_table, progress_bar
from exactfd.cli.point_options import open_points
from exactfd.core.budget import Budget
from exactfd.core.limits import TooLarge
from exactfd.core.numbers import to_json
from exactfd.errors import OutOfBudget
from exactfd.network import Network

if TYPE_CHECKING:
    from exactfd.geometry.region import Distance, Inequality, Region

_DIGITS = Context(prec=6)  # of the numbers that the text shows
_DISTANCE_SECONDS = 2.0  # are allowed whatever the budget, so that --budget 0 asks for the distance alone
_MOST_INPUTS_SHOWN = 6  # a longer form does not fit on a line
_MOST_ROWS_SHOWN = 30
_LONGEST_LABEL = 200
_LONGEST_NEIGHBOUR = 40  # of a label in the table


@click.command()
@click.argument("name", metavar="NET")
@click.option("--at", metavar="X,...", required=True, help="The point: its coordinates, or a file with it.")
@options.box_option
@options.budget_option
@reading_options
@options.network_options
@options.json_option
def command(
    name: str, at: str, box: str | None, budget: float, reading: dict[str, Any], as_json: bool, **source: Any
) -> int:
    """The region of NET that holds a point: its affine map, nearest wall, facets and neighbours."""
    from exactfd.geometry import region_at

    net = options.open_network(name, **source)
    region = region_at(net, open_points(at, net.inputs, **reading), box, budget=budget)
    for text in net.notes:
        note(text)
    neighbours = None
    with progress_bar() as progress:
        limit = Budget(budget, progress)
        nearest = region.nearest_wall(Budget(max(budget, _DISTANCE_SECONDS), progress))
    if not as_json:  # the facets may take long
        _print_point(net, region, nearest)
    with progress_bar() as progress:
        limit.progress = progress
        try:
            neighbours = region.find_neighbours(limit)
        except (OutOfBudget, KeyboardInterrupt, TooLarge) as error:
            note(f"Stopped: {str(error) or 'interrupted'}.")
    if as_json:
        print_json(_as_json(region, nearest, neighbours))
    else:
        _print_facets(net, region, neighbours)
    return NO_SINGLE_VALUE if neighbours is None else 0


def _as_json(region: "Region", nearest: "Distance | None", neighbours: Any) -> dict[str, Any]:
    weights, biases = region.affine_map
    facets = [inequality._asdict() for inequality in region.inequalities_found()]
    undecided = region.facet_search.undecided
    return {
        "pattern": region.pattern,
        "label": region.label,
        "smooth": region.smooth,
        "affine_map": {
            "weights": [list(map(to_json, row)) for row in weights],
            "biases": list(map(to_json, biases)),
        },
        "distance_squared": None if nearest is None else to_json(nearest.squared),
        "nearest_gate": None if nearest is None else nearest.gate,
        "inequalities": None if undecided else facets,
        "facets_lower": len(facets),
        "facets_upper": len(facets) + undecided,
        "neighbours": None if neighbours is None else [neighbour.label for neighbour in neighbours],
    }


def _print_point(net: Network, region: "Region", nearest: "Distance | None") -> None:
    if len(region.label) <= _LONGEST_LABEL:
        click.echo(f"pattern {region.label or '(no gates)'}")
    else:
        click.echo(f"{region.pattern.count(1):,} of {net.gates:,} gates are on")
    if not region.smooth:
        click.echo("not parametrically smooth")
    if net.inputs <= _MOST_INPUTS_SHOWN and net.outputs <= _MOST_ROWS_SHOWN:
        for i, (weights, bias) in enumerate(zip(*region.affine_map, strict=True), 1):
            click.echo(f"y{i} = {_form(weights, bias)}")
    if nearest is None:
        click.echo("there is no wall")
    else:
        distance = _DIGITS.sqrt(_decimal(nearest.squared, Context()))
        wall = "the clamp" if nearest.gate is None else net.gate_name(nearest.gate)
        click.echo(f"the nearest wall is that of {wall}, at a distance of {distance:g}")


def _print_facets(net: Network, region: "Region", neighbours: Any) -> None:
    facets = region.inequalities_found()
    undecided = region.facet_search.undecided
    if undecided:
        click.echo(f"between {len(facets):,} and {len(facets) + undecided:,} facets")
        return
    click.echo(f"{len(facets):,} facet{'s' * (len(facets) != 1)}")
    if len(facets) > _MOST_ROWS_SHOWN or net.inputs > _MOST_INPUTS_SHOWN:
        click.echo("--json lists them, with the neighbours, the pattern and the affine map")
    elif facets:
        columns = {
            "Wall": ["the box" if facet.gate is None else net.gate_name(facet.gate) for facet in facets],
            "Inequality": list(map(_inequality, facets)),
        }
        if neighbours is not None and len(region.label) <= _LONGEST_NEIGHBOUR:
            columns["Neighbour"] = [neighbour.label for neighbour in neighbours]
        print_table(list(columns), zip_longest(*columns.values(), fillvalue=""))


def _inequality(facet: "Inequality") -> str:
    largest = max(map(abs, facet.normal))
    weights = [Fraction(weight, largest) for weight in facet.normal]
    return f"{_form(weights, Fraction(facet.offset, largest))} >= 0"


def _form(weights: Any, constant: Fraction) -> str:
    terms = [(weight, f"x{j}") for j, weight in enumerate(weights, 1)]
    words = []
    for number, name in (*terms, (constant, "")):
        if number:
            size = "" if name and abs(number) == 1 else f"{_decimal(abs(number), _DIGITS):g}"
            words += ["-" if number < 0 else "+", size, name]
    text = " ".join(filter(None, words)).removeprefix("+ ")
    return "-" + text[2:] if text.startswith("-") else text or "0"


def _decimal(number: Fraction, context: Context) -> Decimal:
    return context.divide(Decimal(number.numerator), Decimal(number.denominator))
