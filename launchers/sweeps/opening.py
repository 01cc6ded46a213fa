"""From what the user types to a results folder, a planned or saved sweep, or some of its runs."""

import os
import shlex
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.locations import GRIDS, shipped
from harness.evaluation.references import save_references
from harness.planning.checks import check_analysis
from harness.planning.entries import entries_of, named_by
from harness.planning.grid import Grid, Overrides, TrialGrid, load_grid
from harness.planning.resolving import resolve
from harness.runs.key_files import write_keys
from harness.runs.results import Results
from harness.runs.spec import CORPUS_SETTINGS, Run, Sweep
from launchers.sites import Site, load_site
from launchers.sweeps import naming
from launchers.terminal import messages


def open_results(folder: str | Path) -> Results:
    """Opens a results folder.

    In a group's folder (`chmod g+ws`), it sets the umask so that what one member writes the others may change. Jobs
    inherit that umask.
    """
    path, shared = Path(folder).absolute(), stat.S_ISGID | stat.S_IWGRP
    # A folder that is still to be made will take after the one that it is made in.
    nearest = next(parent for parent in (path, *path.parents) if parent.is_dir())
    if nearest.stat().st_mode & shared == shared:
        os.umask(os.umask(0o077) & ~stat.S_IRWXG)
    return Results(path)


def open_grid(
    grid: str | Path, site_name: str | Path | None, overrides: Overrides, name: str | None, folder: str | Path
) -> tuple[Sweep, Site, Results]:
    """Resolves the grid as it is now, which reads its corpora and imports the classes that it names."""
    site = load_site(None if site_name is None else str(site_name))
    results = open_results(folder)
    with site.using_its_cache():
        return _plan_sweep(*load_grid(str(grid), overrides, name), name, results), site, results


def _plan_sweep(grid: Grid, path: Path, name: str | None, results: Results) -> Sweep:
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
        return results.read_sweep(name or latest_sweep(results)), results
    if _is_grid(str(grid), overrides, results):
        content, path = load_grid(str(grid), overrides, name)
        return results.read_sweep(name) if name else naming.find_sweep(content, path, results), results
    if overrides and not name:
        raise InputError(f"--set goes with a grid, and '{grid}' is none. Give the sweep's own name without --set.")
    return results.read_sweep(name or str(grid)), results


def names_sweep(text: str, folder: str | Path) -> bool:
    """Whether the text names a grid or a sweep, not a run. A name that is both, such as `espresso`, means the sweep."""
    results = Results(Path(folder))
    return _is_grid(text, (), results) or text in results.sweep_names()


def _is_grid(text: str, overrides: Overrides, results: Results) -> bool:
    """Whether the text names a grid, not a saved sweep. A shipped grid's name means its sweep, once there is one."""
    if Path(text).is_file():
        return True
    return text.lower() in shipped(GRIDS) and (bool(overrides) or text not in results.sweep_names())


def latest_sweep(results: Results) -> str:
    """The name of the sweep that was started last, or no name if there is none."""
    saved = {name: results.sweep_path(name).stat().st_mtime for name in results.sweep_names()}
    return max(saved, key=saved.__getitem__, default="")


def select_runs(runs: Sequence[Run], text: str) -> list[Run]:
    """The runs that the user means by `all`, a method, the start of a run id, or a filter."""
    if text == "all":
        return list(runs)
    return [entry.run for entry in named_by(text, entries_of(runs))]


def open_edited(text: str | Path, overrides: Overrides, name: str | None, folder: str | Path) -> tuple[Sweep, Results]:
    """Like `open_sweep`, but first brings the saved sweep up to date with edits to its grid. It starts no run.

    Corpora are read only if the grid's runs may have changed.
    """
    results = open_results(folder)
    if not (_is_grid(str(text), overrides, results) and results.sweep_names()):
        return open_sweep(text, overrides, name, folder)
    grid, path = load_grid(str(text), overrides, name)
    origin = naming.origin_of(grid, path, results)
    if not (saved_name := name or naming.sweep_from_same_file(origin, results)):
        return _open_unknown_file(grid, path, results), results
    saved, known = results.read_sweep(saved_name), results.read_origin(saved_name)
    # `--name` alone stands for the `--set` options that the sweep was started with.
    trial = bool(name and not overrides and (known is None or known.trial))
    if trial or (known and known.request == origin.request):
        return _with_analysis(saved, grid, path, results, trial=trial), results
    return _save(_plan_sweep(grid, path, name, results), results), results


def _open_unknown_file(grid: Grid, path: Path, results: Results) -> Sweep:
    """Finds or saves the sweep of a grid file from which no saved sweep is known to come."""
    try:
        planned = _plan_sweep(grid, path, None, results)
    except InputError as error:
        # Results are often read on a machine that lacks the corpora.
        if not (name := naming.guess_sweep(naming.origin_of(grid, path, results), results)):
            raise
        messages.print(f"The runs are those that '{name}' was last started with, as {path} cannot be planned: {error}")
        return _with_analysis(results.read_sweep(name), grid, path, results)
    if not results.sweep_path(planned.name).exists():
        if not any(results.run(run.id).is_finished(run) for run in planned.runs):
            raise InputError(f"No run of {path} has finished in {results.path}. Run `wsd sweep` first.")
        return _save(planned, results)
    saved = results.read_sweep(planned.name)
    # An upgrade may have changed the ids of a sweep that has no origin, and its runs must not drop out for that.
    same_ids = results.read_origin(saved.name) is None or naming.scored_pairs(saved) == naming.scored_pairs(planned)
    if same_ids and _run_descriptions(saved) == _run_descriptions(planned):
        return _with_analysis(saved, grid, path, results)
    return _save(planned, results)


def _run_descriptions(sweep: Sweep) -> list[Any]:
    """Each run's settings and data without its id, for comparing sweeps across an upgrade that changed ids."""
    return [
        (
            {key: value for key, value in run.named_settings().items() if value is not None},
            [(test.name, test.digest) for test in run.tests],
            [run.inputs.get(key) for key in CORPUS_SETTINGS],
        )
        for run in sweep.runs
    ]


def _with_analysis(saved: Sweep, grid: Grid, path: Path, results: Results, *, trial: bool = False) -> Sweep:
    """Saves the grid's tables, ensembles and other analysis in the sweep, and leaves the sweep's runs as they are."""
    if (analysis := grid.analysis()) != saved.analysis:
        check_analysis(
            analysis, entries_of(saved.runs), str(path), trial=trial or isinstance(grid, TrialGrid), saved_in=results
        )
        results.write_sweep(saved := saved.model_copy(update={"analysis": analysis}))
    return saved


def _save(planned: Sweep, results: Results) -> Sweep:
    """Saves a newly planned sweep, with the gold references and key files that its report needs."""
    save_references(planned, results)
    results.write_sweep(planned)
    for run in planned.runs:
        if (folder := results.run(run.id)).is_finished(run):
            write_keys(run, folder)
    return planned
