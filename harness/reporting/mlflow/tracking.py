"""Bringing MLflow up to date with a report. MLflow itself is imported only when there is something to copy."""

import os
import sqlite3
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any

from harness.core.files import digest
from harness.core.locks import lock
from harness.reporting.error_page_location import error_page_path
from harness.reporting.mlflow.database import Damaged, query, require_locks, sole_writer
from harness.reporting.mlflow.locations import ARTIFACTS_FOLDER, artifacts_uri, database_path, team_uri
from harness.reporting.mlflow.run_data import STATE_TAG, Progress, Unfinished
from harness.reporting.mlflow.views import RUNS_VIEW, VIEW_TAG, runs_page
from harness.reporting.records import ReportSummary
from harness.reporting.report import change_stamp
from harness.runs.results import Results

_HAS_STATE = "SELECT 1 FROM tags JOIN runs USING (run_uuid) WHERE key = ? AND value = ? AND lifecycle_stage = 'active'"
_EXPERIMENTS = """
    SELECT name, experiment_id, experiment_id IN (SELECT experiment_id FROM experiment_tags WHERE key = ?)
    FROM experiments WHERE lifecycle_stage = 'active'
"""
# Set before MLflow is imported. Its own defaults send telemetry, and wait four minutes for a server that is down.
MLFLOW_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # A connection that is kept would go on using a database that has been deleted.
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",
}


def check_database(results: Results) -> None:
    """Refuse a database on a file system without locks, where MLflow's server would wait for ever."""
    if team_uri() is None:
        require_locks(database_path(results))


def collect(
    name: str,
    summary: ReportSummary,
    results: Results,
    unfinished: Mapping[str, Unfinished],
    *,
    database: bool = True,
    progress: Progress = iter,
) -> str | None:
    """Bring the sweep's MLflow experiment up to date. Return a message if the database had to be rebuilt for that.

    `unfinished` holds, by run id, the state of the runs that have been started and have not finished.
    With `database=False`, only a team's server is updated and SQLite is never opened.
    """
    uri = team_uri()
    if not database and (uri is None or uri.startswith("sqlite:")):
        return None
    for variable, value in MLFLOW_DEFAULTS.items():
        os.environ.setdefault(variable, value)
    curves = [change_stamp(results.run(record.run).path / "metrics.jsonl") for record in summary.records]
    states = {run: (each.state, each.cause, list(map(change_stamp, each.logs))) for run, each in unfinished.items()}
    error_page = change_stamp(error_page_path(name, results))
    # Another version of MLflow may refuse the database, and only opening it shows that.
    state = digest(name, summary.state, summary.files, curves, states, error_page, version("mlflow"))

    def copy() -> None:
        from harness.reporting.mlflow.collector import Collector

        Collector(name, results).collect(summary, unfinished, state, progress)

    if uri:
        with lock(results.path / "mlflow.lock"):
            copy()
        return None
    require_locks(path := database_path(results))
    if _query_or_empty(results, _HAS_STATE, STATE_TAG, state) and not _needs_rebuilding(results):
        return None
    with sole_writer(path):
        return _copy_or_rebuild(copy, results)


def _copy_or_rebuild(copy: Callable[[], None], results: Results) -> str | None:
    """Call `copy`, rebuilding the database if it is unusable. Return the message about any rebuilding."""
    from harness.reporting.mlflow.rebuilding import rebuild

    if _needs_rebuilding(results):
        message = rebuild(results)
    else:
        try:
            copy()
            return None
        except Exception:
            # MLflow's errors do not say whether the file is at fault, so the file is examined.
            if not (message := rebuild(results, unless_sound=True)):
                raise
    copy()
    return message


def _needs_rebuilding(results: Results) -> bool:
    """Whether the database is empty or unreadable, or was moved: MLflow fixes the artifacts' place for good."""
    try:
        locations = query(database_path(results), "SELECT artifact_location FROM experiments")
    except Damaged:
        return True
    ours = {location for (location,) in locations if str(location).endswith(f"/{ARTIFACTS_FOLDER}")}
    return any(location != artifacts_uri(results) for location in ours)


def experiment_pages(results: Results) -> dict[str, str]:
    """Return the address of each sweep's table of runs, in its saved view unless a user has deleted that."""
    rows = _query_or_empty(results, _EXPERIMENTS, VIEW_TAG + RUNS_VIEW)
    sweeps = results.sweep_names()
    return {
        name: runs_page(number, RUNS_VIEW if has_view else None) for name, number, has_view in rows if name in sweeps
    }


def _query_or_empty(results: Results, statement: str, *values: str) -> list[Any]:
    """Query SQLite directly, since importing MLflow takes seconds. Errors give no rows, and are left to `Collector`."""
    try:
        return query(database_path(results), statement, *values)
    except (Damaged, sqlite3.Error):
        return []
