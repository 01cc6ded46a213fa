"""From what the user types to a results folder, a planned or saved sweep, or some of its runs."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path

from harness.errors import InputError
from harness.locations import GRIDS, shipped
from harness.spec.entries import entries_of, named_by
from harness.spec.grid import Overrides, load_grid
from harness.spec.resolving import resolve
from harness.spec.runs import Run, Sweep
from harness.store import Results
from launchers.sites import Site, load_site


def open_results(folder: str | Path) -> Results:
    """In a group's folder (`chmod g+ws`), what one member writes the others may change. Jobs inherit this."""
    path, shared = Path(folder).absolute(), stat.S_ISGID | stat.S_IWGRP
    # A folder that is still to be made will take after the one that it is made in.
    nearest = next(place for place in (path, *path.parents) if place.is_dir())
    if nearest.stat().st_mode & shared == shared:
        os.umask(os.umask(0o077) & ~stat.S_IRWXG)
    return Results(path)


def open_grid(
    grid: str | Path, site: str | Path | None, overrides: Overrides, name: str | None, folder: str | Path
) -> tuple[Sweep, Site, Results]:
    """Resolves the grid as it is now, which reads its corpora and imports the classes that it names."""
    # The site comes first, since it may move the cache.
    place = load_site(None if site is None else str(site))
    sweep, results = resolve(*load_grid(str(grid), overrides, name)), open_results(folder)
    results.check_formats(sweep.runs, [sweep.name])
    return sweep, place, results


def open_sweep(
    grid: str | Path | None, overrides: Overrides, name: str | None, folder: str | Path
) -> tuple[Sweep, Results]:
    """The saved sweep of a grid, or with a name, or else the latest. It reads no corpus, encoder or user's code."""
    results = open_results(folder)
    saved = _latest_sweep(results) if grid is None else _sweep_name(str(grid), results, overrides, name)
    return results.read_sweep(name or saved), results


def names_sweep(text: str, folder: str | Path) -> bool:
    """Rather than a run. A name that is both, such as `espresso`, means the sweep."""
    return Path(text).is_file() or _is_shipped(text) or text in Results(Path(folder)).sweep_names()


def _is_shipped(text: str) -> bool:
    return text.lower() in shipped(GRIDS)


def _sweep_name(text: str, results: Results, overrides: Overrides, name: str | None) -> str:
    if Path(text).is_file() or (_is_shipped(text) and (overrides or text not in results.sweep_names())):
        return load_grid(text, overrides, name)[0].name
    if overrides and not name:
        raise InputError(f"--set goes with a grid, and '{text}' is none. Give the sweep's own name without --set.")
    return text


def _latest_sweep(results: Results) -> str:
    """The name of the sweep that was started last, or no name if there is none."""
    saved = {name: results.sweep_path(name).stat().st_mtime for name in results.sweep_names()}
    return max(saved, key=saved.__getitem__, default="")


def select_runs(runs: Sequence[Run], text: str) -> list[Run]:
    """The runs that the user means by `all`, a method, the start of a run id, or a filter."""
    if text == "all":
        return list(runs)
    return [entry.run for entry in named_by(text, entries_of(runs))]
