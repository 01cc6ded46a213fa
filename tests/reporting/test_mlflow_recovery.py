"""MLflow's database after interruptions, damage and moves, and in folders that are shared or cannot lock.

`mlflow-format-1.db.gz` is what version 0.2.1 wrote for `tests/usage/format-1`.
"""

import errno
import fcntl
import gzip
import json
import os
import shutil
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

import pytest

from harness.core.errors import InputError
from harness.core.locations import ROOT
from harness.reporting.mlflow.locations import artifacts_uri, database_path, database_uri
from harness.reporting.mlflow.tracking import MLFLOW_DEFAULTS, check_database, experiment_pages
from harness.reporting.records import ReportSummary
from harness.runs.analysis import Analysis
from harness.runs.results import Results
from harness.runs.spec import Sweep
from launchers.publishing import refresh_report, try_to_collect

NOTE = "mlflow.note.content"
NOTES = {NOTE: "Naïve, but 'good'", "verdict": "keep"}


@pytest.fixture(autouse=True)
def mlflow_defaults(monkeypatch):
    for variable, value in MLFLOW_DEFAULTS.items():
        monkeypatch.setenv(variable, value)


def client(results):
    from mlflow import MlflowClient

    return MlflowClient(database_uri(results))


def update(results):
    sweep = results.read_sweep("kept")
    return try_to_collect(sweep, refresh_report(sweep, results).summary, results)


def runs(results):
    found = client(results).search_runs([client(results).get_experiment_by_name("kept").experiment_id])
    by_name = {run.info.run_name.split()[0]: run for run in found}
    assert len(by_name) == len(found)
    return by_name


def sql(results, script):
    with closing(sqlite3.connect(database_path(results))) as connection:
        connection.executescript(script)


def change_a_curve(results, step):
    results.run("mfs-f20e911eb536").write_metrics([{"step": step, "loss": 0.5}])


def stored(folder):
    """The stored results folder with its stored database, as if it had been made in `folder`, and a user's notes."""
    shutil.copytree(ROOT / "tests/usage/format-1/results", folder, dirs_exist_ok=True)
    results = Results(folder)
    database_path(results).write_bytes(gzip.decompress(Path(__file__).with_name("mlflow-format-1.db.gz").read_bytes()))
    here = f"'file:///tmp/kept/results/mlflow.artifacts', '{artifacts_uri(results)}'"
    sql(results, f"UPDATE experiments SET artifact_location = replace(artifact_location, {here})")
    sql(results, f"UPDATE runs SET artifact_uri = replace(artifact_uri, {here})")
    # A process remembers where each run's artifacts are, so every test's summary needs an id of its own.
    ids = f"'{runs(results)['summary'].info.run_id}', '{uuid.uuid4().hex}'"
    for table, column in (("runs", "run_uuid"), ("runs", "artifact_uri"), ("tags", "run_uuid")):
        sql(results, f"UPDATE {table} SET {column} = replace({column}, {ids})")
    for name in ("mfs", "summary"):
        for key, value in NOTES.items():
            client(results).set_tag(runs(results)[name].info.run_id, key, value)
    client(results).set_experiment_tag(runs(results)["mfs"].info.experiment_id, NOTE, "For chapter 4")
    return results


@pytest.fixture
def results(tmp_path):
    return stored(tmp_path / "results")


def assert_whole(results, *, notes=True):
    held = runs(results)
    assert held.keys() == {"first-sense", "mfs", "sent-cls-ws", "vote", "summary"}
    assert held["mfs"].data.metrics["f1/sample-dev"] == pytest.approx(100 * 42 / 103)
    report = results.path / "mlflow.artifacts" / held["summary"].info.run_id / "artifacts"
    assert held["summary"].info.artifact_uri == report.as_uri()
    assert (report / "scores.csv").read_text() == (results.path / "kept/scores.csv").read_text()
    if notes:
        assert all(held[name].data.tags.items() >= NOTES.items() for name in ("mfs", "summary"))
        assert client(results).get_experiment_by_name("kept").tags[NOTE] == "For chapter 4"


def test_a_stored_database_is_continued_and_notes_follow_a_run_that_is_replaced(results):
    before = runs(results)["mfs"].info.run_id
    assert update(results) is None and runs(results)["mfs"].info.run_id == before
    assert runs(results)["mfs"].data.tags["system"] == "mfs"
    assert experiment_pages(results)["kept"].endswith("viewStateShareKey=wsd-runs")
    change_a_curve(results, 1)
    assert update(results) is None and runs(results)["mfs"].info.run_id != before
    assert_whole(results)
    client(results).delete_tag(runs(results)["mfs"].info.run_id, "verdict")
    change_a_curve(results, 3)
    client(results).delete_experiment(runs(results)["mfs"].info.experiment_id)
    assert update(results) is None and "verdict" not in runs(results)["mfs"].data.tags


@pytest.mark.parametrize(
    "script",
    [
        "UPDATE alembic_version SET version_num = 'from_the_future'",
        "DROP TABLE latest_metrics; DELETE FROM alembic_version; CREATE TABLE _alembic_tmp_metrics (key)",
    ],
    ids=["another version", "half a schema"],
)
def test_a_database_that_mlflow_refuses_is_rebuilt_under_an_open_reader(results, script, tmp_path):
    sql(results, script)
    # Under another name, since a process checks a database's schema only once.
    results.path.rename(tmp_path / "new")
    results = Results(tmp_path / "new")
    sql(results, f"UPDATE experiments SET artifact_location = '{artifacts_uri(results)}'")
    before = database_path(results).read_bytes()
    with closing(sqlite3.connect(database_path(results))) as reader:
        old = set(reader.execute("SELECT run_uuid FROM runs"))
        assert "has been rebuilt" in update(results)
        assert set(reader.execute("SELECT run_uuid FROM runs")).isdisjoint(old)
    assert_whole(results)
    assert (results.path / "mlflow.db.old").stat().st_size >= len(before) and update(results) is None


def test_an_upgrade_of_mlflow_is_noticed_although_no_run_has_changed(results, monkeypatch):
    update(results)
    opened = []
    monkeypatch.setattr(
        "harness.reporting.mlflow.collector.Collector.collect", lambda *arguments: opened.append(arguments)
    )
    update(results)
    assert not opened
    monkeypatch.setattr("harness.reporting.mlflow.tracking.version", lambda package: "99")
    update(results)
    assert opened


def test_a_file_that_is_cut_short_is_rebuilt(results):
    os.truncate(database_path(results), 60_000)
    assert "has been rebuilt" in update(results)
    assert_whole(results, notes=False)


def test_ctrl_c_at_any_stage_is_made_good(results, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    database_path(results).unlink()
    for stage in (
        "alembic.op.create_index",
        *(f"mlflow.MlflowClient.{name}" for name in ("log_batch", "log_artifact")),
    ):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(stage, interrupt)
            update(results)
    assert update(results) is None
    assert_whole(results, notes=False)


def test_a_copy_of_the_folder_gets_artifacts_of_its_own(results, tmp_path):
    def content():
        return {path: path.read_bytes() for path in results.path.rglob("*") if path.is_file()}

    update(results)
    before = content()
    copy = Results(shutil.copytree(results.path, tmp_path / "copy"))
    change_a_curve(copy, 1)
    assert "has been rebuilt" in update(copy)
    assert_whole(copy)
    assert content() == before


def test_a_table_that_has_left_the_report_leaves_mlflow(results):
    sweep = results.read_sweep("kept")
    table = {"tables": [{"name": "extra"}]}
    extended = sweep.model_copy(update={"analysis": type(sweep.analysis)(**dict(sweep.analysis) | table)})
    for version, listed in ((extended, True), (sweep, False)):
        results.write_sweep(version)
        assert update(results) is None
        files = client(results).list_artifacts(runs(results)["summary"].info.run_id, "tables")
        assert ("tables/extra.tex" in [file.path for file in files]) == listed
        assert bool(list(results.path.glob("mlflow.artifacts/**/extra.tex"))) == listed
    assert_whole(results)


def test_a_view_that_a_user_saved_or_saved_over_is_left_alone(results):
    update(results)
    experiment = client(results).get_experiment_by_name("kept")
    assert experiment.tags["mlflow.experimentKind"] == "custom_model_development"
    theirs = json.dumps({"name": "Mine", "createdAt": 1, "updatedAt": 2, "state": "{}"})
    keys = [f"mlflow.sharedViewState.{key}" for key in ("1a2b", "wsd-systems")]
    for key in keys:
        client(results).set_experiment_tag(experiment.experiment_id, key, theirs)
    client(results).delete_experiment_tag(experiment.experiment_id, "mlflow.sharedViewState.wsd-runs")
    assert "viewStateShareKey" not in experiment_pages(results)["kept"]
    change_a_curve(results, 1)
    assert update(results) is None and "viewStateShareKey" in experiment_pages(results)["kept"]
    assert [client(results).get_experiment_by_name("kept").tags[key] for key in keys] == [theirs, theirs]


def test_a_database_with_other_peoples_runs_is_never_rebuilt(results, tmp_path):
    client(results).create_run("0", run_name="mine")
    copy = Results(shutil.copytree(results.path, tmp_path / "copy"))
    assert "runs that wsd did not write" in update(copy)
    assert database_path(copy).read_bytes() == database_path(results).read_bytes()


@pytest.mark.parametrize("call", ["lockf", "flock"])
@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS, 524])
def test_where_locks_fail_one_line_says_what_to_do(tmp_path, monkeypatch, call, number):
    def refuse(*arguments):
        raise OSError(number, "No locks")

    monkeypatch.setattr(fcntl, call, refuse)
    summary = ReportSummary(state="", files={}, records=[], header=[], rows=[], text_columns=0, notes=[])
    said = try_to_collect(Sweep(name="kept", runs=(), analysis=Analysis()), summary, Results(tmp_path))
    assert "Set WSD_MLFLOW_DB to a file on a local disk" in said and "\n" not in said
    assert (tmp_path / "mlflow.db").read_bytes() == b""
    if call == "lockf":
        with pytest.raises(InputError, match="WSD_MLFLOW_DB"):
            check_database(Results(tmp_path))
