"""What a table says about one system on one test set."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev

from harness.evaluation import significance
from harness.evaluation.outcomes import Outcome
from harness.evaluation.study import Study
from harness.planning.entries import Entry, System
from harness.reporting.labels import span
from harness.runs.analysis import POOLED, SUBSETS, Measure


@dataclass(frozen=True)
class Summary:
    measure: Measure
    planned: tuple[Entry, ...]
    outcomes: Sequence[Outcome]  # of those that have finished
    undecided: bool

    @classmethod
    def of(cls, study: Study, system: System, dataset: str, measure: Measure) -> "Summary | None":
        """None where the figure does not apply."""
        planned = tuple(
            entry for entry in system.entries if dataset == POOLED or dataset in (test.name for test in entry.run.tests)
        )
        if not planned or (measure.startswith("unseen") and not system.settings.get("train")):
            return None
        outcomes = [outcome for entry in planned if (outcome := study.outcome(entry, dataset))]
        undecided = any(source in study.undecided for entry in planned for source in entry.sources())
        return cls(measure, planned, [] if undecided else outcomes, undecided)

    @cached_property
    def values(self) -> list[float]:
        return [value for outcome in self.outcomes if (value := outcome.value(self.measure)) is not None]

    @cached_property
    def instances(self) -> frozenset[tuple[int, int]]:
        """A checksum and the size of each different set of instances that the runs were measured on."""
        sets = (outcome.marks(self.measure).identities for outcome in self.outcomes)
        return frozenset((int(identities.sum()), len(identities)) for identities in sets)

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        if not self.values or len(self.instances) > 1 or self.measure not in ("f1", *SUBSETS):
            return None
        return significance.interval([outcome.marks(self.measure) for outcome in self.outcomes])

    @cached_property
    def unanswered(self) -> list[int]:
        """How many of the instances each run did not answer."""
        return [outcome.unanswered(self.measure) for outcome in self.outcomes]

    @property
    def mean(self) -> float | None:
        return fmean(self.values) if self.values else None

    def text(self) -> str:
        if not self.outcomes:
            return "undecided" if self.undecided else "missing"
        if self.mean is None:
            return "–"
        spread = f" ± {stdev(self.values):.1f}" if len(self.values) > 1 else ""
        unanswered = f" ({span(self.unanswered)} unanswered)" if any(self.unanswered) else ""
        return f"{self.mean:.1f}{spread}{self.shortfall()}{unanswered}"

    def shortfall(self) -> str:
        return f" ({len(self.outcomes)} of {len(self.planned)} runs)" * (len(self.outcomes) < len(self.planned))
