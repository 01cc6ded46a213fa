"""`wsd plan` says why a run that had finished is new again."""

import json
import random
from pathlib import Path

import pytest

import wsd
from harness.methods.registry import METHODS
from harness.runs.results import Results
from launchers.sweeps import preview
from launchers.sweeps.opening import open_grid
from tests.usage.projects import edit, instances, project, write_lines

OWN = """
from pathlib import Path
import wsd
from harness.methods.baselines import FirstSense

class Own(FirstSense):
    class Settings(FirstSense.Settings):
        notes: Path
"""


def pretend_finished(grid):
    """Saves the grid's sweep with every run finished, as far as `wsd plan` looks."""
    sweep, _, results = open_grid(grid, None, (), None, "results")
    results.write_sweep(sweep)
    for run in sweep.runs:
        results.run(run.id).scores.mkdir(parents=True)
        for test in run.scored_sets():
            results.run(run.id).scores_path(test).touch()
    return [run.id for run in sweep.runs]


def causes(grid):
    return [run["causes"] for run in wsd.plan(grid)["changed"]]


def test_edited_training_data_is_named_and_added_runs_are_only_new(command, home):
    grid = project(home, grid={"method": "mfs", "train_limit": [10, 20]}, ensembles=[])
    assert causes(grid) == []
    before = [run["run"] for run in wsd.sweep(grid)["runs"]]
    assert "New again" not in command("plan", grid).out
    write_lines(home / "train.jsonl", instances(random.Random(5), 40))
    edit(grid, grid={"method": ["mfs", "random"], "train_limit": [5, 10, 20]})
    plan = json.loads(command("plan", grid, "--json").out)
    assert [run["was"] for run in plan["changed"]] == before
    assert [run["run"] for run in plan["changed"]] == [run["run"] for run in plan["runs"][1:3]]
    assert "had finished: 2\n  the content of `train` changed (2)\n" in command("plan", grid).out


def test_changed_settings_are_named_but_not_for_a_run_that_never_finished(home):
    grid = project(home, grid={"method": "mfs", "train_limit": 10, "seed": [1, 2, 3]}, ensembles=[])
    next(Results(home / "results").run(pretend_finished(grid)[0]).scores.iterdir()).unlink()
    edit(grid, grid={"method": "mfs", "train_limit": 20, "seed": [2, 4]})
    limit = "`train_limit` changed from 10 to 20"
    assert [set(each) for each in causes(grid)] == [{limit}, {limit, "`seed` changed from 3 to 4"}]


def test_a_revision_is_named(home, monkeypatch):
    grid = project(home)
    pretend_finished(grid)
    revision = METHODS["mfs"].revision
    monkeypatch.setattr(METHODS["mfs"], "revision", revision + 1)
    assert causes(grid) == [[f"the revision of mfs changed from {revision} to {revision + 1}"]]


@pytest.mark.parametrize(("file", "cause"), [("own.py", "your code"), ("notes.txt", "the content of `notes`")])
def test_code_and_files_are_named(home, file, cause):
    grid = project(
        home, grid={"method": "own.py:Own", "notes": "notes.txt"}, defaults={"test": "test.jsonl"}, ensembles=[]
    )
    Path("own.py").write_text(OWN)
    Path("notes.txt").write_text("")
    pretend_finished(grid)
    Path(file).write_text(Path(file).read_text() + "\nMORE = 1\n")
    assert causes(grid) == [[f"{cause} changed"]]


def test_an_encoder_version_is_named(home):
    (run,) = open_grid(project(home, grid={"method": "mfs"}, ensembles=[]), None, (), None, "results")[0].runs
    old, new = (
        run.model_copy(update={"settings": {"encoder": "org/bert"}, "inputs": {"encoder": commit}}) for commit in "ab"
    )
    assert list(preview._causes(old, new)) == ["the version of `encoder` changed"]


def test_ten_thousand_runs_are_paired_and_summed_up(command, home):
    seeds = list(range(10_000))
    grid = project(home, grid={"method": "random", "seed": seeds}, ensembles=[])
    before = pretend_finished(grid)
    edit(grid, grid={"method": "random", "seed": [seed + 10_000 for seed in seeds]})
    assert [run["was"] for run in wsd.plan(grid)["changed"]] == before
    lines = command("plan", grid).out.splitlines()
    assert len(lines) < 25 and max(map(len, lines)) <= 100 and "  --json gives 9,990 more causes." in lines
