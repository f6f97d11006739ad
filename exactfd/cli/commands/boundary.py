"""exactfd boundary: the decision boundary or zero set, with its faces and Betti numbers."""

from typing import TYPE_CHECKING, Any

import click

from exactfd.cli import options
from exactfd.cli.output import NO_SINGLE_VALUE, counts, note, print_json, progress_bar
from exactfd.cli.point_options import points_through, through_option, where
from exactfd.core.budget import Budget
from exactfd.core.files import check_writable
from exactfd.core.limits import TooLarge
from exactfd.errors import InputError, OutOfBudget
from exactfd.network import Network

if TYPE_CHECKING:
    from exactfd.geometry.faces.boundaries import Boundary


@click.command()
@click.argument("name", metavar="NET")
@options.box_option
@click.option("--classes", metavar="I,J", help="Only where these two tie. Classes are numbered from 0.")
@options.plot_option
@options.output_option("output", "a mesh, for three inputs, as .ply or .obj")
@through_option
@options.budget_option
@options.network_options
@options.json_option
def command(
    name: str,
    box: str | None,
    classes: str | None,
    plot: str | None,
    output: str | None,
    through: str | None,
    budget: float,
    as_json: bool,
    **source: Any,
) -> int:
    """Find where the output of NET is 0, or where two of its outputs tie for the greatest."""
    from exactfd.geometry import Restriction
    from exactfd.geometry.faces.boundaries import check_mesh_inputs, find_boundary
    from exactfd.geometry.faces.meshes import check_mesh_name
    from exactfd.plots.canvas import check_plot

    if through is not None and output is not None:
        raise InputError("a mesh needs three inputs, so --output cannot go with --through")
    if output is not None:
        check_mesh_name(output)
    check_plot(plot)
    check_writable(output, plot)
    pair = None if classes is None else _pair(classes)
    net = options.open_network(name, **source)
    domain = net.domain(box)
    if output is not None:
        check_mesh_inputs(Restriction(net, box))
    points = points_through(through, net.inputs)
    unwritten = [path for path in (plot, output) if path is not None]
    found = None
    with progress_bar() as progress:
        limit = Budget(budget, progress)
        try:
            if plot is not None:
                _draw(plot, net, box, pair, points, limit)
                unwritten.remove(plot)
            found = find_boundary(net, box, pair, points, limit)
            if output is not None:
                _write_mesh(output, found, limit)
                unwritten.remove(output)
        except (OutOfBudget, KeyboardInterrupt, TooLarge) as error:
            # With the picture saved, a boundary that is too large to find is no fault of the input.
            if isinstance(error, TooLarge) and found is None and (plot is None or plot in unwritten):
                raise
            missing = "".join(f" {path} was not written." for path in unwritten)
            note(f"Stopped: {str(error) or 'interrupted'}.{missing}")
    for text in net.notes:
        note(text)
    if as_json:
        print_json({key: getattr(found, key, None) for key in ("f_vector", "betti", "bounded")})
    elif found is not None:
        _print(found, _title(net, pair), where(domain, points))
    return NO_SINGLE_VALUE if found is None or unwritten else 0


def _pair(text: str) -> tuple[int, int]:
    try:
        first, second = map(int, text.strip("()[] ").replace(",", " ").split())
    except ValueError:
        raise InputError(f"--classes is {text!r:.40}: expected two numbers, such as 0,1") from None
    return first, second


def _draw(path: str, net: Network, box: str | None, pair: Any, points: Any, budget: Budget) -> None:
    from exactfd.geometry.slices import slice_of
    from exactfd.plots.boundary import draw_boundary
    from exactfd.plots.canvas import figure
    from exactfd.plots.slices import figure_size

    section = slice_of(net, box, points)
    with figure(path, figure_size(section)) as canvas:
        draw_boundary(section, pair, canvas.subplots(), budget, marked=points is not None)


def _write_mesh(path: str, found: "Boundary", budget: Budget) -> None:
    found.mesh_within(budget).save(path)
    if not found.bounded:
        note(f"The boundary is unbounded, so {path} holds a part of it. Choose that part with --box.")


def _title(net: Network, pair: tuple[int, int] | None) -> str:
    if net.outputs == 1:
        return "the zero set"
    return "the decision boundary" if pair is None else "the boundary between classes {} and {}".format(*pair)


def _print(found: "Boundary", title: str, place: str) -> None:
    components = found.betti[0]
    if not components:
        click.echo(f"{title} {place} is empty")
        return
    extent = "bounded" if found.bounded else "unbounded"
    click.echo(f"{title} {place} is {extent}, with {components:,} component{'s' * (components != 1)}")
    click.echo(f"faces, from vertices up: {counts(found.f_vector)}")
    click.echo(f"Betti numbers modulo 2, from b0 up: {counts(found.betti)}")
