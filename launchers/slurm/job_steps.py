"""What runs inside Slurm jobs."""

import os
import signal

from harness.core.errors import InputError
from harness.core.locations import ROOT
from harness.runner.single_run import prepare
from harness.runs.results import Results
from launchers.execution.jobs import Job
from launchers.execution.pool import run_side_by_side
from launchers.execution.slots import job_slots
from launchers.execution.worker import attempt_or_exit, stop_requests, work
from launchers.slurm.ranks import export_rank
from launchers.state import attempts
from launchers.state.submissions import Submission
from launchers.state.weights import remove_beaten

# Exit statuses by which `after_srun` tells the batch script what to do.
AGAIN, REQUEUE = 75, 76
_MORE_TIME = {
    "train": "Raise the site's `time_minutes`.",
    "cpu": "Raise the site's `time_minutes`, or that of its `cpu_jobs`.",
}


def carry_out_job(job: Job) -> None:
    stops = (signal.SIGUSR2, signal.SIGTERM)
    for stop in stops:
        signal.signal(stop, signal.SIG_IGN)  # this is restored afterwards, so that a late signal spoils no orderly end
    with stop_requests(*stops) as should_stop:
        if (tasks := int(os.environ["SLURM_NTASKS"])) != job.processes:
            cause = f"The site asks for {job.processes} process(es), and Slurm started {tasks}."
            for _, claim in job.claimed():
                if os.environ["SLURM_PROCID"] == "0" and claim.holds():
                    attempts.fail(claim, attempts.Fault("failed", cause))
        elif job.in_group:
            if claims := job.in_hand():
                export_rank(claims[0].path, job.execution.stall_minutes)
                attempt_or_exit(job, should_stop)
        elif job.side_by_side > 1:
            run_side_by_side(job.each_open(), job_slots(job.side_by_side, job.execution.cpus_per_process), should_stop)
        else:
            work(job, should_stop)


def prepare_sweep(store: Results, sweep: str) -> None:
    prepare([run for run in store.read_sweep(sweep).runs if not store.run(run.id).is_finished(run)], store)


def report_on_sweep(store: Results, sweep: str) -> None:
    from launchers.publishing import print_main_table, publish

    print_main_table(publish(store.read_sweep(sweep), store, database=False))
    # Runs that finished together on different nodes may not have seen each other.
    remove_beaten(sweep, store)


def check_snapshot(submission: Submission) -> None:
    if ROOT.parent != submission.path.resolve().parent:
        raise InputError(f"The job found the code in {ROOT}, not its own copy. Let the site's `python` see PYTHONPATH.")


def after_srun(job: Job, kind: str, status: int, *, preempted: bool) -> int:
    """Whether the batch script should start the processes again, give the allocation back and queue again, or end."""
    in_hand = job.in_hand()
    events = [attempts.last_event(claim) for claim in in_hand]
    if status == 0 and events == ["finished"] and job.in_group:
        return AGAIN  # for a test set that was added meanwhile
    warned = status in (0, 128 + signal.SIGUSR2)
    for claim in in_hand:
        if not warned:
            attempts.recover(claim, attempts.first_fault(claim, status))
        elif not preempted:
            attempts.reach_time_limit(claim, _MORE_TIME[kind])
    if remaining := job.in_hand():
        # If the processes could not even start, a node may be failing, and the scheduler should pick again.
        return AGAIN if not warned and ("started" in events or remaining != in_hand) else REQUEUE
    return 0 if all(claim.folder.refreshed(run).is_finished(run) for run, claim in job.claimed()) else 1
