"""exactfd lid"""

from pathlib import Path
from typing import Any

import click

from exactfd.cli import data_options, options, output
from exactfd.cli.results import check_targets
from exactfd.errors import InputError
from exactfd.formats import read_data, write_table
from exactfd.intrinsic import Estimates, Scales, estimate, lid_through, scales
from exactfd.intrinsic.estimates import check_request, interval_text, repeats_note
from exactfd.intrinsic.estimators import CONVENTIONS
from exactfd.intrinsic.layers import LayerEstimates
from exactfd.intrinsic.metrics import METRICS


@click.command()
@click.argument("data")
@data_options.estimator_options(k=100, method="mle")
@click.option(
    "--convention",
    type=click.Choice(list(CONVENTIONS), case_sensitive=False),
    default="k-1",
    help="The numerator of mle; k-2 makes each local estimate unbiased.",
)
@click.option(
    "--metric",
    type=click.Choice(METRICS, case_sensitive=False),
    help="With precomputed, DATA is a matrix of distances.  [default: euclidean]",
)
@click.option("--scales", "by_scale", is_flag=True, help="Estimate from 2, 4, 8, ... neighbours, up to k.")
@click.option("--sample", type=int, metavar="N", help="Estimate at only N rows, drawn by --seed.")
@click.option("--queries", metavar="FILE", help="Estimate at these points, with neighbours from DATA.")
@click.option("--through", metavar="NET", help="Estimate after each layer of this network.")
@data_options.reading_options
@options.network_options
@options.output_option("table", "each row's or each scale's estimate, as CSV")
@options.plot_option
@options.json_option
def command(
    data: str,
    k: int,
    method: str,
    convention: str,
    metric: str | None,
    by_scale: bool,
    sample: int | None,
    queries: str | None,
    through: str | None,
    reading: dict[str, Any],
    table: str | None,
    plot: str | None,
    as_json: bool,
    **source: Any,
) -> None:
    """The intrinsic dimension of DATA: .npy, .npz, CSV, IDX or a CIFAR-10 batch, a row a point."""
    check_request(method, k, convention, sample, metric=metric)
    check_targets(table, plot)
    _refuse_together("--through", through, {"--queries": queries, "--output": table, "--scales": by_scale})
    _refuse_together(
        "--scales",
        by_scale,
        {"--queries": queries, "--method": method != "mle", "--convention": convention != "k-1"},
    )
    if through is None:
        options.refuse_given(source.keys() - {"seed"}, "without --through")
    name = Path(data).name
    settings: dict[str, Any] = {"metric": metric, "sample": sample, "seed": source["seed"]}
    if by_scale:
        points = read_data(data, **reading).points
        with output.progress_bar() as progress:
            by_size = scales(points, k, progress=progress, **settings)
        _deliver_scales(by_size, name, table, plot, as_json)
        return
    settings |= {"k": k, "method": method, "convention": convention}
    if through is not None:
        net = options.open_network(through, used=["seed"], **source)
        points = read_data(data, net.inputs, **reading).points
        with output.progress_bar() as progress:
            layers = lid_through(net, points, progress=progress, **settings)
        _deliver_layers(layers, name, plot, as_json)
        return
    points = read_data(data, **reading).points
    if queries is not None:
        settings["queries"] = read_data(queries, **(reading | {"array": None})).points
    with output.progress_bar() as progress:
        found = estimate(points, progress=progress, **settings)
    _note_repeats(found.repeats)
    if table:
        write_table(table, ("row", "lid"), zip((found.rows + 1).tolist(), found.values.tolist(), strict=True))
    if plot:
        _draw(plot, {"queries" if queries else "data": found}, name)
    if as_json:
        output.print_json(found.to_json())
    else:
        click.echo(repr(found))


def _refuse_together(option: str, given: object, others: dict[str, object]) -> None:
    for other, also_given in others.items():
        if given and also_given:
            raise InputError(f"{option} does not go with {other}")


def _note_repeats(repeats: int) -> None:
    if repeats:
        output.note(repeats_note(repeats))


def _draw(path: str, groups: dict[str, Estimates], name: str) -> None:
    from exactfd.plots.intrinsic import distributions

    first = next(iter(groups.values()))
    values = {label: found.values[found.counted] for label, found in groups.items()}
    distributions(path, values, f"{name} ({first.method}, k = {first.k})")


def _deliver_scales(found: Scales, name: str, table: str | None, plot: str | None, as_json: bool) -> None:
    _note_repeats(found.repeats)
    if table:
        rows = (
            [scale.k, scale.radius, scale.dimension, *(scale.interval or (None, None))] for scale in found
        )
        write_table(table, ("k", "radius", "dimension", "low", "high"), rows)
    if plot:
        found.plot(plot, name)
    if as_json:
        output.print_json({"scales": found.to_json(), "method": "gride", "repeats": found.repeats})
        return
    output.print_table(found.HEADER, found.cells())
    if any(scale.dimension is None for scale in found):
        output.note("a scale has no estimate where most points have both neighbours at one distance")


def _deliver_layers(layers: list[LayerEstimates], name: str, plot: str | None, as_json: bool) -> None:
    groups = {layer.name: layer.estimates for layer in layers if layer.estimates}
    at_input = groups[layers[0].name]
    _note_repeats(at_input.repeats)
    if plot:
        _draw(plot, groups, name)
    if as_json:
        output.print_json(at_input.to_json() | {"layers": [layer.to_json() for layer in layers]})
        return
    header = "after", "width", "distinct points", "dimension", "95% interval", "mean LID", "median"
    output.print_table(header, [_layer_row(layer) for layer in layers])
    for layer in layers:
        if layer.estimates is None:
            output.note(f"{layer.name} has no estimate: {layer.cause}")
        elif undefined := layer.estimates.undefined:
            output.note(f"{layer.name}: left out {undefined:,} points with all neighbours at one distance")


def _layer_row(layer: LayerEstimates) -> list[object]:
    found = layer.estimates
    if found is None:
        return [layer.name, layer.width, *"-----"]
    pooled = f"{found.dimension:.3f}", interval_text(found.interval)
    return [
        layer.name,
        layer.width,
        f"{found.distinct:,}",
        *pooled,
        f"{found.mean:.3f}",
        f"{found.median:.3f}",
    ]
