"""Carrying out runs in this process, or on several real ones."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from safetensors.torch import load_file

from harness.runner.single_run import carry_out
from harness.runs.context import Context
from harness.runs.execution import Execution
from harness.runs.results import RunFolder


class Task(NamedTuple):
    name: str  # of its folder
    run: object
    execution: dict
    stop_at: int | None = None
    mocks: tuple = ()  # functions of mocks.py


def alone(run, path, should_stop=lambda: False, **execution):
    carry_out(run, Context(RunFolder(path), run.inputs, Execution(**execution), should_stop))
    return RunFolder(path)


def together(processes, tasks, path):
    """Returns a function from a task's name to its folder."""
    listed = [task._asdict() | {"folder": str(path / task.name), "run": task.run.model_dump()} for task in tasks]
    (path / "tasks.json").write_text(json.dumps(listed))
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "GLOO_SOCKET_IFNAME": "lo"}
    common = os.environ | meeting | {"WORLD_SIZE": str(processes), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, Path(__file__).with_name("one_rank.py"), path / "tasks.json"]
    with (path / "output.txt").open("w") as output:
        ranks = [
            subprocess.Popen(command, env=common | {"RANK": rank, "LOCAL_RANK": rank}, stdout=output, stderr=output)
            for rank in map(str, range(processes))
        ]
        # Under NCCL, the others would wait a quarter of an hour for one that has failed.
        while None in (statuses := [rank.poll() for rank in ranks]) and not any(statuses):
            time.sleep(0.1)
        for rank in ranks:
            with rank:
                rank.kill()
    assert not any(statuses), (path / "output.txt").read_text()[-6000:]
    return lambda name: RunFolder(path / name)


def weights(folder):
    return load_file(folder.weights / "model.safetensors")
