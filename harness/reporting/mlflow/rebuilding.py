"""Starting MLflow's database afresh, with the notes and tags that users typed into the old one."""

import tempfile
from collections import defaultdict
from pathlib import Path

from mlflow import MlflowClient

from harness.core.errors import InputError
from harness.reporting.mlflow import database
from harness.reporting.mlflow.run_data import CREATED_TAG, ID_TAG, users_tags
from harness.reporting.mlflow.tracking import artifacts_uri, database_path, sqlite_uri
from harness.runs.results import Results

Tags = dict[str, str]
_OTHERS_RUNS = """
    SELECT 1 FROM runs WHERE lifecycle_stage = 'active' AND run_uuid NOT IN (SELECT run_uuid FROM tags WHERE key = ?)
"""
_EXPERIMENT_TAGS = "SELECT name, key, value FROM experiment_tags JOIN experiments USING (experiment_id)"
_RUN_TAGS = """
    SELECT experiments.name, run_uuid, runs.lifecycle_stage = 'active', key, value
    FROM tags JOIN runs USING (run_uuid) JOIN experiments USING (experiment_id)
"""


def rebuild(results: Results, *, unless_sound: bool = False) -> str | None:
    """Leaves a database with notes and no results, for collecting to fill. Says so, if there was one before.

    The new one is made elsewhere and put in place whole, since MLflow cannot finish a schema that it was stopped in.
    """
    path = database_path(results)
    with tempfile.TemporaryDirectory() as folder:
        fresh = Path(folder, "mlflow.db")
        client = MlflowClient(sqlite_uri(fresh))
        client.search_experiments()  # makes the schema
        if unless_sound and database.is_sound(path, fresh):
            return None
        if database.surviving_rows(path, _OTHERS_RUNS, ID_TAG):
            raise InputError(
                f"{path} needs rebuilding, but also holds runs that wsd did not write. "
                "Move it away, or set WSD_MLFLOW_DB to a new file."
            )
        _copy_notes(path, client, artifacts_uri(results))
        old = database.keep_copy(path) if path.stat().st_size else None
        database.replace_content(path, fresh)
    if old is None:
        return None
    return f"{path} was moved, damaged or from another MLflow, and has been rebuilt. The old one is {old.name}."


def _copy_notes(old: Path, client: MlflowClient, artifacts: str) -> None:
    """A run's notes go to a deleted run with its id, where the collector looks for them."""
    of_experiments, of_runs = _experiments_notes(old), _runs_notes(old)
    for name in of_experiments.keys() | of_runs.keys():
        known = client.get_experiment_by_name(name)
        experiment = known.experiment_id if known else client.create_experiment(name, artifacts)
        for key, value in of_experiments.get(name, {}).items():
            client.set_experiment_tag(experiment, key, value)
        for run_id, notes in of_runs.get(name, {}).items():
            client.delete_run(client.create_run(experiment, tags=notes | {ID_TAG: run_id}).info.run_id)


def _experiments_notes(path: Path) -> dict[str, Tags]:
    found: dict[str, Tags] = defaultdict(dict)
    for name, key, value in database.surviving_rows(path, _EXPERIMENT_TAGS):
        found[name][key] = value
    return found


def _runs_notes(path: Path) -> dict[str, dict[str, Tags]]:
    """By experiment and by our id. A run that was replaced has handed its notes on, so its latest copy counts."""
    copies: dict[tuple[str, str, bool], Tags] = defaultdict(dict)
    for name, uuid, active, key, value in database.surviving_rows(path, _RUN_TAGS):
        copies[name, uuid, active][key] = value
    by_age = sorted(copies.items(), key=lambda copy: (copy[0][2], copy[1].get(CREATED_TAG, "")))
    latest = {(name, tags[ID_TAG]): users_tags(tags) for (name, _, _), tags in by_age if ID_TAG in tags}
    found: dict[str, dict[str, Tags]] = defaultdict(dict)
    for (name, run_id), notes in latest.items():
        if notes:
            found[name][run_id] = notes
    return found
