"""`wsd sweep`."""

import shlex
from typing import Annotated

import typer

from launchers.cli import options
from launchers.terminal import messages, only_json, print_json

RedoOption = Annotated[
    str | None,
    typer.Option("--redo", metavar="FILTER", help="Set these runs aside and run them again: all, an id, seed=1, ..."),
]


def sweep(
    grid: options.GridArgument,
    site_name: options.SiteOption = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Stay until Slurm's jobs have ended, then show the table.")
    ] = False,
    redo: RedoOption = None,
    no_mlflow: options.NoMlflowOption = False,
    overrides: options.SetOption = None,
    name: options.NameOption = None,
    folder: options.ResultsOption = options.DEFAULT_RESULTS,
    as_json: options.JsonOption = False,
) -> None:
    """Run a grid, or continue it: finished runs are skipped, queued ones left alone, and failed ones tried again."""
    from launchers.publishing import print_main_table
    from launchers.sweeps import monitoring
    from launchers.sweeps.opening import open_grid
    from launchers.sweeps.sweep import run_sweep

    with only_json(as_json):
        planned, site, results = open_grid(grid, site_name, overrides or (), name, folder)
        try:
            status, report = run_sweep(planned, site, results, wait=wait, redo=redo, mlflow=not no_mlflow)
        except KeyboardInterrupt:
            jobs_note = " Submitted jobs go on; `wsd cancel` ends them." if site.launcher == "slurm" else ""
            messages.print(f"Stopped.{jobs_note} The same command continues the sweep.")
            raise typer.Exit(130) from None
        if report:
            print_main_table(report)
    for line in monitoring.failure_lines(status):
        messages.print(line)
    if len(status.in_state("finished")) < len(status.runs):
        active = status.in_state("queued", "running")
        follow = f" Follow it with `wsd status {shlex.quote(planned.name)}`." if active else ""
        messages.print(f"{planned.name}: {status.summary()}.{follow}")
    if as_json:
        print_json(monitoring.describe_status(planned.name, status))
    if status.in_state("failed", "stopped", "new", "unknown"):
        raise typer.Exit(1)
