"""What MLflow is given to show: names, marks, curves and saved views. None of it needs MLflow itself."""

import base64
import json
import re
import zlib
from statistics import fmean

import pytest

from harness.evaluation.study import Study
from harness.planning.entries import grouped
from harness.reporting.mlflow.run_data import Unfinished, run_data_of
from harness.reporting.mlflow.views import Views
from harness.reporting.run_records import run_records

ALPHAS = [
    {"method": "sent-cls", "alpha": [None, 0.8], "seed": [3, 4]},
    {"method": "sent-cls", "bag": [1, 2, 3], "seed": 3},
    {"method": "mfs"},
]


def finish_alphas(lab):
    lab.plan(ALPHAS, defaults={"test": ["sample-test", "sample-dev"], "epochs": 2}, name="alphas").finish()
    folder = lab.run_folder(method="sent-cls", alpha=0.8, seed=3)
    folder.update_provenance({"steps": 4})
    lines = [{"step": 1, "loss": 0.9}, {"step": 2, "time": 2e9, "loss": 0.5}]
    folder.write_metrics([*lines, {"step": 2, "time": 2e9 + 1, "epoch": 1, "dev_f1": 40.0}])
    lab.report()
    return lab


def view_state(tag_value):
    return json.loads(zlib.decompress(base64.b64decode(json.loads(tag_value)["state"].removeprefix("deflate;"))))


def run_data(lab):
    return {record.run: run_data_of(record, lab.results.run(record.run)) for record in lab.summary.records}


def by_name(lab):
    return {run.tags["mlflow.runName"]: run for run in run_data(lab).values()}


@pytest.fixture(scope="module")
def alphas(shared_lab):
    return finish_alphas(shared_lab)


def test_seeds_and_bags_share_a_system_and_a_label_is_text_for_every_run(alphas):
    runs = by_name(alphas)
    assert grouped(runs, lambda name: runs[name].tags["system"]) == {
        "sent-cls": ["sent-cls seed=3", "sent-cls seed=4"],
        "sent-cls α=0.8": ["sent-cls α=0.8 seed=3", "sent-cls α=0.8 seed=4"],
        "sent-cls bags": ["sent-cls bag=1", "sent-cls bag=2", "sent-cls bag=3"],
        "mfs": ["mfs"],
    }
    assert {run.labels["alpha_label"] for run in runs.values()} == {"null", "α=0.8", "–"}
    assert runs["sent-cls seed=3"].params["alpha"] == "null"


def test_a_curve_has_times_and_an_epoch_at_each_step(alphas):
    run = by_name(alphas)["sent-cls α=0.8 seed=3"]
    assert run.points[:5] == [
        ("loss", 0.9, 1, run.started_ms),
        ("epoch", 0.5, 1, run.started_ms),
        ("loss", 0.5, 2, 2e12),
        ("epoch", 1, 2, 2e12),
        ("dev_f1_by_epoch", 40, 2, 2e12 + 1000),
    ]
    assert [point.name for point in run.points].count("epoch") == 2


def test_a_finished_run_with_a_new_test_set_is_not_shown_as_killed(alphas):
    record = alphas.summary.records[0].model_copy(update={"finished": False})
    assert run_data_of(record, alphas.results.run(record.run), Unfinished("stopped")).status == "SCHEDULED"


def test_two_systems_never_share_a_name(alphas, monkeypatch):
    monkeypatch.setattr("harness.reporting.names.SystemNames.settings_of", lambda self, system: [])
    records = run_records(Study(alphas.sweep, alphas.results))
    assert {record.tags["system"] for record in records} == {"sent-cls", "sent-cls #2", "sent-cls #3", "mfs"}


def test_a_figure_on_other_instances_is_marked(lab):
    lab.plan([{"method": ["mfs", "knn"]}, {"method": "knn", "words": "line.n"}]).finish().report()
    marks = {name: run.tags.get("not_comparable") for name, run in by_name(lab).items()}
    assert marks == {"mfs": None, "knn": None, "knn line.n §": "sample-test"}
    columns = Views(lab.summary.records, run_data(lab)).of_runs().state["selectedColumns"]
    assert columns[:4] == [
        "metrics.`f1/sample-test`",
        "tags.`not_comparable`",
        "params.`words`",
        "metrics.`n/sample-test`",
    ]


def test_a_run_that_select_passed_over_has_no_test_figure_and_is_in_no_reported_mean(lab):
    grid = {"method": "sent-cls", "seed": [1, 2], "dev": "sample-dev", "test": ["sample-test", "sample-dev"]}
    lab.plan(grid, select={"over": "seed"}).finish(skill=lambda run, dataset: run["seed"]).report()
    loser, winner = by_name(lab).values()
    assert {point.name for point in loser.points} == {"f1/sample-dev", "n/sample-dev", "dev_f1"}
    assert {"f1/sample-test", "f1/pooled", "n/pooled"} <= {point.name for point in winner.points}
    assert (loser.tags["system"], winner.tags["system"]) == ("sent-cls (not selected)", "sent-cls")


def test_with_more_than_a_page_of_runs_only_whole_systems_are_averaged(alphas, monkeypatch):
    runs = run_data(alphas)
    systems = list(grouped(runs, lambda run: runs[run].tags["system"]).values())
    f1 = {run: point.value for run, data in runs.items() for point in data.points if point.name == "f1/pooled"}
    best, second, *_ = sorted(systems, key=lambda system: fmean(map(f1.get, system)), reverse=True)
    views, uuids = Views(alphas.summary.records, runs), {run: run for run in runs}
    monkeypatch.setattr("harness.reporting.mlflow.views._PAGE_SIZE", len(best) + len(second))
    view = views.of_systems(uuids, has_other_runs=False)
    assert view.name == "Means of the best 2 of 4 systems"
    assert re.findall(r"'(.*?)'", view_state(view.tag_value(0))["searchFilter"]) == best + second
    monkeypatch.setattr("harness.reporting.mlflow.views._PAGE_SIZE", len(best) - 1)
    assert views.of_systems(uuids, has_other_runs=False) is None
