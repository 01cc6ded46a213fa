"""Which saved sweep is a grid's. Many grids are called `grid.yaml`, and none may take another's report."""

import itertools
import os
from pathlib import Path

from harness.core.errors import InputError
from harness.core.files import digest
from harness.core.locations import GRIDS
from harness.planning.grid import Grid, Trial
from harness.runs.results import Results
from harness.runs.spec import Origin, Sweep

_STEM = 90  # of a name's characters, which leaves room for a number


def origin_of(grid: Grid, path: Path, results: Results) -> Origin:
    """A file is known by two paths, so that it stays the same when the results folder moves, with it or alone."""
    file = path.resolve()
    if file.parent == GRIDS.resolve():
        absolute = relative = None  # colleagues have their own installations
    else:
        absolute, relative = str(file), os.path.relpath(file, results.path.resolve())
    request = digest(repr((grid.defaults, grid.grid, grid.curves)))
    return Origin(name=grid.name, absolute=absolute, relative=relative, request=request, trial=isinstance(grid, Trial))


def namesakes(name: str, results: Results) -> dict[str, Origin | None]:
    """The saved sweeps whose grids have this name. One that was imported, or saved by version 0.2, has no origin."""
    origins = {saved: results.read_origin(saved) for saved in results.sweep_names() if saved.startswith(name[:_STEM])}
    return {saved: known for saved, known in origins.items() if saved == name or (known and known.name == name)}


def own_sweep(origin: Origin, results: Results) -> str | None:
    """The sweep that was last started from this very file."""
    known = {saved: other for saved, other in namesakes(origin.name, results).items() if other}
    same_place = [saved for saved, other in known.items() if other.absolute == origin.absolute]
    moved_along = [saved for saved, other in known.items() if other.relative == origin.relative]
    return next(iter(same_place + moved_along), None)


def lookalike(origin: Origin, results: Results) -> str | None:
    """The best guess without reading a corpus: a sweep whose grid was written alike, or of which nothing is known."""
    found = namesakes(origin.name, results).items()
    return next((saved for saved, other in found if other is None or other.request == origin.request), None)


def name_for(planned: Sweep, origin: Origin, results: Results) -> str:
    """The saved sweep that the grid continues, or else a name that is free: `grid`, `grid-2`, and so on."""
    if own := own_sweep(origin, results):
        return own
    for name, other in namesakes(origin.name, results).items():
        saved = results.read_saved_sweep(name)
        # With no other file to be seen, this is taken for that file after a move, and perhaps an edit.
        if _extends(planned, saved) or (not _has_file(other, results) and _resembles(planned, saved, results)):
            return name
    numbered = (f"{origin.name[:_STEM]}-{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([origin.name], numbered) if not results.sweep_path(name).exists())


def check_name_still_free(planned: Sweep, results: Results) -> None:
    """Preparing can take minutes, in which another grid of the same name may have been started."""
    origin = planned.origin
    if origin and not origin.named and name_for(planned, origin, results) != planned.name:
        raise InputError(f"Another grid has just taken the name '{planned.name}'. Repeat the command to get a new one.")


def _has_file(origin: Origin | None, results: Results) -> bool:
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


def scored(sweep: Sweep) -> set[tuple[str, str, str]]:
    """Each run with each of its test sets, by content."""
    return {(run.id, test.name, test.reference) for run in sweep.runs for test in run.tests}


def _extends(planned: Sweep, saved: Sweep) -> bool:
    """Whether the planned sweep asks for all that the saved one does."""
    asked = dict(planned.analysis)
    return scored(planned) >= scored(saved) and all(
        all(block in asked[key] for block in value) if isinstance(value, list) else value == asked[key]
        for key, value in saved.analysis
    )
