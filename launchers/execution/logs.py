"""Finding the logs that tell of a run."""

from pathlib import Path

from harness.core.shared_files import afresh
from harness.runs.results import Results, RunFolder
from launchers.execution.worker import output_path
from launchers.state.claims import Claim
from launchers.state.status import submission_of


def logs_of(folder: RunFolder, results: Results) -> list[Path]:
    """The logs of the processes of a run's latest job, and then the run's own."""
    owner = Claim.latest(folder).last_owner()
    submission = submission_of(owner, results) if owner else None
    first = submission.logs.get(owner.job_index) if owner and submission else None
    of_job = sorted(first.parent.glob(first.name.replace("_0_log.", "_*_log."))) if first else []
    paths = [*of_job, output_path(folder), *sorted(folder.path.glob("log-rank-*")), folder.log]
    return [path for path in paths if afresh(path).is_file() and path.stat().st_size]
