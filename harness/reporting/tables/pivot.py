"""The figures of a results table, and their arrangement in rows and columns.

An axis is a setting, or one of `dataset`, `measure` and `source`. A point is one figure with a value on each axis.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from statistics import fmean, stdev
from typing import Any

from harness.evaluation import significance
from harness.evaluation.outcomes import Outcome
from harness.evaluation.study import Study
from harness.planning.entries import MIXED, Entry, System, systems_of, varying
from harness.reporting.names import SystemNames
from harness.runs.analysis import POOLED, SUBSETS, Layout, Measure, Publication, PublishedResult
from harness.runs.filters import is_value, matches_filter
from harness.runs.spec import ANSWERS

Key = tuple[Any, ...]
OURS, PUBLISHED = "ours", "published"
_ONLY_F1: list[Measure] = ["f1"]


@dataclass(frozen=True)
class CellStats:
    """One measure of one system on one test set, over the system's runs."""

    measure: Measure
    planned: Sequence[Entry]
    outcomes: Sequence[Outcome]  # of those that have finished
    undecided: bool

    @classmethod
    def of(cls, study: Study, system: System, dataset: str, measure: Measure) -> "CellStats | None":
        """Gather the runs' outcomes, or return None if the measure or the set does not apply to the system."""
        planned = [entry for entry in system.entries if dataset in (POOLED, *(test.name for test in entry.run.tests))]
        if not planned or (measure.startswith("unseen") and not system.settings.get("train")):
            return None
        outcomes = study.outcomes(planned, dataset)
        undecided = any(source in study.undecided for entry in planned for source in entry.sources())
        return cls(measure, planned, [] if undecided else outcomes, undecided)

    @cached_property
    def values(self) -> list[float]:
        return [value for outcome in self.outcomes if (value := outcome.value(self.measure)) is not None]

    @cached_property
    def instances(self) -> frozenset[tuple[int, int]]:
        """The size and checksum of each different set of instances that the runs were measured on."""
        return frozenset(outcome.instance_credits(self.measure).instance_set() for outcome in self.outcomes)

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """The 95 % interval of the mean, if it is an F1 and all runs were measured on the same instances."""
        if not self.values or len(self.instances) > 1 or self.measure not in ("f1", *SUBSETS):
            return None
        return significance.interval([outcome.instance_credits(self.measure) for outcome in self.outcomes])

    @cached_property
    def unanswered(self) -> list[int]:
        """How many of the instances each run did not answer."""
        return [outcome.unanswered(self.measure) for outcome in self.outcomes]

    @property
    def mean(self) -> float | None:
        return fmean(self.values) if self.values else None

    @cached_property
    def size(self) -> int:
        """The most instances that a run was measured on."""
        return max((size for size, _ in self.instances), default=0)

    @cached_property
    def overlapping(self) -> int:
        """The most instances of the set that a run saw in training."""
        return max((outcome.counted.overlapping for outcome in self.outcomes), default=0)

    def is_complete(self) -> bool:
        """Whether every planned run has finished."""
        return len(self.outcomes) == len(self.planned)

    def text(self) -> str:
        """Return the mean as it is printed, or a word for why there is none."""
        if not self.outcomes:
            return "undecided" if self.undecided else "missing"
        return "–" if self.mean is None else f"{self.mean:.1f}"

    def deviation(self) -> str:
        """Return the runs' standard deviation as it is printed, if there are several."""
        return f"{stdev(self.values):.1f}" if len(self.values) > 1 else ""

    def shortfall(self) -> str:
        """Return a remark such as "(2 of 3 runs)" while only some runs have finished."""
        return f"({len(self.outcomes)} of {len(self.planned)} runs)" if self.outcomes and not self.is_complete() else ""


@dataclass(frozen=True, eq=False)
class Measured:
    """A figure that was computed from the sweep's runs."""

    coordinates: dict[str, Any]  # its value on every axis
    system: System
    stats: CellStats


@dataclass(frozen=True, eq=False)
class Quoted:
    """A figure that is quoted from a publication."""

    coordinates: dict[str, Any]
    result: PublishedResult
    f1: float


Point = Measured | Quoted


def _source(system: System) -> str:
    """Return a system's value on the `source` axis, which tells our runs from other systems' answer files."""
    from_files = [ANSWERS in source.run.inputs for source in system.entries[0].sources()]
    if all(from_files):
        return "answer file"
    return "ours with an answer file" if any(from_files) else OURS


class Pivot:
    """The points of one table, arranged in rows and columns as its `Layout` asks.

    No two systems ever share a cell: a setting that varies and that the layout does not place becomes a row axis.
    """

    def __init__(self, study: Study, layout: Layout, publication: Publication | None = None) -> None:
        self.study, self.layout, self.publication = study, layout, publication
        self.systems = systems_of(
            e for e in study.shown if not layout.where or matches_filter(layout.where, e.settings)
        )
        self.names = SystemNames.of(study, self.systems, placed=[*layout.rows, *layout.columns])
        self.measured: list[Measured] = []
        for system, dataset in product(self.systems, self._datasets()):
            for measure in layout.measures if self.has_all_measures(dataset) else _ONLY_F1:
                if stats := CellStats.of(study, system, dataset, measure):
                    place = {"dataset": dataset, "measure": measure, "source": _source(system)}
                    self.measured.append(Measured(system.settings | place, system, stats))
        self.quoted = [
            Quoted(result.settings | {"dataset": dataset, "measure": "f1", "source": PUBLISHED}, result, f1)
            for result in (publication.results if publication else ())
            for dataset, f1 in result.f1.items()
        ]
        self.points: list[Point] = [*self.measured, *self.quoted]
        self.column_axes = layout.columns
        self.row_axes = self._row_axes()
        self.rows, self.columns = self.keys(self.row_axes), self.keys(self.column_axes)
        self.cells = {(self.row_of(point), self.column_of(point)): point for point in self.points}

    def _datasets(self) -> list[str]:
        """Return the layout's test sets. By default they are the systems' own, and `pooled` if that adds a figure."""
        if self.layout.test:
            return list(dict.fromkeys(self.layout.test))
        own = list(dict.fromkeys(name for system in self.systems for name in system.test_names()))
        if self.publication is None and self.layout.columns == ["dataset"] and any(map(self._pools, self.systems)):
            return [*own, POOLED]
        return own

    def _pools(self, system: System) -> bool:
        """Whether the system has pooled instances, and they are not simply those of its only test set."""
        entry = system.entries[0]
        names = [test.name for test in entry.run.tests]
        if not names or not (pooled := len(self.study.counted_instances(entry, names, pooled=True))):
            return False
        return len(names) > 1 or pooled != len(self.study.counted_instances(entry, names))

    def has_all_measures(self, dataset: str) -> bool:
        """Whether a test set shows the layout's measures, and not F1 alone."""
        return self.layout.measures_on is None or dataset in self.layout.measures_on

    def row_of(self, point: Point) -> Key:
        return tuple(map(point.coordinates.get, self.row_axes))

    def column_of(self, point: Point) -> Key:
        return tuple(map(point.coordinates.get, self.column_axes))

    def _row_axes(self) -> list[str]:
        """Return the layout's row axes, and as many more as are needed to give each point its own cell."""
        selected_over = self.study.analysis.select.over if self.study.analysis.select else []
        points = [point.coordinates for point in self.measured]
        of_quoted = varying(point.coordinates for point in self.quoted)
        varied = [*varying(points), *of_quoted]
        telling = {*self.names.axes, *of_quoted, "dataset", "measure"}
        every = [axis for point in points for axis in point]
        # What `select` chose follows from the other settings, and would scatter a row over several.
        for extra in ([axis for axis in varied if axis in telling and axis not in selected_over], varied, every):
            named = [*self.layout.rows, "method", *extra]
            axes = [axis for axis in dict.fromkeys(named) if axis not in (*self.column_axes, "source")]
            if len({tuple(map(point.get, axes + self.column_axes)) for point in points}) == len(points):
                break
        return [*axes, "source"] if self.quoted else axes

    def keys(self, axes: Sequence[str]) -> list[Key]:
        """Return the combinations of values on `axes`, in the order that the layout gives and then in the grid's."""
        listed: dict[str, Any] = {"dataset": self.layout.test, "measure": self.layout.measures}
        ranks = []
        for axis in axes:
            values = list(dict.fromkeys(point.coordinates.get(axis) for point in self.points))
            preferred = self.layout.order.get(axis) or listed.get(axis) or [None]
            first = [value for wanted in preferred for value in values if is_value(axis, wanted, value)]
            ranks.append({value: rank for rank, value in enumerate(dict.fromkeys(first + values))})
        keys = dict.fromkeys(tuple(map(point.coordinates.get, axes)) for point in self.points)

        def sort_key(key: Key) -> list[float]:
            # A published row follows the rows of ours that have settings which it does not state.
            quoted = "source" in axes and key[-1] == PUBLISHED
            return [
                math.inf if quoted and value is None else rank[value] for rank, value in zip(ranks, key, strict=True)
            ]

        return sorted(keys, key=sort_key)

    def constants(self) -> dict[str, Any]:
        """Return the settings that all measured systems share and that no axis shows."""
        shown = (*self.row_axes, *self.column_axes, *varying(system.settings for system in self.systems))
        settings = {key: value for system in self.systems for key, value in system.settings.items()}
        return {key: value for key, value in settings.items() if key not in shown and value not in (None, MIXED)}
