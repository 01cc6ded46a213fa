"""Reading from a job's log why it left the queue with a run still open."""

import re
from pathlib import Path
from typing import Literal, NamedTuple

from harness.core.shared_files import afresh

# The batch script prints these. A requeued job appends to its log, and only what follows the last start counts.
START_MARK = "=== wsd job starts ==="
QUEUED_MARK = "=== wsd job has queued again ==="
NOT_QUEUED_MARK = "=== wsd job could not queue again ==="

# Slurm's own reasons are in capitals. From 25.05 on, a plain cancellation ends in "DUE to SIGNAL Terminated".
_ENDED_BY_SLURM = re.compile(r"\*\*\* (JOB|STEP) \S+ ON \S+ CANCELLED AT .*?(?:DUE TO ([A-Z ]+?)(?:,.*)? )?\*\*\*")
_OUT_OF_MEMORY = re.compile(r"oom.kill|exceeded memory limit", re.IGNORECASE)
_CHATTER = re.compile(r"srun:|slurmstepd|(\[\S+\] )?error: \*\*\*")
_TAIL_BYTES = 8192


class Ending(NamedTuple):
    kind: Literal["cancelled", "interrupted", "failed"]  # an interrupted job would have gone on, had it been requeued
    cause: str | None = None


def read_ending(log: Path | None) -> Ending:
    """A job without a log was cancelled before it started."""
    if log is None:
        return Ending("cancelled")
    text = _tail(log).rpartition(START_MARK)[2]
    lines = [line for line in text.splitlines() if line.strip()]
    if NOT_QUEUED_MARK in lines:
        refusal = [line for line in lines if line.startswith("sbatch:")][:1]
        return Ending("interrupted", " ".join(["Its time ran out, and Slurm would not queue it again.", *refusal]))
    if QUEUED_MARK in lines:
        return Ending("cancelled")
    if _OUT_OF_MEMORY.search(text):
        return Ending("failed", "Slurm ended the job for using too much memory. Raise the site's memory_gb.")
    ends = _ENDED_BY_SLURM.findall(text)
    # A step also ends when one of its processes dies, and the job then goes on.
    of_steps = [why for _, why in ends if why not in ("", "TASK FAILURE")]
    if reasons := [why for what, why in ends if what == "JOB"] or of_steps:
        return _ended_by_slurm(reasons[-1])
    said = [line for line in lines if not _CHATTER.match(line)] or lines
    return Ending("failed", f"The job ended early. Its log ends: {said[-1] if said else '(nothing)'}")


def _ended_by_slurm(reason: str) -> Ending:
    if reason in ("", "JOB REQUEUE"):
        return Ending("cancelled")  # a job that was requeued has left the queue since
    cause = f"Slurm ended the job: {reason.lower()}."
    if reason in ("PREEMPTION", "NODE FAILURE"):
        return Ending("interrupted", cause)
    advice = " The run did not stop in time. Raise the site's `warning_seconds` or `time_minutes`."
    return Ending("failed", cause + advice if reason == "TIME LIMIT" else cause)


def _tail(log: Path) -> str:
    with afresh(log).open("rb") as file:
        file.seek(max(0, log.stat().st_size - _TAIL_BYTES))
        return file.read().decode(errors="replace")
