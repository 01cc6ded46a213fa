"""`wsd plan` and `wsd sweep`."""

import shlex
from typing import Annotated

import typer

from launchers.cli.options import (
    DEFAULT_RESULTS,
    GridArgument,
    JsonOption,
    NameOption,
    ResultsOption,
    SetOption,
    SiteOption,
)
from launchers.terminal import messages, only_json, print_json

app = typer.Typer()

CheckOption = Annotated[bool, typer.Option("--check", help="Train a few steps in a short job of each kind.")]
WaitOption = Annotated[bool, typer.Option("--wait", help="Stay until Slurm's jobs have ended, then show the table.")]
RedoOption = Annotated[
    str | None,
    typer.Option("--redo", metavar="FILTER", help="Set these runs aside and run them again: all, an id, seed=1, ..."),
]


@app.command()
def plan(
    grid: GridArgument,
    site_name: SiteOption = None,
    check: CheckOption = False,
    overrides: SetOption = None,
    name: NameOption = None,
    folder: ResultsOption = DEFAULT_RESULTS,
    as_json: JsonOption = False,
) -> None:
    """Show a grid's runs and what they will cost. With a Slurm site, also its jobs and their script."""
    from launchers import api
    from launchers.sweeps import preview

    with only_json(as_json):
        facts = api.plan(grid, site_name, check=check, overrides=overrides or (), name=name, results=folder)
    if as_json:
        print_json(facts)
    else:
        preview.print_plan(facts)
    if check and not all(finding["ok"] for finding in facts["check"]):
        raise typer.Exit(1)


@app.command()
def sweep(
    grid: GridArgument,
    site_name: SiteOption = None,
    wait: WaitOption = False,
    redo: RedoOption = None,
    overrides: SetOption = None,
    name: NameOption = None,
    folder: ResultsOption = DEFAULT_RESULTS,
    as_json: JsonOption = False,
) -> None:
    """Run a grid, or continue it: finished runs are skipped, queued ones left alone, and failed ones tried again."""
    from launchers.publishing import print_main_table
    from launchers.sweeps import overview
    from launchers.sweeps.opening import open_grid
    from launchers.sweeps.sweep import run_sweep

    with only_json(as_json):
        planned, site, results = open_grid(grid, site_name, overrides or (), name, folder)
    try:
        with only_json(as_json):
            now, report = run_sweep(planned, site, results, wait=wait, redo=redo)
            if report:
                print_main_table(report)
    except KeyboardInterrupt:
        goes_on = " Submitted jobs go on; `wsd cancel` ends them." if site.launcher == "slurm" else ""
        messages.print(f"Stopped.{goes_on} The same command continues the sweep.")
        raise typer.Exit(130) from None
    for line in overview.troubles(now):
        messages.print(line)
    if len(now.having("finished")) < len(now.runs):
        follow = f" Follow it with `wsd status {shlex.quote(planned.name)}`." * bool(now.having("queued", "running"))
        messages.print(f"{planned.name}: {now.summary()}.{follow}")
    if as_json:
        print_json(overview.describe_status(planned.name, now))
    if now.having("failed", "stopped", "new", "unknown"):
        raise typer.Exit(1)
