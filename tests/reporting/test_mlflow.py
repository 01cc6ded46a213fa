import os
import tempfile
import time
from pathlib import Path

import pytest

from harness.reporting.mlflow.locations import database_uri
from harness.reporting.mlflow.run_data import CREATED_TAG, NOTE_TAG, OWN_NOTE_TAG
from launchers.publishing import try_to_collect
from launchers.state.claims import Claim, Owner

GRID = {"method": ["sent-cls", "token-cls"], "seed": [1, 2], "test": ["sample-test", "sample-dev"]}
PAIR = {"name": "pair", "members": {"method": ["sent-cls", "token-cls"]}, "per": "seed"}


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")


def start(lab, name="study"):
    """Three finished runs with curves, one ensemble, and a failed run."""
    lab.plan(GRID, ensembles=[PAIR], name=name).finish(
        only=lambda run: (run["method"], run["seed"]) != ("token-cls", 2)
    )
    failed = lab.run_folder(method="token-cls", seed=2)
    failed.write_failure("Out of memory", "Traceback: in forward")
    failed.log.write_text("An early line\n" + "A step\n" * 50_000 + "Fetching https://ann:s3cret@hub/model\n")
    folder = lab.run_folder(method="sent-cls", seed=1)
    folder.rewind_metrics(0)
    for point in ({"step": 1, "loss": 0.9}, {"step": 2, "loss": 0.5}, {"step": 2, "epoch": 1, "dev_f1": 40.0}):
        folder.append_metrics(point)
    return lab


def update(lab):
    lab.report()
    assert try_to_collect(lab.sweep, lab.summary, lab.results) is None


def tracked(uri, name, sweep="study"):
    """A client, and the MLflow run with that name."""
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    [run] = client.search_runs([client.get_experiment_by_name(sweep).experiment_id], f"run_name = '{name}'")
    return client, run


def artifact(uri, name, path, sweep="study"):
    client, run = tracked(uri, name, sweep)
    with tempfile.TemporaryDirectory() as folder:
        return Path(client.download_artifacts(run.info.run_id, path, folder)).read_text()


def write_error_page(lab):
    lab.path("errors").mkdir(exist_ok=True)
    lab.path("errors/index.html").write_text("<p>A sentence of the corpus")


def held(uri, name="study"):
    """By run name: all that MLflow holds, apart from its own ids."""
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    if (experiment := client.get_experiment_by_name(name)) is None:
        return {}
    runs = client.search_runs([experiment.experiment_id])
    assert len({run.info.run_name for run in runs}) == len(runs)
    with_ids = (CREATED_TAG, NOTE_TAG, OWN_NOTE_TAG)
    return {
        run.info.run_name: {
            "status": run.info.status,
            "params": run.data.params,
            "tags": {key: value for key, value in run.data.tags.items() if key not in with_ids},
            "latest": run.data.metrics,
            "points": {
                key: sorted((point.step, point.value) for point in client.get_metric_history(run.info.run_id, key))
                for key in run.data.metrics
            },
            "files": [file.path for file in client.list_artifacts(run.info.run_id)],
        }
        for run in runs
    }


def test_mlflow_follows_the_run_folders_and_can_be_rebuilt(lab):
    uri = database_uri(lab.results)
    update(start(lab))
    first = held(uri)
    f1 = {(run["tags"].get("run"), key): value for run in first.values() for key, value in run["latest"].items()}
    assert all(f1[row["run"], f"f1/{row['dataset']}"] == float(row["f1"]) for row in lab.scores())
    assert first["sent-cls seed=1"]["points"]["loss"] == [(1, 0.9), (2, 0.5)]
    assert first["pair seed=1"]["params"].items() >= {"combine": "logit-sum", "seed": "1"}.items()
    assert (first["token-cls seed=2"]["status"], "pair seed=2" in first) == ("FAILED", False)
    assert {"figures", "tables", "report.html", "scores.csv"} <= set(first["summary"]["files"])
    update(lab)
    assert held(uri) == first

    assert first["token-cls seed=2"]["tags"]["failure"] == "Out of memory"
    log = artifact(uri, "token-cls seed=2", "log.txt")
    assert log.startswith("Out of memory\n\nTraceback: in forward") and log.endswith("https://***@hub/model\n")
    assert "An early line" not in log and len(log) < 21_000

    # The failed run starts again, goes on, is killed and rewound, and finishes.
    client, run = tracked(uri, "token-cls seed=2")
    client.set_tag(run.info.run_id, NOTE_TAG, "Try a smaller batch")
    folder = lab.run_folder(method="token-cls", seed=2)
    claim = Claim.latest(folder).take_over(Owner.me("study"))
    folder.clear_failure()
    folder.update_provenance({"started": time.time()})
    for step in (1, 2):
        folder.append_metrics({"step": step, "loss": 1.0})
        update(lab)
    running = held(uri)["token-cls seed=2"]
    assert (running["status"], running["points"]["loss"]) == ("RUNNING", [(1, 1), (2, 1)])
    assert running["files"] == [] and "failure" not in running["tags"]
    claim.take_over(Owner.me("study")._replace(born=-1))  # by a process that is gone
    update(lab)
    killed = held(uri)["token-cls seed=2"]
    assert (killed["status"], killed["tags"]["state"]) == ("KILLED", "stopped")
    folder.rewind_metrics(1)
    folder.append_metrics({"step": 2, "loss": 0.25})
    update(lab.finish(only=lambda run: (run["method"], run["seed"]) == ("token-cls", 2)))
    last = held(uri)
    assert last["token-cls seed=2"]["points"]["loss"] == [(1, 1), (2, 0.25)] and len(last) == 7
    assert tracked(uri, "token-cls seed=2")[1].data.tags[NOTE_TAG] == "Try a smaller batch"
    (lab.results.path / "mlflow.db").unlink()
    update(lab)
    assert held(uri) == last


def test_a_log_and_an_error_page_come_and_go_in_place(lab):
    uri = database_uri(lab.results)
    start(lab)
    folder = lab.run_folder(method="token-cls", seed=2)
    folder.update_provenance({"started": time.time()})
    write_error_page(lab)
    update(lab)
    before = [tracked(uri, name)[1].info.run_id for name in ("summary", "token-cls seed=2")]
    tags = tracked(uri, "summary")[1].data.tags
    assert tags["report"] == str(lab.path("report.html"))
    assert all(f"{before[0]}/artifacts/{path})" in tags[NOTE_TAG] for path in ("report.html", "errors/index.html"))
    assert artifact(uri, "summary", "errors/index.html") == lab.read("errors/index.html")

    lab.path("errors/index.html").unlink()
    folder.clear_failure()
    update(lab)
    assert [tracked(uri, name)[1].info.run_id for name in ("summary", "token-cls seed=2")] == before
    tags = tracked(uri, "summary")[1].data.tags
    assert "errors" not in tags and "error analysis" not in tags[NOTE_TAG]
    names = {path.name for path in lab.results.path.glob("mlflow.artifacts/**/*")}
    assert "report.html" in names and not names & {"index.html", "log.txt"}


def test_without_mlflow_the_report_is_still_written(lab, wsd, tmp_path):
    (tmp_path / "absent").mkdir()
    (tmp_path / "absent/mlflow.py").write_text("raise ModuleNotFoundError(\"No module named 'mlflow'\")")
    start(lab).report()
    done = wsd("report", "study", env={"PYTHONPATH": f"{tmp_path / 'absent'}{os.pathsep}{os.environ['PYTHONPATH']}"})
    assert "MLflow was not updated" in done.stderr and "sent-cls" in done.stdout
