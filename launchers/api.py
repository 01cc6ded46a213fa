"""The commands about sweeps as functions, which return what `--json` prints."""

from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.planning.grid import Overrides
from launchers.publishing import publish
from launchers.state.status import read_status
from launchers.sweeps import monitoring, preview
from launchers.sweeps.opening import open_edited, open_grid, open_sweep
from launchers.sweeps.sweep import run_sweep


def plan(
    grid: str | Path,
    site: str | Path | None = None,
    *,
    check: bool = False,
    overrides: Overrides = (),
    name: str | None = None,
    results: str | Path = "results",
) -> dict[str, Any]:
    """Lists a grid's runs and their states, without starting any.

    Args:
        grid: A grid file, or the name of a shipped grid.
        site: A site file, or the name of a shipped site, to estimate costs for.
        check: Whether to train a few steps in a short Slurm job of each kind, to test the site.
        overrides: Settings that replace the grid's, as with `--set`: `{"seed": [1, 2]}`.
        name: The sweep's name, in place of the grid's.
        results: The results folder.

    Returns:
        A dict with `sweep` (the name), `counts` (by state), `runs` (each with its id, state and settings) and
        `changed` (why runs that had finished are new again). A site adds `estimate`, a Slurm site adds `jobs`, and
        `check` adds its findings.

    Example:
        wsd.plan("smoke", overrides={"seed": [1, 2]})["counts"]["new"]
    """
    planned, resolved_site, results_folder = open_grid(grid, site, overrides, name, results)
    if check and resolved_site.launcher != "slurm":
        raise InputError("--check tries a job on Slurm, so it needs a --site with `launcher: slurm`.")
    with resolved_site.using_its_cache():
        description = preview.describe_plan(planned, resolved_site, results_folder)
        if check:
            from launchers.slurm.check import check_site  # which imports submitit

            description["check"] = check_site(planned, resolved_site, results_folder)
    return description


def sweep(
    grid: str | Path,
    site: str | Path | None = None,
    *,
    wait: bool = False,
    redo: str | None = None,
    mlflow: bool = True,
    overrides: Overrides = (),
    name: str | None = None,
    results: str | Path = "results",
) -> dict[str, Any]:
    """Carries out a grid's unfinished runs and writes its report. Call it from the main thread.

    Args:
        grid: A grid file, or the name of a shipped grid.
        site: A site file, or the name of a shipped site. Without one, the runs are carried out on this machine.
        wait: Whether to stay until Slurm's jobs have ended.
        redo: Runs to set aside and run again: `all`, a run's id, a method, or a filter such as `seed=1`.
        mlflow: False skips the copy to MLflow, as `WSD_MLFLOW=0` does.
        overrides: Settings that replace the grid's, as with `--set`: `{"seed": [1, 2]}`.
        name: The sweep's name, in place of the grid's.
        results: The results folder.

    Returns:
        What `status` returns. A run that fails shows there, and raises nothing.

    Example:
        wsd.sweep("grid.yaml", "site.yaml", wait=True)["counts"]["finished"]
    """
    planned, resolved_site, results_folder = open_grid(grid, site, overrides, name, results)
    final_status, _ = run_sweep(planned, resolved_site, results_folder, wait=wait, redo=redo, mlflow=mlflow)
    return monitoring.describe_status(planned.name, final_status)


def status(
    grid: str | Path | None = None,
    *,
    overrides: Overrides = (),
    name: str | None = None,
    results: str | Path = "results",
) -> dict[str, Any]:
    """Reads the state of each run of a sweep.

    Args:
        grid: A grid file, or the name of a shipped grid or a saved sweep. The default is the latest sweep.
        overrides: Settings that replace the grid's, as with `--set`: `{"seed": [1, 2]}`.
        name: The sweep's name, in place of the grid's.
        results: The results folder.

    Returns:
        A dict with `sweep` (the name), `counts` (by state), `slurm_error` (None if Slurm answered or was not
        needed) and `runs`. Each run has its id (`run`), `method`, `state`, `job`, `step`, `steps`, `seconds_left`,
        `restarts`, `note`, and the `cause` of its failure.

    Example:
        [run["cause"] for run in wsd.status("grid.yaml")["runs"] if run["state"] == "failed"]
    """
    saved, results_folder = open_sweep(grid, overrides, name, results)
    return monitoring.describe_status(saved.name, read_status(saved.name, saved.runs, results_folder))


def report(
    grid: str | Path,
    *,
    mlflow: bool = True,
    overrides: Overrides = (),
    name: str | None = None,
    results: str | Path = "results",
) -> dict[str, Any]:
    """Writes a sweep's tables and figures from the runs that have finished.

    Args:
        grid: A grid file, or the name of a shipped grid or a saved sweep.
        mlflow: False skips the copy to MLflow, as `WSD_MLFLOW=0` does.
        overrides: Settings that replace the grid's, as with `--set`: `{"seed": [1, 2]}`.
        name: The sweep's name, in place of the grid's.
        results: The results folder.

    Returns:
        A dict with `sweep` (the name), `folder` (where the report is) and `runs`. Each finished run or ensemble has
        its id (`run`), its `settings`, and its `f1` by test set.

    Example:
        {run["run"]: run["f1"] for run in wsd.report("grid.yaml")["runs"]}
    """
    saved, results_folder = open_edited(grid, overrides, name, results)
    runs = [
        {"run": record.run, "settings": record.settings}
        | {"f1": {key.removeprefix("f1/"): value for key, value in record.figures.items() if key.startswith("f1/")}}
        for record in publish(saved, results_folder, mlflow=mlflow).records
        if record.finished
    ]
    return {"sweep": saved.name, "folder": str(results_folder.sweep_folder(saved.name)), "runs": runs}
