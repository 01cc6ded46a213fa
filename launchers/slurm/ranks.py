"""Telling torch which of a job's processes this one is, and where they meet."""

import os
import time
from pathlib import Path

from harness.core.files import read_json, write_json
from harness.core.seeds import seed_for


def export_rank(folder: Path, wait_minutes: float) -> None:
    """Sets torch's variables from Slurm's. `folder` is one that all of the job's processes can see."""
    rank, world_size, local_rank = (int(os.environ[f"SLURM_{name}"]) for name in ("PROCID", "NTASKS", "LOCALID"))
    start = "-".join(os.environ.get(name, "0") for name in ("SLURM_JOB_ID", "SLURM_RESTART_COUNT", "SLURM_STEP_ID"))
    # Under `gpus-per-task` or `gpu-bind` a task sees only its own GPU, and LOCAL_RANK is used as a device's number.
    visible_gpus = len([name for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if name])
    local_world_size = world_size // int(os.environ["SLURM_JOB_NUM_NODES"])
    if 0 < visible_gpus < local_world_size <= int(os.environ.get("SLURM_GPUS_ON_NODE", local_world_size)):
        local_rank, local_world_size = local_rank % visible_gpus, visible_gpus
    variables = {
        "RANK": rank,
        "WORLD_SIZE": world_size,
        "LOCAL_RANK": local_rank,
        "LOCAL_WORLD_SIZE": local_world_size,
        "MASTER_ADDR": _node_of_rank_0(folder / f"rank-0-{start}.json", rank, wait_minutes),
        # A port for each start, below those that Linux hands out: if one is taken, the next attempt tries another.
        "MASTER_PORT": 20_000 + seed_for(start) % 12_000,
    }
    os.environ.update({name: str(value) for name, value in variables.items()})


def _node_of_rank_0(note: Path, rank: int, wait_minutes: float) -> str:
    """Rank 0 says where it is. Slurm may order tasks by topology, so it need not be on the job's first node."""
    if rank == 0:
        write_json(note, os.environ["SLURMD_NODENAME"])
    deadline = time.monotonic() + 60 * wait_minutes
    while (node := read_json(note)) is None:
        if time.monotonic() > deadline:
            raise TimeoutError(f"The first process did not write {note} in {wait_minutes} minutes.")
        time.sleep(0.2)
    return node
