"""That the speed benchmark counts work rightly, and the GPU check reports it so. No test here looks at a time."""

import subprocess
import time
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
import typer
from transformers.trainer_pt_utils import get_length_grouped_indices
from typer.testing import CliRunner

from benchmarks.gpu_check import parts
from benchmarks.gpu_check.__main__ import main as check_gpu
from benchmarks.speed.peers import PEERS
from benchmarks.speed.race import Lap, Speed, race
from benchmarks.speed.rounds import deal
from benchmarks.speed.workload import SpeedWorkload
from harness.core.files import read_json


@pytest.mark.parametrize("size", [1, 5, 7, 50, 80])
def test_rounds_cover_each_batch_once_and_give_the_speed_of_the_whole(size):
    tokens = np.random.default_rng(size).integers(1, 1000, 50)
    rounds = list(islice(deal(tokens, size), -(-50 // size)))
    assert sorted(np.concatenate([each.batches for each in rounds])) == list(range(50))
    laps = [Lap(each.share, tokens[each.batches].sum() / 10 + len(each.batches), "") for each in rounds]
    speed = Speed.of(laps, 3200)
    assert (speed.share, speed.mean) == pytest.approx((1, 3200 / (tokens.sum() / 10 + 50)))


def test_the_tuned_peer_pads_as_trainers_own_grouping_does():
    lengths = np.random.default_rng(0).integers(10, 300, 8 * 200)
    torch.manual_seed(0)
    shuffled = lengths[torch.randperm(len(lengths))]
    theirs = lengths[get_length_grouped_indices(lengths.tolist(), 8, generator=torch.Generator().manual_seed(0))]
    batches = PEERS["tuned"].batches(SpeedWorkload("train", Path(), "", 8, 200, 1, "fp32"), shuffled)
    assert sorted(shuffled[batch].max() for batch in batches) == sorted(theirs.reshape(-1, 8).max(axis=1))


def gpu_check(tmp_path, options):
    """Its exit status and result file. Most of its tests are in this suite already, in training/test_on_device.py."""
    app = typer.Typer()
    app.command()(check_gpu)
    done = CliRunner().invoke(app, f"--save {tmp_path / 'result.json'} {options}", catch_exceptions=False)
    return done.exit_code, read_json(tmp_path / "result.json")


def outcomes(result):
    return {name: part["outcome"] for name, part in result["parts"].items() if part["outcome"] != "not run"}


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


def test_the_gpu_check_runs_its_tests_and_races_on_all_the_pairs(tmp_path, no_gpu):
    status, result = gpu_check(tmp_path, "--cpu --parts resuming,race --minutes 60")
    assert (status, result["on_gpu"], outcomes(result)) == (0, False, {"resuming": "passed", "race": "passed"}), result
    assert {test["error_of_weights"] for test in result["parts"]["resuming"]["tests"].values()} == {0}
    figures = result["parts"]["race"]["figures"]
    speeds = figures["pairs_per_second"]
    assert (figures["pairs"], list(speeds)) == (100, ["ours", "tuned", "limit"])
    assert (speeds["ours"]["share"], speeds["tuned"]["share"]) == pytest.approx((1, 1))
    assert speeds["ours"]["note"].startswith("packed")


def test_the_gpu_check_passes_nothing_that_it_did_not_do(tmp_path, no_gpu):
    assert gpu_check(tmp_path, "") == gpu_check(tmp_path, "--cpu --parts kernel") == (2, None)
    status, result = gpu_check(tmp_path, "--cpu --parts methods --minutes 0.01")
    assert (status, outcomes(result)) == (1, {"methods": "unfinished"})


MADE_UP_TESTS = """
import pathlib, time, pytest
def test_fails(): assert 1 == 2
def test_skips(): pytest.skip("needs two GPUs")
def test_hangs(): pathlib.Path(__file__).with_suffix(".reached").touch(); time.sleep(600)
"""


def test_outcomes_are_kept_when_time_runs_out(tmp_path, monkeypatch):
    (file := tmp_path / "test_made_up.py").write_text(MADE_UP_TESTS)
    wait = subprocess.Popen.wait

    def until_it_hangs(process, timeout=None):
        while not file.with_suffix(".reached").exists() and process.poll() is None:
            time.sleep(0.05)
        return wait(process, timeout and 0.01)

    monkeypatch.setattr(subprocess.Popen, "wait", until_it_hangs)
    monkeypatch.setitem(parts.TESTS, "all", (str(file), "test"))
    monkeypatch.setitem(parts.TESTS, "skipped", (str(file), "skips"))
    assert parts.run_tests("skipped", tmp_path, time.monotonic() + 600)["outcome"] == "not run"
    result = parts.run_tests("all", tmp_path, time.monotonic() + 600)
    assert [test["outcome"] for test in result["tests"].values()] == ["failed", "not run", "unfinished"]
    assert result["outcome"] == "failed" and "1 == 2" in result["tests"]["test_fails"]["detail"]


def test_a_contender_that_is_slow_to_warm_up_is_left_out():
    workload = SpeedWorkload("train", Path(), "", 8, 1, 1, "fp32")
    assert race(workload, {"slow": print}, 1, warm_up_seconds=0) == ({}, {"slow": "unfinished"})
