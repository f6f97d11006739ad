"""exactfd regions: count, list or draw the activation regions."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from exactfd.cli import options
from exactfd.cli.output import NO_SINGLE_VALUE, note, print_json, progress_bar
from exactfd.core.budget import Budget
from exactfd.core.files import check_writable
from exactfd.errors import InputError, OutOfBudget
from exactfd.network import Network

if TYPE_CHECKING:
    from exactfd.geometry import Block


@dataclass
class _Tally:
    net: Network
    budget: Budget
    count: int = 0
    nonsmooth: int = 0
    fault: int = -1  # a gate that makes some region non-smooth
    complete: bool = False

    def add(self, faults: np.ndarray) -> None:
        gates = faults[faults >= 0]
        if len(gates) and not self.nonsmooth:
            self.fault = int(gates[0])
        self.count, self.nonsmooth = self.count + len(faults), self.nonsmooth + len(gates)
        self.budget.report(f"{self.count:,} regions")


@click.command()
@click.argument("name", metavar="NET")
@options.box_option
@click.option(
    "--output", metavar="FILE", help="Write patterns, points, affine maps and volumes: .csv or .tsv."
)
@options.plot_option
@click.option(
    "--through",
    metavar="P;Q[;R]",
    help="Keep to the line or plane through these points, as in '0,0,0;1,0,2', or through those in a file.",
)
@options.certificate_option
@options.budget_option
@click.option("--jobs", type=click.IntRange(min=1), help="Threads.  [default: one a core]")
@options.network_options
@options.json_option
def command(
    name: str,
    box: str | None,
    output: str | None,
    plot: str | None,
    through: str | None,
    certificate: str | None,
    budget: float,
    jobs: int | None,
    as_json: bool,
    **source: Any,
) -> int:
    """Count, list or draw the activation regions of NET: a file, or an architecture such as 2,16,16,1."""
    from exactfd.rank.univariate import shallow

    if through is not None and (output, certificate) != (None, None):
        raise InputError(
            "--output and --certificate are about whole regions, so they cannot go with --through"
        )
    if output is not None:
        from exactfd.geometry.export import check_table_name

        check_table_name(output)
    check_writable(output, plot, certificate)
    net = options.open_network(name, **source)
    domain, points = net.domain(box), None if through is None else _points(through, net.inputs)
    unwritten = [path for path in (plot, output, certificate) if path is not None]
    with progress_bar() as progress:
        tally = _Tally(net, Budget(budget, progress))
        try:
            if plot is not None:
                _draw(plot, tally, box, points)
                unwritten.remove(plot)
            if points is not None:
                _count_on_slice(tally, box, points)
            elif output is None and net.is_chain and shallow.applies(net) and not domain.fixed:
                # Sorting counts them without spelling out n^2 signs.
                tally.add(np.array(shallow.Shallow(net, net.inner_box(box), tally.budget).faults))
            else:
                _enumerate(tally, box, jobs, output)
            tally.complete = True
        except (OutOfBudget, KeyboardInterrupt, InputError) as error:
            # With the picture saved, regions that are too many to count are no fault of the input.
            if isinstance(error, InputError) and (plot is None or unwritten):
                raise
            tally.count = max(tally.count, 1)
            note(
                f"Stopped: {str(error) or 'interrupted'}."
                + "".join(f" {p} was not written." for p in unwritten)
            )
    if certificate is not None and tally.complete:
        from exactfd.certificates import write_regions

        write_regions(certificate, net, box, tally.count, tally.nonsmooth)
    place = f"in {domain}" if points is None else f"on the {'line' if len(points) == 2 else 'plane'}"
    _print(tally, place, as_json)
    return 0 if tally.complete else NO_SINGLE_VALUE


def _points(text: str, inputs: int) -> Any:
    """Points as typed, or from the file of that name."""
    if ";" in text:
        return [point.strip(" ()[]").replace(",", " ").split() for point in text.strip("; ").split(";")]
    if not Path(text[:4096]).suffix[1:].isalpha():
        raise InputError("--through: expected a file, or points with semicolons between them, in quotes")
    from exactfd.formats import read_points

    return read_points(text, inputs)


def _draw(path: str, tally: _Tally, box: str | None, points: Any) -> None:
    from exactfd.geometry.slices import slice_of
    from exactfd.plots.canvas import figure
    from exactfd.plots.regions import draw_slice

    section = slice_of(tally.net, box, points)
    with figure(path, (7.0, 4.6 if len(section.window.sides) == 1 else 6.0)) as canvas:
        draw_slice(section, canvas.subplots(), tally.budget, marked=points is not None)


def _count_on_slice(tally: _Tally, box: str | None, points: Any) -> None:
    from exactfd.geometry import nonsmooth
    from exactfd.geometry.slices import slice_of

    section = slice_of(tally.net, box, points)
    for block, inside in section.blocks(tally.budget):
        tally.add(nonsmooth(tally.net, block.signs[inside, section.extra_gates :]))


def _enumerate(tally: _Tally, box: str | None, jobs: int | None, output: str | None) -> None:
    from exactfd.geometry import Restriction
    from exactfd.geometry.export import write_regions
    from exactfd.geometry.region import user_blocks

    def counted(block: "Block") -> "Block":
        tally.add(block.faults())
        return block

    part = Restriction(tally.net, box)
    blocks = user_blocks(part, tally.budget, jobs)
    if output is None:
        for block in blocks:
            counted(block)
    else:
        write_regions(output, part, map(counted, blocks), tally.budget)


def _print(tally: _Tally, place: str, as_json: bool) -> None:
    for text in tally.net.notes:
        note(text)
    if as_json:
        known = {"count": tally.count, "nonsmooth": tally.nonsmooth}
        print_json((known if tally.complete else dict.fromkeys(known)) | {"lower": tally.count})
        return
    least = "" if tally.complete else "at least "
    click.echo(f"{least}{tally.count:,} region{'s' * (tally.count != 1)} {place}")
    if tally.nonsmooth:
        click.echo(
            f"{least}{tally.nonsmooth:,} not parametrically smooth: "
            f"{tally.net.gate_name(tally.fault)} is 0 on a whole region"
        )
