"""`wsd logs`."""

from typing import Annotated

import typer

from launchers.cli import options
from launchers.terminal import messages


def logs(
    target: Annotated[
        str | None, typer.Argument(metavar="[RUN|GRID]", help="A run's id, or a sweep. Default: the latest sweep.")
    ] = None,
    which: Annotated[
        str | None, typer.Argument(metavar="[FILTER]", help="Runs of the sweep. Default: failed or running ones first.")
    ] = None,
    lines: Annotated[int, typer.Option("--lines", "-n", min=0, help="How many lines of each log; 0 for all.")] = 40,
    overrides: options.SetOption = None,
    name: options.NameOption = None,
    folder: options.ResultsOption = options.DEFAULT_RESULTS,
) -> None:
    """Show the end of runs' logs, and of their Slurm jobs' logs."""
    from launchers.sweeps.monitoring import RUNS_SHOWN, find_logs

    paths, run_count = find_logs(target, which, overrides or (), name, folder)
    for path in paths:
        print(f"==> {path} <==", *path.read_text("utf-8", errors="replace").splitlines()[-lines:], "", sep="\n")
    if not paths:
        messages.print("There is no log yet.")
    elif run_count > RUNS_SHOWN:
        messages.print(f"These are {RUNS_SHOWN} of {run_count:,} runs. Add a filter, or give a run's id.")
