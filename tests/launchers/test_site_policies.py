"""What real sites do that a plain Slurm does not: rules, wrappers, modules, containers and other clusters."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness.core.compile_caches import COMPILE_CACHES
from tests.launchers.driving import (
    ONE_EACH,
    SLURM,
    drain_queue,
    endless,
    events,
    guesses,
    hold_queue,
    let_go,
    queue,
    run_command,
    starts,
    until,
)

pytestmark = pytest.mark.slurm
FINISHED_ONCE = ["started", "finished"]


def job_of(folder):
    return starts(folder)[-1]["SLURM_JOB_ID"]


def test_jobs_that_the_gpu_partition_refuses_are_found_before_any_is_queued(slurm, user, micro_encoder):
    grid, site = user.grid(endless(user, 1, "EndlessOnGpu")), SLURM | {"partition": "gpu", "gpus_per_node": 1}
    for command in (["sweep"], ["plan", "--check"]):
        said = user.wsd(*command, grid, user.site(**site), status=2).stderr
        assert "'report' jobs: Jobs in partition gpu must ask for a GPU" in said and "cpu_jobs" in said
        assert queue() == []
    assert user.states() == {"new": 1}
    too_many = user.site(**SLURM, gpus_per_node=3, processes_per_node=1)
    both = user.grid(guesses(1), endless(user, 1), {"method": "sent-cls", "encoder": str(micro_encoder)}, name="both")
    assert "'train' jobs" in user.wsd("sweep", both, too_many, status=2).stderr and queue() == []
    too_long = user.site(**site, cpu_jobs={"partition": "main"}, time_minutes=1441)
    assert "allows 1,440 minutes" in user.wsd("sweep", grid, too_long, status=2).stderr and queue() == []
    let_go(user)
    for advice in ({"partition": "main"}, {"sbatch": {"gpus": 1}}):
        user.wsd("sweep", grid, user.site(**site, cpu_jobs=advice), "--wait", "--redo=all")


def test_jobs_are_accepted_while_all_nodes_are_drained(slurm, user):
    nodes = ["scontrol", "update", "nodename=127.0.0.1,127.0.0.2"]
    run_command(*nodes, "state=drain", "reason=maintenance")
    try:
        user.wsd("sweep", user.grid(guesses(1)), user.site(**SLURM))
        assert [name.split("-")[-2] for name in sorted(queue("%j"))] == ["cpu", "report"]
    finally:
        run_command(*nodes, "state=resume")


@pytest.mark.parametrize(
    "wrapper",
    [
        '{sbatch} --parsable "$@"',
        'printf "Maintenance: job 7 of\\n2027\\n"; {sbatch} "$@"; echo "Your job 8 costs"',
        '{sbatch} "$@" >/dev/null',
    ],
    ids=["number", "banner", "silence"],
)
def test_a_wrapper_around_sbatch_may_print_anything(slurm, user, wrapper):
    hold_queue()
    user.program("squeue", f'echo "Welcome | to the | cluster"; {shutil.which("squeue")} "$@"')
    path = user.program("sbatch", wrapper.format(sbatch=shutil.which("sbatch")))
    said = user.wsd("sweep", user.grid(guesses(2)), user.site(**ONE_EACH), PATH=path).stderr
    (array,) = re.findall(r"as job (\d+)", said)
    user.wsd("sweep", "grid.yaml", "--site=site.yaml", PATH=path)
    assert sorted(queue("%i %E"))[:2] == [f"{array}_0 (null)", f"{array}_1 (null)"]
    assert len(queue()) == 3 and f"afterany:{array}_*" in " ".join(queue("%E"))


def test_jobs_sent_to_another_cluster_are_submitted_once_and_can_be_cancelled(slurm, user):
    other = slurm / "other"
    (other / "state").mkdir(parents=True)
    settings = (slurm / "slurm.conf").read_text()
    port = int(re.search(r"SlurmctldPort=(\d+)", settings)[1]) + 10
    changes = {"ClusterName": "other", "SlurmctldPort": port, "StateSaveLocation": other / "state"}
    changes |= {"SlurmctldPidFile": other / "pid", "SlurmctldLogFile": other / "log", "JobSubmitPlugins": None}
    for key, value in (changes | {"AccountingStorageEnforce": None}).items():
        settings = re.sub(rf"(?m)^{key}=.*", "" if value is None else f"{key}={value}", settings)
    # Its nodes never come up, so its jobs wait.
    (other / "slurm.conf").write_text(re.sub(r"(?<= Port=)\d+", lambda old: str(int(old[0]) + 10), settings))
    there = ["squeue", "--clusters=other", "--noheader", "--array", "--format=%j"]
    with subprocess.Popen(["slurmctld", "-D"], env=os.environ | {"SLURM_CONF": str(other / "slurm.conf")}) as daemon:
        try:
            until(lambda: subprocess.run(there, capture_output=True).returncode == 0)
            sweep = ["sweep", user.grid(guesses(2)), user.site(**ONE_EACH)]
            assert "one cluster" in user.wsd(*sweep, status=2, SBATCH_CLUSTERS="other,wsd-test").stderr
            for _ in range(2):
                assert user.facts(*sweep, SBATCH_CLUSTERS="other")["counts"]["queued"] == 2
            assert "the cluster 'other'" in user.wsd(*sweep, status=1).stderr
            assert run_command(*there).count("wsd-") == 3 and queue() == []
            user.wsd("cancel", SBATCH_CLUSTERS="other")
            assert "wsd-" not in run_command(*there)
        finally:
            daemon.terminate()


@pytest.mark.parametrize("requeueing", [True, False], ids=["requeued", "submitted again"])
def test_a_run_that_saves_nothing_gets_three_allocations_and_keeps_to_max_parallel(slurm, user, requeueing):
    if not requeueing:
        (slurm / "no-requeue").touch()
    waiting = user.start("sweep", user.grid(endless(user, 2)), user.site(**ONE_EACH, max_parallel=1), "--wait")
    folders, warned = user.folders(), set()

    def warn_each_start():
        assert sum(" RUNNING" in job and "-cpu-" in job for job in queue("%j %T")) <= 1
        for folder in folders:
            if starts(folder) and (start := (folder, len(starts(folder)))) not in warned:
                warned.add(start)
                # Not by `scancel`, which fails while another job of the array is pending.
                os.kill(starts(folder)[-1]["pid"], signal.SIGUSR2)
        return waiting.poll() is not None

    until(warn_each_start)
    said = user.finish(waiting, status=1).stderr
    assert "3 times in a row with nothing saved. Raise the site's `time_minutes`" in said
    assert [events(folder) for folder in folders] == [["started", "stopped", "out of time"] * 3 + ["failed"]] * 2


def test_a_waiting_sweep_submits_again_what_could_neither_be_requeued_nor_submit_itself(slurm, user):
    (slurm / "no-requeue").touch()
    # It also refuses the first new submission from the login node, as a submit limit would.
    path = user.program(
        "sbatch",
        f"""if [[ $SLURM_JOB_ID ]]; then touch full; echo "sbatch: error: not from a node" >&2; exit 1; fi
        if [[ $(ls) == *full* ]] && rm -f full; then echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1; fi
        {shutil.which("sbatch")} "$@" """,
    )
    waiting = user.start("sweep", user.grid(endless(user, 1)), user.site(**SLURM), "--wait", PATH=path)
    (folder,) = user.folders()
    until(lambda: starts(folder))
    run_command("scancel", "--signal=USR2", job_of(folder))
    until(lambda: len(starts(folder)) == 2)
    let_go(user)
    user.finish(waiting)
    assert events(folder) == ["started", "stopped", "out of time", *FINISHED_ONCE]


def test_a_test_set_that_is_added_while_runs_are_held_is_scored_by_their_jobs(slurm, user, micro_encoder):
    trained = {"method": "bert-token-cls", "encoder": str(micro_encoder), "train_limit": 20, "epochs": 1}
    blocks, site = [endless(user, 1), trained], user.site(**SLURM, nodes=2, keep_weights="none")
    hold_queue()
    user.wsd("sweep", user.grid(*blocks), site)
    jobs, (running, queued) = queue(), user.folders()
    user.wsd("sweep", user.grid(*({"test": ["sample-test", "sample-dev"]} | block for block in blocks)), site)
    hold_queue("up")
    until(lambda: starts(running))
    blocks[0] |= {"test": ["sample-test", "sample-dev", "sample-train"]}
    user.wsd("sweep", user.grid(*({"test": ["sample-test", "sample-dev"]} | block for block in blocks)), site)
    assert set(queue()) <= set(jobs)
    let_go(user)
    drain_queue()
    assert user.states() == {"finished": 2} and len(user.scores().splitlines()) == 1 + 3 + 2
    assert events(queued) == FINISHED_ONCE * 2 and not queued.weights.exists()


def test_runs_share_their_jobs_gpu_and_compile_on_their_node(slurm, user):
    site = user.site(**SLURM, gpus_per_node=1, runs_per_gpu=2, runs_per_job=3, setup="export CUDA_CACHE_PATH=/chosen")
    on_shared_disk = dict.fromkeys(COMPILE_CACHES, str(user.home))
    user.wsd("sweep", user.grid(endless(user, 3, "EndlessOnGpu")), site, **on_shared_disk)
    first, second, third = user.folders()
    until(lambda: starts(first) and starts(second))
    assert job_of(first) == job_of(second) and not starts(third)
    for (seen,) in (starts(first), starts(second)):
        assert (seen["CUDA_VISIBLE_DEVICES"], seen["OMP_NUM_THREADS"], seen["SLURM_CPUS_PER_TASK"]) == ("0", "1", "2")
        assert seen["CUDA_CACHE_PATH"] == "/chosen"
        assert all(seen[name].startswith("/tmp/wsd-compiled-") for name in COMPILE_CACHES[:3])
    run_command("scancel", "--signal=USR2", job_of(first))
    until(lambda: "out of time" in events(second))
    let_go(user)
    until(lambda: not queue())
    again = ["started", "stopped", "out of time", *FINISHED_ONCE]
    assert [events(folder) for folder in (first, second, third)] == [again, again, FINISHED_ONCE]


def test_each_task_with_a_gpu_of_its_own_takes_device_0_and_meets_at_the_node_of_rank_0(slurm, user):
    (user.home / "rank.py").write_text(
        "import os, pathlib; from launchers.slurm.ranks import export_rank; export_rank(pathlib.Path(), 1)\n"
        "print(*(os.environ.get(name) for name in ('RANK', 'LOCAL_RANK', 'MASTER_ADDR', 'CUDA_VISIBLE_DEVICES')))"
    )

    def ranks(*options, **variables):
        command, environment = user.in_shell(["srun", *options, sys.executable, "rank.py"], variables)
        return sorted(subprocess.run(command, env=environment, capture_output=True, text=True).stdout.splitlines())

    one_node = ["--nodelist=127.0.0.1", "--nodes=1", "--ntasks=2"]
    assert ranks(*one_node, "--gpus-per-task=1") == ["0 0 127.0.0.1 0", "1 0 127.0.0.1 1"]
    assert ranks(*one_node, "--gpus-per-node=2", "--gpu-bind=map_gpu:1,0") == ["0 0 127.0.0.1 1", "1 0 127.0.0.1 0"]
    assert ranks(*one_node, "--gpus-per-node=2") == ["0 0 127.0.0.1 0,1", "1 1 127.0.0.1 0,1"]
    # With too few GPUs the second process is left without one, and refuses to run.
    assert ranks(*one_node, "--gpus-per-node=1") == ["0 0 127.0.0.1 0", "1 1 127.0.0.1 0"]
    backwards = ["--distribution=arbitrary", "--nodelist=127.0.0.2,127.0.0.1", "--ntasks=2"]
    assert ranks(*backwards) == ["0 0 127.0.0.2 None", "1 0 127.0.0.2 None"]


def test_two_processes_that_ask_for_a_gpu_each_see_both(slurm, user):
    (user.home / "python").write_text(f"printenv CUDA_VISIBLE_DEVICES >{user.home}/sees-$SLURM_STEP_ID-$SLURM_PROCID")
    trained = {"method": "sent-cls", "encoder": "google/bert_uncased_L-2_H-128_A-2"}
    site = user.site(**SLURM, processes_per_node=2, sbatch={"gpus-per-task": 1}, python=f"sh {user.home}/python")
    hold_queue()
    job = user.facts("sweep", user.grid(trained), site)["runs"][0]["job"]
    run_command("scancel", *set(queue()) - {job})
    drain_queue()
    assert [path.read_text() for path in user.results.path.parent.glob("sees-0-*")] == ["0,1\n"] * 2


def test_a_job_gets_its_python_from_lmod_and_nothing_from_the_login_shell(slurm, user, micro_encoder):
    (user.home / "modules").mkdir()
    (user.home / "modules" / "python.lua").write_text(f'prepend_path("PATH", "{Path(sys.executable).parent}")')
    setup = [f"export PATH={Path(shutil.which('srun')).parent}:/usr/bin:/bin"]  # as a site's profile would
    setup += ["source /usr/share/lmod/lmod/init/bash", f"module use {user.home}/modules", "module load python"]
    site = user.site(**SLURM, setup=setup, python="python", sbatch={"export": "NIL"})
    user.wsd("sweep", user.grid({"method": "knn", "encoder": "google/bert_uncased_L-2_H-128_A-2"}), site, "--wait")
    assert events(user.folders()[0]) == FINISHED_ONCE


@pytest.mark.skipif(not shutil.which("apptainer"), reason="needs Apptainer on the PATH")
def test_a_job_in_apptainer_needs_no_slurm_inside_and_is_requeued(slurm, user):
    image = user.home / "image"
    for name in ("etc", "tmp", "proc", "dev", "sys", "usr", "var/tmp"):
        (image / name).mkdir(parents=True)
    for name in ("bin", "lib", "lib64"):
        (image / name).symlink_to(f"usr/{name}")
    # The image borrows this machine's Python and libraries, and has no way to reach Slurm.
    borrowed = ",".join(map(str, {"/usr", sys.base_prefix, sys.prefix, slurm / "shared"}))
    python = f"{shutil.which('apptainer')} --silent exec --no-mount tmp --bind {borrowed} {image} {sys.executable}"
    user.wsd("sweep", user.grid(endless(user, 1)), user.site(**SLURM, python=python), LD_PRELOAD="")
    (folder,) = user.folders()
    assert until(lambda: starts(folder) or not queue()) and starts(folder)[0]["APPTAINER_CONTAINER"] == str(image)
    run_command("scancel", "--signal=USR2", job_of(folder))
    until(lambda: "out of time" in events(folder))
    let_go(user)
    until(lambda: not queue())
    assert events(folder) == ["started", "stopped", "out of time", *FINISHED_ONCE] and "Endless" in user.scores()


def test_the_check_trains_in_each_kind_of_job_and_tries_the_folders(slurm, user, micro_encoder):
    encoded = {"method": ["sent-cls", "knn"], "encoder": str(micro_encoder)}
    grid = user.grid(encoded, {"method": ["espresso", "mfs"]})
    findings = user.facts("plan", grid, user.site(**SLURM, nodes=2, work_dir=str(user.home / "scratch")), "--check")[
        "check"
    ]
    found = "\n".join(f"{each['what']}: {each['found']}" for each in findings)
    assert len(re.findall(r"train job, process [01] .* sent-cls-\w+: trained \d+ steps .* 2 process", found)) == 2
    assert re.search(r"cpu job, .* knn-\w+: scored 8", found) and re.search(
        r"cpu job, .* espresso-\w+: scored 8", found
    )
    assert found.count("renames work; locks do not") == 3 * 3
    assert not list(user.results.path.rglob("*.safetensors")) and not (user.results.path / "runs").exists()


def test_the_check_finds_that_the_gpus_are_pretence(slurm, user, micro_encoder):
    grid = user.grid({"method": "sent-cls", "encoder": str(micro_encoder)})
    # No real card is to be found under this name.
    site = user.site(**SLURM, sbatch={"gpus-per-task": 1}, setup="export CUDA_VISIBLE_DEVICES=GPU-none")
    said = user.wsd("plan", grid, site, "--check", status=1).stdout
    (failed,) = re.findall(r"FAILED (.*)", said)
    assert "sent-cls" in failed and "GPU" in failed and "report job" in said
