"""A table of results, with the marks and notes that keep its figures from being misread."""

from functools import cached_property
from itertools import accumulate

from harness.evaluation.comparisons import paired_test, systems_matching
from harness.evaluation.significance import LEVEL, holm
from harness.planning.entries import comparable_systems, grouped
from harness.reporting.document import Cell, Row, Table, Text
from harness.reporting.labels import RECIPE, counted, disputed_note, setting_label, span
from harness.reporting.tables.headings import Headings
from harness.reporting.tables.pivot import Key, Measured, Pivot, Point, Quoted
from harness.reporting.tables.ranking import Ranking
from harness.runs.analysis import POOLED, SUBSETS
from harness.runs.filters import describe

DEV, OVERLAP, OTHER_INSTANCES, CAVEAT, BETTER, WORSE = "†", "‡", "§", "¶", "↑", "↓"
INTERVALS_NOTE = "; 95 % intervals in brackets"
BOLD_NOTE = " Bold marks the highest of the comparable figures, and is not a test of significance."
POOLED_NOTE = "pooled: the test sets together, with a shared instance counted once and dev instances left out."
_OTHER_INSTANCES_NOTE = f"{OTHER_INSTANCES} Measured on other instances than the rest of its set: not comparable."


class ResultsTable:
    """Turns a `Pivot` into a `Table`. Making a cell also collects the notes that explain its marks."""

    def __init__(self, pivot: Pivot) -> None:
        self.pivot = pivot
        self.ranking = Ranking(pivot)
        self.headings = Headings(pivot)
        self.notes: dict[str, None] = dict.fromkeys(self.headings.notes())
        self.by_column = grouped(pivot.measured, pivot.column_of)
        self.by_dataset = grouped(pivot.measured, lambda point: point.coordinates["dataset"])
        self.dev_labels = {name: self._dev_label(name) for name in self.by_dataset}
        self.differences = self._differences()
        self.run_counts = {len(point.stats.planned) for point in pivot.measured}
        self.shows_runs = len(self.run_counts) > 1 and "runs" not in pivot.layout.hide

    def table(self) -> Table:
        layout, groups = self.pivot.layout, self.ranking.groups
        labels = self.headings.row_headings()
        lead: list[Cell | str] = [*labels, "runs"] if self.shows_runs else [*labels]
        levels = list(zip(*map(self._column_heading, self.pivot.columns), strict=True))
        header: list[Row] = [*([*[""] * len(lead), *level] for level in levels[:-1]), [*lead, *levels[-1]]]
        rows = [self._row(row) for group in groups for row in group]
        counts = ["n", *[""] * (len(lead) - 1), *map(self._count, self.pivot.columns)]
        notes = [self._legend(), *self.notes, *self._sources()]
        return Table(
            layout.name,
            layout.title or layout.name,
            header,
            rows,
            text_columns=len(labels),
            notes=[] if "notes" in layout.hide else notes,
            footer=[] if "n" in layout.hide else [counts],
            group_starts=set(accumulate(map(len, groups[:-1]))),
            latex=layout.latex,
        )

    def _column_heading(self, column: Key) -> list[Cell]:
        """Return a column's cell in each row of the header."""
        pivot = self.pivot
        values = dict(zip(pivot.column_axes, column, strict=True)) or {"measure": pivot.layout.measures[0]}
        if {"dataset", "measure"} <= values.keys() and not pivot.has_all_measures(values["dataset"]):
            del values["measure"]
        heading = [self.label(axis, value) for axis, value in values.items()]
        return [Cell("")] * (len(column) - len(heading)) + heading

    def _row(self, row: Key) -> Row:
        points = self.headings.measured_in(row)
        labels = [label._replace(quoted=not points) for label in self.headings.row_labels(row, self.dev_labels)]
        figures = []
        for column in self.pivot.columns:
            cell = self.cell(self.pivot.cells.get((row, column)))
            padded = column in self._with_deviations and cell.text[:1].isdigit() and not cell.deviation
            figures.append(cell._replace(padded=padded))
        if not self.shows_runs:
            return [*labels, *figures]
        return [*labels, span([len(point.stats.planned) for point in points]) if points else "", *figures]

    @cached_property
    def _with_deviations(self) -> set[Key]:
        """The columns in which some figure is printed with a standard deviation."""
        if "deviation" in self.pivot.layout.hide:
            return set()
        return {self.pivot.column_of(point) for point in self.pivot.measured if len(point.stats.values) > 1}

    def label(self, axis: str, value: object) -> Cell:
        """Return the heading for a value of an axis. A test set with dev instances is marked."""
        suffix, marks = self.dev_labels.get(value, ("", "")) if axis == "dataset" else ("", "")
        return Cell.of([*self.headings.setting(axis, value), Text(suffix)], marks)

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
            return Cell(str(point.f1), self._quoted_mark(point), quoted=True, bold=point in self.ranking.best)
        stats, layout = point.stats, self.pivot.layout
        remarks = [self.headings.cell_settings(point), stats.shortfall()]
        marks = self.differences.get(point, "") + self._overlap_mark(point)
        if any(stats.unanswered):
            self._note(self._unanswered_note)
            remarks.append(f"({span(stats.unanswered)} unanswered)")
        if self.ranking.is_on_other_instances(point):
            self._note(_OTHER_INSTANCES_NOTE)
            remarks.append(f"(n = {span([size for size, _ in stats.instances])})")
            marks += OTHER_INSTANCES
        interval = stats.interval if layout.intervals else None
        return Cell(
            stats.text(),
            marks,
            detail="[{:.1f}, {:.1f}]".format(*interval) if interval else "",
            bold=point in self.ranking.best,
            deviation="" if "deviation" in layout.hide else stats.deviation(),
            remark=" ".join(filter(None, remarks)),
        )

    def _quoted_mark(self, point: Quoted) -> str:
        if point.result.caveat:
            self._note(f"{CAVEAT} {point.result.caveat}")
            return CAVEAT
        if self.ranking.is_comparable(point):
            return ""
        self._note(_OTHER_INSTANCES_NOTE)
        return OTHER_INSTANCES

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
        if not (count := point.stats.overlapping):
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
        points = self.by_column.get(column, ())
        sizes = [size for point in points for size, _ in self.ranking.usual_instances(point)]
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
            if point.stats.measure == "f1"
            and len(others := comparable_systems(point.system, baselines, None, free)) == 1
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
        pivot, layout = self.pivot, self.pivot.layout
        placed = (*pivot.row_axes, *pivot.column_axes)
        what = f"{self.label('measure', layout.measures[0]).text} in percent"
        if "measure" in placed:
            what = "F1 in percent" if set(layout.measures) <= {"f1", *SUBSETS} else "Percentages"
        if "dataset" not in placed:
            what += f" ({self.label('dataset', next(iter(self.by_dataset))).plain()})"
        runs = "runs" if self.shows_runs else f"{span(list(self.run_counts))} runs"
        if self.run_counts == {1}:
            what += "; one run each"
        elif "deviation" in layout.hide:
            what += f"; mean over {runs}"
        else:
            what += f"; mean ± standard deviation over {runs}"
        if layout.intervals and any(point.stats.interval for point in pivot.measured):
            what += INTERVALS_NOTE
        return f"{what}.{self._ranking_note()}{BOLD_NOTE if self.ranking.best else ''}"

    def _ranking_note(self) -> str:
        if (column := self.ranking.column) is None:
            return ""
        heading = " ".join(cell.text for cell in self._column_heading(column) if cell.text)
        rest = ", and those that are not comparable there come last" if len(self.ranking.groups) > 1 else ""
        return f" Rows are ranked by {heading}{rest}."

    def _sources(self) -> list[str]:
        """Return the notes on where published figures come from, and on the settings of ours."""
        if (publication := self.pivot.publication) is None:
            return []
        ours = ", ".join(setting_label(key, value) for key, value in self.pivot.constants().items() if key in RECIPE)
        quoted = f"Rows marked published are quoted, not measured here: {publication.source} {publication.conditions}"
        return [quoted, f"Ours: {ours}."] if ours else [quoted]
