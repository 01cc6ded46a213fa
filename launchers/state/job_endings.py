"""Reading from a job's log why it left the queue with a run still open."""

import re
from pathlib import Path
from typing import Literal, NamedTuple

from harness.core.shared_files import afresh

# The batch script prints these. A requeued job appends to its log, and only what follows the last start counts.
START_MARK = "=== wsd job starts ==="
QUEUED_MARK = "=== wsd job has queued again ==="
NOT_QUEUED_MARK = "=== wsd job could not queue again ==="
# Exit statuses that tell the batch script to start the processes again, or to queue again.
AGAIN, REQUEUE = 75, 76

# Slurm's own reasons are in capitals. From 25.05 on, a plain cancellation ends in "DUE to SIGNAL Terminated".
_ENDED_BY_SLURM = re.compile(r"\*\*\* (JOB|STEP) \S+ ON \S+ CANCELLED AT .*?(?:DUE TO ([A-Z ]+?)(?:,.*)? )?\*\*\*")
_OUT_OF_MEMORY = re.compile(r"oom.kill|exceeded memory limit", re.IGNORECASE)
_SLURM_MESSAGE = re.compile(r"srun:|slurmstepd|(\[\S+\] )?error: \*\*\*")
_TAIL_BYTES = 8192


class JobEnding(NamedTuple):
    """How a job ended that left a run unfinished."""

    kind: Literal["cancelled", "interrupted", "failed"]  # an interrupted job would have gone on, had it been requeued
    cause: str | None = None


def read_ending(log: Path | None) -> JobEnding:
    """Reads from the end of a job's log how it ended. A job without a log was cancelled before it started."""
    if log is None:
        return JobEnding("cancelled")
    text = _tail(log).rpartition(START_MARK)[2]
    lines = [line for line in text.splitlines() if line.strip()]
    if NOT_QUEUED_MARK in lines:
        refusal = [line for line in lines if line.startswith("sbatch:")][:1]
        return JobEnding("interrupted", " ".join(["Its time ran out, and Slurm would not queue it again.", *refusal]))
    if QUEUED_MARK in lines:
        return JobEnding("cancelled")
    if _OUT_OF_MEMORY.search(text):
        return JobEnding("failed", "Slurm ended the job for using too much memory. Raise the site's memory_gb.")
    ends = _ENDED_BY_SLURM.findall(text)
    # A step also ends when one of its processes dies, and the job then goes on.
    of_steps = [why for _, why in ends if why not in ("", "TASK FAILURE")]
    if reasons := [why for what, why in ends if what == "JOB"] or of_steps:
        return _ended_by_slurm(reasons[-1])
    said = [line for line in lines if not _SLURM_MESSAGE.match(line)] or lines
    return JobEnding("failed", f"The job ended early. Its log ends: {said[-1] if said else '(nothing)'}")


def _ended_by_slurm(reason: str) -> JobEnding:
    if reason in ("", "JOB REQUEUE"):
        return JobEnding("cancelled")  # a job that was requeued has left the queue since
    cause = f"Slurm ended the job: {reason.lower()}."
    if reason in ("PREEMPTION", "NODE FAILURE"):
        return JobEnding("interrupted", cause)
    advice = " The run did not stop in time. Raise the site's `warning_seconds` or `time_minutes`."
    return JobEnding("failed", cause + advice if reason == "TIME LIMIT" else cause)


def _tail(log: Path) -> str:
    with afresh(log).open("rb") as file:
        file.seek(max(0, log.stat().st_size - _TAIL_BYTES))
        return file.read().decode(errors="replace")
