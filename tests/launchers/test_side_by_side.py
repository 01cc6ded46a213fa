"""Several runs at once on one machine. Its GPUs are pretended by a stand-in for `nvidia-smi`."""

import os
import signal

import psutil
import pytest

from launchers.execution.slots import find_gpus, local_slots
from launchers.sites import Site
from launchers.state import attempts
from tests.launchers.driving import endless, events, go_on_once_signalled, let_go, starts, until


@pytest.fixture
def four_gpus(tmp_path, monkeypatch):
    """And a fifth, which a colleague has filled."""
    (tmp_path / "nvidia-smi").write_text(
        "#!/bin/sh\nprintf 'GPU-%s\\n' 'full, 900' 'a, 24000' 'b, 80000' 'c, 80000' 'd, 80000'\n"
    )
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.parametrize(
    ("site", "visible", "runs", "gpus", "threads"),
    [
        ({}, None, 99, ["GPU-a", "GPU-b", "GPU-c", "GPU-d"], 16),
        ({}, None, 2, ["GPU-a", "GPU-b"], 32),
        ({}, "3, 1", 99, ["3", "1"], 32),
        ({}, "2,7,1", 99, ["2"], 64),
        ({}, "", 99, [None], 64),
        ({"max_parallel": 3, "cpus_per_process": 2}, None, 99, ["GPU-a", "GPU-b", "GPU-c"], 2),
        ({"max_parallel": 9}, "0,1", 99, ["0", "1"], 32),
        ({"runs_per_gpu": 2}, "0,1", 3, ["0", "1", "0"], 21),
        ({"gpus_per_node": 2}, None, 99, ["GPU-a,GPU-b", "GPU-c,GPU-d"], 16),
        ({"processes_per_node": 3}, None, 99, ["GPU-a,GPU-b,GPU-c"], 21),
        ({"max_parallel": 4, "processes_per_node": 2}, "", 99, [None] * 4, 8),
    ],
)
def test_each_run_gets_its_own_gpus_and_share_of_64_cores(four_gpus, monkeypatch, site, visible, runs, gpus, threads):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(64))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    slots = [slot.variables() for slot in local_slots(Site(**site), find_gpus().usable, runs)]
    assert [slot.get("CUDA_VISIBLE_DEVICES") for slot in slots] == gpus
    assert {slot["OMP_NUM_THREADS"] for slot in slots} == {str(threads)}


def test_with_no_site_every_gpu_is_used_and_a_killed_run_starts_again_on_its_own(four_gpus, user):
    sweep = user.start("sweep", user.grid(endless(user, 3, "EndlessOnGpu")), CUDA_VISIBLE_DEVICES="3,1")
    first, second, third = user.folders()
    until(lambda: starts(first) and starts(second))
    os.kill(starts(second)[0]["pid"], signal.SIGKILL)
    until(lambda: len(starts(second)) == 2)
    assert [seen["CUDA_VISIBLE_DEVICES"] for seen in starts(first) + starts(second)] == ["3", "1", "1"]
    assert user.states() == {"running": 2, "new": 1}
    let_go(user)
    user.finish(sweep)
    assert events(second) == ["started", "crashed", "started", "finished"]
    assert starts(third)[0]["pid"] in (starts(first)[0]["pid"], starts(second)[1]["pid"])


def test_a_lone_run_keeps_off_a_full_gpu_and_off_all_if_the_site_says_so(four_gpus, user):
    user.results.path.mkdir()
    let_go(user)
    grid = user.grid(endless(user, 1, "EndlessOnGpu"))
    assert "Leaving out GPU-full" in user.wsd("sweep", grid).stderr
    assert starts(user.folders()[0])[0]["CUDA_VISIBLE_DEVICES"] == "GPU-a"
    assert "Leaving out" not in user.wsd("sweep", grid, user.site(gpus_per_node=0), "--redo=all").stderr
    assert "CUDA_VISIBLE_DEVICES" not in starts(user.folders()[0])[0]


def test_ctrl_c_saves_every_run_and_they_end_as_they_do_one_at_a_time(user, micro_encoder):
    trained = {"method": "bert-token-cls", "encoder": str(micro_encoder), "batch_size": 8, "epochs": 2, "seed": [1, 2]}
    one_thread = {"cpus_per_process": 1, "precision": "fp32", "gpus_per_node": 0}
    command = ["sweep", user.grid(trained), user.site(**one_thread, max_parallel=2)]
    sweep, folders, paused = user.start(*command), user.folders(), {}

    def pause_each_in_training():
        for folder in folders:
            if folder not in paused and folder.read_metrics():
                paused[folder] = psutil.Process(attempts.history(folder)[-1]["pid"])
                paused[folder].suspend()
        return len(paused) == 2

    until(pause_each_in_training)
    sweep.send_signal(signal.SIGINT)
    for process in paused.values():
        go_on_once_signalled(process)
    user.finish(sweep, status=130)
    assert user.states() == {"stopped": 2}
    user.wsd(*command)
    assert all(folder.read_provenance()["resumed_from_step"] > 0 for folder in folders)

    user.wsd("sweep", "grid.yaml", user.site(**one_thread), "--results=alone")
    for folder in folders:
        (scores,) = folder.scores.iterdir()
        assert scores.read_bytes() == (user.home / "alone" / scores.relative_to(user.results.path)).read_bytes()
