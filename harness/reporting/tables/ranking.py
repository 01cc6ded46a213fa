"""Which figures of a table may be compared, which of them are best, and the order of the rows that follows."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from harness.planning.entries import grouped
from harness.reporting.tables.pivot import Key, Measured, Pivot, Point, Quoted
from harness.runs.analysis import POOLED
from harness.runs.filters import keys_of

BASELINES = ("mfs", "first-sense", "random")
Instances = frozenset[tuple[int, int]]


def figure_of(point: Point) -> float:
    """Return a point's figure. One that has none sorts below all others."""
    if isinstance(point, Quoted):
        return point.f1
    return -1.0 if point.stats.mean is None else point.stats.mean


def as_printed(figure: float) -> float:
    """Round a figure as tables do, since figures that look equal must be treated alike."""
    return float(f"{figure:.1f}")


class Ranking:
    """The standing of a `Pivot`'s points.

    Figures on one set invite comparison wherever they stand in a table. So each is held against the instances that
    most figures of its set and measure were measured on.

    Attributes:
        best: The highest comparable points of each set and measure, where at least two are comparable.
        column: The column by which the rows are ranked, or None if they keep the layout's order.
        groups: The rows in order, in the groups that rules set apart.
    """

    def __init__(self, pivot: Pivot) -> None:
        self._pivot = pivot
        self._typical = {key: _typical(points) for key, points in grouped(pivot.measured, _set_and_measure).items()}
        comparable = list(filter(self.is_comparable, pivot.points))
        self.best: set[Point] = set()
        for rivals in grouped(comparable, _set_and_measure).values():
            highest = as_printed(max(map(figure_of, rivals)))
            if len(rivals) > 1 and highest > 0:
                self.best.update(point for point in rivals if as_printed(figure_of(point)) == highest)
        self.column = self._ranking_column(comparable) if pivot.layout.is_ranked() else None
        self.groups = self._in_layout_order() if self.column is None else self._ranked(self.column)

    def usual_instances(self, point: Point) -> Instances:
        """Return the instances that most of our figures on a point's set and measure were measured on."""
        typical = self._typical.get(_set_and_measure(point))
        return typical.stats.instances if typical else frozenset()

    def is_on_other_instances(self, point: Measured) -> bool:
        """Whether there is a figure, and it was not measured on the usual instances."""
        return bool(point.stats.values) and point.stats.instances != self.usual_instances(point)

    def is_contaminated(self, point: Measured) -> bool:
        """Whether the figure counts instances that were seen in training."""
        return self._pivot.study.analysis.overlap == "keep" and point.stats.overlapping > 0

    def is_comparable(self, point: Point) -> bool:
        """Whether a figure is final, uncontaminated, without a caveat, and on the usual instances."""
        if isinstance(point, Quoted):
            return not point.result.caveat and self._is_on_our_instances(point)
        stats = point.stats
        is_final = stats.is_complete() and stats.mean is not None
        is_usual = len(stats.instances) == 1 and stats.instances == self.usual_instances(point)
        return is_final and is_usual and not self.is_contaminated(point)

    def _is_on_our_instances(self, point: Quoted) -> bool:
        """Compare sizes if the publication states its own. Otherwise it used the whole set, or the table's words."""
        dataset, ours = point.coordinates["dataset"], self._typical.get(_set_and_measure(point))
        if ours is None:
            return True
        if dataset in point.result.n:
            return point.result.n[dataset] == ours.stats.size
        lost_overlap = ours.stats.overlapping and not self.is_contaminated(ours)
        lost_words = ours.coordinates.get("words") and "words" not in keys_of(self._pivot.layout.where or [])
        return not (lost_overlap or lost_words or dataset == POOLED)

    def _ranking_column(self, comparable: Sequence[Point]) -> Key | None:
        """Choose the column with the most published figures, and then the one that is most nearly overall."""
        by_column = grouped(comparable, self._pivot.column_of)

        def preference(column: Key) -> tuple[int, ...]:
            points = by_column[column]
            dataset, measure = _set_and_measure(points[0])
            size = max((size for size, _ in self.usual_instances(points[0])), default=0)
            published = sum(isinstance(point, Quoted) for point in points)
            return size > 0, published, dataset == POOLED, measure == "f1", size, len(points)

        # A column that holds several sets or measures has no one order.
        candidates = [column for column, points in by_column.items() if len(set(map(_set_and_measure, points))) == 1]
        return max(candidates, key=preference, default=None) if len(self._pivot.rows) > 1 else None

    def _ranked(self, column: Key) -> list[list[Key]]:
        """Rank the comparable rows, and then each group that shares other instances. The rest come last."""
        comparable, rest = [], []
        elsewhere: dict[Instances, list[Key]] = {}
        for row in self._pivot.rows:
            point = self._pivot.cells.get((row, column))
            if point and self.is_comparable(point):
                comparable.append(row)
            elif isinstance(point, Measured) and point.stats.is_complete() and not self.is_contaminated(point):
                elsewhere.setdefault(point.stats.instances, []).append(row)
            else:
                rest.append(row)
        ranked = [comparable, *elsewhere.values()]
        for rows in ranked:
            rows.sort(key=lambda row: figure_of(self._pivot.cells[row, column]), reverse=True)
        return [*ranked, rest] if rest else ranked

    def _in_layout_order(self) -> list[list[Key]]:
        """Group the rows by their first axis. Neighbours that would each stand alone share a group."""
        groups = [list(same) for _, same in groupby(self._pivot.rows, key=lambda row: row[:1])]
        merged: list[list[Key]] = []
        for alone, run in groupby(groups, key=lambda rows: len(rows) == 1):
            neighbours = list(run)
            merged += [[row for [row] in neighbours]] if alone else neighbours
        return merged


def _set_and_measure(point: Point) -> tuple[str, str]:
    return point.coordinates["dataset"], point.coordinates["measure"]


def _typical(points: Sequence[Measured]) -> Measured | None:
    """Return a point on the instances that most of the points were measured on.

    Baselines count only in a tie, and after them the larger set of instances wins.
    """
    measured = [point for point in points if point.stats.instances]
    counts = Counter(point.stats.instances for point in measured)
    others = Counter(point.stats.instances for point in measured if point.coordinates["method"] not in BASELINES)

    def preference(point: Measured) -> tuple[int, ...]:
        return point.stats.size > 0, others[point.stats.instances], counts[point.stats.instances], point.stats.size

    return max(measured, key=preference, default=None)
