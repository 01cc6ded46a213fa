"""What happened to a run, attempt by attempt, and what follows from a fault: another attempt, or failure."""

import json
import os
import re
import signal
import socket
import sys
import time
import traceback
from contextlib import suppress
from itertools import pairwise, takewhile
from typing import Any, Literal, NamedTuple

from harness.core.errors import describe_error, is_out_of_memory
from harness.core.files import read_json, read_json_lines, write_text
from harness.core.shared_files import afresh
from harness.runs.results import RunFolder
from launchers.state.claims import Claim

Event = Literal["started", "finished", "stopped", "failed", "crashed", "out of memory", "out of time"]

MAX_CRASHES = 3  # in a row, with no new checkpoint between them
MAX_IDLE_ALLOCATIONS = 3  # in a row, that reach the time limit and leave nothing saved
MIN_TOKEN_BUDGET = 64


class Fault(NamedTuple):
    """Why an attempt at a run ended badly. Its `event` decides whether the run is tried again."""

    event: Literal["failed", "crashed", "out of memory"]
    cause: str
    traceback: str = ""

    @classmethod
    def of(cls, error: Exception) -> "Fault":
        cause = describe_error(error)
        fault = cls("failed", cause, "".join(traceback.format_exception(error)))
        if is_out_of_memory(error):
            return fault._replace(event="out of memory")
        torch = sys.modules.get("torch")
        # Gloo reports a lost or silent peer as a plain RuntimeError.
        is_distributed = torch is not None and isinstance(error, torch.distributed.DistError)
        if is_distributed or (torch and isinstance(error, RuntimeError) and "gloo" in cause):
            return fault._replace(event="crashed", cause=f"Another process died or stalled ({cause})")
        return fault

    @classmethod
    def of_exit(cls, status: int) -> "Fault":
        """The fault of a process that recorded none. After signal n, the status is 128 + n in a shell and -n in
        Python.
        """
        number = status - 128 if status > 128 else -status
        if number == signal.SIGKILL:
            return cls("crashed", "A process was killed by SIGKILL, which often means that memory ran out")
        if number in signal.valid_signals():
            return cls("crashed", f"A process was killed by signal {number} ({signal.strsignal(number)})")
        return cls("crashed", f"A process exited with status {status}")


def has_history(folder: RunFolder) -> bool:
    return os.access(afresh(f"{folder.path}/attempts.jsonl"), os.F_OK)


def history(folder: RunFolder) -> list[dict[str, Any]]:
    """The run's events, oldest first."""
    return read_json_lines(folder.path / "attempts.jsonl")


def restarts(folder: RunFolder) -> int:
    """The number of starts that followed an attempt which did not finish."""
    events = [entry["event"] for entry in history(folder)]
    return sum(event == "started" and before != "finished" for before, event in pairwise(events))


def record(claim: Claim, event: Event, **details: Any) -> None:
    """Adds an event to the run's history."""
    entry = {"event": event, "time": time.time(), "claim": claim.number, "host": socket.gethostname()} | details
    lines = [json.dumps(each) + "\n" for each in (*history(claim.folder), entry)]
    write_text(claim.folder.path / "attempts.jsonl", "".join(lines))


def history_of_claim(claim: Claim) -> list[dict[str, Any]]:
    return [entry for entry in history(claim.folder) if entry["claim"] == claim.number]


def _since_last_end(claim: Claim) -> list[dict[str, Any]]:
    """The events since the run last finished or failed. A sweep may have submitted it again under a new claim."""
    events = takewhile(lambda entry: entry["event"] not in ("finished", "failed"), reversed(history(claim.folder)))
    return list(events)[::-1]


def last_event(claim: Claim) -> Event | None:
    return next((entry["event"] for entry in reversed(history_of_claim(claim))), None)


def reduced_token_budget(claim: Claim) -> int | None:
    """The micro-batch size in tokens after running out of GPU memory, or None if that has not happened.

    It lasts only as long as the claim, since a later sweep may have a larger GPU.
    """
    return min((entry["token_budget"] for entry in history_of_claim(claim) if "token_budget" in entry), default=None)


def recover(claim: Claim, fault: Fault) -> None:
    """Leaves the claim open if another attempt is worth making, and otherwise fails the run."""
    with suppress(OSError):
        if fault.event == "crashed":
            reached = sorted(path.name for path in afresh(claim.folder.checkpoints).glob("[!.]*"))
            record(claim, "crashed", cause=fault.cause, checkpoints=reached)
            in_a_row = [entry for entry in _since_last_end(claim) if entry.get("checkpoints") == reached]
            if len(in_a_row) < MAX_CRASHES:
                return
            fault = fault._replace(cause=f"{in_a_row[0]['cause']}. {MAX_CRASHES} attempts in a row made no progress.")
        if fault.event == "out of memory":
            budget = reduced_token_budget(claim) or claim.folder.read_provenance().get("token_budget", 0)
            if budget // 2 >= MIN_TOKEN_BUDGET:
                record(claim, "out of memory", token_budget=budget // 2)
                return
            fault = fault._replace(cause=f"Out of GPU memory, even with the smallest micro-batches. {fault.cause}")
    fail(claim, fault)


def reach_time_limit(claim: Claim, advice: str) -> None:
    """Leaves the claim open for another allocation, unless several in a row have got the run no further."""
    record(claim, "out of time")
    idle = 0
    for entry in reversed(_since_last_end(claim)):
        if entry.get("advanced"):
            idle -= 1  # the allocation that this entry belongs to
            break
        if entry["event"] == "out of time":
            idle += 1
    if idle >= MAX_IDLE_ALLOCATIONS:
        fail(claim, Fault("failed", f"It reached the time limit {idle} times in a row with nothing saved. {advice}"))


def fail(claim: Claim, fault: Fault) -> None:
    """Records the run's failure and releases its claim."""
    try:
        claim.folder.write_failure(fault.cause, fault.traceback)
        record(claim, "failed", cause=fault.cause)
    except OSError:
        claim.release(disk_full=True)
    claim.release()


def leave_fault(claim: Claim, fault: Fault, rank: int) -> None:
    """Writes a child process's fault to the claim before it exits. Its parent reads that with `first_fault`."""
    with suppress(OSError):
        write_text(claim.path / f"{_fault_prefix()}-{rank}.json", json.dumps([time.time(), *fault]))


def _fault_prefix() -> str:
    """The start of the names of fault files. It differs for each start of a job, so that old files are not read."""
    return f"fault-{os.environ.get('SLURM_JOB_ID', 0)}-{os.environ.get('SLURM_RESTART_COUNT', 0)}"


def first_fault(claim: Claim, status: int) -> Fault:
    """Why a group of processes ended. A process's own error comes before the others' complaints that it is gone."""
    left = []
    for path in claim.path.glob(f"{_fault_prefix()}-*.json"):
        when, *fields = read_json(path)
        left.append((fields[0] == "crashed", when, Fault(*fields)))
        path.unlink()
    first = min(left)[2] if left else None
    # A closed connection only echoes a signal. After a timeout, though, the signal is the one that ended the wait.
    if first is None or (first.event == "crashed" and status != 1 and not re.search("timed? ?out", first.cause, re.I)):
        return Fault.of_exit(status)
    return first
