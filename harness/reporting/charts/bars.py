"""A table of results as grouped bars, with a panel for each test set."""

import math
import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from harness.planning.entries import grouped
from harness.reporting.document import Figure
from harness.reporting.render.figures import COLOURS
from harness.reporting.tables.pivot import Measured, Point
from harness.reporting.tables.results_table import ResultsTable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_MOST_BARS = 120  # in a panel; more cannot be read
_MOST_PANELS, _PANELS_ACROSS = 16, 4


class Bar(NamedTuple):
    """One bar. Its `group` is its row of the table, and its `series` is its column, which decides its colour."""

    group: str
    series: str
    height: float
    interval: tuple[float, float] | None
    marks: str
    published: bool


def bar_figure(table: ResultsTable) -> Figure | None:
    """Return a table of results as a bar chart, or None if it has too many figures to draw or none."""
    pivot = table.pivot
    groups = list(dict.fromkeys(table.headings.row_name(row) for group in table.ranking.groups for row in group))
    series = list(dict.fromkeys(map(table.headings.column_name, pivot.columns)))
    legible = len(groups) * len(series) <= _MOST_BARS and len(series) <= len(COLOURS)
    if not legible or len(pivot.keys(["dataset"])) > _MOST_PANELS or not any(p.stats.values for p in pivot.measured):
        return None
    by_set = grouped(pivot.points, lambda point: point.coordinates["dataset"])
    panels = {
        table.label("dataset", name).plain(): [bar for point in by_set[name] if (bar := _bar(table, point))]
        for (name,) in pivot.keys(["dataset"])
    }
    unit = table.label("measure", pivot.layout.measures[0]).text if len(pivot.layout.measures) == 1 else "percent"
    # The notes are drawn too, since a figure is often shown without its page.
    legend = "Lines are 95 % intervals."
    if pivot.quoted:
        legend += " Hatched bars are published, not measured here."
    chart = _Chart(panels, groups, series, unit, [legend, *table.notes])
    return Figure(pivot.layout.name, pivot.layout.title or pivot.layout.name, chart.draw, chart.size_inches())


def _bar(table: ResultsTable, point: Point) -> Bar | None:
    pivot, cell = table.pivot, table.cell(point)
    if isinstance(point, Measured):
        height, interval = point.stats.mean, point.stats.interval
        marks = f"{cell.marks} {point.stats.shortfall()}".rstrip()
    else:
        height, interval, marks = point.f1, None, cell.marks
    if height is None:
        return None
    group = table.headings.row_name(pivot.row_of(point))
    series = table.headings.column_name(pivot.column_of(point))
    return Bar(group, series, height, interval, marks, cell.quoted)


@dataclass(frozen=True)
class _Chart:
    """The bars of each test set's panel, and their layout."""

    panels: dict[str, list[Bar]]
    groups: list[str]
    series: list[str]
    unit: str
    notes: list[str]

    def shape(self) -> tuple[int, int]:
        """Return the number of rows and columns of panels."""
        down = math.ceil(len(self.panels) / _PANELS_ACROSS)
        return down, math.ceil(len(self.panels) / down)

    def width_inches(self) -> float:
        return 0.8 + 0.06 * max(map(len, self.groups)) + 1.8 * max(self.shape()[1], 2)

    def footer(self) -> list[str]:
        return [line for note in self.notes for line in textwrap.wrap(note, int(17 * self.width_inches()))]

    def size_inches(self) -> tuple[float, float]:
        panel = 0.7 + len(self.groups) * (0.08 + 0.11 * len(self.series))
        return self.width_inches(), 0.3 + self.shape()[0] * panel + 0.12 * len(self.footer())

    def draw(self, canvas: "Canvas") -> None:
        from matplotlib.patches import Patch

        grid = list(canvas.subplots(*self.shape(), sharex=True, sharey=True, squeeze=False).flat)
        for axes, (title, bars) in zip(grid, self.panels.items(), strict=False):
            self._draw_panel(axes, bars)
            axes.set(title=title, xlabel=self.unit)
        for axes in grid[len(self.panels) :]:
            axes.remove()
        grid[0].set_yticks(range(len(self.groups)), self.groups)
        ends = (bar.interval[1] if bar.interval else bar.height for bars in self.panels.values() for bar in bars)
        grid[0].set_xticks(range(0, 101, 20))
        grid[0].set(xlim=(0, max(ends) + 22), ylim=(len(self.groups) - 0.5, -0.5))
        canvas.supxlabel("\n".join(self.footer()), x=0.01, ha="left", size=7, color="#444444")
        if len(self.series) > 1:
            handles = [Patch(color=colour) for colour in COLOURS[: len(self.series)]]
            canvas.legend(handles, self.series, loc="outside upper center", ncols=min(len(self.series), 4))

    def _draw_panel(self, axes: "Axes", bars: list[Bar]) -> None:
        step = 0.8 / len(self.series)
        for bar in bars:
            index = self.series.index(bar.series)
            centre, colour = self.groups.index(bar.group) - 0.4 + (index + 0.5) * step, COLOURS[index]
            fill, hatch = ("white", "/////") if bar.published else (colour, "")
            axes.barh(centre, bar.height, 0.85 * step, facecolor=fill, edgecolor=colour, hatch=hatch, linewidth=0.6)
            if bar.interval:
                axes.plot(bar.interval, (centre, centre), color="black", linewidth=0.9)
            end = bar.interval[1] if bar.interval else bar.height
            axes.text(end + 1.5, centre, f"{bar.height:.1f}{bar.marks}", va="center_baseline", size=6, in_layout=False)
        axes.grid(axis="x")
        axes.tick_params(axis="y", length=0)
        axes.tick_params(axis="x", labelbottom=True)
