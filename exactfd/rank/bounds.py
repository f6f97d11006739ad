"""What is known so far about one question, and the loop that follows a route and records its reports."""

import math

from exactfd.core.budget import Budget, Ending, until_stopped
from exactfd.rank.evidence import Evidence
from exactfd.rank.question import Question
from exactfd.rank.reports import AtLeast, AtMost, Census, Doing, Fault, Limited, Probably, Report, Route
from exactfd.rank.result import Dimension

FAILURE_BITS = 64  # `probable` is wrong with probability under 2^-64


class Bounds:
    """Routes may read it. Only `follow` and `record` change it."""

    def __init__(self, question: Question) -> None:
        self.question = question
        self.below = AtLeast(0, lambda: None)
        self.above = AtMost(question.net.architecture_bound, lambda: None)
        self.doubt = 1.0  # that the lower bound is the dimension
        self.census: Census | None = None
        self.fault = -1
        self.limit = ""
        self.ending = Ending.FINISHED

    @property
    def lower(self) -> int:
        return self.below.value

    @property
    def upper(self) -> int:
        return self.above.value

    @property
    def met(self) -> bool:
        return self.lower == self.upper

    @property
    def probable(self) -> bool:
        return self.doubt < 2.0**-FAILURE_BITS

    @property
    def undefined(self) -> bool:
        return self.census is not None and not self.census.counted

    @property
    def interrupted(self) -> bool:
        return self.ending is Ending.INTERRUPTED

    def follow(self, route: Route, budget: Budget) -> "Bounds":
        """Until the question is settled, the route ends, the budget ends, or the user interrupts."""

        def run() -> None:
            for report in route:
                self.record(report)
                if isinstance(report, Doing):
                    status = f"{self.lower:,} <= dimension <= {self.upper:,}: {report.activity}"
                    budget.report(status, self.lower / self.upper if self.upper else 1)
                # Reports that belong together come in a row, and only the last of them is a place to stop.
                if report is None or isinstance(report, Doing):
                    if self.met or self.undefined or (self.probable and not self.question.prove):
                        return
                    budget.check()

        self.ending = until_stopped(run)
        return self

    def record(self, report: Report | None) -> None:
        match report:
            case AtLeast(value=value) if value > self.lower:
                self.below = report
                self.doubt = 1.0
            case AtMost(value=value) if value < self.upper:
                self.above = report
            case Probably(value=value, doubt=doubt) if value == self.lower:
                self.doubt = doubt
            case Census():
                self.census = report
            case Fault(gate=gate) if self.fault < 0:
                self.fault = gate
            case Limited(reason=reason):
                self.limit = reason
        if self.lower > self.upper:
            raise AssertionError(f"a bug in exactfd: the bounds {self.lower} and {self.upper} cross")

    def result(self, *notes: str) -> Dimension:
        question = self.question
        below = self.below
        above = self.above

        def gather() -> Evidence:
            proofs = below.evidence(), above.evidence()
            return Evidence(question.model, question.box, question.points, question.zeros, *proofs)

        status = self._status()
        return Dimension(
            value=self.lower if status in ("proved", "probable") else None,
            lower=self.lower,
            upper=self.upper,
            status=status,
            parameters=question.model.parameters,
            architecture_bound=question.model.architecture_bound,
            nonsmooth=self.census.nonsmooth if self.census else None,
            notes=(*question.notes, *notes, *self._why_open(status)),
            regions=self.census.regions if self.census else None,
            domain=question.subject,
            interrupted=self.interrupted,
            error_bound=self.doubt if self.doubt < 1 and not self.met else None,
            softmax=bool(question.model.softmax),
            gather=None if self.undefined else gather,
        )

    def _status(self) -> str:
        if self.undefined:
            return "undefined"
        if self.met:
            return "proved"
        return "probable" if self.probable else "bounded"

    def _why_open(self, status: str) -> list[str]:
        """What stopped the work, and whether more time would help."""
        notes = []
        if status == "bounded" and self.doubt <= 1 / 2:
            bits = math.floor(-math.log2(self.doubt))
            notes.append(f"the dimension is {self.lower:,}, except with probability under 2^-{bits}")
        if self.met or self.undefined:
            return notes
        if self.interrupted:
            notes.append("interrupted")
        elif self.limit:
            notes.append(f"{self.limit}, so a longer budget cannot close the gap")
        elif self.ending is Ending.OUT_OF_BUDGET:
            notes.append("the budget ended; a longer one may close the gap")
        elif status == "probable" and self.question.prove:
            notes.append("a proof would hardly end within the budget; a longer one may close the gap")
        return notes
