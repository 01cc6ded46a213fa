"""Bringing a sweep's report and its copy in MLflow up to date, and showing its main table."""

import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

from harness.core.errors import InputError
from harness.reporting.errors.sweep_page import refresh_error_page
from harness.reporting.mlflow import tracking
from harness.reporting.mlflow.run_data import Unfinished, without_credentials
from harness.reporting.records import ReportSummary
from harness.reporting.render.text import render_text
from harness.reporting.report import Report
from harness.runner.ensembles import make_ensembles
from harness.runs.key_files import renamed_keys
from harness.runs.results import Results
from harness.runs.spec import Sweep
from launchers.execution.logs import logs_of
from launchers.state.status import read_status
from launchers.terminal import messages

T = TypeVar("T")
_MANY_RUNS = 20  # fewer are added to MLflow in a second or two
_LEAST_COLUMNS, _COLUMNS_IN_A_FILE = 60, 100


def wants_mlflow() -> bool:
    """Whether sweeps and reports are copied to MLflow, which `WSD_MLFLOW=0` turns off."""
    value = os.environ.get("WSD_MLFLOW") or "1"
    if value not in ("0", "1"):
        raise InputError(f"WSD_MLFLOW is '{value}'. Set it to 0 to skip MLflow, or to 1.")
    return value == "1"


def publish(sweep: Sweep, results: Results, *, mlflow: bool = True, database: bool = True) -> ReportSummary:
    """Writes the sweep's report and error page, and copies them to MLflow unless that is turned off.

    Without `database` only a team's server is told: a compute node must not open SQLite on a shared file system.
    """
    report = refresh_report(sweep, results)
    summary = report.summary
    try:
        refresh_error_page(sweep, results, report)
    except Exception as error:
        # The page reads corpora that the runs no longer need, and no trouble with them may fail a finished sweep.
        messages.print(f"The error page was not written ({type(error).__name__}: {error}).")
    if mlflow and wants_mlflow() and (problem := try_to_collect(sweep, summary, results, database=database)):
        messages.print(problem)
    for name, file in renamed_keys(sweep.runs, results).items():
        messages.print(f"Another sweep has a different set called {name}. In runs that both have, yours is {file}.")
    messages.print(f"Report: {results.sweep_folder(sweep.name) / 'report.md'}")
    return summary


def refresh_report(sweep: Sweep, results: Results) -> Report:
    """Makes the sweep's ensembles and writes its report, unless both are up to date."""
    report = Report(sweep, results)
    if not report.is_current():
        make_ensembles(report.study)
        report.write()
    return report


def try_to_collect(sweep: Sweep, summary: ReportSummary, results: Results, *, database: bool = True) -> str | None:
    """Copies a report to MLflow, and returns a message if that went wrong.

    The run folders are the truth, so no fault of MLflow's is fatal.
    """
    try:
        unfinished = _unfinished_runs(sweep, summary, results)
        return tracking.collect(sweep.name, summary, results, unfinished, database=database, progress=_with_progress)
    except InputError as error:
        return f"MLflow was not updated: {error}"
    except Exception as error:
        cause = without_credentials(" ".join(str(error).split()))[:300]
        return f"MLflow was not updated ({type(error).__name__}: {cause}). A later `wsd report` will catch up."


def _unfinished_runs(sweep: Sweep, summary: ReportSummary, results: Results) -> dict[str, Unfinished]:
    """The state of each run that has a folder and that the report counts as unfinished, by its id."""
    waiting = {record.run for record in summary.records if not record.finished} & results.run_ids()
    runs = [run for run in sweep.runs if run.id in waiting]
    if not runs:
        return {}
    unfinished = {}
    for found in read_status(sweep.name, runs, results).runs:
        if found.state == "failed" or (found.state == "new" and found.folder.read_failure()):
            cause = found.note or (found.folder.read_failure() or {}).get("cause")
            unfinished[found.run.id] = Unfinished("failed", cause, logs_of(found.folder, results))
        elif found.state == "new":
            # It may have started all the same, since a copy of a results folder need not have the claims.
            unfinished[found.run.id] = Unfinished("stopped")
        elif found.state == "finished":
            # It ended after the report was written, and the next collection brings its scores.
            unfinished[found.run.id] = Unfinished("running")
        else:
            unfinished[found.run.id] = Unfinished(found.state)
    return unfinished


def _with_progress(runs: Sequence[T]) -> Iterable[T]:
    if len(runs) < _MANY_RUNS:
        return runs
    from rich.progress import track

    label = f"Adding {len(runs):,} runs to MLflow"
    if messages.is_terminal:
        return track(runs, label, console=messages, transient=True)
    messages.print(f"{label}.")
    return runs


def print_main_table(summary: ReportSummary) -> None:
    """Prints the finding and the main table, as wide as the terminal or, in a file, 100 columns."""
    on_terminal = sys.stdout.isatty()
    width = max(shutil.get_terminal_size().columns, _LEAST_COLUMNS) if on_terminal else _COLUMNS_IN_A_FILE
    styled = on_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    print(*render_text(summary, width, styled=styled), sep="\n")
