"""Sharing one machine's GPUs and cores among runs that go on side by side."""

import os
import re
import subprocess
from typing import NamedTuple

from launchers.sites import Site

# A GPU with less than this share of the emptiest GPU's free memory is left out, since its runs would keep failing.
_MIN_FREE_MEMORY_SHARE = 0.25


class Slot(NamedTuple):
    """The part of a machine that one run has at a time."""

    gpus: tuple[str, ...]  # as CUDA_VISIBLE_DEVICES names them; none leaves that variable as it is
    threads: int  # of each process

    def variables(self) -> dict[str, str]:
        gpus = {"CUDA_VISIBLE_DEVICES": ",".join(self.gpus)} if self.gpus else {}
        return gpus | {"OMP_NUM_THREADS": str(self.threads)}


class Gpus(NamedTuple):
    """A machine's GPUs, as CUDA_VISIBLE_DEVICES would name them."""

    usable: list[str]
    left_out: list[str]  # as too full or too small beside the others


def local_slots(site: Site, gpus: list[str], runs: int) -> list[Slot]:
    """Divides this machine into slots, at most one for each of `runs`. Every GPU gets a run before any gets a
    second.
    """
    each = site.gpus_per_node or site.processes
    groups = [tuple(gpus[start : start + each]) for start in range(0, len(gpus) - each + 1, each)]
    if groups:
        shares = (groups * site.runs_per_gpu)[: site.max_parallel]
    else:
        # With too few GPUs for even one run, its processes say so.
        shares = [()] * (1 if gpus else site.max_parallel or 1)
    shares = shares[:runs]
    return [Slot(share, site.cpus_per_process or share_of_cores(len(shares) * site.processes)) for share in shares]


def find_gpus() -> Gpus:
    """Finds the GPUs that CUDA_VISIBLE_DEVICES names, or else those with enough free memory.

    It asks the driver, because torch is slow to import.
    """
    try:
        command = ["nvidia-smi", "--query-gpu=uuid,memory.free", "--format=csv,noheader,nounits"]
        table = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
    except (OSError, subprocess.SubprocessError):
        return Gpus([], [])
    free = {name: int(size or 0) for name, size in re.findall(r"(?m)^(GPU-\S+), (\d*)", table)}
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        usable = [name for name, size in free.items() if size >= _MIN_FREE_MEMORY_SHARE * max(free.values())]
        return Gpus(usable, [name for name in free if name not in usable])
    visible = []
    for name in map(str.strip, chosen.split(",")):
        exists = int(name) < len(free) if name.isdecimal() else name.startswith(("GPU-", "MIG-"))
        if not exists:
            break  # as CUDA does
        visible.append(name)
    return Gpus(visible, [])


def share_of_cores(processes: int) -> int:
    """The number of threads for each of several processes, which is at most OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    share, chosen = max(1, cores // processes), os.environ.get("OMP_NUM_THREADS", "")
    return min(share, int(chosen) or share) if chosen.isdecimal() else share
