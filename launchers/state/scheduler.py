"""Questions to Slurm, and cancelling. Nothing here needs `sacct`, which many sites lack and which lags."""

import math
import os
import re
import subprocess
from collections.abc import Collection
from typing import NamedTuple

from harness.core.errors import InputError

_TIMEOUT_SECONDS = 120
_QUEUED_JOB = re.compile(r"^((\d+)(?:_(\d+))?)\|(\w+)\|(.*?)\|(.*?)\|(.*)$", re.MULTILINE)


class SlurmError(InputError):
    """Slurm gave no answer, which confirms nothing about any job."""


class Cluster(NamedTuple):
    name: str
    max_array_size: int
    hides_others_jobs: bool


class QueuedJob(NamedTuple):
    """A job, or one element of an array, that is waiting or running."""

    id: str
    array_id: str
    array_index: int
    state: str
    reason: str
    user: str
    name: str


def describe_cluster() -> Cluster:
    config = dict(re.findall(r"^(\w+) *= (.*)$", _ask("scontrol", "show", "config"), re.MULTILINE))
    sizes = [config["MaxArraySize"], *re.findall(r"(?i)max_array_tasks=(\d+)", config.get("SchedulerParameters", ""))]
    return Cluster(config["ClusterName"], min(map(int, sizes)), "jobs" in config["PrivateData"])


def longest_minutes(partitions: str | None) -> float:
    """The highest time limit among partitions that are joined by commas, or else that of the default one."""
    limits = re.findall(
        r"(?m)^(\S+?)(\*?)\|(?:(\d+)-)?([\d:]+|\w+)$", _ask("sinfo", "--noheader", "--all", "--format=%P|%l")
    )
    found = []
    for name, is_default, days, clock in limits:
        if name in partitions.split(",") if partitions else is_default:
            *hours, minutes, _ = clock.split(":") if ":" in clock else ("inf", "")
            found.append(1440 * int(days or 0) + 60 * sum(map(int, hours)) + float(minutes))
    return max(found, default=math.inf)


def queued_jobs(names: Collection[str]) -> list[QueuedJob]:
    """The waiting and running jobs that have one of these names."""
    if not names:
        return []
    table = _ask("squeue", "--noheader", "--all", "--array", f"--name={','.join(names)}", "--format=%i|%T|%u|%j|%r")
    # Other lines may name the cluster, or be a site's banner.
    return [
        QueuedJob(job_id, array_id, int(index or 0), state, reason, user, name)
        for job_id, array_id, index, state, user, name, reason in _QUEUED_JOB.findall(table)
    ]


def cancel(jobs: Collection[QueuedJob], *, only_pending: bool = False) -> None:
    """Cancels the jobs, and with each the whole of its array."""
    if not jobs:
        return
    try:
        options = ["--state=PENDING"] if only_pending else []
        _ask("scancel", "--quiet", *options, *sorted({job.array_id for job in jobs}))
    except SlurmError:
        # It also fails, without a word, if a job has started or ended meanwhile.
        left = {job.state for job in queued_jobs({job.name for job in jobs})} - {"COMPLETING"}
        if "PENDING" in left or (left and not only_pending):
            raise


def environment() -> dict[str, str]:
    """The environment for Slurm's commands, in which they all address the cluster that `sbatch` would choose."""
    # A user's own defaults, such as SQUEUE_PARTITION, would make live jobs look gone.
    variables = {
        key: value for key, value in os.environ.items() if not key.startswith(("SQUEUE_", "SCANCEL_", "SINFO_"))
    }
    for name in ("SLURM_CLUSTERS", "SBATCH_CLUSTERS"):
        if cluster := variables.get(name):
            if "," in cluster or cluster.lower() == "all":
                raise SlurmError(f"{name} is '{cluster}'. Set it to one cluster, so that the jobs can be found again.")
            return variables | {"SLURM_CLUSTERS": cluster, "SBATCH_CLUSTERS": cluster}
    return variables


def _ask(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, env=environment(), timeout=_TIMEOUT_SECONDS)
    except FileNotFoundError as error:
        raise SlurmError(f"Slurm's `{command[0]}` is not on the PATH. Is this the cluster's login node?") from error
    except subprocess.TimeoutExpired as error:
        raise SlurmError(f"Slurm's `{command[0]}` gave no answer in {_TIMEOUT_SECONDS} s.") from error
    if done.returncode:
        raise SlurmError(f"Slurm's `{command[0]}` failed: {last_line(done.stderr or done.stdout)}")
    return done.stdout


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
