"""A chart of F1 against training FLOPs, for our systems and for published ones on the same instances."""

import math
import textwrap
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.evaluation import significance
from harness.evaluation.outcomes import InstanceCredits
from harness.evaluation.study import Study
from harness.planning.entries import System, grouped, systems_of
from harness.reporting.document import Figure
from harness.reporting.labels import name_of
from harness.reporting.names import SystemNames
from harness.reporting.render.figures import COLOURS
from harness.runs.analysis import POOLED, PublishedResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

_MOST_NAMED = 12  # with more systems, only methods are told apart
_MARKERS = "os^vP"
_GREY, _LIGHT_GREY = "#555555", "#aaaaaa"
_TEXT: dict[str, Any] = {"size": 6.5, "color": _GREY, "va": "center"}
_NAME_HEIGHT = 0.04  # as a share of the axes


class MeasuredPoint(NamedTuple):
    """One of the sweep's systems, with the mean training FLOPs and mean F1 of its runs."""

    system: System
    flops: float
    f1: float
    credits: list[InstanceCredits]  # each run's
    instances: tuple[int, int]  # their number and a checksum
    in_dev: int


class PublishedPoint(NamedTuple):
    """A published system and its F1 on the chart's test set."""

    name: str
    f1: float
    result: PublishedResult


@dataclass(frozen=True)
class CostChart:
    """The points of the chart, all on the same instances of one test set."""

    study: Study
    dataset: str
    without_dev: bool
    measured: list[MeasuredPoint]  # all on the same instances
    published: list[PublishedPoint]

    @classmethod
    def of(cls, study: Study) -> "CostChart | None":
        """Build the chart on the instances that most published systems share with ours, or None without costs."""
        systems = systems_of(study.shown)
        datasets = dict.fromkeys(name for system in systems for name in system.test_names())
        charts = []
        for dataset, without_dev in product(datasets, (False, True)):
            points = [point for system in systems if (point := _point(study, system, dataset, without_dev))]
            for (size, _), measured in grouped(points, lambda point: point.instances).items():
                charts.append(cls(study, dataset, without_dev, measured, published_on(study, dataset, size)))
        return max(charts, key=cls._preference, default=None)

    def _preference(self) -> tuple[int, ...]:
        """Rank a chart: by published systems, then not being all dev, then our systems, then test instances."""
        size, in_dev = self.measured[0].instances[0], max(point.in_dev for point in self.measured)
        return len(self.published), in_dev < size, len(self.measured), size - in_dev, -in_dev

    def figure(self) -> Figure:
        height = 3.6 + 0.12 * len(self._footer()) + 0.15 * len(self._series())
        return Figure("cost", f"F1 on {self._test_set_label()} against the cost of training", self._draw, (6.5, height))

    def _test_set_label(self) -> str:
        in_dev = max(point.in_dev for point in self.measured)
        dev = f", {in_dev:,} of them dev" if in_dev else ""
        if self.without_dev:
            dev = ", dev left out"
        return f"{self.dataset} ({self.measured[0].instances[0]:,} instances{dev})"

    def _footer(self) -> list[str]:
        note = "Upright lines are 95 % intervals. An ensemble costs the sum of its members. Pretraining is not counted."
        if self.published:
            note += " Grey is published, not measured here: a diamond's cost is an estimate, padding included, and a"
            note += " dashed line's cost is not known."
        if len(self.measured) <= _MOST_NAMED:
            note = " ".join([note, *self._names.notes()])
        return textwrap.wrap(note, 122)

    def _series(self) -> dict[str, list[MeasuredPoint]]:
        """Group the measured points by their name in the legend."""
        if len(self.measured) > _MOST_NAMED:
            return grouped(self.measured, lambda point: point.system.settings["method"])
        return grouped(self.measured, lambda point: textwrap.fill(self._names.name(point.system), 120))

    @cached_property
    def _names(self) -> SystemNames:
        return SystemNames.of(self.study, [point.system for point in self.measured])

    def _draw(self, canvas: "Canvas") -> None:
        axes = canvas.subplots()
        axes.margins(y=0.08)
        for index, (name, points) in enumerate(self._series().items()):
            colour, marker = COLOURS[index % (len(COLOURS) - 1)], _MARKERS[index % len(_MARKERS)]
            flops = [point.flops for point in points]
            axes.plot(flops, [point.f1 for point in points], marker, color=colour, label=name, zorder=4)
            for point in points:
                interval = significance.interval(point.credits)
                axes.plot([point.flops] * 2, interval, color=colour, linewidth=0.9, zorder=4)
        self._draw_published(axes)
        axes.set(xscale="log", xlabel="floating-point operations of training", ylabel=f"F1 on {self._test_set_label()}")
        low, high = map(math.log10, axes.get_xlim())
        powers = range(math.floor(low), math.ceil(high) + 1)
        # The usual labels are TeX, which the figures' style does not read.
        axes.set_xticks([10.0**power for power in powers], [f"1e{power}" for power in powers])
        axes.tick_params(axis="x", which="minor", labelbottom=False)
        axes.grid(axis="x")
        canvas.legend(loc="outside upper left", fontsize=7)
        canvas.supxlabel("\n".join(self._footer()), x=0.01, ha="left", size=7, color="#444444")

    def _draw_published(self, axes: "Axes") -> None:
        costed = sorted((result.cost.operations, f1, name) for name, f1, result in self.published if result.cost)
        for index, (flops, f1, name) in enumerate(costed):
            axes.plot(flops, f1, "D", color=_GREY, markerfacecolor="white", markersize=5, zorder=4)
            # Names stand on alternate sides, clear of their neighbours'.
            offset, side = (6, "left") if index % 2 else (-6, "right")
            behind = {"color": "white", "pad": 0.5}
            label = axes.annotate(f"{name} {f1}", (flops, f1), (offset, 0), textcoords="offset points", **_TEXT)
            label.set(ha=side, bbox=behind)
        lines = sorted((f1, name) for name, f1, result in self.published if not result.cost)
        for f1, _ in lines:
            axes.axhline(f1, color=_LIGHT_GREY, linestyle="--", linewidth=0.7)
        low, high = axes.get_ylim()
        height, margin = -math.inf, axes.get_yaxis_transform()
        for f1, name in lines:
            # Lines may be a tenth of a point apart, and their names need more.
            height = max(f1, height + _NAME_HEIGHT * (high - low))
            leader = {"arrowstyle": "-", "color": _LIGHT_GREY, "linewidth": 0.7, "relpos": (0, 0.5), "shrinkB": 0}
            axes.annotate(f"{name} {f1}", (1, f1), (1.03, height), xycoords=margin, arrowprops=leader, **_TEXT)


def _point(study: Study, system: System, dataset: str, without_dev: bool) -> MeasuredPoint | None:
    """Return a system's point, or None unless every run has a cost and an uncontaminated F1 on the same instances."""
    if dataset not in system.test_names():
        return None
    costs = [[study.provenance(run).get("operations", 0) for run in entry.sources()] for entry in system.entries]
    if not all(map(all, costs)):
        return None
    outcomes = study.outcomes(system.entries, POOLED if without_dev else dataset, [dataset])
    credits = [outcome.instance_credits() for outcome in outcomes if len(outcome.counted)]
    instances = {run.instance_set() for run in credits}
    contaminated = study.analysis.overlap == "keep" and any(outcome.counted.overlapping for outcome in outcomes)
    if len(credits) < len(system.entries) or len(instances) > 1 or contaminated:
        return None
    f1 = fmean(outcome.value() or 0 for outcome in outcomes)
    return MeasuredPoint(system, fmean(map(sum, costs)), f1, credits, instances.pop(), outcomes[0].counted.in_dev)


def published_on(study: Study, dataset: str, size: int) -> list[PublishedPoint]:
    """Return the published results that are stated to be on `size` instances of a set."""
    return [
        PublishedPoint(result.name or name_of(result.settings, list(result.settings)), result.f1[dataset], result)
        for publication in study.analysis.published
        for result in publication.results
        if dataset in result.f1 and result.n.get(dataset) == size
    ]
