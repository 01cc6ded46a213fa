"""Whatever befalls a run, it ends with the weights of one left alone, or fails at once with the first cause."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import torch
from safetensors.torch import load_file

from harness.core.locations import ROOT
from harness.methods.loading import class_of
from harness.runner.single_run import carry_out
from harness.runs.context import Context
from harness.runs.execution import Execution
from harness.runs.results import RunFolder
from launchers.state import attempts
from tests.launchers.driving import (
    SLURM,
    User,
    events,
    go_on_once_signalled,
    guesses,
    hold_queue,
    queue,
    run_command,
    until,
)

# A checkpoint every few steps. Dropout is on, as it is by default.
OFTEN = {"checkpoint_minutes": 0.002, "precision": "fp32", "cpus_per_process": 1}
TWO_NODES = SLURM | OFTEN | {"nodes": 2}
TWO_HERE = OFTEN | {"processes_per_node": 2}


@pytest.fixture(scope="module")
def training(micro_encoder):
    return {
        "method": "bert-token-cls",
        "encoder": str(micro_encoder),
        "batch_size": 8,
        "epochs": 2,
        "learning_rate": 0.01,
    }


@pytest.fixture(scope="module")
def undisturbed(training, tmp_path_factory):
    """The run's folder after one process, and after two."""
    with User(tmp_path_factory.mktemp("undisturbed")) as user:
        user.wsd("sweep", user.grid(training), user.site(**TWO_HERE))
    return {1: alone_here(user), 2: user.folders()[0]}


def alone_here(user):
    """The user's one run, carried out again in this process."""
    (run,), folder = user.results.read_sweep("grid").runs, RunFolder(user.home / "alone")
    threads = torch.get_num_threads()
    carry_out(run, Context(folder, run.inputs, Execution(precision="fp32", cpus_per_process=1)))
    torch.set_num_threads(threads)
    return folder


def weights(folder):
    return load_file(folder.weights / "model.safetensors")


def assert_resumed_exactly(folder, undisturbed):
    facts = folder.read_provenance()
    assert facts["resumed_from_step"] > 0 and events(folder).count("finished") == 1
    expected = undisturbed[facts["processes"]]
    torch.testing.assert_close(weights(folder), weights(expected), atol=0, rtol=0)
    assert [point["loss"] for point in folder.read_metrics()] == [point["loss"] for point in expected.read_metrics()]
    assert not folder.checkpoints.exists()


def pause_in_training(folder):
    """Holds the first process still once there is a checkpoint, so that the run cannot end before the fault comes."""
    until(lambda: any(folder.checkpoints.glob("step-*")))
    first = psutil.Process(attempts.history(folder)[-1]["pid"])
    first.suspend()
    return first


def go_on(process):
    with suppress(psutil.NoSuchProcess):
        process.resume()


def second_rank(first):
    """The process with the same command that is not the first. The command names this test's own folder."""
    (found,) = (
        each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == first.cmdline() and each != first
    )
    return found


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def warn(job, paused):
    """As Slurm does before the time limit."""
    run_command("scancel", "--signal=USR2", job)
    go_on_once_signalled(paused)


def submit(user, training, site):
    job = user.facts("sweep", user.grid(training), user.site(**site))["runs"][0]["job"]
    # The report would only take time.
    run_command("scancel", *(other for other in queue() if other != job))
    return job, user.folders()[0]


def await_requeued(job):
    until(lambda: f"{job} PENDING" in queue("%i %T"))
    until(lambda: not queue())


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_sweep_here_that_is_killed_resumes_at_once(user, training, undisturbed, number):
    command = ["sweep", user.grid(training), user.site(**OFTEN)]
    sweep = user.start(*command)
    (folder,) = user.folders()
    first = pause_in_training(folder)
    assert first.pid == sweep.pid
    (running,) = user.facts("status")["runs"]
    assert running["state"] == "running" and 0 < running["step"] < running["steps"] and running["seconds_left"] > 0
    first.send_signal(number)
    go_on(first)
    until(lambda: has_ended(first))
    assert user.states() == {"stopped": 1}
    assert user.facts(*command)["runs"][0]["restarts"] == 1
    assert sweep.wait() == (130 if number == signal.SIGINT else -number)
    assert_resumed_exactly(folder, undisturbed)


def test_ranks_here_end_with_their_sweep_and_start_again_when_one_dies(user, training, undisturbed):
    command = ["sweep", user.grid(training), user.site(**TWO_HERE)]
    sweep = user.start(*command)
    (folder,) = user.folders()
    first = pause_in_training(folder)
    second_rank(first).kill()
    until(lambda: events(folder) == ["started", "crashed", "started"])
    ranks = psutil.Process(sweep.pid).children()
    sweep.kill()
    until(lambda: all(map(has_ended, ranks)))
    user.wsd(*command)
    assert events(folder) == ["started", "crashed", "started", "started", "finished"]
    assert_resumed_exactly(folder, undisturbed)


def sabotage(user, condition, error):
    """Makes the second rank's model raise an error that cannot be brought about on a processor."""
    (user.home / "sitecustomize.py").write_text(f"""
import os, pathlib, time
if os.environ.get("RANK") == "1":
    import torch
    from harness.modeling.classifiers import SenseModel
    forward = SenseModel.forward
    def faulty(self, batch):
        if self.training and any(pathlib.Path("results").glob("runs/*/checkpoints/step-*")) and {condition}:
            {error}
        return forward(self, batch)
    SenseModel.forward = faulty
""")
    user.variables["PYTHONPATH"] = f"{user.home}{os.pathsep}{os.environ['PYTHONPATH']}"


def test_out_of_gpu_memory_restarts_all_ranks_with_half_the_token_budget(user, training):
    sabotage(user, "len(batch.lengths) > 1 and batch.lengths.sum() > 64", "raise torch.OutOfMemoryError('CUDA')")
    # A user's class, so that one is run on several ranks here too.
    (user.home / "mine.py").write_text("import wsd\nclass Mine(wsd.BertTokenCls): pass\n")
    grid = user.grid(training | {"epochs": 1, "method": "mine.py:Mine"})
    user.wsd("sweep", grid, user.site(**TWO_HERE, token_budget=128))
    (folder,) = user.folders()
    assert events(folder) == ["started", "out of memory", "started", "finished"]
    assert folder.read_provenance()["token_budget"] == 64 and folder.read_provenance()["resumed_from_step"] > 0


def test_a_silent_rank_is_not_waited_for_for_ever(user, training):
    sabotage(user, "not os.path.exists('slept')", "pathlib.Path('slept').touch(); time.sleep(10_000)")
    user.wsd("sweep", user.grid(training | {"epochs": 1}), user.site(**TWO_HERE, stall_minutes=0.2))
    (folder,) = user.folders()
    assert "Timed out" in attempts.history(folder)[1]["cause"] and folder.read_provenance()["resumed_from_step"] > 0


def test_an_error_in_one_rank_is_the_cause_and_not_the_others_complaint(user, training):
    sabotage(user, True, "raise KeyError('the first cause')")
    assert (
        "KeyError: 'the first cause'" in user.wsd("sweep", user.grid(training), user.site(**TWO_HERE), status=1).stderr
    )
    assert events(user.folders()[0]) == ["started", "failed"]


def test_a_full_disk_fails_the_run_at_once_and_loses_nothing(user, training, undisturbed):
    command = ["sweep", user.grid(training, guesses(1)), user.site(**OFTEN)]
    sweep = user.start(*command)
    folder, other = user.folders()
    first = pause_in_training(folder)
    # The log is a small file, so it has room. To a process, a limit on file size is a disk with little left.
    first.rlimit(psutil.RLIMIT_FSIZE, (300_000, 300_000))
    go_on(first)
    assert "File too large" in user.finish(sweep, status=1).stderr
    assert events(folder) == ["started", "failed"] and other.has_scores()
    assert not list(folder.checkpoints.glob(".*"))
    user.wsd(*command)
    assert_resumed_exactly(folder, undisturbed)


@pytest.mark.slurm
def test_zero_3_on_two_nodes_matches_one_process_with_a_users_loss_as_it_was_submitted(slurm, user, training):
    code = Path(shutil.copy(ROOT / "examples" / "focal_loss.py", user.home))
    own = {"method": "focal_loss.py:Focal", "batch_size": 64, "test": "sample-dev"}
    hold_queue()
    exact = {"optimizer": "sgd", "dropout": 0, "learning_rate": 0.1, "train_limit": 17, "dev": "sample-dev"}
    _, folder = submit(user, training | exact | own, TWO_NODES | {"strategy": "zero3", "token_budget": 700})
    code.write_text("raise SystemExit('edited')\n")
    class_of(user.results.read_sweep("grid").runs[0], folder)
    hold_queue("up")
    alone = alone_here(user)
    until(lambda: not queue())
    assert events(folder) == ["started", "finished"]
    torch.testing.assert_close(weights(folder), weights(alone), atol=1e-6, rtol=0)


@pytest.mark.slurm
def test_the_time_limits_warning_saves_and_requeues_on_two_nodes(slurm, user, training, undisturbed):
    job, folder = submit(user, training, TWO_NODES)
    first = pause_in_training(folder)
    assert "--signal=USR2@180" in run_command("scontrol", "write", "batch_script", job, "-")
    warn(job, first)
    await_requeued(job)
    assert events(folder) == ["started", "stopped", "out of time", "started", "finished"]
    assert_resumed_exactly(folder, undisturbed)


@pytest.mark.slurm
def test_where_requeueing_is_off_a_long_run_continues_unattended_and_is_reported(slurm, user, training, undisturbed):
    (slurm / "no-requeue").touch()
    job = user.facts("sweep", user.grid(training), user.site(**SLURM | OFTEN))["runs"][0]["job"]
    (folder,) = user.folders()
    warn(job, pause_in_training(folder))
    until(lambda: job not in queue())
    assert user.facts("status")["runs"][0]["state"] in ("queued", "running", "finished")
    until(lambda: not queue())
    assert events(folder) == ["started", "stopped", "out of time", "started", "finished"]
    assert_resumed_exactly(folder, undisturbed)
    assert folder.path.name in user.scores()


@pytest.mark.slurm
def test_a_preempted_job_resumes(slurm, user, training, undisturbed):
    job, folder = submit(user, training, SLURM | OFTEN)
    pause_in_training(folder)
    # Slurm itself lets the process go on, as it warns it.
    run_command("sbatch", "--partition=high", "--nodes=2", "--exclusive", "--output=/dev/null", "--wrap=true")
    await_requeued(job)
    assert events(folder) == ["started", "stopped", "started", "finished"]
    assert_resumed_exactly(folder, undisturbed)


@pytest.mark.slurm
def test_a_job_resumes_after_its_node_dies(slurm, user, training, undisturbed):
    job, folder = submit(user, training, TWO_NODES)
    second = second_rank(pause_in_training(folder))
    run_command("scontrol", "update", "nodename=127.0.0.2", "state=down", "reason=test")
    with suppress(psutil.NoSuchProcess):
        second.kill()
    try:
        until(lambda: f"{job} PENDING" in queue("%i %T"))
        assert user.states() == {"queued": 1}
    finally:
        # Its daemon still runs, so it may have come back by itself.
        subprocess.run(["scontrol", "update", "nodename=127.0.0.2", "state=resume"], check=False)
    await_requeued(job)
    assert_resumed_exactly(folder, undisturbed)


@pytest.mark.slurm
def test_a_dead_rank_starts_again_in_the_same_allocation(slurm, user, training, undisturbed):
    job, folder = submit(user, training, TWO_NODES)
    second_rank(pause_in_training(folder)).kill()
    until(lambda: not queue())
    assert events(folder) == ["started", "crashed", "started", "finished"]
    assert "Restarts=0" in run_command("scontrol", "show", "job", job)
    assert_resumed_exactly(folder, undisturbed)


@pytest.mark.slurm
def test_a_cancelled_job_stays_cancelled(slurm, user, training):
    _, folder = submit(user, training, SLURM | OFTEN)
    pause_in_training(folder)
    user.wsd("cancel")
    until(lambda: not queue())
    assert user.states() == {"stopped": 1} and any(folder.checkpoints.glob("step-*"))


@pytest.mark.slurm
def test_a_job_over_its_memory_fails_with_that_cause(bare_slurm, user, training):
    site = user.site(**SLURM | {"memory_gb": 0.2})
    assert "memory" in user.wsd("sweep", user.grid(training), site, "--wait", status=1).stderr
