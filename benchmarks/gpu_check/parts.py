"""The parts of the check. Each runs in processes of its own, which are ended when its time is up."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchmarks.gpu_check.encoders import save_random_bert
from benchmarks.speed.race import kill_with_children
from harness.core.files import read_json, read_json_lines
from harness.core.locations import ROOT

Result = dict[str, Any]

# A file of tests/training, and the words that select its tests. The longest parts come first.
TESTS = {
    "compiled": ("test_gpu.py", "compiled"),
    "processes": ("test_on_device.py", "two_processes"),
    "kernels": ("test_gpu.py", "not compiled"),
    "methods": ("test_on_device.py", "each_method"),
    "sharing": ("test_on_device.py", "share_a_device"),
    "memory": ("test_on_device.py", "out_of_memory"),
    "resuming": ("test_on_device.py", "resumes"),
}
PARTS = [*TESTS, "race"]
# 300 epochs of the sample are enough for our side to compile, as it does on SemCor.
_GPU_RACE = {"--peers": "tuned,compiled,graphs", "--batch-size": 64, "--size": 25, "--rounds": 2, "--epochs": 300}
_CPU_RACE = {"--peers": "tuned", "--batch-size": 2, "--size": 25, "--rounds": 2}
_CPU_ENCODER = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
_SECONDS_AROUND_WARMING_UP = 60  # for the race's start and its timed rounds


def run_tests(name: str, scratch: Path, deadline: float) -> Result:
    (file, words), outcomes = TESTS[name], scratch / f"{name}.jsonl"
    options = ["-p", "benchmarks.gpu_check.outcomes", f"--outcomes={outcomes}", f"--basetemp={scratch / name}"]
    command = [
        "pytest",
        str(Path("tests", "training", file)),
        "-k",
        words,
        "--tb=short",
        "-p",
        "no:cacheprovider",
        *options,
    ]
    status, facts = _run(command, scratch / f"{name}.txt", deadline)
    tests = {line.pop("test"): line for line in read_json_lines(outcomes)}
    found = {test["outcome"] for test in tests.values()}
    if status or "failed" in found:
        outcome = "failed"
    elif status is None:
        outcome = "unfinished"
    else:
        outcome = "passed" if "passed" in found else "not run"
    return {"outcome": outcome, **facts, "tests": tests}


def run_race(scratch: Path, deadline: float, *, on_gpu: bool) -> Result:
    sizes = {"vocab_size": 30_522} if on_gpu else _CPU_ENCODER  # the optimiser's step pays for BERT's whole vocabulary
    encoder, saved = save_random_bert(scratch / "bert", **sizes), scratch / "race.json"
    options: dict[str, Any] = {"--encoder": encoder, "--corpus": "sample-train", "--save": saved}
    options |= _GPU_RACE if on_gpu else _CPU_RACE
    options["--warm-up-seconds"] = max(0, deadline - time.monotonic() - _SECONDS_AROUND_WARMING_UP)
    command = ["benchmarks.speed", *(f"{name}={value}" for name, value in options.items())]
    status, facts = _run(command, scratch / "race.txt", deadline)
    figures = read_json(saved) or {"left_out": {}}
    missing = set(figures["left_out"].values())
    if "failed" in missing or (status and not missing):
        outcome = "failed"
    else:
        outcome = "unfinished" if status is None or missing else "passed"
    return {"outcome": outcome, **facts, "figures": figures}


def _run(module: list[str], output: Path, deadline: float) -> tuple[int | None, Result]:
    """The exit status, or None if time ran out, and what the result file keeps of any part."""
    started, scratch, status = time.monotonic(), output.parent, None
    if started >= deadline:
        return None, {"seconds": 0, "output": "No time was left to start it."}
    # Empty caches show that nothing needs to have been downloaded, and keep compiled code on this machine's own disk.
    folders = ("HF_HOME", "WSD_CACHE", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")
    variables = {name: str(scratch / name.lower()) for name in folders} | {"HF_HUB_OFFLINE": "1", "PYTEST_ADDOPTS": ""}
    with output.open("wb") as file:
        command, environment = [sys.executable, "-m", *module], os.environ | variables
        process = subprocess.Popen(command, cwd=ROOT, env=environment, stdout=file, stderr=file)
        try:
            with suppress(subprocess.TimeoutExpired):
                status = process.wait(deadline - started)
        finally:
            if process.poll() is None:
                kill_with_children(process.pid)
                process.wait()
    tail = output.read_text(encoding="utf-8", errors="replace")[-4000:]
    return status, {"seconds": round(time.monotonic() - started), "output": tail}
