"""`wsd sweep` with no Slurm."""

import json
import shutil
import stat

import pytest

from launchers.state.claims import Claim, Owner
from tests.launchers.driving import events, guesses


@pytest.mark.parametrize("command", ["plan", "sweep"])
@pytest.mark.parametrize(
    ("block", "choice"),
    [
        ({"method": "mfs", "sed": 1}, "seed"),
        ({"method": "sent-clss"}, "sent-cls-ws"),
        ({"method": "mfs", "train": "semcore"}, "senseval2"),
        ({"method": "sent-cls", "encoder": "no such encoder"}, "google-bert/bert-base-uncased"),
    ],
)
def test_a_misspelt_name_is_refused_before_anything_runs(user, command, block, choice):
    refusal = user.wsd(command, user.grid({"method": "first-sense"}, block), status=2).stderr
    assert choice in refusal.partition("Valid choices")[2]
    assert not user.results.path.exists()


def test_a_slurm_site_is_refused_where_there_is_no_slurm(user):
    assert "not on the PATH" in user.wsd("sweep", user.grid(guesses(1)), "--site=one-gpu", status=2, PATH="").stderr
    assert not user.results.path.exists()


def test_sweeping_again_repeats_only_what_is_asked(user):
    grid = user.grid(guesses(2), {"method": "mfs"})
    assert user.facts("plan", grid)["counts"]["new"] == 3
    assert "mfs" in user.wsd("sweep", grid).stdout
    first, second, third = user.folders()
    scores, answers = user.scores(), (first.path / "sample-test.key").read_text()
    (first.path / "sample-test.key").unlink()

    assert "Valid choices: 1, 2" in user.wsd("sweep", grid, "--redo=seed=7", status=2).stderr
    assert user.facts("sweep", grid, "--redo=method=random,seed=2")["counts"]["finished"] == 3
    (aside,) = (user.results.path / "set-aside").iterdir()
    assert aside.name.startswith(second.path.name) and (aside / "sample-test.key").is_file()
    assert second.read_provenance()["started"] > json.loads((aside / "provenance.json").read_text())["finished"]
    assert [events(folder) for folder in (first, second, third)] == [["started", "finished"]] * 3
    assert (first.path / "sample-test.key").read_text() == answers and user.scores() == scores
    assert "Finished" in user.wsd("logs", third.path.name).stdout


def test_two_sweeps_at_once_run_each_run_once(user):
    grids = [user.grid(guesses(40), name="one"), user.grid(guesses(40, first=11), name="two")]
    for process in [user.start("sweep", grid) for grid in grids]:
        user.finish(process)
    assert all(events(folder) == ["started", "finished"] for folder in user.folders("one") + user.folders("two"))
    assert [len(user.scores(name).splitlines()) for name in ("one", "two")] == [41, 41]


def test_a_claim_from_another_host_stands_until_it_is_freed(user):
    grid = user.grid(guesses(1))
    folder = user.results.run(user.facts("plan", grid)["runs"][0]["run"])
    Claim.latest(folder).take_over(Owner.me("grid")._replace(host="elsewhere"))
    assert "on elsewhere" in user.wsd("sweep", grid, status=1).stderr
    assert user.facts("cancel", grid)["freed"] == 0 and events(folder) == []
    assert user.facts("cancel", grid, "--force")["freed"] == 1
    assert user.facts("sweep", grid)["counts"]["finished"] == 1


def test_a_failed_run_does_not_stop_the_rest(user, micro_encoder):
    diverging = {"method": "sent-cls", "encoder": str(micro_encoder), "learning_rate": 1e30, "train_limit": 40}
    grid = user.grid(diverging, guesses(1))
    said = user.wsd("sweep", grid, status=1)
    assert "The loss was nan" in said.stderr and "random" in said.stdout and "random" in user.scores()
    failed, finished = user.facts("status")["runs"]
    assert (failed["state"], finished["state"]) == ("failed", "finished") and "The loss was nan" in failed["cause"]
    assert "FloatingPointError" in user.wsd("logs", grid).stdout


def test_weights_go_to_scratch_and_only_the_best_on_dev_are_kept(user, micro_encoder, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    trained = {"method": "bert-token-cls", "encoder": str(micro_encoder), "dev": "sample-dev", "epochs": 1}
    trained["learning_rate"] = [1e-9, 0.1, 1e-8]
    user.results.path.mkdir()
    user.results.path.chmod(0o2775)
    site = user.site(work_dir=str(scratch), keep_weights="selected")
    said = user.wsd("sweep", user.grid(trained), site, WSD_CACHE="").stderr
    assert "instances/s" in said and "\x1b" not in said

    folders = user.folders()
    best = max(folders, key=lambda folder: folder.read_metrics()[-1]["dev_f1"])
    assert list(scratch.glob("runs/*/*")) == [best.weights.resolve()] and any((scratch / "cache").iterdir())
    assert not list(user.results.path.rglob("*.safetensors"))
    # The results folder was set up for a group, so a colleague can continue.
    made = [*user.results.path.glob("runs/**/*"), *best.weights.iterdir()]
    assert all(path.stat().st_mode & stat.S_IWGRP for path in made)

    estimate = user.facts("plan", "grid.yaml", site, "--set=seed=2", "--set=learning_rate=0.1")["estimate"]
    assert "3 finished runs" in estimate["basis"]["micro"]
    assert estimate["tokens"] == pytest.approx(best.read_provenance()["tokens"] * 1.5, rel=0.25)

    shutil.rmtree(scratch / "runs")
    assert user.facts("sweep", "grid.yaml")["counts"]["finished"] == 3
    refusal = user.wsd("sweep", "grid.yaml", "--set=test=[sample-test, sample-train]", status=1).stderr
    assert "weights are gone" in refusal and "--redo" in refusal
    assert all(events(folder).count("started") == 1 for folder in folders) and user.states() == {"finished": 3}
