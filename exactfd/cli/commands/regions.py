"""exactfd regions: count, list or draw the activation regions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from exactfd.cli import options
from exactfd.cli.output import NO_SINGLE_VALUE, counts, note, print_json, progress_bar
from exactfd.cli.point_options import points_through, through_option, where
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
    f_vector: tuple[int, ...] | None = None

    def add(self, faults: np.ndarray) -> None:
        gates = faults[faults >= 0]
        if len(gates) and not self.nonsmooth:
            self.fault = int(gates[0])
        self.count += len(faults)
        self.nonsmooth += len(gates)
        self.budget.report(f"{self.count:,} regions")


@click.command()
@click.argument("name", metavar="NET")
@options.box_option
@click.option("--faces", is_flag=True, help="Count the faces of every dimension too.")
@options.output_option("output", "patterns, points, affine maps and volumes, as .csv or .tsv")
@options.plot_option
@through_option
@options.certificate_option
@options.budget_option
@options.jobs_option
@options.network_options
@options.json_option
def command(
    name: str,
    box: str | None,
    faces: bool,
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
    if through is not None and (output, certificate) != (None, None):
        raise InputError(
            "--output and --certificate are about whole regions, so they cannot go with --through"
        )
    if output is not None:
        from exactfd.geometry.export import check_table_name

        check_table_name(output)
    check_writable(output, plot, certificate)
    net = options.open_network(name, **source)
    domain = net.domain(box)
    points = points_through(through, net.inputs)
    unwritten = [path for path in (plot, output, certificate) if path is not None]
    finished = False
    with progress_bar() as progress:
        tally = _Tally(net, Budget(budget, progress))
        try:
            if plot is not None:
                _draw(plot, tally, box, points)
                unwritten.remove(plot)
            _count(tally, box, points, jobs, output)
            tally.complete = True
            unwritten.clear()
            if faces:
                _count_faces(tally, box, points)
            finished = True
        except (OutOfBudget, KeyboardInterrupt, InputError) as error:
            # With the picture saved or the count known, what is too large to find is no fault of the input.
            has_result = tally.complete or (plot is not None and not unwritten)
            if isinstance(error, InputError) and not has_result:
                raise
            tally.count = max(tally.count, 1)
            missing = "".join(f" {path} was not written." for path in unwritten)
            note(f"Stopped: {str(error) or 'interrupted'}.{missing}")
    if certificate is not None and tally.complete:
        from exactfd.certificates import write_regions

        write_regions(certificate, net, box, tally.count, tally.nonsmooth)
    for text in net.notes:
        note(text)
    if as_json:
        print_json(_as_json(tally, faces))
    else:
        _print(tally, where(domain, points))
    return 0 if finished else NO_SINGLE_VALUE


def _draw(path: str, tally: _Tally, box: str | None, points: Any) -> None:
    from exactfd.geometry.slices import slice_of
    from exactfd.plots.canvas import figure
    from exactfd.plots.regions import draw_slice
    from exactfd.plots.slices import figure_size

    section = slice_of(tally.net, box, points)
    with figure(path, figure_size(section)) as canvas:
        draw_slice(section, canvas.subplots(), tally.budget, marked=points is not None)


def _count(tally: _Tally, box: str | None, points: Any, jobs: int | None, output: str | None) -> None:
    from exactfd.rank.univariate import shallow

    net = tally.net
    if points is not None:
        _count_on_slice(tally, box, points)
    elif output is None and net.is_chain and shallow.applies(net) and not net.domain(box).fixed:
        # Sorting counts them without spelling out n^2 signs.
        tally.add(np.array(shallow.Shallow(net, net.inner_box(box), tally.budget).faults))
    else:
        _enumerate(tally, box, jobs, output)


def _count_on_slice(tally: _Tally, box: str | None, points: Any) -> None:
    from exactfd.geometry import nonsmooth
    from exactfd.geometry.slices import slice_of

    section = slice_of(tally.net, box, points)
    for block, inside in section.blocks(tally.budget):
        tally.add(nonsmooth(tally.net, block.signs[inside, section.extra_gates :]))


def _enumerate(tally: _Tally, box: str | None, jobs: int | None, output: str | None) -> None:
    from exactfd.geometry import Restriction
    from exactfd.geometry.export import write_regions
    from exactfd.geometry.listing import user_blocks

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


def _count_faces(tally: _Tally, box: str | None, points: Any) -> None:
    from exactfd.geometry.faces.subdivision import f_vector
    from exactfd.geometry.slices import restricted

    part, inside = restricted(tally.net, box, points)
    tally.f_vector = f_vector(part, tally.budget, inside)


def _as_json(tally: _Tally, faces: bool) -> dict[str, Any]:
    result: dict[str, Any] = {"count": None, "nonsmooth": None, "lower": tally.count}
    if tally.complete:
        result.update(count=tally.count, nonsmooth=tally.nonsmooth)
    if faces:
        result["f_vector"] = tally.f_vector
    return result


def _print(tally: _Tally, place: str) -> None:
    least = "" if tally.complete else "at least "
    click.echo(f"{least}{tally.count:,} region{'s' * (tally.count != 1)} {place}")
    if tally.nonsmooth:
        click.echo(
            f"{least}{tally.nonsmooth:,} not parametrically smooth: "
            f"{tally.net.gate_name(tally.fault)} is 0 on a whole region"
        )
    if tally.f_vector is not None:
        click.echo(f"faces, from vertices up: {counts(tally.f_vector)}")
