"""Whose a sweep and a key file are, when grids share names, are edited, or move."""

import random
import shutil
from pathlib import Path

import pytest

import wsd
from harness.core.errors import InputError
from harness.runs.results import Results
from launchers.sweeps.opening import open_grid
from launchers.sweeps.sweep import run_sweep
from tests.usage.projects import BASELINES, edit, project, scores

pytestmark = pytest.mark.usefixtures("home")
MORE = [*BASELINES["grid"], {"method": "random", "seed": 2}]


def sweeps():
    return Results(Path("results")).sweep_names()


def key_files(run, results="results"):
    return sorted(Path(results, "runs", run).glob("*.key"))


@pytest.mark.parametrize("seed", range(3))
def test_no_move_copy_or_other_sweep_changes_a_figure(seed, home):
    chance, place = random.Random(seed), home / "place"
    project(place / "mine", seed)
    results, frozen = place / "results", {}
    wsd.sweep(place / "mine/grid.yaml", results=results)
    figures = wsd.report(place / "mine/grid.yaml", results=results)["runs"]
    table = scores("grid", results)

    steps = ["move results", "copy results", "move all", "copy all", "other data", "other runs"]
    for number, step in enumerate(chance.sample(steps, len(steps))):
        verb, what = step.split()
        if verb == "other":
            blocks = {"grid": {"method": "random", "seed": [1, 5]}, "ensembles": []} if what == "runs" else {}
            other = project(place / f"other-{number}", seed if blocks else 100 + seed, **blocks)
            assert wsd.sweep(other, results=results)["sweep"] != "grid"
        else:
            old, new = (results, place / f"results-{number}") if what == "results" else (place, home / str(number))
            (shutil.move if verb == "move" else shutil.copytree)(old, new)
            frozen[old] = {path: path.stat().st_mtime_ns for path in old.rglob("*")}
            place, results = (place, new) if what == "results" else (new, new / results.name)
            frozen = {folder: files for folder, files in frozen.items() if folder.parent == home or what == "results"}
        if chance.random() < 0.5:
            assert wsd.sweep(place / "mine/grid.yaml", results=results)["sweep"] == "grid", step
        assert wsd.report(place / "mine/grid.yaml", results=results)["runs"] == figures, step
        assert scores("grid", results) == table, step
        for folder, files in frozen.items():
            assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == files, step
        digest = Results(results).read_sweep("grid").runs[0].tests[0].digest
        for row in table:
            (key,) = (key for key in key_files(row["run"], results) if key.stem in ("test", f"test.{digest[:8]}"))
            assert wsd.score(str(place / "mine/test.jsonl"), key)["f1"] == pytest.approx(float(row["f1"])), step


def test_a_second_grid_of_the_same_name_gets_a_sweep_and_key_files_of_its_own(command):
    x, y = project("x", 0), project("y", 5)
    command("sweep", x)
    assert "has no sweep" in command("clean", y, "--yes", status=2).err
    said = command("sweep", y).err
    assert "this one is called 'grid-2'" in said
    run = scores("grid")[0]["run"]
    assert len(key_files(run)) == 2 and sum(f"yours is {key.name}" in said for key in key_files(run)) == 1
    assert [wsd.status(grid)["sweep"] for grid in (x, y)] == ["grid", "grid-2"]
    assert "grid-2" not in command("sweep", y, "--name", "grid").err and scores("grid") == scores("grid-2")
    assert Path("results/runs", run, "test.key").is_file()


def test_a_name_that_is_taken_while_a_sweep_prepares_is_not_taken_back():
    slow = open_grid(project("x", 0), None, (), None, "results")
    wsd.sweep(project("y", 5))
    with pytest.raises(InputError, match="just taken the name"):
        run_sweep(*slow, wait=False, redo=None)


def test_a_grid_keeps_its_sweep_when_it_is_edited_moved_or_extended_by_a_colleague():
    wsd.sweep(grid := project("x"))
    project("x", seed=1)
    wsd.sweep(grid)
    row = scores("grid")[0]
    assert wsd.score("x/test.jsonl", f"results/runs/{row['run']}/test.key")["f1"] == pytest.approx(float(row["f1"]))
    Path("x").rename("moved")
    edit(grid := Path("moved/grid.yaml"), grid={"method": ["first-sense", "random"]})
    assert wsd.status(grid)["sweep"] == wsd.sweep(grid)["sweep"] == "grid"
    wsd.sweep(project("colleague", seed=1, grid=MORE))
    assert sweeps() == ["grid"] and len(scores("grid")) == 5


def test_a_report_applies_edits_and_needs_no_corpus_unless_the_runs_change(command):
    wsd.sweep(grid := project("x"))
    edit(grid, grid={"method": ["first-sense", "random"], "seed": [1, 2]}, ensembles=[])
    assert "2 of 3 runs finished" in command("report", grid).out
    assert [row["method"] for row in scores("grid")] == ["first-sense", "random"]
    Path("x/test.jsonl").unlink()
    edit(grid, tables=[{"name": "mine"}])
    command("report", grid)
    assert Path("results/grid/tables/mine.tex").is_file()
    edit(grid, tables=[{"name": "mine", "rows": ["sede"]}])
    assert "sede" in command("report", grid, status=2).err
    command("report", "grid")
    assert Path("results/grid/tables/mine.tex").is_file()


def test_a_named_trial_keeps_its_settings_when_it_is_reported_by_name():
    wsd.sweep(grid := project("x"), overrides={"seed": 7}, name="seven")
    assert {run["settings"].get("seed") for run in wsd.report(grid, name="seven")["runs"]} <= {7, None}


def test_a_sweep_of_unknown_origin_is_reported_without_its_corpora_and_with_edits(command):
    wsd.sweep(grid := project("x"))
    Path("results/grid/.grid.json").unlink()
    Path("x/test.jsonl").unlink()
    edit(grid, ensembles=[])
    assert "cannot be planned" in command("report", grid).err and len(scores("grid")) == 3


def test_a_report_is_emptied_when_all_its_runs_fail(command):
    wsd.sweep(grid := project("x"))
    Path("x/broken.py").write_text(
        "import wsd\nclass Broken(wsd.Method):\n    def score(self, corpus):\n        raise ValueError('broken')\n"
    )
    edit(grid, grid={"method": "broken.py:Broken"}, ensembles=[])
    assert "0 of 1 run finished, 1 failed" in command("sweep", grid, status=1).out
    assert scores("grid") == []


def test_an_empty_name_is_no_name(command):
    grid = project("x", name=None)
    assert wsd.plan(grid)["sweep"] == "grid"
    edit(grid, tables=[{"name": None}])
    assert "name" in command("plan", grid, status=2).err


def test_a_grid_that_only_shares_a_run_with_its_namesake_cannot_clean_or_cancel_it(command):
    wsd.sweep(project("x"))
    weights = Path("results/runs", scores("grid")[1]["run"], "weights")
    weights.mkdir()
    other = project("y", grid=[{"method": "first-sense"}, {"method": "random", "seed": 9}], ensembles=[])
    for line in (("clean", other, "--weights", "--yes"), ("cancel", other), ("status", other)):
        assert "has no sweep" in command(*line, status=2).err
    assert weights.is_dir()
    wsd.sweep(project("colleague", grid=MORE))
    assert wsd.status("x/grid.yaml")["sweep"] == "grid"
    command("clean", project("z", grid={"method": "first-sense"}, ensembles=[]), "--weights", "--yes")
    assert weights.is_dir()


def test_an_imported_sweep_is_replaced_only_by_a_grid_that_has_all_its_methods_and_sets():
    wsd.sweep(theirs := project("theirs"), results="there")
    wsd.import_runs("there")
    wsd.report("grid")
    assert wsd.sweep(project("mine", grid={"method": "first-sense"}, ensembles=[]))["sweep"] == "grid-2"
    assert len(wsd.report("grid")["runs"]) == 4
    edit(theirs, ensembles=[])
    assert wsd.sweep(theirs)["sweep"] == "grid"


def test_a_comparison_applies_edits_as_a_report_does():
    grid = project("x")
    with Path("x/test.jsonl").open("a") as file:
        file.writelines(Path("x/train.jsonl").read_text().splitlines(keepends=True)[:5])
    wsd.sweep(grid)
    before = wsd.compare("mfs", "first-sense", grid=grid)["tests"]["test"]
    mean = {"name": "mean", "members": {"method": ["mfs", "random"]}, "combine": "probability-mean"}
    edit(grid, overlap="keep", ensembles=[mean])
    after = wsd.compare("mfs", "mean", grid=grid)["tests"]["test"]
    assert after["n"] == before["n"] + 5
    wsd.report(grid)
    reported = {row["method"]: float(row["f1"]) for row in scores("grid")}
    assert (after["a"], after["b"]) == (reported["mfs"], reported["mean"])
