"""What a survey found: its rows, and their histogram, mean and share at the bound."""

import html
import json
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

from exactfd.core.files import PathLike, write_text
from exactfd.core.statistics import estimate, share_interval
from exactfd.symbolic.maxima.rewriting import upper_bound

FORMAT = "exactfd-survey"
VERSION = 1
_NO_MECHANISMS = {"seed", "dimension", "lower", "upper", "status", "float_rank"}
_BARS = 24  # the most lines of the histogram in a terminal
_BAR_WIDTH = 40  # and the most columns


@dataclass(frozen=True, repr=False)
class Survey:
    """`rows` has a dict for each network, as `pandas.DataFrame` takes them.

    A network whose dimension is not proved is *undecided*. It is left out of the histogram, and enters the
    mean and the share with its two proved bounds, which widens their intervals.
    """

    settings: dict[str, Any]
    parameters: int
    architecture_bound: int
    rows: list[dict[str, Any]] = field(repr=False)

    @cached_property
    def histogram(self) -> dict[int, int]:
        counts = Counter(row["dimension"] for row in self.rows if row["dimension"] is not None)
        return dict(sorted(counts.items()))

    @property
    def undecided(self) -> int:
        return len(self.rows) - sum(self.histogram.values())

    @cached_property
    def mean(self) -> dict[str, Any]:
        """The sample's mean lies from `lower` to `upper`; `interval` is for the population's, at 95%."""
        low = estimate([row["lower"] for row in self.rows])
        high = estimate([row["upper"] for row in self.rows])
        interval = [0.0, float(self.architecture_bound)]
        if low.margin is not None and high.margin is not None:
            interval = [max(interval[0], low.mean - low.margin), min(interval[1], high.mean + high.margin)]
        value = None if self.undecided else low.mean
        return {"value": value, "lower": low.mean, "upper": high.mean, "interval": interval}

    @cached_property
    def at_bound(self) -> dict[str, Any]:
        """`count` networks are proved to reach the architecture bound, and `open` more of them might."""
        least = sum(row["lower"] == self.architecture_bound for row in self.rows)
        most = sum(row["upper"] == self.architecture_bound for row in self.rows)
        interval = list(share_interval(least, most, len(self.rows)))
        return {"count": least, "open": most - least, "share": least / len(self.rows), "interval": interval}

    @property
    def largest(self) -> dict[str, Any]:
        """A lower bound on the largest dimension of the architecture (Liang's Definition 3.3.3).

        It is `exact` if it meets the proved upper bound, which layers of width one can bring below the
        architecture bound.
        """
        best = max(self.rows, key=lambda row: row["lower"])
        ceiling = upper_bound(tuple(self.settings["architecture"]), self.settings["biases"])
        exact = best["lower"] == min(ceiling, self.architecture_bound)
        return {
            "lower_bound": best["lower"],
            "exact": exact,
            "seed": best["seed"],
            "from": "sampled networks",
        }

    @property
    def float_rank(self) -> dict[str, int] | None:
        """How often the sampled float64 rank reaches the bound, and how often it is provably wrong."""
        if not self.settings["numeric"]:
            return None
        return {
            "at_bound": sum(row["float_rank"] == self.architecture_bound for row in self.rows),
            "wrong": sum(not row["lower"] <= row["float_rank"] <= row["upper"] for row in self.rows),
        }

    @property
    def mechanisms(self) -> dict[str, float] | None:
        """The mean number of dimensions that each mechanism is proved to take."""
        if not self.settings["mechanisms"]:
            return None
        names = [name for name in self.columns if name not in _NO_MECHANISMS]
        return {name: sum(row[name] for row in self.rows) / len(self.rows) for name in names}

    @property
    def columns(self) -> list[str]:
        return list(self.rows[0])

    def to_json(self) -> dict[str, Any]:
        histogram = {str(dimension): count for dimension, count in self.histogram.items()}
        names = "settings", "parameters", "architecture_bound", "undecided", "mean", "at_bound", "largest"
        found = {name: getattr(self, name) for name in (*names, "float_rank", "mechanisms")}
        return {"format": FORMAT, "version": VERSION, "count": len(self.rows), "histogram": histogram} | found

    def write_table(self, path: PathLike) -> None:
        """A CSV row for each network. An undecided one has an empty dimension."""
        from exactfd.formats import write_table

        columns = self.columns
        write_table(path, columns, ([row[name] for name in columns] for row in self.rows))

    def plot(self, path: PathLike) -> None:
        from exactfd.plots.histogram import draw_survey

        floats = Counter(row["float_rank"] for row in self.rows) if self.settings["numeric"] else None
        draw_survey(path, self.title, self.histogram, self.architecture_bound, self.undecided, floats)

    def save(self, folder: PathLike) -> None:
        self.write_table(Path(folder, "survey.csv"))
        write_text(Path(folder, "survey.json"), json.dumps(self.to_json(), indent=1) + "\n")
        self.plot(Path(folder, "survey.png"))

    @property
    def title(self) -> str:
        given = self.settings
        parts = [f"{len(self.rows):,} networks of {','.join(map(str, given['architecture']))}"]
        if not given["output_bias"]:
            parts.append("no output bias" if given["biases"] else "no biases")
        if given["output_relu"]:
            parts.append("output ReLU")
        if given["box"]:
            parts.append(f"on {given['box']}")
        if given["epsilon"]:
            measure = "a data set" if given["measure"].startswith("data:") else given["measure"]
            parts.append(f"epsilon {float(Fraction(given['epsilon'])):g} under {measure}")
        return ", ".join(parts)

    def __str__(self) -> str:
        lines = [
            f"{self.title}: {len(self.rows) - self.undecided:,} proved, {self.undecided:,} undecided",
            *self._bars(),
            self._mean_line(),
            self._bound_line(),
            self._largest_line(),
        ]
        if floats := self.float_rank:
            lines.append(
                f"sampled float64 rank: {floats['at_bound']:,} at the bound, {floats['wrong']:,} wrong"
            )
        if mechanisms := self.mechanisms:
            lines.append("mean dimensions lost, besides scaling:")
            lines += [
                f"{lost:>11.2f} {name}" for name, lost in mechanisms.items() if lost or name == "unexplained"
            ]
        return "\n".join(lines)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"

    def _mean_line(self) -> str:
        value = f"{self.mean['lower']:.2f}"
        if self.undecided:
            value += f" to {self.mean['upper']:.2f}"
        low, high = self.mean["interval"]
        return f"mean {value} (95%: {low:.2f} to {high:.2f})"

    def _bound_line(self) -> str:
        networks = f"{self.at_bound['count']:,} networks"
        if self.at_bound["open"]:
            networks += f", and perhaps {self.at_bound['open']:,} more"
        low, high = self.at_bound["interval"]
        share = f"{self.at_bound['share']:.1%} (95%: {low:.1%} to {high:.1%})"
        return f"at the bound of {self.architecture_bound:,}: {networks}, {share}"

    def _largest_line(self) -> str:
        value = self.largest["lower_bound"]
        seed = self.largest["seed"]
        if self.largest["exact"]:
            return f"the architecture reaches exactly {value:,} (seed {seed} meets the bound)"
        return (
            f"the architecture reaches at least {value:,} (a lower bound from sampled networks; seed {seed})"
        )

    def _bars(self) -> list[str]:
        if not self.histogram:
            return []
        top = max(self.histogram)
        step = 1 if len(self.histogram) <= _BARS else (top - min(self.histogram)) // _BARS + 1
        bins: Counter[str] = Counter()
        for dimension, count in self.histogram.items():
            high = top - (top - dimension) // step * step
            bins[f"{max(0, high - step + 1)}-{high}" if step > 1 else str(high)] += count
        most = max(bins.values())
        return [
            f"{name:>11} {count:>7,} {'#' * -(-_BAR_WIDTH * count // most)}" for name, count in bins.items()
        ]
