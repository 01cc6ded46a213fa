"""What MLflow should hold for one run, worked out from its folder."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from harness.core.files import digest
from harness.reporting.records import RunRecord
from harness.runs.filters import value_text
from harness.runs.results import RunFolder

ID_TAG, LOGGED_TAG, CREATED_TAG = "wsd.id", "wsd.logged", "wsd.created"
_KEYS_TAG = "wsd.keys"  # lists the tags that are ours, so that any other is known to be a user's
_UNLISTED_KEYS = "run code device precision failure members selected dev_sets"  # ours on a run without that list
# MLflow shows a metric's last point as its value. The last epoch need not be the kept one, so `dev_f1` is no curve.
_CURVE_NAMES = {"dev_f1": "dev_f1_by_epoch"}
_COSTS = ("train_seconds", "tokens", "operations", "device_hours", "peak_memory_gb", "peak_gpu_memory_gb", "best_epoch")
_FACTS = ("code", "device", "precision")
_LONGEST_TEXT = 5000


class Tracked(NamedTuple):
    status: str
    started_ms: int
    ended_ms: int | None
    params: dict[str, str]
    tags: dict[str, str]
    points: list[tuple[str, float, int]]  # name, value and step, in the order in which they were measured

    def logged(self, count: int) -> str:
        """Names what MLflow cannot change afterwards, up to a number of points."""
        return f"{count} {digest(self.started_ms, self.params, self.points[:count])}"


def own_keys(tags: Mapping[str, str]) -> set[str]:
    """Those of a run's tags that describe it, and that the collector wrote."""
    return set(tags.get(_KEYS_TAG, _UNLISTED_KEYS).split()) & tags.keys()


def users_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """What people typed into MLflow's pages: the run's description, and tags of their own."""
    ours = own_keys(tags) | {"mlflow.runName", "mlflow.user"}
    return {key: value for key, value in tags.items() if key not in ours and not key.startswith("wsd.")}


def tracked(record: RunRecord, folder: RunFolder) -> Tracked | None:
    """None for a run that has not started, and for an ensemble that is missing."""
    provenance, failure = folder.read_provenance(), None if record.finished else folder.read_failure()
    if not (record.finished or failure or (provenance and "members" not in record.tags)):
        return None
    tags = {"run": record.run} | record.tags | {key: str(provenance[key]) for key in _FACTS if key in provenance}
    tags |= {"failure": failure["cause"]} if failure else {}
    tags |= {_KEYS_TAG: " ".join(tags), ID_TAG: record.run, "mlflow.runName": record.name[:250]}
    points: list[tuple[str, float | None, float]] = [
        (_CURVE_NAMES.get(key, key), value, point["step"])
        for point in folder.read_metrics()
        for key, value in point.items()
    ]
    costs = {key: provenance[key] for key in _COSTS if record.finished and key in provenance}
    points += [(key, value, 0) for key, value in (costs | record.figures | {"dev_f1": record.dev_f1}).items()]
    points += [(key, value, step) for key, values in record.curves.items() for step, value in enumerate(values, 1)]
    names = {key: re.sub(r"[^\w ./-]|(?<=/)\.", "_", key)[:250] for key in {key for key, _, _ in points} - {"step"}}
    failed = (folder.path / "failure.json").stat().st_mtime if failure else None
    ended = provenance.get("finished") if record.finished else failed
    return Tracked(
        "FINISHED" if record.finished else "FAILED" if failure else "RUNNING",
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
