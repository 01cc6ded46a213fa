"""Following a sweep: each run's progress, the causes of failures, and the log files."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from harness.core.files import read_json
from harness.planning.grid import Overrides
from harness.runs.results import Results
from launchers.execution.logs import logs_of
from launchers.execution.worker import progress_path
from launchers.state import attempts
from launchers.state.status import RunState, SweepStatus, read_status
from launchers.state.submissions import kind_of, slurm_folder
from launchers.sweeps.opening import open_results, open_sweep, select_runs

_CAUSES_SHOWN = 10
RUNS_SHOWN = 10


def find_logs(
    target: str | None, which: str | None, overrides: Overrides, name: str | None, folder: Path
) -> tuple[list[Path], int]:
    """The log files of the first few runs that the user means, and the number of all those runs.

    `target` is the start of a run's id, or a sweep. Of a sweep's runs, the filter `which` chooses some. Without one,
    they are the failed and the running, or all if there are none such.
    """
    results = open_results(folder)
    run_ids, report_logs = [], []
    if target and not which and not Path(target).is_file() and target not in results.sweep_names():
        run_ids = sorted(run_id for run_id in results.run_ids() if run_id.startswith(target))
    if not run_ids:
        sweep, _ = open_sweep(target, overrides, name, folder)
        if which:
            run_ids = [run.id for run in select_runs(sweep.runs, which)]
        else:
            status = read_status(sweep.name, sweep.runs, results)
            run_ids = [state.run.id for state in status.in_state("failed") + status.in_state("running") or status.runs]
            report_logs = _report_logs(sweep.name, results)
    run_logs = [path for run_id in run_ids[:RUNS_SHOWN] for path in logs_of(results.run(run_id), results)]
    return list(dict.fromkeys(run_logs + report_logs)), len(run_ids)


def describe_status(sweep: str, status: SweepStatus) -> dict[str, Any]:
    """A sweep's status as `wsd status --json` prints it."""
    runs = [describe_run(run_state) for run_state in status.runs]
    return {"sweep": sweep, "counts": status.counts(), "slurm_error": status.slurm_error, "runs": runs}


def describe_run(run_state: RunState) -> dict[str, Any]:
    begun = run_state.state != "new" and attempts.has_history(run_state.folder)
    progress = (read_json(progress_path(run_state.folder)) if begun and run_state.state != "finished" else None) or {}
    return {
        "run": run_state.run.id,
        "method": run_state.run.method,
        "state": run_state.state,
        "job": run_state.job,
        "step": progress.get("step"),
        "steps": progress.get("steps"),
        "seconds_left": progress.get("seconds_left"),
        "restarts": attempts.restarts(run_state.folder) if begun else 0,
        "cause": run_state.note if run_state.state == "failed" else None,
        "note": None if run_state.state == "failed" else run_state.note,
    }


def failure_lines(status: SweepStatus) -> list[str]:
    """Lines for the terminal that give each cause of failure once, with the runs that it affected."""
    by_cause = defaultdict(list)
    for run_state in status.in_state("failed", "unknown"):
        by_cause[run_state.state, run_state.note].append(run_state.run.id)
    lines = []
    for (state, cause), names in list(by_cause.items())[:_CAUSES_SHOWN]:
        which = names[0] + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")
        lines.append(f"{which} {'failed' if state == 'failed' else 'may still be in hand'}: {cause}")
    if len(by_cause) > _CAUSES_SHOWN:
        lines.append(f"There are {len(by_cause) - _CAUSES_SHOWN:,} more causes, which `wsd status --json` gives.")
    if status.in_state("failed"):
        lines.append("`wsd logs RUN` shows a run's log. Sweeping again retries failed runs.")
    if status.in_state("unknown") and not status.slurm_error:
        lines.append("If such a run's owner is surely gone, `wsd cancel GRID --force` frees it.")
    return lines


def _report_logs(sweep: str, results: Results) -> list[Path]:
    """The log of the latest job that made the sweep's report, if there was one."""
    logs = (log for log in slurm_folder(results, sweep).glob("wsd-*/*_log.out") if kind_of(log.parent.name) == "report")
    return sorted(logs, key=lambda log: log.stat().st_mtime)[-1:]
