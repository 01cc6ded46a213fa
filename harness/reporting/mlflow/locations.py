"""Where MLflow keeps its data: on a team's server, or in a SQLite file with a folder of artifacts beside it."""

import os
from pathlib import Path

from harness.runs.results import Results

ARTIFACTS_FOLDER = "mlflow.artifacts"


def team_uri() -> str | None:
    """Return the address of the team's tracking server, or None if the local database is used."""
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def database_path(results: Results) -> Path:
    return Path(os.environ.get("WSD_MLFLOW_DB") or results.path / "mlflow.db").expanduser().resolve()


def sqlite_uri(path: Path) -> str:
    """Return a SQLite file's URI. Spaces and accents stay as they are, since SQLAlchemy before 2.1 decodes none."""
    return "sqlite:///" + str(path).replace("%", "%25").replace("?", "%3F")


def database_uri(results: Results) -> str:
    return sqlite_uri(database_path(results))


def artifacts_uri(results: Results) -> str:
    return database_path(results).with_name(ARTIFACTS_FOLDER).as_uri()
