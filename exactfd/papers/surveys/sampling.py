"""The dimensions of many random networks of one architecture."""

from dataclasses import dataclass, fields
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Any

from exactfd.core import shards
from exactfd.core.box import Box
from exactfd.core.budget import DEFAULT_SECONDS, Budget, Progress
from exactfd.core.files import PathLike
from exactfd.errors import InputError
from exactfd.network import Network, check_architecture
from exactfd.papers.surveys.summary import Survey
from exactfd.rank.functional import dimension

if TYPE_CHECKING:
    from exactfd.rank.effective.measures import Measure

MAX_COUNT = 2_000_000  # the rows are held in memory, about 1 GB of them
# A shard is about a tenth of a second of easy networks. Stored folders depend on these two.
_SHARD_PARAMETERS = 2000
_SHARD_NETWORKS = 200


def survey(
    architecture: Any,
    count: int = 100,
    seed: int = 0,
    *,
    init: str = "he",
    biases: bool = True,
    output_bias: bool = True,
    output_relu: bool = False,
    box: Any = None,
    epsilon: Any = None,
    measure: Any = None,
    budget: float | None = DEFAULT_SECONDS,
    mechanisms: bool = False,
    numeric: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    out: PathLike | None = None,
    progress: Progress | None = None,
) -> Survey:
    """The dimensions of `Network.random(architecture, s, ...)` for s = seed, ..., seed + count - 1.

    With `epsilon` they are effective dimensions under `measure`. `budget` is the time for each network;
    one that is not proved within it counts as undecided. `mechanisms` adds what `symmetries` finds, and
    `numeric` the sampled float64 rank. `out` is a folder for the table, the summary, the histogram and
    the finished shards, from which the same call resumes.

    >>> survey((1, 11, 1), 5).histogram
    {23: 5}
    """
    widths = check_architecture(architecture)
    domain = Box.of(box, widths[0])
    if epsilon is not None:
        from exactfd.rank.effective.measures import read_epsilon, read_measure

        epsilon = read_epsilon(epsilon)
        measure = read_measure("normal" if measure is None else measure, Network.random(widths), domain)
    elif measure is not None:
        raise InputError("a measure is used only with an epsilon")
    study = Study(
        widths, init, biases, output_bias, output_relu, domain, epsilon, measure, budget, mechanisms, numeric
    )
    net = study.check(seed, count)
    settings = study.settings() | {"seed": int(seed), "count": count}
    tasks = study.tasks(seed, count)
    accept = partial(_is_plausible, study, net.architecture_bound)
    results = shards.run(
        partial(measure_shard, study), tasks, jobs, scheduler, out, settings, progress, accept=accept
    )
    rows = [row for shard in results for row in shard]
    found = Survey(settings, net.parameters, net.architecture_bound, rows)
    if out is not None:
        found.save(out)
    return found


@dataclass(frozen=True)
class Study:
    """How the networks are drawn, and what is asked of each."""

    architecture: tuple[int, ...]
    init: str = "he"
    biases: bool = True
    output_bias: bool = True
    output_relu: bool = False
    box: Box | None = None
    epsilon: Fraction | None = None
    measure: "Measure | None" = None
    budget: float | None = DEFAULT_SECONDS
    mechanisms: bool = False
    numeric: bool = False

    def network(self, seed: int) -> Network:
        kind = {"biases": self.biases, "output_bias": self.output_bias, "output_relu": self.output_relu}
        return Network.random(self.architecture, seed, self.init, **kind)

    def check(self, seed: int, count: int) -> Network:
        """Refuse what every shard would refuse, before any is begun. Returns the first network."""
        if not (isinstance(count, int) and 1 <= count <= MAX_COUNT):
            raise InputError(f"count is {count!r}: expected a whole number from 1 to {MAX_COUNT:,}")
        Budget(self.budget)
        net = self.network(seed)
        if self.measure is not None:
            from exactfd.rank.effective.measures import check_one_input

            check_one_input(self.measure, net)
            if self.mechanisms or self.numeric:
                raise InputError("mechanisms and the float rank concern the full dimension: give no epsilon")
        if self.numeric:
            from exactfd.rank.numeric.core import check_size

            check_size(net)
        return net

    def settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)} | {
            "architecture": list(self.architecture),
            "output_bias": self.biases and self.output_bias,
            "box": None if self.box is None or self.box.is_whole else str(self.box),
            "epsilon": None if self.epsilon is None else str(self.epsilon),
            "measure": None if self.measure is None else self.measure.identity(),
            "budget": None if self.budget in (None, float("inf")) else self.budget,
        }

    @property
    def shard_size(self) -> int:
        return max(1, min(_SHARD_NETWORKS, _SHARD_PARAMETERS // self.network(0).parameters))

    def tasks(self, seed: int, count: int) -> list[tuple[int, int]]:
        size = self.shard_size
        stop = int(seed) + count
        return [(start, min(start + size, stop)) for start in range(seed, stop, size)]


def measure_shard(study: Study, seeds: tuple[int, int]) -> list[dict[str, Any]]:
    """A row of the table for each seed of a range."""
    return [_measure(study, seed) for seed in range(*seeds)]


def _is_plausible(study: Study, bound: int, seeds: tuple[int, int], rows: Any) -> bool:
    """Whether a stored shard has a whole row for each seed, with numbers that could have been proved."""
    counts = {"seed", "lower", "upper"}
    if study.numeric:
        counts.add("float_rank")
    if study.mechanisms:
        counts.add("unexplained")
    try:
        if [row["seed"] for row in rows] != list(range(*seeds)):
            return False
        for row in rows:
            if row.keys() != rows[0].keys() or any(type(row[name]) is not int for name in counts):
                return False
            if not 0 <= row["lower"] <= row["upper"] <= bound:
                return False
            if row["status"] == "proved":
                if not row["dimension"] == row["lower"] == row["upper"]:
                    return False
            elif row["dimension"] is not None:
                return False
    except (KeyError, TypeError):
        return False
    return True


def _measure(study: Study, seed: int) -> dict[str, Any]:
    net = study.network(seed)
    of_regions = {}
    if study.mechanisms:
        from exactfd.rank.symmetries import symmetries

        explained = symmetries(net, box=study.box, budget=study.budget)
        found = explained.result
    elif study.epsilon is None:
        found = dimension(net, box=study.box, budget=study.budget)
    else:
        from exactfd.rank.effective import effective_dimension

        effective = effective_dimension(
            net, study.epsilon, measure=study.measure, box=study.box, budget=study.budget
        )
        of_regions = {name: getattr(effective, name) for name in ("effective_regions", "effective_measure")}
        found = effective
    if found.interrupted:
        raise KeyboardInterrupt
    value = found.value if found.status == "proved" else None
    row = {
        "seed": seed,
        "dimension": value,
        "lower": found.lower,
        "upper": found.upper,
        "status": found.status,
        **of_regions,
    }
    if study.numeric:
        from exactfd.rank.numeric import sampled_rank

        row["float_rank"] = sampled_rank(net, seed, box=study.box)
    if study.mechanisms:
        row |= explained.mechanisms | {"unexplained": explained.unexplained}
    return row
