"""exactfd paths"""

from typing import Any

import click

from exactfd.cli.options import is_architecture, json_option, network_options, open_network, plot_option
from exactfd.cli.output import note, print_json
from exactfd.network import Network
from exactfd.symbolic import OpenPaths, open_paths, substitute
from exactfd.symbolic.paths import Paths, path_value
from exactfd.symbolic.patterns import spell


@click.command()
@click.argument("name", metavar="NET")
@click.option("--pattern", metavar="BITS,...", help="The gates, layer by layer, such as 010,101,1.")
@click.option("--at", metavar="X,...", help="Take the network's pattern at this input instead.")
@click.option("--count", "only_count", is_flag=True, help="Count the paths without listing them.")
@click.option("--function", is_flag=True, help="Also print the function, as a sum over the paths.")
@click.option("--derivative", metavar="NAME", multiple=True, help="Also print this one, such as w^2_21.")
@click.option("--latex", is_flag=True, help="Write LaTeX.")
@plot_option
@network_options
@json_option
def command(
    name: str,
    pattern: str | None,
    at: str | None,
    only_count: bool,
    function: bool,
    derivative: tuple[str, ...],
    latex: bool,
    plot: str | None,
    as_json: bool,
    **source: Any,
) -> None:
    """List the open paths of a pattern as monomials, with their exact values if NET has parameters."""
    if (pattern is None) == (at is None):
        raise click.UsageError("give either --pattern, such as 010,101,1, or --at")
    net = None if at is None and is_architecture(name) else open_network(name, **source)
    paths = open_paths(net or name, pattern, at=None if at is None else at.strip("()[] ").split(","))
    if net is not None and (net.input_map or net.output_map):
        note("inputs and outputs below are the layers' own, inside the file's normalisation")
    report: dict[str, Any] = {"architecture": paths.skeleton.widths, "pattern": spell(paths.pattern)}
    for kind, found in (("input", paths.input_paths), ("bias", paths.bias_paths)):
        report[f"{kind}_count"] = found.count
        if not only_count:
            report |= _listing(kind, found, net, latex)
    report["sums"] = _sums(paths, function, derivative, net, latex)
    if plot is not None:
        from exactfd.plots.canvas import figure
        from exactfd.plots.paths import draw_paths, figure_size

        with figure(plot, figure_size(paths)) as canvas:
            draw_paths(paths, canvas.subplots())
    if as_json:
        print_json(report)
    else:
        click.echo("\n".join(_lines(report, latex)))


def _listing(kind: str, paths: Paths, net: Network | None, latex: bool) -> dict[str, list[str]]:
    paths.check_size()
    # From the output back, as the thesis writes them.
    words = ([edge.latex if latex else edge.name for edge in reversed(path)] for path in paths.edges())
    listing = {f"{kind}_paths": [(" " if latex else "*").join(names) for names in words]}
    if net is not None:
        listing[f"{kind}_values"] = [str(path_value(path, net)) for path in paths.edges()]
    return listing


def _sums(
    paths: OpenPaths, function: bool, parameters: tuple[str, ...], net: Network | None, latex: bool
) -> dict[str, str]:
    if not function and not parameters:
        return {}
    import sympy

    sums = {}
    outputs = paths.skeleton.widths[-1]
    for output in range(1, outputs + 1):
        f = "F" if outputs == 1 else f"F_{{{output}}}" if latex else f"F_{output}"
        if function:
            sums[f] = paths.function(output)
        for edge in map(paths.skeleton.edge, parameters):
            label = rf"\partial {f} / \partial {edge.latex}" if latex else f"d{f}/d{edge.name}"
            sums[label] = paths.derivative(edge, output)
    write = sympy.latex if latex else str
    return {
        label: write(total) + ("" if net is None else f" = {write(sympy.expand(substitute(total, net)))}")
        for label, total in sums.items()
    }


def _lines(report: dict[str, Any], latex: bool) -> list[str]:
    comment = "% " * latex
    lines = [f"{comment}pattern {report['pattern']}"]
    for kind, origin in (("input", "the input"), ("bias", "biases")):
        count, listed = report[f"{kind}_count"], report.get(f"{kind}_paths", [])
        lines.append(f"{comment}{count:,} open path{'s' * (count != 1)} from {origin}")
        if values := report.get(f"{kind}_values"):
            listed = [f"{monomial} = {value}" for monomial, value in zip(listed, values, strict=True)]
        lines += [rf"\[ {line} \]" if latex else f"  {line}" for line in listed]
    sums = (f"{label} = {total}" for label, total in report["sums"].items())
    return lines + [rf"\[ {line} \]" if latex else line for line in sums]
