"""The commands about sweeps as functions, which return what `--json` prints."""

from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.planning.grid import Overrides
from launchers.publishing import publish
from launchers.state.status import survey
from launchers.sweeps import overview, preview
from launchers.sweeps.editing import open_edited
from launchers.sweeps.opening import open_grid, open_sweep

Facts = dict[str, Any]


def plan(
    grid: str | Path,
    site: str | Path | None = None,
    *,
    check: bool = False,
    overrides: Overrides = (),
    name: str | None = None,
    results: str | Path = "results",
) -> Facts:
    """A grid's runs and their states. With a site, also their cost, jobs and scripts."""
    planned, place, store = open_grid(grid, site, overrides, name, results)
    if check and place.launcher != "slurm":
        raise InputError("--check tries a job on Slurm, so it needs a --site with `launcher: slurm`.")
    with place.using_its_cache():
        facts = preview.describe_plan(planned, place, store)
        if check:
            from launchers.slurm.check import check_site

            facts["check"] = check_site(planned, place, store)
    return facts


def sweep(
    grid: str | Path,
    site: str | Path | None = None,
    *,
    wait: bool = False,
    redo: str | None = None,
    overrides: Overrides = (),
    name: str | None = None,
    results: str | Path = "results",
) -> Facts:
    """Runs or continues a grid, writes its report, and returns its status. A run that fails raises nothing."""
    from launchers.sweeps.sweep import run_sweep

    planned, place, store = open_grid(grid, site, overrides, name, results)
    return overview.describe_status(planned.name, run_sweep(planned, place, store, wait=wait, redo=redo).now)


def status(
    grid: str | Path | None = None,
    *,
    overrides: Overrides = (),
    name: str | None = None,
    results: str | Path = "results",
) -> Facts:
    """Each run's state. Without a grid or a name, those of the latest sweep."""
    saved, store = open_sweep(grid, overrides, name, results)
    return overview.describe_status(saved.name, survey(saved.name, saved.runs, store))


def report(
    grid: str | Path, *, overrides: Overrides = (), name: str | None = None, results: str | Path = "results"
) -> Facts:
    """Writes the report. Returns its folder, and the settings and F1 of each finished run and ensemble."""
    saved, store = open_edited(grid, overrides, name, results)
    runs = [
        {"run": record.run, "settings": record.settings}
        | {"f1": {key.removeprefix("f1/"): value for key, value in record.figures.items() if key.startswith("f1/")}}
        for record in publish(saved, store).records
        if record.finished
    ]
    return {"sweep": saved.name, "folder": str(store.sweep_folder(saved.name)), "runs": runs}
