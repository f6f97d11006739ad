"""exactfd calculus"""

from typing import Any

import click

from exactfd.cli import options, output
from exactfd.errors import InputError

Answer = tuple[dict[str, Any], str]
"""As JSON, and as text."""


# A formula may begin with a minus sign.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("formula", required=False)
@click.option("--at", metavar="X,...", help="A point: a number for each variable, or x=1,y=2.")
@click.option(
    "--variables", metavar="x,...", help="The variables; other names are constants.  [default: all]"
)
@click.option("--of", "inner", multiple=True, metavar="G", help="Compose with G: one for each variable.")
@click.option("--theorem", type=click.IntRange(2, 5), help="With --of: which of Barbe's rules to apply.")
@click.option("--represent", "about", metavar="V", help="Write F(x) / F(w) as (x / w)^ID(V) times G.")
@click.option("--net", metavar="NET", help="In the place of FORMULA: a network, with --at.")
@click.option("--along", type=click.IntRange(min=1), metavar="I", help="With --net: vary input I alone.")
@options.network_options
@options.json_option
def command(
    formula: str | None,
    at: str | None,
    variables: str | None,
    inner: tuple[str, ...],
    theorem: int | None,
    about: str | None,
    net: str | None,
    along: int | None,
    as_json: bool,
    **source: Any,
) -> None:
    """The exact intrinsic dimension of a function: ID = x . grad f / f, and the weighted ID x . grad f.

    Try: exactfd calculus "1 - exp(-r^2)" --at 0
    """
    if (formula is None) == (net is None):
        raise InputError("give either a formula, in quotes, or --net")
    if formula is not None and formula.startswith("--"):
        raise InputError(f"no such option: {formula:.40}")
    if theorem is not None and not inner:
        raise InputError("--theorem needs --of")
    if along is not None and net is None:
        raise InputError("--along needs --net")
    if about is not None and (inner or at):
        raise InputError("--represent goes with neither --of nor --at")
    if net is None:
        options.refuse_given(source, "without --net")
    point = None if at is None else _point(at)
    if formula is None:
        if inner or about or variables:
            raise InputError("--of, --represent and --variables are for a formula, not for --net")
        fields, text = _of_network(options.open_network(str(net), **source), point, along)
    elif inner:
        fields, text = _of_composition(formula, list(inner), point, variables, theorem)
    elif about is not None:
        fields, text = _representation(formula, about, variables)
    else:
        fields, text = _of_formula(formula, point, variables)
    if as_json:
        output.print_json(fields)
    else:
        click.echo(text)


def _point(text: str) -> list[str] | dict[str, str]:
    parts = [part.strip() for part in text.strip("[] ").split(",")]
    if "=" not in text:
        return parts
    pairs = [part.partition("=") for part in parts]
    named = {name.strip(): value for name, _, value in pairs}
    if len(named) < len(parts) or not all(named.values()):
        raise InputError(f"--at is {text!r:.60}: expected x=1,y=2, with each name once")
    return named


def _of_formula(formula: str, point: Any, variables: str | None) -> Answer:
    from exactfd.intrinsic.calculus import local_id, weighted_id

    fields: dict[str, str | None] = {}
    lines = []
    errors = []
    # Either may exist without the other: the ID at 0 is a limit, and a zero of f has a weighted ID.
    for key, label, function in (("id", "ID", local_id), ("weighted_id", "weighted ID", weighted_id)):
        try:
            fields[key] = str(function(formula, point, variables))
            lines.append(f"{label}: {fields[key]}")
        except InputError as error:
            errors.append(error)
            fields[key] = None
            lines.append(f"{label}: none ({error})")
    if len(errors) == len(fields):
        raise errors[0]
    return fields, "\n".join(lines)


def _of_composition(
    formula: str, inner: list[str], point: Any, variables: str | None, theorem: int | None
) -> Answer:
    from exactfd.intrinsic.calculus import compose

    found = compose(formula, inner, point, variables=variables, theorem=theorem)
    fields: dict[str, Any] = {"id": str(found.direct), "theorem": found.theorem, "rule": str(found.rule)}
    for name in "terms", "nonzero", "failed":
        fields[name] = [str(entry) for entry in getattr(found, name)]
    return fields, str(found)


def _representation(formula: str, about: str, variable: str | None) -> Answer:
    from exactfd.intrinsic.calculus import represent

    found = represent(formula, about, variable=variable)
    fields = {name: str(getattr(found, name)) for name in ("exponent", "ratio", "power", "correction")}
    return fields, str(found)


def _of_network(net: Any, point: Any, along: int | None) -> Answer:
    from exactfd.core.numbers import to_json
    from exactfd.intrinsic.calculus import network_id

    if not isinstance(point, list):
        raise InputError("--net needs --at, with a number for each input")
    if along is not None and along > net.inputs:
        raise InputError(f"--along is {along}: expected an input from 1 to {net.inputs}")
    found = network_id(net, point, along=None if along is None else along - 1)
    columns = {"id": found.id, "weighted_id": found.weighted, "inward": found.inward, "value": found.value}
    fields = {key: [None if x is None else to_json(x) for x in column] for key, column in columns.items()}
    return fields, str(found)
