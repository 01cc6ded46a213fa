import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request

import psutil
import pytest

from harness.reporting.tracked import CREATED_TAG
from harness.reporting.tracking import collect, database_uri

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
    lab.run_folder(method="token-cls", seed=2).write_failure("Out of memory", "")
    folder = lab.run_folder(method="sent-cls", seed=1)
    folder.rewind_metrics(0)
    for point in ({"step": 1, "loss": 0.9}, {"step": 2, "loss": 0.5}, {"step": 2, "epoch": 1, "dev_f1": 40.0}):
        folder.append_metrics(point)
    return lab


def update(lab):
    lab.report()
    collect(lab.sweep.name, lab.written, lab.results)


def held(uri, name="study"):
    """By run name: all that MLflow holds, apart from its own ids."""
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    if (experiment := client.get_experiment_by_name(name)) is None:
        return {}
    runs = client.search_runs([experiment.experiment_id])
    assert len({run.info.run_name for run in runs}) == len(runs)
    return {
        run.info.run_name: {
            "status": run.info.status,
            "params": run.data.params,
            "tags": {key: value for key, value in run.data.tags.items() if key != CREATED_TAG},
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

    # The failed run starts again, goes on, is killed and rewound, and finishes.
    folder = lab.run_folder(method="token-cls", seed=2)
    folder.clear_failure()
    folder.update_provenance({"started": time.time()})
    for step in (1, 2):
        folder.append_metrics({"step": step, "loss": 1.0})
        update(lab)
    running = held(uri)["token-cls seed=2"]
    assert (running["status"], running["points"]["loss"]) == ("RUNNING", [(1, 1), (2, 1)])
    folder.rewind_metrics(1)
    folder.append_metrics({"step": 2, "loss": 0.25})
    update(lab.finish(only=lambda run: (run["method"], run["seed"]) == ("token-cls", 2)))
    last = held(uri)
    assert last["token-cls seed=2"]["points"]["loss"] == [(1, 1), (2, 0.25)] and len(last) == 7
    (lab.results.path / "mlflow.db").unlink()
    update(lab)
    assert held(uri) == last


def test_without_mlflow_the_report_is_still_written(lab, wsd, tmp_path):
    (tmp_path / "absent").mkdir()
    (tmp_path / "absent/mlflow.py").write_text("raise ModuleNotFoundError(\"No module named 'mlflow'\")")
    start(lab).report()
    done = wsd("report", "study", env={"PYTHONPATH": f"{tmp_path / 'absent'}{os.pathsep}{os.environ['PYTHONPATH']}"})
    assert "MLflow was not updated" in done.stderr and "sent-cls" in done.stdout


@pytest.fixture(scope="module")
def served(shared_lab):
    """The address of a real `wsd ui`."""
    start(shared_lab).report()
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [sys.executable, "-m", "launchers", "ui", "--port", str(port)]
    with subprocess.Popen(command, cwd=shared_lab.folder, stderr=subprocess.PIPE, text=True) as ui:
        try:
            assert f"http://127.0.0.1:{port}" in ui.stderr.readline()
            shared_lab.link = ui.stderr.readline().removeprefix("study: ").strip()
            yield f"http://127.0.0.1:{port}"
        finally:
            ui.send_signal(signal.SIGINT)
    assert ui.returncode == 0
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.1", port)) != 0


def test_the_ui_listens_on_loopback_only_and_sends_no_telemetry(served):
    port = int(served.rpartition(":")[2])
    listening = [each.laddr for each in psutil.net_connections() if each.status == "LISTEN" and each.laddr.port == port]
    assert {address.ip for address in listening} == {"127.0.0.1"}
    with urllib.request.urlopen(f"{served}/ajax-api/3.0/mlflow/ui-telemetry") as answer:
        assert json.load(answer)["disable_ui_telemetry"] is True


def test_the_ui_keeps_collecting(served, shared_lab):
    shared_lab.run_folder(method="sent-cls", seed=2).append_metrics({"step": 7, "loss": 0.125})
    for _ in range(60):
        if "loss" in held(served)["sent-cls seed=2"]["latest"]:
            break
        time.sleep(2)
    assert held(served)["sent-cls seed=2"]["points"]["loss"] == [(7, 0.125)]


def test_a_teams_server_catches_up_after_being_down(served, shared_lab, lab, wsd):
    shutil.copytree(shared_lab.results.path / "runs", lab.results.path / "runs")
    lab.plan(GRID, ensembles=[PAIR], name="team").report()
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        address = f"http://ann:s3cret@127.0.0.1:{down.getsockname()[1]}"
        done = wsd("report", "team", env={"MLFLOW_TRACKING_URI": address})
    assert "s3cret" not in done.stderr
    assert "MLflow was not updated" in done.stderr and "sent-cls" in done.stdout
    assert "not updated" not in wsd("report", "team", env={"MLFLOW_TRACKING_URI": served}).stderr
    assert not (lab.results.path / "mlflow.db").exists()

    theirs, ours = held(served, "team"), held(served)
    assert theirs.keys() == ours.keys()
    assert all(theirs[name] == ours[name] for name in ("sent-cls seed=1", "pair seed=1"))


@pytest.mark.browser
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")
def test_two_runs_are_compared_in_a_browser(served, shared_lab):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1600, "height": 1400})
        page.set_default_timeout(90_000)
        # MLflow's chat assistant is no part of this, and would look for a model server.
        page.route(
            lambda address: not address.startswith(served) or "/assistant" in address, lambda route: route.abort()
        )
        page.goto(shared_lab.link)
        for name in ("sent-cls seed=1", "token-cls seed=1"):
            page.get_by_role("row").filter(has_text=name).get_by_role("checkbox").first.click()
        page.get_by_role("button", name="Compare", exact=True).click()
        for row in shared_lab.scores(seed="1"):
            if row["method"] != "pair":
                name = page.get_by_role("link", name=f"f1/{row['dataset']}").bounding_box()
                figures = page.get_by_text(f"{round(float(row['f1']), 2):g}", exact=True).all()
                # The page's table is built of columns, so a line is known by its height on the page.
                assert any(box and abs(box["y"] - name["y"]) < 12 for box in (each.bounding_box() for each in figures))
        browser.close()
