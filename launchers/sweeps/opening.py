"""From what the user types to a results folder, a planned or saved sweep, or some of its runs."""

import os
import shlex
import stat
from collections.abc import Sequence
from pathlib import Path

from harness.core.errors import InputError
from harness.core.locations import GRIDS, shipped
from harness.planning.entries import entries_of, named_by
from harness.planning.grid import Grid, Overrides, load_grid
from harness.planning.resolving import resolve
from harness.runs.results import Results
from harness.runs.spec import Run, Sweep
from launchers.sites import Site, load_site
from launchers.sweeps import naming
from launchers.terminal import messages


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
    place = load_site(None if site is None else str(site))
    results = open_results(folder)
    with place.using_its_cache():
        return plan_sweep(*load_grid(str(grid), overrides, name), name, results), place, results


def plan_sweep(grid: Grid, path: Path, name: str | None, results: Results) -> Sweep:
    """The grid's runs, under the `name` that the user gave, or else under one that no other grid's sweep has."""
    sweep, origin = resolve(grid, path), naming.origin_of(grid, path, results)
    origin = origin.model_copy(update={"named": bool(name)})
    name = name or naming.name_for(sweep, origin, results)
    results.check_formats(sweep.runs, [name])
    if name != grid.name and not results.sweep_path(name).exists():
        messages.print(
            f"The sweep '{grid.name}' is another grid's, so this one is called '{name}'. "
            f"To replace that sweep, add --name {shlex.quote(grid.name)}."
        )
    return sweep.model_copy(update={"name": name, "origin": origin})


def open_sweep(
    grid: str | Path | None, overrides: Overrides, name: str | None, folder: str | Path
) -> tuple[Sweep, Results]:
    """The saved sweep of a grid, or with a name, or else the latest.

    It reads no corpus, encoder or user's code, unless the grid's name is that of a sweep from another file.
    """
    results = open_results(folder)
    if grid is None:
        return results.read_sweep(name or _latest_sweep(results)), results
    if is_grid(str(grid), overrides, results):
        content, path = load_grid(str(grid), overrides, name)
        return results.read_sweep(name) if name else _sweep_of(content, path, results), results
    if overrides and not name:
        raise InputError(f"--set goes with a grid, and '{grid}' is none. Give the sweep's own name without --set.")
    return results.read_sweep(name or str(grid)), results


def names_sweep(text: str, folder: str | Path) -> bool:
    """Rather than a run. A name that is both, such as `espresso`, means the sweep."""
    return Path(text).is_file() or _is_shipped(text) or text in Results(Path(folder)).sweep_names()


def _is_shipped(text: str) -> bool:
    return text.lower() in shipped(GRIDS)


def is_grid(text: str, overrides: Overrides, results: Results) -> bool:
    """Rather than the name of a saved sweep."""
    return Path(text).is_file() or (_is_shipped(text) and (bool(overrides) or text not in results.sweep_names()))


def _sweep_of(grid: Grid, path: Path, results: Results) -> Sweep:
    origin = naming.origin_of(grid, path, results)
    if own := naming.own_sweep(origin, results):
        return results.read_sweep(own)
    others = naming.namesakes(grid.name, results)
    if not any(others.values()):
        return results.read_sweep(grid.name)
    # The file was moved, or is a colleague's copy, or is another grid. Only its runs can tell.
    try:
        planned = resolve(grid, path)
    except InputError:
        if guess := naming.lookalike(origin, results):
            return results.read_sweep(guess)
        raise
    if (name := naming.name_for(planned, origin, results)) in others:
        return results.read_sweep(name)
    # A colleague may have extended the sweep. What they added is not this grid's to clean.
    asked = {run.id for run in planned.runs}
    for saved in map(results.read_sweep, others):
        if naming.scored(saved) >= naming.scored(planned):
            return saved.model_copy(update={"runs": tuple(run for run in saved.runs if run.id in asked)})
    raise InputError(
        f"{path} has no sweep in {results.path}: '{grid.name}' is another grid's. Run `wsd sweep`, or give that name."
    )


def _latest_sweep(results: Results) -> str:
    """The name of the sweep that was started last, or no name if there is none."""
    saved = {name: results.sweep_path(name).stat().st_mtime for name in results.sweep_names()}
    return max(saved, key=saved.__getitem__, default="")


def select_runs(runs: Sequence[Run], text: str) -> list[Run]:
    """The runs that the user means by `all`, a method, the start of a run id, or a filter."""
    if text == "all":
        return list(runs)
    return [entry.run for entry in named_by(text, entries_of(runs))]
