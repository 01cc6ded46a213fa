"""Cancelling a sweep: its Slurm jobs, and its processes on this machine."""

import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.planning.grid import Overrides
from launchers.state import scheduler
from launchers.state.claims import user_name
from launchers.state.status import read_status
from launchers.state.submissions import job_names
from launchers.sweeps.opening import open_sweep


def cancel_sweep(
    grid: str | None, overrides: Overrides, name: str | None, folder: Path, *, force: bool
) -> dict[str, Any]:
    """Ends the user's own jobs and processes of one sweep, and returns what `wsd cancel --json` prints.

    With `force`, it also releases the claims whose owners cannot be checked from this machine.
    """
    sweep, results = open_sweep(grid, overrides, name, folder)
    if grid is None and name is None and len(results.sweep_names()) > 1:
        raise InputError(f"Say which sweep to cancel: {', '.join(results.sweep_names())}.")
    status = read_status(sweep.name, sweep.runs, results)
    names = set(job_names(results, sweep.name))
    if status.slurm_error and not force:
        raise InputError(f"Nothing was cancelled. {status.slurm_error}")
    jobs = [job for job in status.jobs if job.name in names and job.user == user_name()]
    scheduler.cancel(jobs)
    owners = (state.owner for state in status.in_state("running") if state.owner and not state.job_name)
    pids = sorted({owner.pid for owner in owners if owner.sweep == sweep.name and owner.user == user_name()})
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    freed = [state.claim for state in status.in_state("unknown") if force and state.claim]
    for claim in freed:
        claim.release()
    return {"sweep": sweep.name, "jobs": [job.id for job in jobs], "processes": pids, "freed": len(freed)}
