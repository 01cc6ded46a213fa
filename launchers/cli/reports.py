"""`wsd report` and `wsd ui`."""

from typing import Annotated

import typer

from launchers.cli.options import DEFAULT_RESULTS, GridArgument, NameOption, ResultsOption, SetOption

app = typer.Typer()


@app.command()
def report(
    grid: GridArgument, overrides: SetOption = None, name: NameOption = None, folder: ResultsOption = DEFAULT_RESULTS
) -> None:
    """Write a sweep's tables and figures from the runs that have finished, and copy them to MLflow."""
    from launchers.publishing import print_main_table, publish
    from launchers.sweeps.editing import open_edited

    print_main_table(publish(*open_edited(grid, overrides or (), name, folder)))


@app.command()
def ui(
    folder: ResultsOption = DEFAULT_RESULTS,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port on this machine.")] = 5000,
) -> None:
    """Browse the results in MLflow. It keeps collecting until you press Ctrl-C."""
    from launchers.sweeps.opening import open_results
    from launchers.ui.browsing import browse

    browse(open_results(folder), port)
