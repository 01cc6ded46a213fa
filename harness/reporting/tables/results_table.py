"""A table of results, with the marks and notes that keep its figures from being misread."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from harness.evaluation.comparisons import paired_test, systems_matching
from harness.evaluation.significance import LEVEL, holm
from harness.planning.entries import grouped, partners
from harness.reporting.document import Cell, Row, Table
from harness.reporting.labels import RECIPE, counted, disputed_note, setting_label, span
from harness.reporting.tables.pivot import Key, Measured, Pivot, Point, Quoted
from harness.runs.analysis import POOLED
from harness.runs.filters import describe

DEV, OVERLAP, OTHER_INSTANCES, CAVEAT, BETTER, WORSE = "†", "‡", "§", "¶", "↑", "↓"
INTERVALS_NOTE = "; 95 % intervals in brackets"
POOLED_NOTE = "pooled: the test sets together, with a shared instance counted once and dev instances left out."


class ResultsTable:
    """Turns a `Pivot` into a `Table`. Making a cell also collects the notes that explain its marks."""

    def __init__(self, pivot: Pivot) -> None:
        self.pivot = pivot
        self.notes: dict[str, None] = {}
        self.by_column = grouped(pivot.measured, pivot.column_of)
        self.by_dataset = grouped(pivot.measured, lambda point: point.coordinates["dataset"])
        # Figures on one set invite comparison wherever they stand, so they are held against its usual instances.
        self.usual_instances = {
            key: _commonest(points) for key, points in grouped(pivot.measured, _set_and_measure).items()
        }
        self.dev_labels = {name: self._dev_label(name) for name in self.by_dataset}
        self.differences = self._differences()

    def table(self) -> Table:
        pivot, layout = self.pivot, self.pivot.layout
        by_row = grouped(pivot.measured, pivot.row_of)
        rows = [self._row(row, by_row.get(row, [])) for row in pivot.rows]
        lead = [*map(pivot.heading, pivot.row_axes), "runs"]
        levels = [
            [self.label(axis, column[level], alone=True) for column in pivot.columns]
            for level, axis in enumerate(pivot.column_axes)
        ] or [[Cell(pivot.label("measure", layout.measures[0]))]]
        header: list[Row] = [*([""] * len(lead) + level for level in levels[:-1]), [*lead, *levels[-1]]]
        counts = ["n", *[""] * (len(lead) - 1), *map(self._count, pivot.columns)]
        notes = [self._legend(), *self.notes, *self._sources()]
        return Table(layout.name, layout.title or layout.name, header, [*rows, counts], len(lead) - 1, notes)

    def _row(self, row: Key, points: list[Measured]) -> Row:
        labels = [self.label(axis, value) for axis, value in zip(self.pivot.row_axes, row, strict=True)]
        runs = span([len(point.stats.planned) for point in points]) if points else ""
        figures = [self.cell(self.pivot.cells.get((row, column))) for column in self.pivot.columns]
        return [*(label._replace(quoted=not points) for label in labels), runs, *figures]

    def label(self, axis: str, value: object, *, alone: bool = False) -> Cell:
        """Return the cell for a value of an axis. A test set with dev instances is marked."""
        suffix, marks = self.dev_labels.get(value, ("", "")) if axis == "dataset" else ("", "")
        return Cell(self.pivot.label(axis, value, alone=alone) + suffix, marks)

    def _dev_label(self, dataset: str) -> tuple[str, str]:
        """Return the suffix and the mark for a test set's name, and note any dev instances in it."""
        if dataset == POOLED:
            self._note(POOLED_NOTE)
            for outcome in (outcome for point in self.by_dataset[dataset] for outcome in point.stats.outcomes):
                if outcome.counted.disputed:
                    self._note(disputed_note(outcome.counted.disputed))
            return "", ""
        planned = [entry for point in self.by_dataset[dataset] for entry in point.stats.planned]
        study = self.pivot.study
        instances = max((study.counted_instances(entry, [dataset]) for entry in planned), key=lambda each: each.in_dev)
        if not instances.in_dev:
            return "", ""
        if instances.in_dev == len(instances):
            self._note(f"{DEV} {dataset} is a dev set: runs were chosen on it, so its figures are not test results.")
            return " (dev)", DEV
        self._note(f"{DEV} {dataset} includes {counted(instances.in_dev, 'dev instance')}, on which runs were chosen.")
        return "", DEV

    def cell(self, point: Point | None) -> Cell:
        """Return a point's cell, with its marks and its interval."""
        if point is None:
            return Cell("")
        if isinstance(point, Quoted):
            if point.result.caveat:
                self._note(f"{CAVEAT} {point.result.caveat}")
            return Cell(str(point.f1), CAVEAT if point.result.caveat else "", quoted=True)
        stats = point.stats
        text = stats.text()
        marks = self.differences.get(point, "") + self._overlap_mark(point)
        if stats.instances and stats.instances != self.usual_instances[_set_and_measure(point)]:
            self._note(f"{OTHER_INSTANCES} Measured on other instances than the rest of its set: not comparable.")
            text += f" (n = {span([size for size, _ in stats.instances])})"
            marks += OTHER_INSTANCES
        if any(stats.unanswered):
            self._note(self._unanswered_note)
        interval = stats.interval if self.pivot.layout.intervals else None
        return Cell(text, marks, "[{:.1f}, {:.1f}]".format(*interval) if interval else "")

    @cached_property
    def _unanswered_note(self) -> str:
        """The note on unanswered instances. It gives the counts, since a chart has the notes but not the cells."""
        most = {
            name: max((count for point in points for count in point.stats.unanswered), default=0)
            for name, points in self.by_dataset.items()
        }
        counts = ", ".join(f"{count:,} in {name}" for name, count in most.items() if count)
        return f"Unanswered instances stay in n, and lower recall and F1: up to {counts}."

    def _overlap_mark(self, point: Measured) -> str:
        if tolerated := max((outcome.counted.tolerated for outcome in point.stats.outcomes), default=0):
            self._note(
                f"{point.coordinates['dataset']}: the sentences of {tolerated:,} instances also occur in the training"
                " data or in a gloss. They count, so that the set keeps its official size."
            )
        count = max((outcome.counted.overlapping for outcome in point.stats.outcomes), default=0)
        if not count:
            return ""
        kept = self.pivot.study.analysis.overlap == "keep"
        treatment = "are kept, so the figure is contaminated" if kept else "are left out"
        train = point.coordinates.get("train")
        seen = "any glosses and examples that the method reads"
        if train:
            seen = f"the training data ({train}) or {seen}"
        self._note(
            f"{OVERLAP} {point.coordinates['dataset']}: {count:,} instances also occur in {seen}, and {treatment}."
        )
        return OVERLAP

    def _count(self, column: Key) -> str:
        sizes = [
            size
            for point in self.by_column.get(column, ())
            for size, _ in self.usual_instances[_set_and_measure(point)]
        ]
        return span(sizes) if sizes else ""

    def _differences(self) -> dict[Measured, str]:
        """Return the arrow for each F1 that differs significantly from its baseline's."""
        study, baseline = self.pivot.study, self.pivot.layout.baseline
        if baseline is None:
            return {}
        baselines = systems_matching(study, baseline)
        free = study.analysis.free_settings(baseline)
        tests = {
            point: test
            for point in self.pivot.measured
            if point.stats.measure == "f1" and len(others := partners(point.system, baselines, None, free)) == 1
            if (test := paired_test(study, point.system, others[0], point.coordinates["dataset"]))
        }
        self._note(
            f"{BETTER} and {WORSE}: better or worse than the baseline ({' or '.join(map(describe, baseline))}) at "
            f"p < {LEVEL}, on the instances that both have; Holm-corrected over {counted(len(tests), 'paired test')}."
        )
        corrected = zip(tests.items(), holm([test.p for test in tests.values()]), strict=True)
        return {point: BETTER if test.difference > 0 else WORSE for (point, test), p in corrected if p < LEVEL}

    def _note(self, text: str) -> None:
        self.notes[text] = None

    def _legend(self) -> str:
        """Return the first note, which says what the figures are."""
        pivot = self.pivot
        placed = (*pivot.row_axes, *pivot.column_axes)
        measure = pivot.label("measure", pivot.layout.measures[0])
        what = "Percentages" if "measure" in placed else f"{measure} in percent"
        if "dataset" not in placed:
            what += f" ({self.label('dataset', next(iter(self.by_dataset))).plain()})"
        if any(len(point.stats.values) > 1 for point in pivot.measured):
            what += "; mean ± standard deviation over runs"
        if pivot.layout.intervals and any(point.stats.interval for point in pivot.measured):
            what += INTERVALS_NOTE
        return what + "."

    def _sources(self) -> list[str]:
        """Return the notes on where published figures come from, and on the settings of ours."""
        if (publication := self.pivot.publication) is None:
            return []
        ours = ", ".join(setting_label(key, value) for key, value in self.pivot.constants().items() if key in RECIPE)
        quoted = f"Rows marked published are quoted, not measured here: {publication.source} {publication.conditions}"
        return [quoted, f"Ours: {ours}."] if ours else [quoted]


def _commonest(points: Iterable[Measured]) -> frozenset[tuple[int, int]]:
    """Return the instances that most of the points were measured on."""
    counts = Counter(point.stats.instances for point in points if point.stats.instances)
    return max(counts, key=counts.__getitem__, default=frozenset())


def _set_and_measure(point: Measured) -> tuple[str, str]:
    return point.coordinates["dataset"], point.coordinates["measure"]
