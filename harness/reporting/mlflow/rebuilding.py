"""Starting MLflow's database afresh, with the notes and tags that users typed into the old one."""

import tempfile
from collections import defaultdict
from pathlib import Path

from mlflow import MlflowClient

from harness.core.errors import InputError
from harness.reporting.mlflow import database
from harness.reporting.mlflow.locations import artifacts_uri, database_path, sqlite_uri
from harness.reporting.mlflow.run_data import ID_TAG, RunCopy, latest_copies, users_tags
from harness.runs.results import Results

_OTHERS_RUNS = """
    SELECT 1 FROM runs WHERE lifecycle_stage = 'active' AND run_uuid NOT IN (SELECT run_uuid FROM tags WHERE key = ?)
"""
_EXPERIMENT_TAGS = "SELECT name, key, value FROM experiment_tags JOIN experiments USING (experiment_id)"
_RUN_TAGS = """
    SELECT experiments.name, run_uuid, runs.lifecycle_stage = 'active', key, value
    FROM tags JOIN runs USING (run_uuid) JOIN experiments USING (experiment_id)
"""


def rebuild(results: Results, *, unless_sound: bool = False) -> str | None:
    """Replace the database with one that holds only users' notes. Return a message if there was an old one.

    With `unless_sound`, an undamaged database is left alone. The new one is made elsewhere and put in place whole,
    since MLflow cannot finish creating a schema after an interruption.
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
    """Copy users' notes and tags. Those of a run go to a deleted run with its id, where the collector finds them."""

    def experiment_id(name: str) -> str:
        known = client.get_experiment_by_name(name)
        return known.experiment_id if known else client.create_experiment(name, artifacts)

    for name, key, value in database.surviving_rows(old, _EXPERIMENT_TAGS):
        client.set_experiment_tag(experiment_id(name), key, value)
    by_experiment: dict[str, dict[str, RunCopy]] = defaultdict(dict)
    for name, uuid, active, key, value in database.surviving_rows(old, _RUN_TAGS):
        copy = by_experiment[name].setdefault(uuid, RunCopy(uuid, active, {}))
        copy.tags[key] = value
    for name, copies in by_experiment.items():
        for run_id, copy in latest_copies(copies.values()).items():
            if notes := users_tags(copy.tags):
                run = client.create_run(experiment_id(name), tags=notes | {ID_TAG: run_id})
                client.delete_run(run.info.run_id)
