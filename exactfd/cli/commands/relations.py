"""exactfd relations"""

from decimal import Context
from fractions import Fraction
from typing import Any

import click
import numpy as np

from exactfd.cli import options
from exactfd.cli.output import print_json
from exactfd.core.files import check_writable
from exactfd.core.numbers import to_json
from exactfd.symbolic import Relations, layer_relations, relations
from exactfd.symbolic.patterns import spell
from exactfd.symbolic.relating import terms

_LONGEST = 12  # characters of an exact number in the table; a longer one is rounded, and marked ~


@click.command()
@click.argument("name", metavar="[NET]", required=False)
@click.option("--initial", metavar="BITS", help="The n + 1 patterns of (1, n, 1) that start with this one.")
@options.pattern_option("patterns", multiple=True)
@click.option("--per-layer", is_flag=True, help="Relate each layer's own patterns, not the open paths.")
@options.budget_option
@options.box_option
@options.certificate_option
@options.network_options
@options.json_option
def command(
    name: str | None,
    initial: str | None,
    patterns: tuple[str, ...],
    per_layer: bool,
    budget: float,
    box: str | None,
    certificate: str | None,
    as_json: bool,
    **source: Any,
) -> None:
    """A basis of the integer relations among activation patterns, and what each forces among the slopes."""
    if (name is not None) + (initial is not None) + bool(patterns) != 1:
        raise click.UsageError("give one of a network, --initial and --pattern")
    if name is None:
        options.refuse_given(source, "without a network")
    net = None if name is None else options.open_network(name, **source)
    if per_layer:
        if net is None or certificate is not None:
            raise click.UsageError("--per-layer needs a network, and writes no --certificate")
        layers = layer_relations(net, box, budget)
        if as_json:
            print_json([{"layer": number} | found.to_json() for number, found in layers.items()])
        else:
            click.echo("\n\n".join(f"layer {n}: {_text(found, False)}" for n, found in layers.items()))
        return
    check_writable(certificate)
    found = relations(net or patterns or None, initial=initial, box=box, budget=budget)
    if certificate is not None:
        from exactfd.certificates import write_relations

        write_relations(certificate, found)
    if as_json:
        spelled = {
            key: np.frompyfunc(to_json, 1, 1)(array).tolist() for key, array in _geometry(found).items()
        }
        print_json(found.to_json() | spelled)
        return
    click.echo(_text(found, True))
    if net is not None and net.output_relu and found.regions and not found.regions.net.output_relu:
        click.echo("These slopes are before the output's ReLU: after it, they hold where the output is on.")
    if net is not None and net.softmax:
        click.echo("These slopes are those of the logits, before the softmax.")


def _geometry(found: Relations) -> dict[str, np.ndarray]:
    if found.regions is None:
        return {}
    return {"points": found.regions.net.user_points(found.regions.points), "slopes": found.slopes()}


def _text(found: Relations, with_slopes: bool) -> str:
    lines = [found.summary(), ""]
    geometry = _geometry(found)
    name_width = len(f"s{len(found.bits)}")
    for i, pattern in enumerate(found.patterns):
        name = f"s{i + 1}"
        line = f"  {name:>{name_width}} = {spell(pattern)}"
        if geometry:
            line += f"  at {_numbers(geometry['points'][i])}"
            line += f", slope m{i + 1} = {_numbers(geometry['slopes'][i])}"
        lines.append(line)
    lines.append("")
    for relation in found:
        kind = "nontrivial" if terms(relation) > 1 else "trivial"
        lines.append(f"{found.equation(relation)}    ({kind})")
        if with_slopes:
            lines.append(f"  so the slopes have {found.equation(relation, 'm')}")
    return "\n".join(lines).rstrip()


def _numbers(array: np.ndarray) -> str:
    words = []
    for value in map(Fraction, array.flat):
        short = max(abs(value.numerator), value.denominator) < 10**_LONGEST and len(str(value)) <= _LONGEST
        words.append(str(value) if short else f"~{Context(prec=6).divide(*value.as_integer_ratio())}")
    return words[0] if len(words) == 1 else f"({', '.join(words)})"
