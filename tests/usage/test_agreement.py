"""Every place that shows a run's F1 and n shows the same, or says why not."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import wsd
from harness.data.catalog import SAMPLE
from harness.methods.registry import METHODS
from harness.reporting.sections.status import warnings
from harness.runs.scores import Scores
from tests.usage.toys import instances, planned, read_csv, save, swept


@pytest.fixture
def with_mlflow(command, monkeypatch):
    monkeypatch.delenv("WSD_MLFLOW")
    monkeypatch.setattr("harness.reporting.writer.render_figure", lambda figure: {"png": b""})
    return command


def tracked_metrics(sweep):
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{Path('results/mlflow.db').absolute()}")
    runs = client.search_runs([client.get_experiment_by_name(sweep).experiment_id])
    return {run.data.tags.get("run"): run.data.metrics for run in runs}


def last_cells(lines, gap):
    """By the first cell of each row, the last."""
    rows = (re.split(gap, line.strip("| ")) for line in lines)
    return {row[0]: row[-1] for row in rows}


def main_table(sweep):
    text = Path("results", sweep, "report.md").read_text()
    return last_cells(
        text.split("**F1 of every system**\n\n")[1].split("\n\n")[0].replace("*", "").splitlines(), r" \| "
    )


def test_every_run_of_the_smoke_grid(with_mlflow, micro_encoder):
    cuts = [f"--set={each}" for each in (f"encoder={micro_encoder}", "train_limit=60", "epochs=1", "last_layers=2")]
    terminal = last_cells(with_mlflow("sweep", "smoke", *cuts, "--name", "cut").out.splitlines(), r"\s{2,}")
    report, metrics = main_table("cut"), tracked_metrics("cut")
    rows = read_csv("results/cut/scores.csv")
    assert sorted(row["method"] for row in rows) == sorted(METHODS)
    for row in rows:
        f1, n, key = float(row["f1"]), int(row["n"]), Path("results/runs", row["run"], "sample-test.key")
        assert terminal[row["method"]] == report[row["method"]].partition(" [")[0] == f"{f1:.1f}"
        assert terminal["n"] == report["n"] == str(n)
        assert (metrics[row["run"]]["f1/sample-test"], metrics[row["run"]]["n/sample-test"]) == (f1, n)
        compared = json.loads(with_mlflow("compare", row["run"], key, "--json").out)["tests"]["sample-test"]
        assert (compared["a"], compared["b"], compared["n"]) == (f1, f1, n)
        for gold in ("sample-test", SAMPLE / "sample-test.gold.key.txt"):
            scored = json.loads(with_mlflow("score", gold, key, "--json").out)
            assert (scored["f1"], scored["n"]) == (f1, n)


def test_unanswered_and_overlapping_instances_are_counted_wherever_a_figure_stands(with_mlflow):
    train, test = instances(30, seed=1), instances(16, seed=2)
    save(train=train, test=test + train[:4])
    Path("partial.key").write_text("".join(f"{n} {row['sense']}\n" for n, row in enumerate(test[:15], start=1)))
    question = {"question": "Better?", "a": {"method": "partial"}, "b": {"method": "mfs"}}
    planned({"method": ["partial.key", "mfs"], "train": "train.jsonl", "test": "test.jsonl"}, comparisons=[question])
    terminal, report = with_mlflow("sweep", "grid.yaml").out, Path("results/grid/report.md").read_text()
    for text in (terminal, report):
        assert "85.7 (5 unanswered)" in text and "5 of 20 in test by partial" in text
        assert "test: 4 instances also occur in the training data" in text
    assert "partial leaves 1 instance unanswered" in report
    partial, mfs = read_csv("results/grid/scores.csv")
    assert [(row["n"], row["unanswered"]) for row in (partial, mfs)] == [("20", "5"), ("16", "0")]
    metrics = tracked_metrics("grid")
    assert (metrics[partial["run"]]["unanswered/test"], metrics[mfs["run"]]["overlap_n/test"]) == (5, 4)
    assert "5 of the 20 instances are unanswered" in with_mlflow("score", "test.jsonl", "partial.key").out
    assert wsd.score("test.jsonl", "partial.key")["unanswered"] == 5
    compared = with_mlflow("compare", "mfs", "partial.key").out
    assert "B leaves 1 of the 16 instances unanswered" in compared and "4 instances were seen in training" in compared
    assert [list(run["f1"]) for run in wsd.report("grid")["runs"]] == [["test"], ["test"]]


@pytest.mark.parametrize(("noise", "flagged"), [(0, True), (1e-6, True), (1e-3, False)])
def test_a_run_whose_scores_never_differ_is_flagged(command, noise, flagged):
    save(test=instances(20, seed=1))
    study = swept({"method": ["first-sense", "random"], "test": "test.jsonl"})
    assert warnings(study) == []
    run = study.runs[1].run
    corpus = run.load_test(run.tests[0]).corpus
    values = np.repeat(np.linspace(1, 2, 20), 2) + noise * np.random.default_rng(0).random(40)
    study.results.run(run.id).write_scores(run.tests[0], Scores.of("margin", corpus, corpus.candidates(), values))
    for text in (command("report", "grid").out, Path("results/grid/report.md").read_text()):
        assert bool(re.search(r"Scores never differ between candidates.*: random\.", text)) == flagged


def test_an_answer_file_is_never_labelled_ours(home):
    from harness.reporting.sections.results import beside_published

    save(test=instances(20, seed=1))
    Path("theirs.key").write_text("1 1\n")
    results = [{"settings": {"method": "quoted"}, "f1": {"test": 50}}]
    paper = {"name": "paper", "source": "A paper.", "conditions": "", "table": {"name": "paper"}, "results": results}
    Path("paper.yaml").write_text(json.dumps(paper))
    vote = {"name": "vote", "members": {"method": ["first-sense", "theirs"]}, "combine": "majority-vote"}
    block = {"method": ["first-sense", "theirs.key"], "test": "test.jsonl"}
    [table] = beside_published(swept(block, ensembles=[vote], published=["paper.yaml"])).blocks
    assert {row[0].text: row[1].text for row in table.rows} == {
        "first-sense": "ours",
        "theirs": "answer file",
        "vote": "ours with an answer file",
        "quoted": "published",
    }
