"""What a batch script calls: `FOLDER` under `srun`, and `FOLDER STATUS [PREEMPTED]` after it.

The folder says what the job is.
"""

import os
import signal
import sys
from pathlib import Path

from harness.compile_caches import keep_compile_caches_on_this_node
from launchers.jobs import Job
from launchers.slurm import inside
from launchers.slurm.submissions import Submission, kind_of


def main(folder: str, srun_status: str | None = None, preempted_at: str = "") -> int:
    submission = Submission(Path(folder))
    inside.check_snapshot(submission)
    keep_compile_caches_on_this_node()
    if (kind := kind_of(submission.name)) in ("train", "cpu"):
        job = Job.read(submission.job_path(int(os.environ.get("SLURM_ARRAY_TASK_ID", 0))))
        if srun_status is not None:
            return inside.after_srun(job, kind, int(srun_status), preempted=preempted_at[:1].isdigit())
        inside.carry_out_job(job)
        return 0
    # The other jobs have nothing to save when they are warned, and may as well use the time that is left.
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    if kind == "check":
        from launchers.slurm.trials import try_everything

        try_everything(submission)
    else:
        {"prepare": inside.prepare_sweep, "report": inside.report_on_sweep}[kind](submission.results, submission.sweep)
    return 0


sys.exit(main(*sys.argv[1:]))
