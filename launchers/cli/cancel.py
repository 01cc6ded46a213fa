"""`wsd cancel`."""

from typing import Annotated

import typer

from launchers.cli import options
from launchers.terminal import print_json


def cancel(
    grid: Annotated[str | None, typer.Argument(metavar="[GRID]", help="A grid, or a sweep's name.")] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Also free runs whose owner cannot be checked from here.")
    ] = False,
    overrides: options.SetOption = None,
    name: options.NameOption = None,
    folder: options.ResultsOption = options.DEFAULT_RESULTS,
    as_json: options.JsonOption = False,
) -> None:
    """Cancel your own jobs of one sweep. Sweeping again continues from the checkpoints."""
    from launchers.sweeps.cancelling import cancel_sweep

    cancelled = cancel_sweep(grid, overrides or (), name, folder, force=force)
    if as_json:
        print_json(cancelled)
    else:
        stopped = f", stopped {len(cancelled['processes'])} local processes" if cancelled["processes"] else ""
        freed = f", freed {cancelled['freed']:,} runs" if force else ""
        print(f"{cancelled['sweep']}: cancelled {len(cancelled['jobs']):,} jobs{stopped}{freed}.")
