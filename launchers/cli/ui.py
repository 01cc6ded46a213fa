"""`wsd ui`."""

from typing import Annotated

import typer

from launchers.cli import options


def ui(
    folder: options.ResultsOption = options.DEFAULT_RESULTS,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port on this machine.")] = 5000,
) -> None:
    """Browse the results in MLflow. It keeps collecting until you press Ctrl-C."""
    from launchers.sweeps.opening import open_results
    from launchers.ui.browsing import browse

    browse(open_results(folder), port)
