"""What runs inside Slurm jobs.

A batch script calls this with `FOLDER` under `srun`, and with `FOLDER STATUS [PREEMPTED]` after `srun` has ended.
The folder is the submission's, and its name says what kind of job this is.
"""

import os
import signal
import sys
from pathlib import Path

from harness.core.compile_caches import keep_compile_caches_on_this_node
from harness.core.errors import InputError
from harness.core.locations import ROOT
from harness.runner.single_run import prepare
from launchers.execution.jobs import Job
from launchers.execution.pool import run_side_by_side
from launchers.execution.slots import Slot, share_of_cores
from launchers.execution.worker import attempt_or_exit, stop_requests, work
from launchers.publishing import print_main_table, publish
from launchers.slurm.ranks import export_rank
from launchers.state import attempts
from launchers.state.job_endings import AGAIN, REQUEUE
from launchers.state.submissions import Submission, kind_of
from launchers.state.weights import remove_beaten

_MORE_TIME = {
    "train": "Raise the site's `time_minutes`.",
    "cpu": "Raise the site's `time_minutes`, or that of its `cpu_jobs`.",
}


def main(folder: str, srun_status: str | None = None, preempted_at: str = "") -> int:
    """Does this process's part of the job, and returns its exit status."""
    submission = Submission(Path(folder))
    if ROOT.parent != submission.path.resolve().parent:
        raise InputError(f"The job found the code in {ROOT}, not its own copy. Let the site's `python` see PYTHONPATH.")
    keep_compile_caches_on_this_node()
    if (kind := kind_of(submission.name)) in ("train", "cpu"):
        job = Job.model_validate_json(submission.job_path(int(os.environ.get("SLURM_ARRAY_TASK_ID", 0))).read_bytes())
        if srun_status is not None:
            return _after_srun(job, kind, int(srun_status), preempted=preempted_at[:1].isdigit())
        _carry_out_job(job)
        return 0
    # The other jobs have nothing to save when they are warned, and may as well use the time that is left.
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    sweep, results = submission.sweep, submission.results
    if kind == "check":
        from launchers.slurm.check import run_checks  # which imports submitit

        run_checks(submission)
    elif kind == "prepare":
        prepare([run for run in results.read_sweep(sweep).runs if not results.run(run.id).is_finished(run)], results)
    else:
        print_main_table(publish(results.read_sweep(sweep), results, database=False))
        # Runs that finished together on different nodes may not have seen each other.
        remove_beaten(sweep, results)
    return 0


def _carry_out_job(job: Job) -> None:
    stops = (signal.SIGUSR2, signal.SIGTERM)
    for stop in stops:
        signal.signal(stop, signal.SIG_IGN)  # this is restored afterwards, so that a late signal spoils no orderly end
    with stop_requests(*stops) as should_stop:
        if (tasks := int(os.environ["SLURM_NTASKS"])) != job.site.processes:
            cause = f"The site asks for {job.site.processes} process(es), and Slurm started {tasks}."
            for _, claim in job.claimed():
                if os.environ["SLURM_PROCID"] == "0" and claim.holds():
                    attempts.fail(claim, attempts.Fault("failed", cause))
        elif job.site.in_group:
            if claims := job.active_claims():
                export_rank(claims[0].path, job.site.stall_minutes)
                attempt_or_exit(job, should_stop)
        elif job.side_by_side > 1:
            slot = Slot(gpus=(), threads=job.site.cpus_per_process or share_of_cores(job.side_by_side))
            run_side_by_side(job.split_open_runs(), [slot] * job.side_by_side, should_stop)
        else:
            work(job, should_stop)


def _after_srun(job: Job, kind: str, status: int, *, preempted: bool) -> int:
    """Whether the batch script should start the processes again, give the allocation back and queue again, or end."""
    active = job.active_claims()
    events = [attempts.last_event(claim) for claim in active]
    if status == 0 and events == ["finished"] and job.site.in_group:
        return AGAIN  # for a test set that was added meanwhile
    warned = status in (0, 128 + signal.SIGUSR2)
    for claim in active:
        if not warned:
            attempts.recover(claim, attempts.first_fault(claim, status))
        elif not preempted:
            attempts.reach_time_limit(claim, _MORE_TIME[kind])
    if remaining := job.active_claims():
        # If the processes could not even start, a node may be failing, and the scheduler should pick again.
        return AGAIN if not warned and ("started" in events or remaining != active) else REQUEUE
    return 0 if all(claim.folder.refreshed(run).is_finished(run) for run, claim in job.claimed()) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
