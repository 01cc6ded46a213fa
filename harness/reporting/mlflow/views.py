"""The saved views of a sweep's table of runs: their columns, order, grouping and charts.

MLflow's pages read a view from the experiment tag `mlflow.sharedViewState.<key>`, and open it when the address has
`viewStateShareKey=<key>`. The format is that of the pages' own state, and is not documented.
"""

import base64
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from harness.planning.entries import REPLICATES, grouped, varying
from harness.reporting.mlflow.run_data import RunData, metric_name
from harness.reporting.records import RunRecord
from harness.reporting.run_records import LABEL_SUFFIX
from harness.runs.analysis import POOLED

VIEW_TAG = "mlflow.sharedViewState."
RUNS_VIEW, SYSTEMS_VIEW = "wsd-runs", "wsd-systems"
_OURS = "wsd"  # a key of our views that the pages drop when a user saves over one
_PAGE_SIZE = 100  # the pages load this many runs, and average only those
_MOST_CHARTS = 12  # of one kind
_NAME_COLUMN, _CREATED_COLUMN, _DURATION_COLUMN = "attributes.`Run Name`", "runDateAndNestInfo", "duration"
_MOST_AXES = 6  # settings in the parallel coordinates
_SETTINGS_SECTION = "F1 by setting"

State = dict[str, Any]


class View(NamedTuple):
    name: str
    state: State

    def tag_value(self, created_ms: int) -> str:
        packed = base64.b64encode(zlib.compress(json.dumps(self.state).encode())).decode()
        return json.dumps({"name": self.name, "createdAt": created_ms, "state": f"deflate;{packed}", _OURS: True})


def runs_page(experiment_id: str, view: str | None) -> str:
    """Return the part of an address that opens an experiment's runs, and not MLflow's tools for chat bots."""
    page = f"#/experiments/{experiment_id}/runs?workflowType=machine_learning"
    return f"{page}&viewStateShareKey={view}" if view else page


def is_ours(tag_value: str) -> bool:
    """Whether a saved view is as the collector wrote it, and so may be replaced."""
    return tag_value.endswith(f'"{_OURS}": true}}')


class Views:
    """Makes the views of one sweep. `runs` holds the data of those that MLflow has, by our run id."""

    def __init__(self, records: Sequence[RunRecord], runs: Mapping[str, RunData]) -> None:
        self._records, self._runs = records, runs
        tests = list(dict.fromkeys(name for record in records for name in record.tests))
        self._sets = [POOLED, *tests] if len(tests) > 1 else tests
        self._f1 = [metric_name(f"f1/{name}") for name in self._sets]
        self._metrics = {point.name: None for run in runs.values() for point in run.points}
        # Until `select` has chosen, there are only dev figures.
        self._ranking = next((name for name in [*self._f1, "dev_f1"] if name in self._metrics), None)
        self._named_by = list(dict.fromkeys(key for record in records for key in record.named_by))

    def of_runs(self) -> View:
        """Return the view with a row for each run."""
        others = [key for key in varying(record.settings for record in self._records) if key not in self._named_by]
        widths = self._f1_widths() | self._tag_widths("not_comparable", "selected")
        widths |= self._setting_widths(self._named_by) | self._tag_widths("state", "failure")
        widths |= self._count_widths() | self._tag_widths("dev_sets") | self._setting_widths(others)
        name_width = _width(["Run Name", *self._tag_values("mlflow.runName")], padding=50, most=340)
        return View("Runs, best first", self._state(widths, name_width))

    def of_systems(self, uuids: Mapping[str, str], *, has_other_runs: bool) -> View | None:
        """Return the view that averages each system's runs, or None if no system's runs fit on a page.

        If the experiment has other runs than the sweep's, or more than a page of them, the view lists the ids of the
        runs to show, so that every mean is over all of a system's runs and no others. `uuids` gives MLflow's ids.
        """
        systems = grouped(self._runs, lambda run: self._runs[run].tags["system"])
        name, condition = "Means over seeds", "tags.system LIKE '%'"
        if has_other_runs or len(self._runs) > _PAGE_SIZE:
            count, systems = len(systems), self._best_that_fit(systems)
            if not systems:
                return None
            if len(systems) < count:
                name = f"Means of the best {len(systems):,} of {count:,} systems"
            listed = ", ".join(f"'{uuids[run]}'" for runs in systems.values() for run in runs)
            condition = f"attributes.run_id IN ({listed})"
        widths = self._f1_widths() | self._count_widths()
        grouping = {
            "searchFilter": condition,
            "groupBy": {"aggregateFunction": "average", "groupByKeys": [{"mode": "tag", "groupByData": "system"}]},
            "groupsExpanded": {f"tag.system.{system}": False for system in systems},
        }
        # Parallel coordinates cannot show groups.
        state = self._state(widths, _width(systems, padding=150, most=450), without=_SETTINGS_SECTION)
        return View(name, state | grouping)

    def _best_that_fit(self, systems: Mapping[str, list[str]]) -> dict[str, list[str]]:
        def mean(system: str) -> float:
            points = (point for run in systems[system] for point in self._runs[run].points)
            return fmean([point.value for point in points if point.name == self._ranking] or [-1])

        best, room = {}, _PAGE_SIZE
        for system in sorted(systems, key=mean, reverse=True):
            room -= len(systems[system])
            if room < 0:
                break
            best[system] = systems[system]
        return best

    def _state(self, widths: Mapping[str, int], name_width: int, without: str | None = None) -> State:
        """Return a view's state, given its columns in order, and any section of charts to leave out."""
        sections = {name: charts for name, charts in self._charts().items() if charts and name != without}
        order = {"orderByKey": _column("metrics", self._ranking), "orderByAsc": False} if self._ranking else {}
        return order | {
            "selectedColumns": list(widths),
            "columnOrder": [_NAME_COLUMN, _CREATED_COLUMN, *widths, _DURATION_COLUMN],
            # The column of creation times cannot be hidden. It starts with the icon for a run's status.
            "columnWidths": {_NAME_COLUMN: name_width, _CREATED_COLUMN: 40, **widths},
            "runsHiddenMode": "SHOW_ALL",
            # Otherwise the sections are sorted by name, among those that the pages add for every other metric.
            "isAccordionReordered": True,
            "compareRunSections": [
                {
                    "uuid": name,
                    "name": name,
                    "display": True,
                    "isReordered": True,
                    "columns": 1 if name == _SETTINGS_SECTION else 2,
                }
                for name in sections
            ],
            "compareRunCharts": [
                chart | {"uuid": f"{name}-{number}", "metricSectionId": name, "isGenerated": False, "deleted": False}
                for name, charts in sections.items()
                for number, chart in enumerate(charts)
            ],
        }

    def _charts(self) -> dict[str, list[State]]:
        """Return the charts of each section. The pages hide those for which no run has data yet."""
        rounds = [metric_name(f"round_accuracy/{name}") for name in self._sets]
        trains = any("epochs" in record.settings for record in self._records)
        curves = ["loss", "dev_f1_by_epoch", "learning_rate"] if trains else []
        return {
            "F1": [{"type": "BAR", "metricKey": name, "displayName": name} for name in self._f1[:_MOST_CHARTS]],
            _SETTINGS_SECTION: self._settings_charts(),
            "Training": [_line_chart(name, "epoch") for name in curves],
            "Rounds": [_line_chart(name) for name in rounds if name in self._metrics][:_MOST_CHARTS],
            "Cost": self._cost_charts(),
        }

    def _settings_charts(self) -> list[State]:
        labels = {key for record in self._records for key in record.labels}
        keys = [key for key in self._named_by if key not in REPLICATES]
        if len({record.settings["method"] for record in self._records}) > 1:
            keys.insert(0, "method")
        params = [key + LABEL_SUFFIX if key + LABEL_SUFFIX in labels else key for key in keys[:_MOST_AXES]]
        if not params or not self._ranking:
            return []
        return [{"type": "PARALLEL", "selectedParams": params, "selectedMetrics": [self._ranking]}]

    def _cost_charts(self) -> list[State]:
        if "train_seconds" not in self._metrics or not self._ranking:
            return []
        axes = {"xaxis": {"key": "train_seconds", "type": "METRIC"}, "yaxis": {"key": self._ranking, "type": "METRIC"}}
        return [{"type": "SCATTER", "runsCountToCompare": _PAGE_SIZE} | axes]

    def _f1_widths(self) -> dict[str, int]:
        names = [*self._f1, "dev_f1"] if self._tag_values("selected") else self._f1
        # The heading of the column that is sorted by also has an arrow.
        return {
            _column("metrics", name): max(72, _width([name], padding=42 if name == self._ranking else 26))
            for name in names
        }

    def _tag_widths(self, *tags: str) -> dict[str, int]:
        """Return the widths of those tags that some run has."""
        values = {tag: self._tag_values(tag) for tag in tags}
        return {_column("tags", tag): _width([tag, *values[tag]], most=200) for tag in tags if values[tag]}

    def _setting_widths(self, keys: Iterable[str]) -> dict[str, int]:
        return {
            _column("params", key): _width([key, *(run.params.get(key, "") for run in self._runs.values())], most=160)
            for key in keys
        }

    def _count_widths(self) -> dict[str, int]:
        names = [metric_name(f"{kind}/{name}") for kind in ("n", "unanswered", "overlap_n") for name in self._sets]
        shown = [name for name in names if name.startswith("n/") or name in self._metrics]
        return {_column("metrics", name): _width([name]) for name in shown}

    def _tag_values(self, tag: str) -> list[str]:
        return [run.tags[tag] for run in self._runs.values() if tag in run.tags]


def _column(kind: str, key: str) -> str:
    return f"{kind}.`{key}`"


def _width(texts: Iterable[str], *, padding: int = 28, most: int = 320) -> int:
    """Estimate the pixels that a column needs for its longest text."""
    return min(most, padding + 7 * max(map(len, texts), default=20))


def _line_chart(metric: str, against: str | None = None) -> State:
    """Return a chart of a metric against another metric, or else against the step."""
    return {
        "type": "LINE",
        "metricKey": metric,
        "displayName": metric,
        "xAxisKey": "metric" if against else "step",
        "selectedXAxisMetricKey": against or "",
        "useGlobalXaxisKey": False,
        "useGlobalLineSmoothing": True,
        "lineSmoothness": 0,
        "scaleType": "linear",
        "xAxisScaleType": "linear",
    }
