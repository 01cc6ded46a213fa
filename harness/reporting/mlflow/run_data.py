"""What MLflow should hold for one run, worked out from its folder.

Tags keep the collector's own state. `wsd.id` is our run id, `wsd.logged` says which metric points MLflow has,
`wsd.files` which artifacts, `wsd.created` orders the copies of a run, `wsd.note` tells a description that the collector
wrote from a user's, and `wsd.state` marks a sweep that was copied whole.
"""

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from harness.core.files import digest
from harness.reporting.records import RunRecord
from harness.reporting.report import change_stamp
from harness.runs.filters import value_text
from harness.runs.results import RunFolder

ID_TAG, LOGGED_TAG, CREATED_TAG, STATE_TAG = "wsd.id", "wsd.logged", "wsd.created", "wsd.state"
FILES_TAG, OWN_NOTE_TAG, NOTE_TAG = "wsd.files", "wsd.note", "mlflow.note.content"
_KEYS_TAG = "wsd.keys"  # lists the tags that are ours, so that any other is known to be a user's
_UNLISTED_KEYS = "run code device precision failure members selected dev_sets"  # ours on a run without that list
# MLflow shows a metric's last point as its value. The last epoch need not be the kept one, so `dev_f1` is no curve.
_CURVE_NAMES = {"dev_f1": "dev_f1_by_epoch"}
_COSTS = ("train_seconds", "tokens", "operations", "device_hours", "peak_memory_gb", "peak_gpu_memory_gb", "best_epoch")
_FACTS = ("code", "device", "precision")
_STATUSES = {"running": "RUNNING", "unknown": "RUNNING", "queued": "SCHEDULED", "stopped": "KILLED", "failed": "FAILED"}
_LONGEST_TEXT = 5000
_LONGEST_ERROR = 20_000
_MOST_LOGS, _LOG_BYTES = 4, 20_000


class Unfinished(NamedTuple):
    """What a launcher knows of a run that has not finished. Its folder alone does not show whether it is alive."""

    state: str  # running, queued, unknown, stopped or failed
    cause: str | None = None  # of a failure
    logs: Sequence[Path] = ()  # of a failed run, with the most telling last


class Point(NamedTuple):
    """One value of a metric."""

    name: str
    value: float
    step: int
    time_ms: int


class RunData(NamedTuple):
    """The status, times, parameters, tags and metrics that an MLflow run should have."""

    status: str
    started_ms: int
    ended_ms: int | None
    params: dict[str, str]
    labels: dict[str, str]  # more parameters, which are added as the sweep comes to need them
    tags: dict[str, str]
    points: list[Point]  # in the order in which they were measured
    log: str | None  # of a failure

    def logged_tag(self, count: int) -> str:
        """Return the value of `wsd.logged` after `count` points: a hash of what MLflow cannot change later."""
        points = [(point.name, point.value, point.step) for point in self.points[:count]]
        return f"{count} {digest(self.started_ms, self.params, points)}"


Progress = Callable[[Sequence[RunData]], Iterable[RunData]]  # iterates over new runs, and may show a progress bar


class RunCopy(NamedTuple):
    """One MLflow run. A run of ours has several when it was replaced, since MLflow keeps deleted runs."""

    uuid: str
    active: bool
    tags: dict[str, str]


def latest_copies(copies: Iterable[RunCopy]) -> dict[str, RunCopy]:
    """Return, by our run id, the copy that holds the user's current notes: the newest, preferring active ones."""
    ordered = sorted(copies, key=lambda copy: (copy.active, copy.tags.get(CREATED_TAG, "")))
    return {copy.tags[ID_TAG]: copy for copy in ordered if ID_TAG in copy.tags}


def own_keys(tags: Mapping[str, str]) -> set[str]:
    """Return the keys of the descriptive tags that the collector wrote."""
    return set(tags.get(_KEYS_TAG, _UNLISTED_KEYS).split()) & tags.keys()


def users_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """Return what users typed into MLflow's pages: the run's description, and tags of their own."""
    ours = own_keys(tags) | {"mlflow.runName", "mlflow.user"}
    if tags.get(OWN_NOTE_TAG) == digest(tags.get(NOTE_TAG)):
        ours.add(NOTE_TAG)
    return {key: value for key, value in tags.items() if key not in ours and not key.startswith("wsd.")}


@cache
def metric_name(name: str) -> str:
    """Replace the characters that MLflow refuses in a metric's name."""
    return re.sub(r"[^\w ./-]|(?<=/)\.", "_", name)[:250]


def without_credentials(text: str) -> str:
    """Hide the user and password of any URL in `text`. MLflow's errors quote its address, and end up in jobs' logs."""
    return re.sub(r"://\S{1,2000}@", "://***@", text)


def run_data_of(record: RunRecord, folder: RunFolder, unfinished: Unfinished | None = None) -> RunData | None:
    """Work out a run's data for MLflow. Return None if it has not started, or is an ensemble not yet made."""
    provenance = folder.read_provenance()
    tags = {"run": record.run} | record.tags | {key: str(provenance[key]) for key in _FACTS if key in provenance}
    log = None
    if record.finished:
        status, ended = "FINISHED", provenance.get("finished")
    elif unfinished is None or not (provenance or unfinished.state == "failed"):
        return None
    else:
        status, ended = _STATUSES[unfinished.state], None
        if status == "KILLED" and "finished" in provenance:
            status = "SCHEDULED"  # it ran to its end, and has only been given more test sets since
        tags["state"] = unfinished.state
        if status in ("FAILED", "KILLED"):
            ended = _last_change(folder, unfinished)
        if status == "FAILED":
            tags["failure"] = without_credentials(unfinished.cause or "The cause is not known.")
            log = _failure_log(folder, unfinished)
    started_ms = int(1000 * provenance.get("started", ended or 0))
    ended_ms = int(1000 * ended) if ended else None
    steps, epochs = provenance.get("steps"), record.settings.get("epochs")
    points = _curve_points(folder.read_metrics(), started_ms, steps / epochs if steps and epochs else None)
    points += _result_points(record, provenance, ended_ms or started_ms)
    return RunData(
        status,
        started_ms,
        ended_ms,
        {key: value_text(value)[:_LONGEST_TEXT] for key, value in record.settings.items()},
        {key: value[:_LONGEST_TEXT] for key, value in record.labels.items()},
        with_own_tags(record.run, record.name, tags),
        points,
        log,
    )


def with_own_tags(run_id: str, name: str, tags: Mapping[str, str]) -> dict[str, str]:
    """Add a run's id and name to its descriptive tags, and the list that marks those as the collector's."""
    marks = {_KEYS_TAG: " ".join(tags), ID_TAG: run_id, "mlflow.runName": name[:250]}
    return {key: value[:_LONGEST_TEXT] for key, value in tags.items()} | marks


def _curve_points(curve: Iterable[dict[str, float]], started_ms: int, steps_per_epoch: float | None) -> list[Point]:
    """Return the points of `metrics.jsonl`. Each step also gets its `epoch`, so that charts can use that as an axis.

    A line without a `time`, as version 0.3 wrote them, is given the run's start.
    """
    points = []
    last_step = None
    for line in curve:
        step = int(line["step"])
        time_ms = int(1000 * line["time"]) if line.get("time") else started_ms
        figures = {_CURVE_NAMES.get(key, key): value for key, value in line.items() if key not in ("step", "time")}
        if steps_per_epoch:
            figures.pop("epoch", None)
            if step != last_step:
                figures["epoch"] = step / steps_per_epoch
        last_step = step
        points += _finite_points(figures, step, time_ms)
    return points


def _result_points(record: RunRecord, provenance: Mapping[str, Any], time_ms: int) -> list[Point]:
    """Return a run's costs, scores and curves by round. Their order is part of what `wsd.logged` hashes."""
    costs = {key: provenance[key] for key in _COSTS if record.finished and key in provenance}
    points = _finite_points(costs | record.figures | {"dev_f1": record.dev_f1}, 0, time_ms)
    for name, values in record.curves.items():
        for step, value in enumerate(values, 1):
            points += _finite_points({name: value}, step, time_ms)
    return points + _finite_points(record.pooled_figures, 0, time_ms)


def _finite_points(figures: Mapping[str, float | None], step: int, time_ms: int) -> list[Point]:
    return [
        Point(metric_name(name), float(value), step, time_ms)
        for name, value in figures.items()
        if value is not None and math.isfinite(value)
    ]


def _last_change(folder: RunFolder, unfinished: Unfinished) -> float:
    """Return when a run last wrote anything, which stands for the end of one that failed or was killed."""
    own = [folder.path / name for name in ("failure.json", "metrics.jsonl", "provenance.json")]
    stamps = filter(None, map(change_stamp, [*own, folder.log, *unfinished.logs]))
    return max((nanoseconds / 1e9 for nanoseconds, _ in stamps), default=0)


def _failure_log(folder: RunFolder, unfinished: Unfinished) -> str:
    """Return a failed run's cause and traceback, and the ends of its logs."""
    failure = folder.read_failure() or {}
    error = f"{unfinished.cause or ''}\n\n{failure.get('traceback', '')}".strip()
    parts = [error[-_LONGEST_ERROR:]]
    for path in unfinished.logs[-_MOST_LOGS:]:
        with suppress(OSError), path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(0, size - _LOG_BYTES))
            end = file.read(_LOG_BYTES)
            if size > _LOG_BYTES:
                # A line that is cut may begin in the middle of a password.
                end = b"[...]\n" + end.partition(b"\n")[2]
            parts.append(f"==> {path.name} <==\n{end.decode(errors='replace')}")
    return without_credentials("\n\n".join(parts))
