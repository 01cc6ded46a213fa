"""A table of results, with the marks and notes that keep its figures from being misread."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from harness.evaluation.comparisons import baseline_of, paired
from harness.evaluation.significance import LEVEL, holm
from harness.planning.entries import grouped
from harness.reporting.document import Cell, Row, Table
from harness.reporting.labels import RECIPE, counted, disputed_note, setting_label, span
from harness.reporting.tables.pivot import Key, Measured, Pivot, Point, Quoted
from harness.runs.analysis import POOLED
from harness.runs.filters import describe

DEV, OVERLAP, OTHER_INSTANCES, CAVEAT, BETTER, WORSE = "†", "‡", "§", "¶", "↑", "↓"
INTERVALS_NOTE = "; 95 % intervals in brackets"
POOLED_NOTE = "pooled: the test sets together, with a shared instance counted once and dev instances left out."


class ResultsTable:
    def __init__(self, pivot: Pivot) -> None:
        self.pivot = pivot
        self.notes: dict[str, None] = {}
        self.by_column = grouped(pivot.measured, pivot.column_of)
        self.by_dataset = grouped(pivot.measured, lambda point: point.place["dataset"])
        # Figures on one set invite comparison wherever they stand, so they are held against its usual instances.
        self.usual = {key: _commonest(points) for key, points in grouped(pivot.measured, _set_and_measure).items()}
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
        notes = [self._reading(), *self.notes, *self._sources()]
        return Table(layout.name, layout.title or layout.name, header, [*rows, counts], len(lead) - 1, notes)

    def _row(self, row: Key, points: list[Measured]) -> Row:
        labels = [self.label(axis, value) for axis, value in zip(self.pivot.row_axes, row, strict=True)]
        runs = span([len(point.summary.planned) for point in points]) if points else ""
        figures = [self.cell(self.pivot.cells.get((row, column))) for column in self.pivot.columns]
        return [*(label._replace(quoted=not points) for label in labels), runs, *figures]

    def label(self, axis: str, value: object, *, alone: bool = False) -> Cell:
        suffix, marks = self.dev_labels.get(value, ("", "")) if axis == "dataset" else ("", "")
        return Cell(self.pivot.label(axis, value, alone=alone) + suffix, marks)

    def _dev_label(self, dataset: str) -> tuple[str, str]:
        if dataset == POOLED:
            self._note(POOLED_NOTE)
            for basis in (outcome.counted for point in self.by_dataset[dataset] for outcome in point.summary.outcomes):
                if basis.disputed:
                    self._note(disputed_note(basis.disputed))
            return "", ""
        planned = [entry for point in self.by_dataset[dataset] for entry in point.summary.planned]
        basis = max(
            (self.pivot.study.counted_instances(entry, [dataset]) for entry in planned), key=lambda each: each.in_dev
        )
        if not basis.in_dev:
            return "", ""
        if basis.in_dev == len(basis):
            self._note(f"{DEV} {dataset} is a dev set: runs were chosen on it, so its figures are not test results.")
            return " (dev)", DEV
        self._note(f"{DEV} {dataset} includes {counted(basis.in_dev, 'dev instance')}, on which runs were chosen.")
        return "", DEV

    def cell(self, point: Point | None) -> Cell:
        if point is None:
            return Cell("")
        if isinstance(point, Quoted):
            if point.result.caveat:
                self._note(f"{CAVEAT} {point.result.caveat}")
            return Cell(str(point.f1), CAVEAT if point.result.caveat else "", quoted=True)
        summary = point.summary
        text, marks = summary.text(), self.differences.get(point, "") + self._overlap_mark(point)
        if summary.instances and summary.instances != self.usual[_set_and_measure(point)]:
            self._note(f"{OTHER_INSTANCES} Measured on other instances than the rest of its set: not comparable.")
            text, marks = f"{text} (n = {span([size for _, size in summary.instances])})", marks + OTHER_INSTANCES
        if any(summary.unanswered):
            self._note(self._unanswered_note)
        interval = summary.interval if self.pivot.layout.intervals else None
        return Cell(text, marks, "[{:.1f}, {:.1f}]".format(*interval) if interval else "")

    @cached_property
    def _unanswered_note(self) -> str:
        """With its counts, since a figure of the table has the notes and not the cells."""
        most = {
            name: max((count for point in points for count in point.summary.unanswered), default=0)
            for name, points in self.by_dataset.items()
        }
        counts = ", ".join(f"{count:,} in {name}" for name, count in most.items() if count)
        return f"Unanswered instances stay in n, and lower recall and F1: up to {counts}."

    def _overlap_mark(self, point: Measured) -> str:
        count = max((outcome.counted.overlapping for outcome in point.summary.outcomes), default=0)
        if not count:
            return ""
        kept = self.pivot.study.analysis.overlap == "keep"
        fate = "are kept, so the figure is contaminated" if kept else "are left out"
        train = point.place.get("train")
        seen = f"the training data ({train}) or " * bool(train) + "any glosses and examples that the method reads"
        self._note(f"{OVERLAP} {point.place['dataset']}: {count:,} instances also occur in {seen}, and {fate}.")
        return OVERLAP

    def _count(self, column: Key) -> str:
        sizes = [size for point in self.by_column.get(column, ()) for _, size in self.usual[_set_and_measure(point)]]
        return span(sizes) if sizes else ""

    def _differences(self) -> dict[Measured, str]:
        """Marks for the F1 figures that differ from their baseline's."""
        study, baseline = self.pivot.study, self.pivot.layout.baseline
        if baseline is None:
            return {}
        rivals = baseline_of(study, baseline)
        tests = {
            point: test
            for point in self.pivot.measured
            if point.summary.measure == "f1" and len(others := rivals(point.system)) == 1
            if (test := paired(study, point.system, others[0], point.place["dataset"]))
        }
        self._note(
            f"{BETTER} and {WORSE}: better or worse than the baseline ({' or '.join(map(describe, baseline))}) at "
            f"p < {LEVEL}, on the instances that both have; Holm-corrected over {counted(len(tests), 'paired test')}."
        )
        corrected = zip(tests.items(), holm([test.p for test in tests.values()]), strict=True)
        return {point: BETTER if test.difference > 0 else WORSE for (point, test), p in corrected if p < LEVEL}

    def _note(self, text: str) -> None:
        self.notes[text] = None

    def _reading(self) -> str:
        pivot = self.pivot
        placed = (*pivot.row_axes, *pivot.column_axes)
        what = (
            "Percentages" if "measure" in placed else f"{pivot.label('measure', pivot.layout.measures[0])} in percent"
        )
        if "dataset" not in placed:
            what += f" ({self.label('dataset', next(iter(self.by_dataset))).plain()})"
        if any(len(point.summary.values) > 1 for point in pivot.measured):
            what += "; mean ± standard deviation over runs"
        if pivot.layout.intervals and any(point.summary.interval for point in pivot.measured):
            what += INTERVALS_NOTE
        return what + "."

    def _sources(self) -> list[str]:
        if (publication := self.pivot.publication) is None:
            return []
        ours = ", ".join(setting_label(key, value) for key, value in self.pivot.constants().items() if key in RECIPE)
        theirs = f"Rows marked published are quoted, not measured here: {publication.source} {publication.conditions}"
        return [theirs, f"Ours: {ours}."] if ours else [theirs]


def _commonest(points: Iterable[Measured]) -> frozenset[tuple[int, int]]:
    counts = Counter(point.summary.instances for point in points if point.summary.instances)
    return max(counts, key=counts.__getitem__, default=frozenset())


def _set_and_measure(point: Measured) -> tuple[str, str]:
    return point.place["dataset"], point.place["measure"]
