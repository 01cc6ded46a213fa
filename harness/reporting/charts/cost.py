"""F1 against the operations of training, for our systems and the published ones measured on the same instances."""

import math
import textwrap
from dataclasses import dataclass
from itertools import product
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.evaluation import significance
from harness.evaluation.outcomes import InstanceCredits
from harness.evaluation.study import Study
from harness.planning.entries import System, grouped, systems_of, varying
from harness.reporting.document import Figure
from harness.reporting.labels import name_of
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


class Ours(NamedTuple):
    system: System
    operations: float
    f1: float
    marks: list[InstanceCredits]  # each run's
    instances: tuple[int, int]  # their number and a checksum
    in_dev: int


class Theirs(NamedTuple):
    name: str
    f1: float
    result: PublishedResult


@dataclass(frozen=True)
class CostChart:
    dataset: str
    without_dev: bool
    ours: list[Ours]  # all on the same instances
    theirs: list[Theirs]

    @classmethod
    def of(cls, study: Study) -> "CostChart | None":
        """On the instances that most published systems share with ours. A dev set is the last resort."""
        systems = systems_of(study.shown)
        datasets, charts = dict.fromkeys(name for system in systems for name in system.test_names()), []
        for dataset, without_dev in product(datasets, (False, True)):
            measured = [point for system in systems if (point := _point(study, system, dataset, without_dev))]
            for (size, _), ours in grouped(measured, lambda point: point.instances).items():
                charts.append(cls(dataset, without_dev, ours, _published(study, dataset, size)))
        return max(charts, key=cls._merit, default=None)

    def _merit(self) -> tuple[int, ...]:
        size, in_dev = self.ours[0].instances[0], max(point.in_dev for point in self.ours)
        return len(self.theirs), in_dev < size, len(self.ours), size - in_dev, -in_dev

    def figure(self) -> Figure:
        height = 3.6 + 0.12 * len(self._footer()) + 0.15 * len(self._series())
        return Figure("cost", f"F1 on {self._instances()} against the cost of training", self._draw, (6.5, height))

    def _instances(self) -> str:
        in_dev = max(point.in_dev for point in self.ours)
        dev = ", dev left out" if self.without_dev else f", {in_dev:,} of them dev" if in_dev else ""
        return f"{self.dataset} ({self.ours[0].instances[0]:,} instances{dev})"

    def _footer(self) -> list[str]:
        note = "Upright lines are 95 % intervals. An ensemble costs the sum of its members. Pretraining is not counted."
        if self.theirs:
            note += " Grey is published, not measured here: a diamond's cost is an estimate, padding included, and a"
            note += " dashed line's cost is not known."
        return textwrap.wrap(note, 122)

    def _series(self) -> dict[str, list[Ours]]:
        axes = varying(point.system.settings for point in self.ours) if len(self.ours) <= _MOST_NAMED else []
        return grouped(self.ours, lambda point: textwrap.fill(name_of(_own_settings(point.system), axes), 120))

    def _draw(self, canvas: "Canvas") -> None:
        axes = canvas.subplots()
        axes.margins(y=0.08)
        for place, (name, points) in enumerate(self._series().items()):
            colour, marker = COLOURS[place % (len(COLOURS) - 1)], _MARKERS[place % len(_MARKERS)]
            axes.plot(
                [p.operations for p in points], [p.f1 for p in points], marker, color=colour, label=name, zorder=4
            )
            for point in points:
                axes.plot(
                    [point.operations] * 2, significance.interval(point.marks), color=colour, linewidth=0.9, zorder=4
                )
        self._draw_published(axes)
        axes.set(xscale="log", xlabel="floating-point operations of training", ylabel=f"F1 on {self._instances()}")
        low, high = map(math.log10, axes.get_xlim())
        powers = range(math.floor(low), math.ceil(high) + 1)
        # The usual labels are TeX, which the figures' style does not read.
        axes.set_xticks([10.0**power for power in powers], [f"1e{power}" for power in powers])
        axes.tick_params(axis="x", which="minor", labelbottom=False)
        axes.grid(axis="x")
        canvas.legend(loc="outside upper left", fontsize=7)
        canvas.supxlabel("\n".join(self._footer()), x=0.01, ha="left", size=7, color="#444444")

    def _draw_published(self, axes: "Axes") -> None:
        costed = sorted((result.cost.operations, f1, name) for name, f1, result in self.theirs if result.cost)
        for place, (operations, f1, name) in enumerate(costed):
            axes.plot(operations, f1, "D", color=_GREY, markerfacecolor="white", markersize=5, zorder=4)
            # Names stand on alternate sides, clear of their neighbours'.
            offset, side = (6, "left") if place % 2 else (-6, "right")
            behind = {"color": "white", "pad": 0.5}
            label = axes.annotate(f"{name} {f1}", (operations, f1), (offset, 0), textcoords="offset points", **_TEXT)
            label.set(ha=side, bbox=behind)
        lines = sorted((f1, name) for name, f1, result in self.theirs if not result.cost)
        for f1, _ in lines:
            axes.axhline(f1, color=_LIGHT_GREY, linestyle="--", linewidth=0.7)
        low, high = axes.get_ylim()
        height, margin = -math.inf, axes.get_yaxis_transform()
        for f1, name in lines:
            # Lines may be a tenth of a point apart, and their names need more.
            height = max(f1, height + _NAME_HEIGHT * (high - low))
            leader = {"arrowstyle": "-", "color": _LIGHT_GREY, "linewidth": 0.7, "relpos": (0, 0.5), "shrinkB": 0}
            axes.annotate(f"{name} {f1}", (1, f1), (1.03, height), xycoords=margin, arrowprops=leader, **_TEXT)


def _own_settings(system: System) -> dict[str, object]:
    own = system.entries[0].own_settings()
    return {key: value for key, value in system.settings.items() if key in own}


def _point(study: Study, system: System, dataset: str, without_dev: bool) -> Ours | None:
    """None unless every run has a cost, and a figure on the same instances that its training did not contaminate."""
    if dataset not in system.test_names():
        return None
    costs = [[study.provenance(run).get("operations", 0) for run in entry.sources()] for entry in system.entries]
    if not all(map(all, costs)):
        return None
    found = [study.outcome(entry, POOLED if without_dev else dataset, [dataset]) for entry in system.entries]
    outcomes = [outcome for outcome in found if outcome and len(outcome.counted)]
    instances = {(len(outcome.counted), int(outcome.counted.identities.sum())) for outcome in outcomes}
    contaminated = study.analysis.overlap == "keep" and any(outcome.counted.overlapping for outcome in outcomes)
    if len(outcomes) < len(found) or len(instances) > 1 or contaminated:
        return None
    f1 = fmean(outcome.value() or 0 for outcome in outcomes)
    marks = [outcome.marks() for outcome in outcomes]
    return Ours(system, fmean(map(sum, costs)), f1, marks, instances.pop(), outcomes[0].counted.in_dev)


def _published(study: Study, dataset: str, size: int) -> list[Theirs]:
    return [
        Theirs(result.name or name_of(result.settings, list(result.settings)), result.f1[dataset], result)
        for publication in study.analysis.published
        for result in publication.results
        if dataset in result.f1 and result.n.get(dataset) == size
    ]
