"""What MLflow should hold for one run, worked out from its folder.

Four tags keep the collector's own state. `wsd.id` is our run id, `wsd.logged` says which metric points MLflow has,
`wsd.created` orders the copies of a run, and `wsd.state` marks a sweep that was copied whole.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from harness.core.files import digest
from harness.reporting.records import RunRecord
from harness.runs.filters import value_text
from harness.runs.results import RunFolder

ID_TAG, LOGGED_TAG, CREATED_TAG, STATE_TAG = "wsd.id", "wsd.logged", "wsd.created", "wsd.state"
_KEYS_TAG = "wsd.keys"  # lists the tags that are ours, so that any other is known to be a user's
_UNLISTED_KEYS = "run code device precision failure members selected dev_sets"  # ours on a run without that list
# MLflow shows a metric's last point as its value. The last epoch need not be the kept one, so `dev_f1` is no curve.
_CURVE_NAMES = {"dev_f1": "dev_f1_by_epoch"}
_COSTS = ("train_seconds", "tokens", "operations", "device_hours", "peak_memory_gb", "peak_gpu_memory_gb", "best_epoch")
_FACTS = ("code", "device", "precision")
_LONGEST_TEXT = 5000


class RunData(NamedTuple):
    """The status, times, parameters, tags and metrics that an MLflow run should have."""

    status: str
    started_ms: int
    ended_ms: int | None
    params: dict[str, str]
    tags: dict[str, str]
    points: list[tuple[str, float, int]]  # name, value and step, in the order in which they were measured

    def logged_tag(self, count: int) -> str:
        """Return the value of `wsd.logged` after `count` points: a hash of what MLflow cannot change later."""
        return f"{count} {digest(self.started_ms, self.params, self.points[:count])}"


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
    return {key: value for key, value in tags.items() if key not in ours and not key.startswith("wsd.")}


def run_data_of(record: RunRecord, folder: RunFolder) -> RunData | None:
    """Work out a run's data for MLflow. Return None if it has not started, or is an ensemble not yet made."""
    provenance = folder.read_provenance()
    failure = None if record.finished else folder.read_failure()
    tags = {"run": record.run} | record.tags | {key: str(provenance[key]) for key in _FACTS if key in provenance}
    if record.finished:
        status, ended = "FINISHED", provenance.get("finished")
    elif failure:
        status, ended = "FAILED", (folder.path / "failure.json").stat().st_mtime
        tags["failure"] = failure["cause"]
    elif provenance and "members" not in record.tags:
        status, ended = "RUNNING", None
    else:
        return None
    tags |= {_KEYS_TAG: " ".join(tags), ID_TAG: record.run, "mlflow.runName": record.name[:250]}
    points: list[tuple[str, float | None, float]] = []
    for point in folder.read_metrics():
        points += [(_CURVE_NAMES.get(key, key), value, point["step"]) for key, value in point.items()]
    costs = {key: provenance[key] for key in _COSTS if record.finished and key in provenance}
    points += [(key, value, 0) for key, value in (costs | record.figures | {"dev_f1": record.dev_f1}).items()]
    points += [(key, value, step) for key, values in record.curves.items() for step, value in enumerate(values, 1)]
    names = {key: re.sub(r"[^\w ./-]|(?<=/)\.", "_", key)[:250] for key in {key for key, _, _ in points} - {"step"}}
    return RunData(
        status,
        int(1000 * provenance.get("started", ended or 0)),
        int(1000 * ended) if ended else None,
        {key: value_text(value)[:_LONGEST_TEXT] for key, value in record.settings.items()},
        {key: value[:_LONGEST_TEXT] for key, value in tags.items()},
        [
            (names[key], float(value), int(step))
            for key, value, step in points
            if key in names and value is not None and math.isfinite(value)
        ],
    )
