"""`keep_weights: selected`, and the one dev F1 behind it, `select`, the kept epoch and MLflow."""

import json
import random
import shutil

import pytest

import wsd
from harness.evaluation.study import Study
from harness.reporting.mlflow.run_data import run_data_of
from harness.runs.results import Results
from launchers.state.weights import keep_if_selected
from tests.usage.projects import instances, project, write_lines

GRID = {"method": "sent-cls", "dev": "sample-dev"}


def train(lab, skill, order=None):
    """Finishes the runs one by one, as workers would. `skill` is by learning rate and seed."""
    for run in order or lab.sweep.runs:
        key = run.settings["learning_rate"], run.settings["seed"]
        lab.finish(lambda settings, dataset, key=key: skill[key], only=run.named_settings().__eq__)
        lab.results.run(run.id).weights.mkdir()
        keep_if_selected(run, lab.sweep.name, lab.results)


def kept(lab, runs=None):
    having = (run for run in runs or lab.sweep.runs if lab.results.run(run.id).weights.exists())
    return {(run.settings["learning_rate"], run.settings["seed"]) for run in having}


@pytest.mark.parametrize("seed", range(3))
def test_the_winner_of_select_keeps_its_weights_in_any_order(lab, seed):
    lab.plan(GRID | {"learning_rate": [0.1, 0.2, 0.3], "seed": [1, 2]}, select={"over": ["learning_rate"]})
    skill = {(0.1, 1): 9, (0.1, 2): -9, (0.2, 1): 3, (0.2, 2): 2.5, (0.3, 1): 0, (0.3, 2): 0}
    train(lab, skill, random.Random(seed).sample(lab.sweep.runs, 6))
    assert Study(lab.sweep, lab.results).selections[0].winner == (0.2,)
    assert kept(lab) == {(0.2, 1), (0.2, 2), (0.1, 1)}  # and the best single run


def test_a_run_that_has_left_the_grid_does_not_compete(lab):
    for rate, skill in ((0.1, 9), (0.2, 0)):
        train(lab.plan(GRID | {"learning_rate": rate}), {(rate, 1): skill})
        assert kept(lab) == {(rate, 1)}


def test_another_sweeps_best_and_runs_that_never_entered_are_kept(lab):
    skill = {(0.1, 1): 0, (0.2, 1): 1, (0.3, 1): 2, (0.4, 1): 9}
    train(lab.plan(GRID | {"learning_rate": 0.1}, name="other"), skill)
    lab.plan(GRID | {"learning_rate": [0.1, 0.2, 0.3, 0.4]}).finish(only=lambda run: run["learning_rate"] == 0.2)
    lab.run_folder(learning_rate=0.2).weights.mkdir()
    train(lab, skill, lab.sweep.runs[2:])
    assert kept(lab) == {(0.1, 1), (0.2, 1), (0.4, 1)}


@pytest.mark.parametrize("unseen", ["scores", "weights", "../../references", "../../study"])
def test_nothing_is_deleted_because_of_what_a_node_does_not_see(lab, unseen):
    lab.plan(GRID | {"learning_rate": [0.1, 0.2]})
    train(lab, {(0.1, 1): 9}, lab.sweep.runs[:1])
    lab.finish(only=lambda run: run["learning_rate"] == 0.2).run_folder(learning_rate=0.2).weights.mkdir()
    shutil.rmtree((lab.run_folder(learning_rate=0.1).path / unseen).resolve())
    keep_if_selected(lab.sweep.runs[1], "study", lab.results)
    assert kept(lab) == {(0.2, 1)} | (set() if unseen == "weights" else {(0.1, 1)})


def test_the_loop_the_report_and_mlflow_agree_on_dev_f1(tmp_path, micro_encoder, monkeypatch):
    records = []
    monkeypatch.setattr(
        "harness.reporting.mlflow.tracking.collect", lambda _, summary, *a, **k: records.extend(summary.records)
    )
    run = {"method": "bert-token-cls", "encoder": str(micro_encoder), "dev": "dev.jsonl", "epochs": 3}
    grid = project(tmp_path, grid=run | {"learning_rate": 0.05, "batch_size": 8}, ensembles=[])
    copies = (tmp_path / "train.jsonl").read_text().splitlines()[:7]
    write_lines(tmp_path / "dev.jsonl", [*map(json.loads, copies), *instances(random.Random(1), 19)])
    wsd.sweep(grid, results=tmp_path / "results")

    results = Results(tmp_path / "results")
    study = Study(results.read_sweep("grid"), results)
    assert len(study.counted_instances(study.runs[0], ["dev"])) == 19
    folder = results.run(records[0].run)
    points = run_data_of(records[0], folder).points
    curve = [point.value for point in points if point.name == "dev_f1_by_epoch"]
    assert [point.value for point in points if point.name == "dev_f1"] == [study.dev_f1(study.runs)]
    assert curve[folder.read_provenance()["best_epoch"] - 1] == max(curve) == pytest.approx(study.dev_f1(study.runs))
