"""What a batch script calls: `FOLDER` under `srun`, and `FOLDER STATUS [PREEMPTED]` after it.

The folder says what the job is.
"""

import os
import signal
import sys
from pathlib import Path

from harness.core.compile_caches import keep_compile_caches_on_this_node
from launchers.execution.jobs import Job
from launchers.slurm import job_steps
from launchers.state.submissions import Submission, kind_of


def main(folder: str, srun_status: str | None = None, preempted_at: str = "") -> int:
    submission = Submission(Path(folder))
    job_steps.check_snapshot(submission)
    keep_compile_caches_on_this_node()
    if (kind := kind_of(submission.name)) in ("train", "cpu"):
        job = Job.read(submission.job_path(int(os.environ.get("SLURM_ARRAY_TASK_ID", 0))))
        if srun_status is not None:
            return job_steps.after_srun(job, kind, int(srun_status), preempted=preempted_at[:1].isdigit())
        job_steps.carry_out_job(job)
        return 0
    # The other jobs have nothing to save when they are warned, and may as well use the time that is left.
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    if kind == "check":
        from launchers.slurm.site_checks import try_everything

        try_everything(submission)
    else:
        {"prepare": job_steps.prepare_sweep, "report": job_steps.report_on_sweep}[kind](
            submission.results, submission.sweep
        )
    return 0


sys.exit(main(*sys.argv[1:]))
