"""`wsd sweep --site`, `status` and `cancel` on real Slurm."""

import csv
import pickle
import shutil
import stat
import sys

import pytest
import yaml

from harness.core.locations import GRIDS, PACKAGES, ROOT
from tests.launchers.driving import (
    ONE_EACH,
    SLURM,
    ClusterUser,
    User,
    drain_queue,
    events,
    guesses,
    hold_queue,
    queue,
    run_command,
    until,
)

pytestmark = pytest.mark.slurm


def test_the_smoke_grid_gives_the_same_figures_here_and_on_slurm_and_a_colleague_extends_it(slurm, tmp_path):
    from mlflow import MlflowClient

    sweep = ["sweep", "smoke", "--set=train_limit=60", "--name=smoke"]
    with User(tmp_path) as here, ClusterUser(slurm) as first:
        # Each host has its own locks, as on Lustre with `localflock`.
        with_mlflow = {"LOCK_ERRNO": "", "WSD_MLFLOW": "1"}
        first.variables |= with_mlflow
        (first.home / "results").mkdir()
        shutil.chown(first.home / "results", "wsd1", "wsd-lab")
        (first.home / "results").chmod(0o2775)
        waiting = first.start(*sweep, first.site(**SLURM), "--wait")
        here.wsd(*sweep, here.site(cpus_per_process=1, precision="fp32"))
        said = first.finish(waiting).stderr
        assert first.scores("smoke") == here.scores("smoke")

    database = first.home / "results" / "mlflow.db"
    assert database.stat().st_mode & stat.S_IWGRP
    database.chmod(0o644)  # as SQLite makes it, when left to itself

    grid = yaml.safe_load((GRIDS / "smoke.yaml").read_text())
    for settings in (grid["defaults"], *(block for block in grid["grid"] if "train_limit" in block)):
        settings["train_limit"] = 60
    grid["grid"] += [guesses(1, first=7), {"method": "bert-token-cls", "epochs": 5, "test": "sample-train"}]
    with ClusterUser(slurm, name="wsd2", home=first.home) as second:
        second.variables |= with_mlflow
        said += second.wsd("sweep", second.write("smoke", grid), "--site=site.yaml", "--wait").stderr
    assert "MLflow was not updated" not in said
    rows = list(csv.DictReader(second.scores("smoke").splitlines()))
    assert len(rows) == len(here.scores("smoke").splitlines()) - 1 + 2
    assert {path.owner() for path in second.results.path.glob("runs/bert-token-cls-*/scores/*")} == {"wsd1", "wsd2"}

    client = MlflowClient(f"sqlite:///{second.results.path / 'mlflow.db'}")
    tracked = client.search_runs([client.get_experiment_by_name("smoke").experiment_id])
    figures = {run.data.tags["run"]: run.data.metrics for run in tracked if "run" in run.data.tags}
    (summary,) = (run.info.run_id for run in tracked if run.info.run_name == "summary")
    copy = second.results.path / "mlflow.artifacts" / summary / "artifacts" / "report.md"
    assert copy.read_text() == (second.results.path / "smoke" / "report.md").read_text()
    rows = [row for row in rows if row["dataset"] == "sample-test"]
    assert [figures[row["run"]][f"f1/{row['dataset']}"] for row in rows] == [float(row["f1"]) for row in rows]


def test_a_waiting_sweep_sees_runs_finish_although_it_has_cached_that_their_files_are_missing(slurm, user):
    grid = user.grid({"method": ["mfs", "first-sense"]}, guesses(3))
    site = user.site(**SLURM, runs_per_job=2, prepare="job", work_dir=str(user.home / "scratch"))
    assert user.facts("sweep", grid, site, "--wait")["counts"]["finished"] == 5
    scores = user.scores()
    assert len(scores.splitlines()) == 6
    # Now each node has cached that the files are there.
    assert user.facts("sweep", grid, site, "--wait", "--redo=all")["counts"]["finished"] == 5
    assert [events(folder) for folder in user.folders()] == [["started", "finished"]] * 5 and user.scores() == scores


def test_arrays_are_split_and_take_turns_and_the_last_job_reports(bare_slurm, user):
    hold_queue()
    user.variables["PYTHONPATH"] = str(ROOT)
    grid = user.grid(
        guesses(6), ensembles=[{"name": "all-six", "members": {"method": "random"}, "combine": "majority-vote"}]
    )
    site = user.site(**ONE_EACH, max_parallel=2, gpus_per_node=1, prepare="job")
    defaults = {"SBATCH_PARTITION": "nowhere", "SBATCH_MEM_PER_CPU": "1T", "SBATCH_NO_REQUEUE": "1"}
    assert user.facts("sweep", grid, site, WSD_MLFLOW="1", **defaults)["counts"]["queued"] == 6
    queued = queue("%i %b")
    arrays = [line.split()[0].partition("_")[0] for line in queued]
    assert [arrays.count(array) for array in sorted(set(arrays), key=int)] == [1, 4, 2, 1]
    assert not any("gpu" in line for line in queued)
    # Neither a second sweep nor one that would run here touches what is queued.
    user.wsd("sweep", grid, site, SQUEUE_PARTITION="high")
    user.wsd("sweep", grid)
    assert queue("%i %b") == queued

    hold_queue("up")
    at_once = []
    until(lambda: at_once.append((states := queue("%T")).count("RUNNING")) or not states)
    assert max(at_once) == 2
    assert all(events(folder) == ["started", "finished"] for folder in user.folders())
    assert "all-six" in user.scores() and not list(user.results.path.glob("mlflow*"))
    assert user.states() == {"finished": 6}


def test_two_sweeps_at_once_submit_each_run_once_and_cancel_only_their_own(slurm, user):
    hold_queue()
    grids = [user.grid(guesses(30), name="one"), user.grid(guesses(30, first=21), name="two")]
    site = user.site(**ONE_EACH)
    for process in [user.start("sweep", grid, site) for grid in grids]:
        user.finish(process)
    assert sum("-cpu-" in name for name in queue("%j")) == 50
    run_command("sbatch", "--job-name=unrelated", "--output=/dev/null", "--wrap=true")

    others = [job for job in queue("%j %i") if not job.startswith("wsd-one-")]
    assert "Say which" in user.wsd("cancel", status=2).stderr
    user.wsd("cancel", "one.yaml")
    assert sorted(queue("%j %i")) == sorted(others)
    assert user.states("one")["stopped"] >= 20 and user.states("two")["queued"] >= 20


def test_a_slurm_that_does_not_answer_confirms_nothing(slurm, user):
    hold_queue()
    grid = user.grid(guesses(2))
    user.wsd("sweep", grid, user.site(**SLURM))
    user.wsd("cancel")
    broken = {"SLURM_CONF": str(user.home / "empty.conf")}
    (user.home / "empty.conf").touch()
    assert "squeue" in user.wsd("sweep", grid, status=1, **broken).stderr
    assert user.states(**broken) == {"unknown": 2} and user.states() == {"stopped": 2}
    assert all(events(folder) == [] for folder in user.folders())


def test_at_the_submit_limit_nothing_is_lost_or_doubled(slurm, user):
    limit = ["sacctmgr", "--immediate", "modify", "user", user.name, "set"]
    run_command(*limit, "MaxSubmitJobs=3")
    try:
        until(lambda: "MaxSubmitJobs=3" in run_command("scontrol", "show", "assoc_mgr", "flags=assoc"))
        hold_queue()
        sweep = ["sweep", user.grid(guesses(7)), user.site(**ONE_EACH)]
        assert "4 runs remain" in user.wsd(*sweep, status=1).stderr
        assert len(queue()) == 3 and user.states() == {"queued": 3, "new": 4}
        hold_queue("up")
        user.wsd(*sweep, "--wait")
    finally:
        run_command(*limit, "MaxSubmitJobs=-1")
    assert [events(folder) for folder in user.folders()] == [["started", "finished"]] * 7


def test_an_odd_path_stays_text_and_results_hold_no_secret_or_pickle(slurm, user):
    results = user.home / "ré sults '\"$(touch made)`touch made` #;&"
    secrets = {"HF_TOKEN": "hf_s3cret", "MLFLOW_TRACKING_URI": "none://ann:s3cret@localhost"}
    grid = user.grid(guesses(2), name="é 1.0")
    done = user.wsd("sweep", grid, user.site(**ONE_EACH), f"--results={results}", "--wait", WSD_MLFLOW="1", **secrets)
    drain_queue()
    files = [path for path in results.rglob("*") if path.is_file()]
    assert (results / "é 1.0/scores.csv") in files and not list(user.home.rglob("made"))
    assert "MLflow was not updated" in done.stderr and "s3cret" not in done.stdout + done.stderr
    for path in files:
        assert b"s3cret" not in path.read_bytes() and not path.read_bytes().startswith(pickle.PROTO), path


@pytest.mark.parametrize("skipped", [True, False])
def test_no_mlflow_reaches_the_report_job(slurm, user, skipped):
    unusable = {"WSD_MLFLOW": "", "MLFLOW_TRACKING_URI": "none://"}
    user.wsd("sweep", user.grid(guesses(1)), user.site(**SLURM), *(["--no-mlflow"] if skipped else []), **unusable)
    drain_queue()
    (log,) = user.results.path.glob("grid/slurm/*-report-*/*_log.out")
    assert "Report: " in log.read_text() and "random" in user.scores()
    assert ("MLflow was not updated" not in log.read_text()) == skipped


def test_a_refused_job_leaves_its_runs_free(slurm, user):
    refusal = user.wsd("sweep", user.grid(guesses(2)), user.site(**SLURM | {"partition": "nowhere"}), status=2)
    assert "invalid partition" in refusal.stderr.lower()
    assert user.states() == {"new": 2} and queue() == []


def test_a_job_that_cannot_start_gives_its_cause_and_is_tried_again(bare_slurm, user):
    grid = user.grid(guesses(1))
    said = user.wsd("sweep", grid, user.site(**SLURM, python=f"{sys.executable} -S"), "--wait", status=1).stderr
    assert "No module named" in said and "No module named" in user.facts("status")["runs"][0]["cause"]
    assert "No module named" in user.wsd("logs").stdout
    user.wsd("sweep", grid, user.site(**SLURM))
    until(lambda: user.folders()[0].has_scores())


def test_queued_jobs_run_the_code_and_grid_as_submitted(slurm, user):
    hold_queue()
    # The working directory comes first on Python's path, so this copy is the code that submits.
    for part in PACKAGES:
        shutil.copytree(ROOT / part, user.home / part)
    user.wsd("sweep", user.grid({"method": "first-sense"}), user.site(**SLURM))
    (user.home / "harness" / "running.py").write_text("raise SystemExit('edited')\n")
    user.grid({"method": "mfs"})
    drain_queue()
    assert [row["method"] for row in csv.DictReader(user.scores().splitlines())] == ["first-sense"]


def test_status_of_many_runs_asks_slurm_at_most_twice(slurm, user):
    hold_queue()
    user.wsd("sweep", user.grid(guesses(1200)), user.site(**ONE_EACH))
    assert len(queue()) == 1201
    run_command("scancel", *queue()[:5])
    shims = user.home / "bin"
    for name in ("squeue", "scontrol", "sacct"):
        user.program(name, f'echo {name} >>{user.home}/calls; exec {shutil.which(name)} "$@"')
    states = user.states(PATH=str(shims))
    assert states["queued"] + states["stopped"] == 1200 and states["stopped"] in (4, 5)
    assert (user.home / "calls").read_text().split() == ["squeue", "scontrol"]
