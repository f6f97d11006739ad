"""exactfd verify"""

from contextlib import nullcontext
from typing import Any

import click

from exactfd.cli.options import json_option, network_options, open_network, refuse_given
from exactfd.cli.output import print_json, print_table, progress_bar
from exactfd.core.files import replacing
from exactfd.papers.audit import Result, verify
from exactfd.papers.catalogue import select


@click.command()
@click.argument("claims", nargs=-1, metavar="[CLAIM]...")
@click.option("--on", metavar="NET", help="Check the claims for this network: a file or an architecture.")
@click.option("--thorough", is_flag=True, help="Reach further, in minutes rather than seconds.")
@click.option("--report", metavar="FILE", help="Also write one self-contained HTML page.")
@click.option("--list", "only_list", is_flag=True, help="Name the claims without checking them.")
@network_options
@json_option
def command(
    claims: tuple[str, ...],
    on: str | None,
    thorough: bool,
    report: str | None,
    only_list: bool,
    as_json: bool,
    **source: Any,
) -> None:
    """Check the claims of the two papers: all, or those named, such as liang-2.1.16, liang-2 or barbe."""
    if on is None:
        refuse_given(source, "without --on")
    if only_list:
        refuse_given(["on", "thorough", "report"], "with --list")
        if as_json:
            print_json(
                [
                    {"id": claim.id, "summary": claim.summary, "statement": claim.statement}
                    for claim in select(claims)
                ]
            )
        else:
            print_table(("claim", "in short"), ((claim.id, claim.summary) for claim in select(claims)))
        return
    net = None if on is None else open_network(on, **source)
    # The page's file is opened first, so that a wrong path does not cost the whole run.
    with nullcontext() if report is None else replacing(report) as scratch, progress_bar() as progress:
        audit = verify(claims, on=net, thorough=thorough, progress=progress)
        if scratch is not None:
            from exactfd.papers.report import page

            scratch.write_text(page(audit, on), "utf-8", "replace")
    if as_json:
        print_json(audit.to_json())
        return
    print_table(
        ("claim", "in short", "verdict", "evidence", "scope"),
        ((result.id, result.summary, result.verdict, result.evidence, result.scope) for result in audit),
    )
    shown = [result for result in audit if claims or _needs_details(result, on is not None)]
    text = "".join(f"\n{result}\n" for result in shown)
    if " s(" in text:
        text += "\nIn formulas, s(x) is max(0, x).\n"
    click.echo(text, nl=False)


def _needs_details(result: Result, on_a_network: bool) -> bool:
    if on_a_network:
        return bool(result.details)
    return result.verdict in ("refuted", "not-reproduced")
