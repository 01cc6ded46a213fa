"""`wsd status`, `wsd logs` and `wsd cancel`."""

import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.core.errors import InputError
from launchers.cli.options import DEFAULT_RESULTS, JsonOption, NameOption, ResultsOption, SetOption
from launchers.terminal import messages, print_json

if TYPE_CHECKING:
    from harness.runs.results import Results
    from harness.runs.spec import Sweep

app = typer.Typer()

SweepArgument = Annotated[
    str | None, typer.Argument(metavar="[GRID]", help="A grid, or a sweep's name. Default: the latest sweep.")
]
_RUNS_LOGGED = 10


@app.command()
def status(
    grid: SweepArgument = None,
    every_run: Annotated[bool, typer.Option("--all", help="List every run.")] = False,
    overrides: SetOption = None,
    name: NameOption = None,
    folder: ResultsOption = DEFAULT_RESULTS,
    as_json: JsonOption = False,
) -> None:
    """Show each run's state, step, time left and restarts, and the cause of each failure."""
    from launchers.state.status import survey
    from launchers.sweeps import overview
    from launchers.sweeps.opening import open_sweep

    sweep, results = open_sweep(grid, overrides or (), name, folder)
    now = survey(sweep.name, sweep.runs, results)
    if as_json:
        print_json(overview.describe_status(sweep.name, now))
    else:
        overview.print_status(sweep.name, now, every_run=every_run)


@app.command()
def logs(
    target: Annotated[
        str | None, typer.Argument(metavar="[RUN|GRID]", help="A run's id, or a sweep. Default: the latest sweep.")
    ] = None,
    which: Annotated[
        str | None, typer.Argument(metavar="[FILTER]", help="Runs of the sweep. Default: failed or running ones first.")
    ] = None,
    lines: Annotated[int, typer.Option("--lines", "-n", min=0, help="How many lines of each log; 0 for all.")] = 40,
    overrides: SetOption = None,
    name: NameOption = None,
    folder: ResultsOption = DEFAULT_RESULTS,
) -> None:
    """Show the end of runs' logs, and of their Slurm jobs' logs."""
    from launchers.sweeps.logs import logs_of, report_logs, runs_starting_with
    from launchers.sweeps.opening import open_results, open_sweep

    results = open_results(folder)
    names = runs_starting_with(target, results) if target and not which and not _is_sweep(target, results) else []
    more = []
    if not names:
        sweep, _ = open_sweep(target, overrides or (), name, folder)
        names, more = _runs_to_show(sweep, which, results), [] if which else report_logs(sweep.name, results)
    paths = dict.fromkeys([path for run in names[:_RUNS_LOGGED] for path in logs_of(results.run(run), results)] + more)
    for path in paths:
        print(f"==> {path} <==", *path.read_text("utf-8", errors="replace").splitlines()[-lines:], "", sep="\n")
    if not paths:
        messages.print("There is no log yet.")
    elif len(names) > _RUNS_LOGGED:
        messages.print(f"These are {_RUNS_LOGGED} of {len(names):,} runs. Add a filter, or give a run's id.")


@app.command()
def cancel(
    grid: Annotated[str | None, typer.Argument(metavar="[GRID]", help="A grid, or a sweep's name.")] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Also free runs whose owner cannot be checked from here.")
    ] = False,
    overrides: SetOption = None,
    name: NameOption = None,
    folder: ResultsOption = DEFAULT_RESULTS,
    as_json: JsonOption = False,
) -> None:
    """Cancel your own jobs of one sweep. Sweeping again continues from the checkpoints."""
    from launchers.state import scheduler
    from launchers.state.claims import user_name
    from launchers.state.status import survey
    from launchers.state.submissions import job_names
    from launchers.sweeps.opening import open_sweep

    sweep, results = open_sweep(grid, overrides or (), name, folder)
    if grid is None and name is None and len(results.sweep_names()) > 1:
        raise InputError(f"Say which sweep to cancel: {', '.join(results.sweep_names())}.")
    now, names = survey(sweep.name, sweep.runs, results), set(job_names(results, sweep.name))
    if now.trouble and not force:
        raise InputError(f"Nothing was cancelled. {now.trouble}")
    jobs = [job for job in now.jobs if job.name in names and job.user == user_name()]
    scheduler.cancel(jobs)
    owners = (found.owner for found in now.having("running") if found.owner and not found.job_name)
    pids = sorted({owner.pid for owner in owners if owner.sweep == sweep.name and owner.user == user_name()})
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    freed = [found.claim for found in now.having("unknown") if force and found.claim]
    for claim in freed:
        claim.release()
    if as_json:
        print_json({"sweep": sweep.name, "jobs": [job.id for job in jobs], "processes": pids, "freed": len(freed)})
    else:
        also = f", stopped {len(pids)} local processes" * bool(pids) + f", freed {len(freed):,} runs" * force
        print(f"{sweep.name}: cancelled {len(jobs):,} jobs{also}.")


def _is_sweep(text: str, results: "Results") -> bool:
    return Path(text).is_file() or text in results.sweep_names()


def _runs_to_show(sweep: "Sweep", which: str | None, results: "Results") -> list[str]:
    from launchers.state.status import survey
    from launchers.sweeps.opening import select_runs

    if which:
        return [run.id for run in select_runs(sweep.runs, which)]
    now = survey(sweep.name, sweep.runs, results)
    return [found.run.id for found in now.having("failed") + now.having("running") or now.runs]
