"""exactfd paths"""

from collections import defaultdict
from fractions import Fraction
from typing import Any

import click

from exactfd.cli import options
from exactfd.cli.output import note, print_json
from exactfd.network import Network
from exactfd.symbolic.paths import Passage, Paths, check_size, open_paths, path_value
from exactfd.symbolic.patterns import spell
from exactfd.symbolic.writing import IDENTIFIERS, LATEX, THESIS, Style, monomial, product


@click.command()
@click.argument("name", metavar="NET")
@options.pattern_option("pattern")
@click.option("--at", metavar="X,...", help="Take the network's pattern at this input instead.")
@click.option("--count", "only_count", is_flag=True, help="Count the paths without listing them.")
@click.option("--function", is_flag=True, help="Also print the function, as a sum over the paths.")
@click.option("--derivative", metavar="NAME", multiple=True, help="Also print this one, such as w^2_21.")
@click.option("--identifiers", is_flag=True, help="List the paths, too, in names that parse: w2_21.")
@options.latex_option
@options.plot_option
@options.network_options
@options.json_option
def command(
    name: str,
    pattern: str | None,
    at: str | None,
    only_count: bool,
    function: bool,
    derivative: tuple[str, ...],
    identifiers: bool,
    latex: bool,
    plot: str | None,
    as_json: bool,
    **source: Any,
) -> None:
    """List the open paths of a pattern as monomials, with their exact values if NET has parameters."""
    if (pattern is None) == (at is None):
        raise click.UsageError("give either --pattern, such as 010,101,1, or --at")
    net = None
    if at is None and options.is_architecture(name):
        # The paths to an output are the same with its ReLU as without.
        needless = source.keys() - {"output_relu"}
        options.refuse_given(needless, "on an architecture with --pattern, which has no parameters")
    else:
        net = options.open_network(name, **source)
    point = None if at is None else at.strip("()[] ").split(",")
    paths = open_paths(net or name, pattern, at=point)
    if net is not None and (net.input_map or net.output_map):
        note("inputs and outputs below are the layers' own, inside the file's normalisation")
    if net is not None and net.softmax:
        note("outputs below are the logits, before the softmax")
    formula_style = LATEX if latex else IDENTIFIERS
    listing_style = formula_style if latex or identifiers else THESIS
    report: dict[str, Any] = {"architecture": paths.widths, "pattern": spell(paths.pattern)}
    for kind, found in (("input", paths.input_paths), ("bias", paths.bias_paths)):
        report[f"{kind}_count"] = found.count
        if not only_count:
            report |= _listing(kind, found, net, listing_style)
    report["sums"] = {}
    outputs = range(1, paths.widths[-1] + 1)
    if function:
        check_size(*map(paths.to_output, outputs))
    for output in outputs:
        f = formula_style.variable("F" if len(outputs) == 1 else f"F_{output}")
        if function:
            report["sums"][f] = _function(paths.to_output(output), net, formula_style)
        for parameter in map(paths.skeleton.parameter, derivative):
            by = listing_style.name(parameter)
            label = rf"\partial {f} / \partial {by}" if latex else f"d{f}/d{by}"
            report["sums"][label] = _derivative(paths.passages(parameter, output), net, formula_style)
    if plot is not None:
        from exactfd.plots.canvas import figure
        from exactfd.plots.paths import draw_paths, figure_size

        with figure(plot, figure_size(paths)) as canvas:
            draw_paths(paths, canvas.subplots())
    if as_json:
        print_json(report)
    else:
        click.echo("\n".join(_lines(report, latex)))


def _listing(kind: str, paths: Paths, net: Network | None, style: Style) -> dict[str, list[str]]:
    check_size(paths)
    listing = {f"{kind}_paths": [style.sum([monomial(path, style)]) for path in paths.edges()]}
    if net is not None:
        listing[f"{kind}_values"] = [str(path_value(path, net)) for path in paths.edges()]
    return listing


def _function(paths: Paths, net: Network | None, style: Style) -> str:
    text = style.sum(paths.terms(style))
    if net is None:
        return text
    return f"{text} = {_affine(paths.value(net), style)}"


def _derivative(passages: list[Passage], net: Network | None, style: Style) -> str:
    products = []
    for incoming, coefficient, outgoing in passages:
        products.append(product([[(coefficient, "")], outgoing.terms(style), incoming.terms(style)], style))
    text = style.sum(products)
    if net is None:
        return text
    totals: dict[str, Fraction] = defaultdict(Fraction)
    for incoming, coefficient, outgoing in passages:
        factor = coefficient * outgoing.value(net)[""]
        for variable, value in incoming.value(net).items():
            totals[variable] += factor * value
    return f"{text} = {_affine(totals, style)}"


def _affine(coefficients: dict[str, Fraction], style: Style) -> str:
    import sympy

    terms = []
    for variable, value in coefficients.items():
        terms.append(sympy.Rational(value) * (sympy.Symbol(variable) if variable else 1))
    total = sympy.Add(*terms)
    return sympy.latex(total) if style is LATEX else str(total)


def _lines(report: dict[str, Any], latex: bool) -> list[str]:
    comment = "% " if latex else ""
    lines = [f"{comment}pattern {report['pattern']}"]
    for kind, origin in (("input", "the input"), ("bias", "biases")):
        count = report[f"{kind}_count"]
        lines.append(f"{comment}{count:,} open path{'s' * (count != 1)} from {origin}")
        listed = report.get(f"{kind}_paths", [])
        if values := report.get(f"{kind}_values"):
            listed = [f"{text} = {value}" for text, value in zip(listed, values, strict=True)]
        lines += [rf"\[ {line} \]" if latex else f"  {line}" for line in listed]
    for label, total in report["sums"].items():
        lines.append(rf"\[ {label} = {total} \]" if latex else f"{label} = {total}")
    return lines
