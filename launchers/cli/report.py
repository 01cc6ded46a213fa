"""`wsd report`."""

from launchers.cli import options


def report(
    grid: options.GridArgument,
    no_mlflow: options.NoMlflowOption = False,
    overrides: options.SetOption = None,
    name: options.NameOption = None,
    folder: options.ResultsOption = options.DEFAULT_RESULTS,
) -> None:
    """Write a sweep's tables and figures from the runs that have finished, and copy them to MLflow."""
    from launchers.publishing import print_main_table, publish
    from launchers.sweeps.opening import open_edited

    print_main_table(publish(*open_edited(grid, overrides or (), name, folder), mlflow=not no_mlflow))
