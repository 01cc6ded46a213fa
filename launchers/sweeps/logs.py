"""Finding the logs that tell of a run."""

from pathlib import Path

from harness.core.shared_files import afresh
from harness.runs.results import Results, RunFolder
from launchers.execution.worker import output_path
from launchers.state.claims import Claim
from launchers.state.status import job_log
from launchers.state.submissions import kind_of, slurm_folder


def runs_starting_with(text: str, results: Results) -> list[str]:
    runs = results.path / "runs"
    return sorted(path.name for path in runs.iterdir() if path.name.startswith(text)) if runs.is_dir() else []


def logs_of(folder: RunFolder, results: Results) -> list[Path]:
    """Those of its latest job's processes, and then its own."""
    owner = Claim.latest(folder).last_owner()
    first = job_log(owner, results) if owner else None
    of_job = sorted(first.parent.glob(first.name.replace("_0_log.", "_*_log."))) if first else []
    paths = [*of_job, output_path(folder), *sorted(folder.path.glob("log-rank-*")), folder.log]
    return [path for path in paths if afresh(path).is_file() and path.stat().st_size]


def report_logs(sweep: str, results: Results) -> list[Path]:
    """That of the latest job that made the report."""
    logs = (log for log in slurm_folder(results, sweep).glob("wsd-*/*_log.out") if kind_of(log.parent.name) == "report")
    return sorted(logs, key=lambda log: log.stat().st_mtime)[-1:]
