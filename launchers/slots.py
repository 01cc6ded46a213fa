"""Sharing one machine's GPUs and cores among runs that go on side by side."""

import os
import subprocess
from typing import NamedTuple

from launchers.sites import Site


class Slot(NamedTuple):
    """The part of a machine that one run has at a time."""

    gpus: tuple[str, ...]  # as CUDA_VISIBLE_DEVICES names them; none leaves that variable as it is
    threads: int  # of each process

    def variables(self) -> dict[str, str]:
        gpus = {"CUDA_VISIBLE_DEVICES": ",".join(self.gpus)} if self.gpus else {}
        return gpus | {"OMP_NUM_THREADS": str(self.threads)}


def local_slots(site: Site, runs: int) -> list[Slot]:
    """At most one for each of `runs`. Every GPU gets a run before any gets a second."""
    gpus, each = [] if site.gpus_per_node == 0 else visible_gpus(), site.gpus_per_node or site.processes
    groups = [tuple(gpus[start : start + each]) for start in range(0, len(gpus) - each + 1, each)]
    if groups:
        shares = (groups * site.runs_per_gpu)[: site.max_parallel]
    else:
        # With too few GPUs for even one run, its processes say so.
        shares = [()] * (1 if gpus else site.max_parallel or 1)
    shares = shares[:runs]
    return [Slot(share, site.cpus_per_process or _share_of_cores(len(shares) * site.processes)) for share in shares]


def job_slots(count: int, threads: int | None) -> list[Slot]:
    """Those of a Slurm job whose runs share its GPU."""
    return [Slot((), threads or _share_of_cores(count))] * count


def visible_gpus() -> list[str]:
    """The GPUs that this process may use. The driver's tool is asked, since importing torch takes seconds."""
    try:
        command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        present = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout.split()
    except (OSError, subprocess.SubprocessError):
        return []
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return present
    visible = []
    for name in map(str.strip, chosen.split(",")):
        exists = int(name) < len(present) if name.isdecimal() else name.startswith(("GPU-", "MIG-"))
        if not exists:
            break  # as CUDA does
        visible.append(name)
    return visible


def _share_of_cores(processes: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores // processes)
