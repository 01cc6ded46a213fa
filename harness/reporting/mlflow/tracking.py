"""Where MLflow keeps its data, and the cheap check of whether it is behind. The copying is in `collector`."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from harness.core.files import digest
from harness.core.locks import lock
from harness.reporting.mlflow.database import Damaged, query, require_locks, sole_writer
from harness.reporting.records import ReportSummary
from harness.reporting.report import change_stamp
from harness.runs.results import Results

Progress = Callable[[Sequence[Any]], Iterable[Any]]  # goes through the runs that are added, and may show how far it is

STATE_TAG = "wsd.state"
_HAS_STATE = "SELECT 1 FROM tags JOIN runs USING (run_uuid) WHERE key = ? AND value = ? AND lifecycle_stage = 'active'"
_ARTIFACTS = "mlflow.artifacts"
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


def team_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def without_credentials(text: str) -> str:
    """MLflow's errors quote its address, which may hold a password, and they end up in jobs' logs."""
    return re.sub(r"://\S{1,2000}@", "://***@", text)


def database_path(results: Results) -> Path:
    return Path(os.environ.get("WSD_MLFLOW_DB") or results.path / "mlflow.db").expanduser().resolve()


def sqlite_uri(path: Path) -> str:
    """SQLAlchemy decodes the path only from version 2.1 on, so spaces and accents are left as they are."""
    return "sqlite:///" + str(path).replace("%", "%25").replace("?", "%3F")


def database_uri(results: Results) -> str:
    return sqlite_uri(database_path(results))


def artifacts_uri(results: Results) -> str:
    return database_path(results).with_name(_ARTIFACTS).as_uri()


def check_database(results: Results) -> None:
    """Refuses a place where MLflow's server would wait for ever."""
    if team_uri() is None:
        require_locks(database_path(results))


def collect(
    name: str, written: ReportSummary, results: Results, *, database: bool = True, progress: Progress = iter
) -> str | None:
    """Brings a sweep's experiment up to date, and says if the database had to be rebuilt for that.

    Without `database`, SQLite is never opened.
    """
    uri = team_uri()
    if not database and (uri is None or uri.startswith("sqlite:")):
        return None
    curves = [change_stamp(results.run(record.run).path / "metrics.jsonl") for record in written.records]
    # Another version of MLflow may refuse the database, and only opening it shows that.
    state = digest(name, written.state, written.files, curves, version("mlflow"))

    def copy() -> None:
        from harness.reporting.mlflow.collector import Collector

        Collector(name, results).collect(written, state, progress)

    if uri:
        _configure_mlflow()
        with lock(results.path / "mlflow.lock"):
            copy()
        return None
    require_locks(path := database_path(results))
    if _rows(results, _HAS_STATE, STATE_TAG, state) and not _must_start_afresh(results):
        return None
    _configure_mlflow()
    with sole_writer(path):
        return _copy_or_rebuild(copy, results)


def _configure_mlflow() -> None:
    for variable, value in MLFLOW_DEFAULTS.items():
        os.environ.setdefault(variable, value)


def _copy_or_rebuild(copy: Callable[[], None], results: Results) -> str | None:
    from harness.reporting.mlflow.rebuilding import rebuild

    if _must_start_afresh(results):
        news = rebuild(results)
    else:
        try:
            copy()
            return None
        except Exception:
            # MLflow's errors do not say whether the file is at fault, so the file is examined.
            if not (news := rebuild(results, unless_sound=True)):
                raise
    copy()
    return news


def _must_start_afresh(results: Results) -> bool:
    """Whether the database is empty or unreadable, or was moved: MLflow fixes the artifacts' place for good."""
    try:
        places = query(database_path(results), "SELECT artifact_location FROM experiments")
    except Damaged:
        return True
    return any(str(place).endswith(f"/{_ARTIFACTS}") and place != artifacts_uri(results) for (place,) in places)


def experiment_pages(results: Results) -> dict[str, str]:
    """For each sweep, the address of its runs in MLflow's pages, which otherwise open on their tools for chat bots."""
    rows = _rows(results, "SELECT name, experiment_id FROM experiments WHERE lifecycle_stage = 'active'")
    sweeps = results.sweep_names()
    return {
        name: f"/#/experiments/{number}/runs?workflowType=machine_learning" for name, number in rows if name in sweeps
    }


def _rows(results: Results, statement: str, *values: str) -> list[Any]:
    """Asked in SQL, since importing MLflow takes seconds. No rows if in doubt, which leaves it to the collector."""
    try:
        return query(database_path(results), statement, *values)
    except (Damaged, sqlite3.Error):
        return []
