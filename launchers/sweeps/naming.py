"""Deciding which saved sweep belongs to a grid.

Many grids are called `grid.yaml`, and none may take another's report. A grid is matched by its file's path first,
and by its runs if the file has moved.
"""

import itertools
import os
from pathlib import Path

from harness.core.errors import InputError
from harness.core.files import digest
from harness.core.locations import GRIDS
from harness.planning.grid import Grid, TrialGrid
from harness.planning.resolving import resolve
from harness.runs.results import Results
from harness.runs.spec import Origin, Sweep

_STEM_LENGTH = 90  # of a name's characters, which leaves room for a number


def origin_of(grid: Grid, path: Path, results: Results) -> Origin:
    """Describes a grid's file and content. With both an absolute and a relative path, the file is still recognised
    after the results folder moves, with it or alone.
    """
    file = path.resolve()
    if file.parent == GRIDS.resolve():
        absolute = relative = None  # colleagues have their own installations
    else:
        absolute, relative = str(file), os.path.relpath(file, results.path.resolve())
    request = digest(repr((grid.defaults, grid.grid, grid.curves)))
    return Origin(
        name=grid.name, absolute=absolute, relative=relative, request=request, trial=isinstance(grid, TrialGrid)
    )


def sweeps_named(name: str, results: Results) -> dict[str, Origin | None]:
    """The saved sweeps whose grids have this name. One that was imported, or saved by version 0.2, has no origin."""
    stem = name[:_STEM_LENGTH]
    origins = {saved: results.read_origin(saved) for saved in results.sweep_names() if saved.startswith(stem)}
    return {saved: known for saved, known in origins.items() if saved == name or (known and known.name == name)}


def sweep_from_same_file(origin: Origin, results: Results) -> str | None:
    """The name of the sweep that was last started from this very file, if there is one."""
    known = {saved: other for saved, other in sweeps_named(origin.name, results).items() if other}
    same_place = [saved for saved, other in known.items() if other.absolute == origin.absolute]
    moved_along = [saved for saved, other in known.items() if other.relative == origin.relative]
    return next(iter(same_place + moved_along), None)


def find_sweep(grid: Grid, path: Path, results: Results) -> Sweep:
    """The saved sweep of a grid. Corpora are read only if a sweep of the grid's name came from another file."""
    origin = origin_of(grid, path, results)
    if own := sweep_from_same_file(origin, results):
        return results.read_sweep(own)
    if not any(sweeps_named(grid.name, results).values()):
        return results.read_sweep(grid.name)  # no sweep of this name is known to come from another file
    # The file was moved, or is a colleague's copy, or is another grid. Only its runs can tell.
    try:
        planned = resolve(grid, path)
    except InputError:
        if guess := guess_sweep(origin, results):
            return results.read_sweep(guess)
        raise
    return _sweep_with_same_runs(planned, origin, path, results)


def _sweep_with_same_runs(planned: Sweep, origin: Origin, path: Path, results: Results) -> Sweep:
    """The saved sweep that the planned one would continue, or else the planned part of a larger sweep."""
    candidates = sweeps_named(origin.name, results)
    if (name := name_for(planned, origin, results)) in candidates:
        return results.read_sweep(name)
    # A colleague may have extended the sweep. What they added is not this grid's to clean.
    asked = {run.id for run in planned.runs}
    for saved in map(results.read_sweep, candidates):
        if scored_pairs(saved) >= scored_pairs(planned):
            return saved.model_copy(update={"runs": tuple(run for run in saved.runs if run.id in asked)})
    raise InputError(
        f"{path} has no sweep in {results.path}: '{origin.name}' is another grid's. Run `wsd sweep`, or give that name."
    )


def guess_sweep(origin: Origin, results: Results) -> str | None:
    """Guesses a grid's sweep without reading a corpus: one whose grid asked for the same, or one with no origin."""
    found = sweeps_named(origin.name, results).items()
    return next((saved for saved, other in found if other is None or other.request == origin.request), None)


def name_for(planned: Sweep, origin: Origin, results: Results) -> str:
    """The saved sweep that the grid continues, or else a name that is free: `grid`, `grid-2`, and so on."""
    if own := sweep_from_same_file(origin, results):
        return own
    for name, other in sweeps_named(origin.name, results).items():
        saved = results.read_saved_sweep(name)
        # With no other file to be seen, this is taken for that file after a move, and perhaps an edit.
        was_moved = not _has_file(other, results) and _resembles(planned, saved, results)
        if was_moved or _extends(planned, saved):
            return name
    numbered = (f"{origin.name[:_STEM_LENGTH]}-{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([origin.name], numbered) if not results.sweep_path(name).exists())


def check_name_still_free(planned: Sweep, results: Results) -> None:
    """Raises an InputError if another grid took the sweep's name while it was being prepared, which can take
    minutes.
    """
    origin = planned.origin
    if origin and not origin.named and name_for(planned, origin, results) != planned.name:
        raise InputError(f"Another grid has just taken the name '{planned.name}'. Repeat the command to get a new one.")


def _has_file(origin: Origin | None, results: Results) -> bool:
    """Whether a saved sweep's grid still exists. A shipped grid always does."""
    if origin is None or origin.absolute is None or origin.relative is None:
        return origin is not None
    try:
        return Path(origin.absolute).exists() or (results.path / origin.relative).exists()
    except PermissionError:
        return True  # in a colleague's home


def _resembles(planned: Sweep, saved: Sweep, results: Results) -> bool:
    """Whether they share a method on a test set. An imported sweep, whose file was never here, must lose none."""
    asked, held = ({(run.method, test.digest) for run in each.runs for test in run.tests} for each in (planned, saved))
    imported = results.read_origin(saved.name) is None and any(
        results.run(run.id).read_provenance().get("imported") for run in saved.runs
    )
    return asked >= held if imported else not asked.isdisjoint(held)


def scored_pairs(sweep: Sweep) -> set[tuple[str, str, str]]:
    """Each run with each of its test sets, by content."""
    return {(run.id, test.name, test.reference) for run in sweep.runs for test in run.tests}


def _extends(planned: Sweep, saved: Sweep) -> bool:
    """Whether the planned sweep asks for all that the saved one does."""
    asked = dict(planned.analysis)
    return scored_pairs(planned) >= scored_pairs(saved) and all(
        all(block in asked[key] for block in value) if isinstance(value, list) else value == asked[key]
        for key, value in saved.analysis
    )
