"""`wsd status`."""

import textwrap
from typing import Annotated, Any

import typer

from launchers.cli import options
from launchers.terminal import aligned, duration, print_json

_ROWS_SHOWN = 40
_ORDER = ("running", "failed", "unknown", "stopped", "queued", "new", "finished")


def status(
    grid: Annotated[
        str | None, typer.Argument(metavar="[GRID]", help="A grid, or a sweep's name. Default: the latest sweep.")
    ] = None,
    every_run: Annotated[bool, typer.Option("--all", help="List every run.")] = False,
    overrides: options.SetOption = None,
    name: options.NameOption = None,
    folder: options.ResultsOption = options.DEFAULT_RESULTS,
    as_json: options.JsonOption = False,
) -> None:
    """Show each run's state, step, time left and restarts, and the cause of each failure."""
    from launchers.state.status import read_status
    from launchers.sweeps import monitoring
    from launchers.sweeps.opening import open_sweep

    sweep, results = open_sweep(grid, overrides or (), name, folder)
    current = read_status(sweep.name, sweep.runs, results)
    if as_json:
        print_json(monitoring.describe_status(sweep.name, current))
        return
    ordered = sorted(current.runs, key=lambda run: _ORDER.index(run.state))
    shown = [monitoring.describe_run(run) for run in (ordered if every_run else ordered[:_ROWS_SHOWN])]
    header = ["run", "state", "job", "step", "time left", "restarts", "note"]
    print(*aligned([header, *map(_row, shown)], len(header), gap="  "), sep="\n")
    if len(shown) < len(ordered):
        print(f"... and {len(ordered) - len(shown):,} more, which --all lists.")
    print(*monitoring.failure_lines(current), f"{sweep.name}: {current.summary()}", sep="\n")


def _row(run: dict[str, Any]) -> list[str]:
    step = "" if run["step"] is None else f"{run['step']:,}/{run['steps']:,}"
    left = "" if run["seconds_left"] is None else duration(run["seconds_left"])
    note = textwrap.shorten(run["cause"] or run["note"] or "", 60, placeholder="...")
    return [run["run"], run["state"], run["job"] or "", step, left, str(run["restarts"] or ""), note]
